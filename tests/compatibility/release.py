"""What a release recorded: its cases, their files, their figures and its public surface."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from .case import Case

HERE = Path(__file__).parent
ARCHIVE = "files.tar.gz"
USER = "user"

# Each command takes seconds to start, so only these cases and reads are run by `make test`.
QUICK = {"checkpointing", "checkpoints", "npz", "raw-files", "vault"}


@dataclass(frozen=True)
class Release:
    version: str

    def __str__(self):
        return self.version

    @property
    def folder(self):
        return HERE / "releases" / self.version

    @property
    def recorded_in(self):
        """The folder that the release's own files name."""
        return Path(f"/tmp/storebench-{self.version}")

    def load(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def unpack(self, root, *folders):
        """Make new files, as a user's copy would: no inode number or time is the original's."""
        with tarfile.open(self.folder / ARCHIVE) as archive:
            for member in archive:
                if member.name.partition("/")[0] in (USER, *folders):
                    path = root / member.name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(archive.extractfile(member).read())

    def stored(self, name, root):
        """A case with the files that the release made."""
        self.unpack(root, name)
        return Case(root / name, **self.load("cases")[name])

    def empty(self, name, root):
        """A case with the user's programs only, for today's code to fill."""
        self.unpack(root)
        return Case(root / name, **self.load("cases")[name])


RELEASES = [Release(folder.name) for folder in sorted(HERE.glob("releases/*/"))]


def todays_cases():
    return yaml.safe_load((HERE / "cases.yaml").read_text())


def each_case():
    """(release, case name), for every case of every release."""
    return [(release, name) for release in RELEASES for name in release.load("cases")]


def each_distinct_case():
    """(releases, case name). Releases share a case whose commands are equal and need no program."""
    sharing = {}
    for release, name in each_case():
        commands = json.dumps(release.load("cases")[name])
        sharing.setdefault((name, commands, USER in commands and release), []).append(release)
    return [(releases, name) for (name, *_), releases in sharing.items()]


def each_read():
    """(release, case name, read name), for all stored data of every release."""
    return [
        (release, name, read)
        for release, name in each_case()
        for read in release.load("cases")[name].get("reads", ())
    ]


def extended_unless(rows, quick=QUICK):
    """The rows as parameters. Those that do not end in a quick name are left to CI."""
    return [
        pytest.param(*row, marks=() if row[-1] in quick else pytest.mark.extended) for row in rows
    ]
