"""What an s3:// location names."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from storebench.errors import InputError, unknown

ENDPOINTS_VARIABLE = "STOREBENCH_S3_ENDPOINTS"


class Location(Struct, frozen=True):
    bucket: str
    prefix: str
    """Empty, or ending in a slash."""
    endpoints: tuple[str, ...]

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")


def parse_location(text: str) -> Location:
    path, _, query = text.removeprefix("s3://").partition("?")
    bucket, *folders = path.split("/")
    # A user part or a query may hold a secret, so no message repeats either.
    shown = f"s3://{path}"
    if "@" in bucket:
        raise InputError(
            "The storage location has a user part, and results would record it. "
            "Write it as s3://BUCKET/PREFIX, and give the keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY."
        )
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", bucket):
        raise InputError(
            f"{shown} names no bucket. Write it as s3://BUCKET/PREFIX, "
            "and give a server's address in AWS_ENDPOINT_URL."
        )
    if ".." in folders:
        raise InputError(f"{shown} has '..' in its prefix. Write the prefix in full.")
    listed, source = os.environ.get(ENDPOINTS_VARIABLE, ""), ENDPOINTS_VARIABLE
    for key, value in parse_qsl(query, keep_blank_values=True):
        if key != "endpoints":
            raise unknown("setting", key, ["endpoints"], where=shown)
        listed, source = value if value.strip(", ") else "none", shown
    return Location(
        bucket,
        "".join(f"{folder}/" for folder in folders if folder not in ("", ".")),
        tuple(check_endpoint(url, source) for url in listed.replace(",", " ").split()),
    )


def check_endpoint(url: str, source: str) -> str:
    """The URL with no final slash. A bad one is not repeated, as it may hold a password."""
    try:
        parts = urlsplit(url.strip())
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_good = False
    if not is_good or re.search(r"[^!-~]|[@?#]", url.strip()):
        raise InputError(
            f"An S3 endpoint in {source} is not a plain URL. "
            "Write it as http://HOST:PORT or https://HOST."
        )
    return url.strip().rstrip("/")
