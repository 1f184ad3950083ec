"""What a server's answer means. Its own words are never shown, since servers quote keys there."""

import errno
import re
from collections.abc import Mapping
from xml.etree import ElementTree

from msgspec import Struct

from storebench.storage.faults import Refusal
from storebench.storage.objects.location import Cloud

_EXPIRED = ("ExpiredToken", "TokenRefreshRequired")
_REJECTED = (
    *("InvalidAccessKeyId", "SignatureDoesNotMatch", "AuthenticationFailed"),
    *("InvalidToken", "InvalidTokenId"),
)
_NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
_PASSING = ("InternalError", "RequestTimeout", "ConditionalRequestConflict")
_WRONG_REGION = (errno.EIO, "the region is wrong", "Check AWS_REGION and the endpoint.")
_ACCOUNT_PATH = "An emulator's endpoint must end in the account's name."
_BAD_ADDRESS = (
    errno.EIO,
    "the server does not take that address",
    f"Check the names in it, and the endpoint's path. {_ACCOUNT_PATH}",
)
_KNOWN = {
    "NoSuchUpload": (errno.ESTALE, "the upload is gone from the server", "Run again."),
    "InvalidBlockList": (errno.ESTALE, "the upload is gone from the server", "Run again."),
    "RequestTimeTooSkewed": (errno.EACCES, "the clocks differ too much", "Set this host's clock."),
    "AuthorizationPermissionMismatch": (
        errno.EACCES,
        "access is denied",
        "An identity needs the role Storage Blob Data Contributor, and a SAS the permissions rwdl.",
    ),
    "AuthorizationResourceTypeMismatch": (
        errno.EACCES,
        "access is denied",
        "An account SAS needs the resource types container and object.",
    ),
    "AuthorizationFailure": (
        errno.EACCES,
        "access is denied",
        "Check the key or the SAS, and that the storage account's firewall lets this host in.",
    ),
    "KeyBasedAuthenticationNotPermitted": (
        errno.EACCES,
        "the storage account takes no key, and no SAS that was made with one",
        "Unset it, and use an identity or `az login`.",
    ),
    "InvalidBucketName": (
        errno.ENXIO,
        "the server allows no bucket of that name",
        "Check the bucket's name in --sb-storage. Capitals and underscores are seldom allowed.",
    ),
    "OutOfRangeInput": _BAD_ADDRESS,
    "InvalidResourceName": _BAD_ADDRESS,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "PermanentRedirect": _WRONG_REGION,
}
_WRONG_SERVER = "Check that the endpoint is that of the object store, and read the server's logs."
_NOT_XML = re.compile(
    rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(x0*([0-8bcef]|1[0-9a-f])|0*([0-8]|1[124-9]|2\d|3[01]));",
    re.IGNORECASE,
)
"""Control characters, which a key may hold and XML may not."""


class HttpAnswer(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def code(self) -> str:
        return self.word("Code") or f"HTTP {self.status}"

    @property
    def is_throttling(self) -> bool:
        return self.status in (429, 503) or self.code == "SlowDown"

    @property
    def may_pass(self) -> bool:
        return self.is_throttling or self.status in (408, 500, 502, 504) or self.code in _PASSING

    @property
    def rejects_credentials(self) -> bool:
        return self.status == 401 or self.code in (*_EXPIRED, *_REJECTED)

    @property
    def lacks_bucket(self) -> bool:
        return self.code in _NO_BUCKET

    def word(self, name: str) -> str | None:
        """A short field of an error, which need not be well-formed XML."""
        found = re.search(rf"<{name}>([\w-]{{1,60}})</{name}>".encode(), self.body)
        return found[1].decode() if found else None

    def document(self) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(_NOT_XML.sub(b"&#xFFFD;", self.body.lstrip()))
        except ElementTree.ParseError:
            raise malformed("XML") from None

    def field(self, name: str) -> str:
        if value := self.document().findtext(f"{{*}}{name}"):
            return value
        raise malformed(name)

    def refusal(self, cloud: Cloud) -> OSError:
        code, check_keys = self.code, cloud.check_keys()
        if code in _KNOWN:
            number, cause, advice = _KNOWN[code]
        elif self.lacks_bucket:
            number, cause = errno.ENXIO, f"there is no such {cloud.holder}"
            advice = "Create it, or check --sb-storage."
        elif code in _EXPIRED or (self.rejects_credentials and b"expired" in self.body):
            number, cause, advice = errno.EACCES, "the credentials have expired", "Renew them."
        elif self.rejects_credentials:
            number, cause, advice = errno.EACCES, "the server rejects the credentials", check_keys
        elif self.status == 403 and b"scope(s)" in self.body:
            number, cause = errno.EACCES, "the access scopes of this machine do not allow it"
            advice = f"Give it the scope cloud-platform, or set {cloud.key_variables}."
        elif self.status == 403:
            number, cause = errno.EACCES, "access is denied"
            advice = f"{check_keys} Then check the {cloud.holder}'s policy."
        elif self.status == 400 and re.search(rb"HTTP request .*to (an )?HTTPS", self.body):
            number, cause = errno.EPROTO, "the server speaks only TLS"
            advice = "Start the endpoint with https://."
        elif self.status == 404:
            return FileNotFoundError(errno.ENOENT, "no such object")
        else:
            return Refusal(errno.EIO, f"the server answered {code}", _WRONG_SERVER)
        return Refusal(number, f"{cause} ({code})", advice)


class Failure(Exception):
    """One try that did not succeed: the server's answer, or what happened in place of one."""

    def __init__(self, outcome: HttpAnswer | str) -> None:
        self.answer = outcome if isinstance(outcome, HttpAnswer) else None
        super().__init__(f"the server answered {self.answer.code}" if self.answer else outcome)


def wrong_address(cloud: Cloud) -> Refusal:
    """For a 404 that no bucket would give, as to a listing or to the write of a new object."""
    account = f" {_ACCOUNT_PATH}" * (cloud.holder == "container")
    return Refusal(
        errno.ENXIO,
        f"the server has no {cloud.holder} at that address",
        f"Check the endpoint's path, which must not end in the {cloud.holder}'s name.{account}",
    )


def malformed(lack: str) -> Refusal:
    return Refusal(errno.EPROTO, f"the server's answer holds no {lack}", _WRONG_SERVER)
