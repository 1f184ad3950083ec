"""What the URL of a place in an object store names."""

import os
import re
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from storebench.errors import InputError, unknown


class Cloud(Struct, frozen=True):
    """The words that messages need for one scheme."""

    extra: str
    holder: str
    endpoint_variable: str
    ca_variable: str
    key_variables: str
    token_variables: tuple[str, ...]
    """Further ones that hold credentials. Messages name them only if they are set."""

    def check_keys(self) -> str:
        given = "".join(f"{name}, then " for name in self.token_variables if os.environ.get(name))
        return f"Check {given}{self.key_variables}."


CLOUDS = {
    "s3": Cloud(
        "s3",
        "bucket",
        "AWS_ENDPOINT_URL",
        "AWS_CA_BUNDLE",
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
        ("AWS_SESSION_TOKEN",),
    ),
    "gs": Cloud(
        "gcs",
        "bucket",
        "GOOGLE_BASE_URL",
        "REQUESTS_CA_BUNDLE",
        "GOOGLE_APPLICATION_CREDENTIALS",
        ("GOOGLE_BEARER_TOKEN",),
    ),
    "az": Cloud(
        "azure",
        "container",
        "AZURE_STORAGE_ENDPOINT",
        "REQUESTS_CA_BUNDLE",
        "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_CLIENT_ID",
        ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_KEY", "AZURE_STORAGE_TOKEN"),
    ),
}
VARIABLES = tuple(
    f"STOREBENCH_{scheme.upper()}_{name}"
    for scheme in CLOUDS
    for name in ("ENDPOINTS", "TIMEOUT_S")
)


class Location(Struct, frozen=True):
    scheme: str
    bucket: str
    prefix: str
    """Empty, or ending in a slash."""
    endpoints: tuple[str, ...]

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.prefix}".removesuffix("/")

    @property
    def cloud(self) -> Cloud:
        return CLOUDS[self.scheme]

    def endpoint_of(self, rank: int) -> str | None:
        return self.endpoints[rank % len(self.endpoints)] if self.endpoints else None

    def timeout_s(self) -> float:
        variable = f"STOREBENCH_{self.scheme.upper()}_TIMEOUT_S"
        text = os.environ.get(variable) or "15"
        with suppress(ValueError):
            if 0 < float(text) <= 3600:
                return float(text)
        raise InputError(f"{variable} is {text!r}. Give seconds, above 0 and up to 3600.")


def parse_location(text: str) -> Location:
    scheme, _, rest = text.partition("://")
    path, _, query = rest.partition("?")
    bucket, *folders = path.split("/")
    cloud = CLOUDS[scheme]
    # A user part or a query may hold a secret, so no message repeats either.
    shown, form = f"{scheme}://{path}", f"{scheme}://{cloud.holder.upper()}/PREFIX"
    if "@" in bucket:
        raise InputError(
            "The storage location has a user name or password, which results would record. "
            f"Write it as {form}, and give the credentials in {cloud.key_variables}."
        )
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", bucket) or (
        scheme == "az" and "." in bucket
    ):
        raise InputError(
            f"{shown} names no {cloud.holder}. Write it as {form}, "
            f"and give a server's address in {cloud.endpoint_variable}."
        )
    if ".." in folders:
        raise InputError(f"{shown} has '..' in its prefix. Write the prefix in full.")
    source = f"STOREBENCH_{scheme.upper()}_ENDPOINTS"
    listed = os.environ.get(source, "")
    for key, value in parse_qsl(query, keep_blank_values=True):
        if key != "endpoints":
            raise unknown("setting", key, ["endpoints"], where=shown)
        listed, source = value if value.strip(", ") else "none", shown
    return Location(
        scheme,
        bucket,
        "".join(f"{folder}/" for folder in folders if folder not in ("", ".")),
        tuple(check_endpoint(url, source) for url in listed.replace(",", " ").split()),
    )


def check_endpoint(url: str, source: str) -> str:
    """The URL as requests are signed for it. A bad one is not repeated: it may hold a password."""
    try:
        parts = urlsplit(url.strip())
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_good = False
    if not is_good or re.search(r"[^!-~]|[@?#]", url.strip()):
        raise InputError(
            f"An endpoint in {source} is not a plain URL. "
            "Write it as http://HOST:PORT or https://HOST."
        )
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
