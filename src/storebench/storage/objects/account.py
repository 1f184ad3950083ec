"""What differs between the clouds before a request is sent: its address and its credentials."""

import errno
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import ModuleType
from typing import Any
from urllib.parse import quote, urlsplit

from storebench.errors import InputError
from storebench.storage.faults import Refusal
from storebench.storage.objects.answers import HttpAnswer
from storebench.storage.objects.location import Location
from storebench.storage.objects.wire import Body, Wire, origin
from storebench.storage.s3_access import S3Access

Secrets = tuple[str, ...]


class Account(ABC):
    """Making one sends nothing to the store. Each cloud's own library finds the credentials."""

    def __init__(self, place: Location, bucket_url: str, ca_bundle: str | None = None) -> None:
        self.place, self.bucket_url = place, bucket_url
        variable = place.cloud.ca_variable
        self.ca_bundle = ca_bundle or setting(variable)
        self.wire = Wire(self.ca_bundle if bucket_url.startswith("https:") else None, variable)

    def url_of(self, key: str) -> str:
        """The URL of an object, or of the bucket if the key is empty."""
        if key or not urlsplit(self.bucket_url).path:
            return f"{self.bucket_url}/{quote(os.fsencode(key))}"
        return self.bucket_url

    def secrets(self) -> Secrets:
        """The current credentials. The cloud's library renews them before they expire."""
        try:
            found = self._fetch()
        except Refusal:
            raise
        except InputError as error:  # In mid-run, whoever renews the lock or tidies up must go on.
            cause, _, advice = str(error).partition(". ")
            raise Refusal(errno.EACCES, cause, advice) from None
        except Exception as error:  # Each library has its own kinds, whose text may quote a token.
            fate = "have expired" if "expired" in str(error).lower() else "could not be fetched"
            cause = f"the credentials {fate} ({type(error).__name__})"
            raise Refusal(errno.EACCES, cause, f"Log in again. {give_keys(self.place)}") from None
        if not re.fullmatch(r"[ -~]*", "".join(found)):  # Refusing the header would quote it.
            cause = "the credentials hold a control character or one beyond ASCII"
            raise Refusal(errno.EACCES, cause, give_keys(self.place))
        return found

    @abstractmethod
    def _fetch(self) -> Secrets: ...

    @abstractmethod
    def forget_secrets(self) -> None:
        """The server has rejected them, so the next ones are looked for afresh."""

    @abstractmethod
    def sign(self, method: str, url: str, headers: dict[str, str], body: Body) -> str:
        """Add to `headers` what the service demands, and return the URL to ask for."""

    @abstractmethod
    def store(self, stores: ModuleType, **options: object) -> Any:
        """An obstore store for the bucket, with the secrets that hold now."""

    def adapt(self, answer: HttpAnswer, url: str) -> bool:
        """Learn from an answer how the bucket must be asked, and say whether that has changed."""
        return False

    def lock_headers(self, seen: HttpAnswer | None) -> Iterator[dict[str, str]]:
        """Each way to write the lock only if it is still as it was seen."""
        yield {"If-Match": seen.headers.get("ETag", "*")} if seen else {"If-None-Match": "*"}

    def s3_access(self) -> S3Access | None:
        return None

    def settings(self, ranks: int) -> Iterator[tuple[str, str]]:
        """For a run's surroundings. Every host names the endpoints of all the job's ranks."""
        for url in self.place.endpoints[:ranks] or [self._service_url()]:
            yield "endpoint", origin(url)

    def _service_url(self) -> str:
        return self.bucket_url


def setting(*variables: str) -> str | None:
    """The first that is set. A value from a file or a Kubernetes secret often ends in a newline."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)


def is_within(url: str | None, pattern: str) -> bool:
    """Whether an endpoint is the cloud's own, and may get the credentials of this machine."""
    return url is None or re.fullmatch(pattern, urlsplit(url).hostname or "") is not None


def give_keys(place: Location) -> str:
    return f"Set {place.cloud.key_variables} on every host."


def no_credentials(place: Location) -> InputError:
    return InputError(f"No credentials were found for {place.url}. {give_keys(place)}")
