"""The claim: the names that storebench is about to make in a folder. This is a stored format."""

import re
from collections.abc import Callable

import msgspec

from storebench.errors import InputError
from storebench.storage.backend import check_name
from storebench.storage.overlay import WORK

CLAIM = ".storebench-claim.json"
MANIFEST = "storebench-manifest.json"
CLAIM_SCHEMA = "storebench-claim/1"
OWN_NAMES = (f"{MANIFEST}.partial", MANIFEST, f"{CLAIM}.partial", CLAIM)


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """The files that storebench makes: below each of `places`, `names` and what fits `pattern`."""

    schema: str = CLAIM_SCHEMA
    folder: str
    """The claimed folder's path within the storage folder. That folder's lock covers it."""
    places: tuple[str, ...] = ("",)
    """Subfolders. Each is listed by itself, so one that is a link to a folder is followed."""
    names: tuple[str, ...] = ()
    pattern: str | None = None
    content: str = ""
    """What is in the files, so that only the same data is ever resumed."""
    seed: str = ""
    """What makes this data differ from every other run's."""
    reach: int | None = None
    """How far past the last file with data, by `position`, a killed run can leave empty files."""
    links: tuple[str, ...] | None = None
    """The links at or below its places when it was made, and `.` for the folder. None in 0.1.0."""

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern or "")
            for name in (self.folder, *self.places):
                check_name(name)
        except (re.error, OverflowError, InputError) as error:
            raise ValueError(str(error).partition(". ")[0]) from None

    @property
    def known_reach(self) -> int:
        """Release 0.1.0 recorded none. It began one checkpoint at a time, and 4 files a rank."""
        return self.reach or (1 if self.names else 256)

    def is_moved(self, location: str) -> bool:
        return not location.rstrip("/").endswith(f"/{self.folder}".rstrip("/"))

    def is_work(self, location: str) -> bool:
        """Whether it lies in the folder that is storebench's alone, where any file may be made."""
        return self.folder.partition("/")[0] == WORK and not self.is_moved(location)

    def takes_all(self, location: str) -> bool:
        """Whether every name below its places is storebench's, so that no link there is entered."""
        return self.pattern == ".*" and self.is_work(location)

    def matcher(self) -> Callable[[str], bool]:
        places, names = set(self.places), set(self.names)
        nested = [f"{place}/" for place in places if "/" in place]
        fits = re.compile(self.pattern or "(?!)", re.DOTALL).fullmatch

        def is_claimed(name: str) -> bool:
            place, _, rest = name.partition("/")
            candidates = [rest] * (place in places) + [name] * ("" in places)
            candidates += [name.removeprefix(each) for each in nested if name.startswith(each)]
            return name not in OWN_NAMES and any(n in names or fits(n) for n in candidates)

        return is_claimed

    def position(self, name: str) -> int:
        """When a file is written: the index of its place, or else the first number in its name."""
        place = name.partition("/")[0]
        if self.names and place in self.places:
            return self.places.index(place)
        number = re.search("[0-9]{1,18}", name.rpartition("/")[2])
        return int(number[0]) if number else 0
