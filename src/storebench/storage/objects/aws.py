"""The server, region and keys of s3://, found as the AWS tools find them."""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from hashlib import md5
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from botocore import UNSIGNED
from botocore.auth import UNSIGNED_PAYLOAD, S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.configprovider import ConfiguredEndpointProvider
from botocore.credentials import Credentials
from botocore.exceptions import (
    BotoCoreError,
    ConfigParseError,
    InvalidConfigError,
    PartialCredentialsError,
)
from botocore.session import Session

from storebench.errors import InputError
from storebench.storage.objects import directory_buckets
from storebench.storage.objects.account import (
    Account,
    Secrets,
    give_keys,
    is_within,
    no_credentials,
    setting,
)
from storebench.storage.objects.answers import Failure, HttpAnswer
from storebench.storage.objects.location import Location, check_endpoint
from storebench.storage.objects.stray_variables import hidden
from storebench.storage.objects.wire import Body
from storebench.storage.s3_access import S3Access

CHECKSUM_NOTE = "x-amz-meta-storebench-checksums"
"""Metadata on the lock that tells the ranks, before any timed write, that checksums are demanded.

If the server drops metadata, each rank's first writes are refused and count as retries, and the
results do not show `s3.checksums`.
"""

_AMAZON = r".+\.(amazonaws\.com(\.cn)?|api\.aws)"
_ONE_REGION = r"s3([.-][a-z0-9-]+)?\.amazonaws\.com(\.cn)?"
_REGION = re.compile(r"[\w.-]+", re.ASCII)
_STRAY = (
    *("AWS_SSE_", "AWS_SERVER_SIDE_", "AWS_REQUEST_PAYER", "AWS_CHECKSUM_"),
    *("AWS_COPY_IF_", "AWS_CONDITIONAL_", "AWS_DISABLE_TAGGING"),
)
"""Variables that are hidden from obstore, which would apply them to small objects alone."""
_BAD_SETTINGS = (ConfigParseError, InvalidConfigError, PartialCredentialsError)
_WANTS_CHECKSUM = re.compile(rb"content-?md5|x-amz-checksum", re.IGNORECASE)


class _Signer(S3SigV4Auth):  # type: ignore[misc]
    def payload(self, request: Any) -> Any:
        """Hashing a body would cost more CPU than sending it, and reads are verified anyway."""
        return UNSIGNED_PAYLOAD


class AwsAccount(Account):
    def __init__(self, place: Location, rank: int) -> None:
        self._session = session = Session()
        self._zone = directory_buckets.zone_of(place.bucket)
        try:
            self.endpoint = place.endpoint_of(rank) or _configured_endpoint(session)
            region = setting("AWS_REGION") or session.get_config_variable("region") or "us-east-1"
            self.region: str = directory_buckets.region_of(self._zone) or region.strip()
            if not _REGION.fullmatch(self.region):
                raise InputError(
                    f"{self.region!r} is not a region. Check AWS_REGION or the profile."
                )
            ca_bundle = session.get_config_variable("ca_bundle")
            super().__init__(place, self._find_url(place.bucket), ca_bundle)
        except ConfigParseError as error:
            raise InputError(f"{error}. Repair that file.") from None
        except (BotoCoreError, ValueError) as error:
            raise InputError(
                f"The AWS settings for {place.url} cannot be used: {error}. {give_keys(place)}"
            ) from None
        self._credentials = self._find_credentials(session)
        self._sends_checksums = False
        self._bucket_session: tuple[Secrets, float] = (), 0.0

    def _fetch(self) -> Secrets:
        self._credentials = credentials = self._credentials or self._find_credentials(Session())
        keys = credentials.get_frozen_credentials()
        return keys.access_key.strip(), keys.secret_key.strip(), (keys.token or "").strip()

    def forget_secrets(self) -> None:
        self._credentials, self._bucket_session = None, ((), 0.0)

    def sign(self, method: str, url: str, headers: dict[str, str], body: Body) -> str:
        if self._sends_checksums and method == "PUT" and body is not None:
            # The one checksum that a part may carry without its upload having announced it.
            headers["Content-MD5"] = b64encode(md5(body, usedforsecurity=False).digest()).decode()
            if "If-Match" in headers or "If-None-Match" in headers:
                headers[CHECKSUM_NOTE] = "yes"
        # A directory bucket takes a session's keys for everything but a copy.
        if self._zone and "x-amz-copy-source" not in headers:
            access_key, secret_key, headers["x-amz-s3session-token"] = self._session_keys()
            self._sign_with((access_key, secret_key, ""), method, url, headers)
        else:
            self._sign_with(self.secrets(), method, url, headers)
        return url

    def store(self, stores: ModuleType, **options: object) -> Any:
        if self._zone and self.bucket_url != directory_buckets.url(self.place.bucket, self.region):
            raise ValueError("obstore would ask Amazon for the session, whatever the endpoint")
        access_key, secret_key, token = self.secrets()
        keys = {"access_key_id": access_key, "secret_access_key": secret_key, "expires_at": None}
        with hidden(*_STRAY):
            return stores.S3Store(
                self.place.bucket,
                aws_endpoint_url_s3=self.bucket_url,
                virtual_hosted_style_request=True,  # The URL is the bucket's, in either style.
                region=self.region,
                s3_express=bool(self._zone),
                skip_signature=False,
                unsigned_payload=True,
                disable_bulk_delete=True,
                credential_provider=lambda: keys | {"token": token or None},
                **({"checksum_algorithm": "sha256"} if self._sends_checksums else {}),
                **options,
            )

    def adapt(self, answer: HttpAnswer, url: str) -> bool:
        before = self.region, self.bucket_url, self._sends_checksums
        if CHECKSUM_NOTE in answer.headers or self._lacks_checksum(answer):
            self._sends_checksums = True
        elif answer.status in (301, 307, 308, 400, 403):
            self._follow(answer, url)
        return before != (self.region, self.bucket_url, self._sends_checksums)

    def lock_headers(self, seen: HttpAnswer | None) -> Iterator[dict[str, str]]:
        yield from super().lock_headers(seen)
        if seen and '"' in (etag := seen.headers.get("ETag", "")):
            yield {"If-Match": etag.strip('"')}  # The only form that some Ceph releases match.

    def s3_access(self) -> S3Access:
        access_key, secret_key, token = self.secrets()
        return S3Access(
            bucket_url=self.bucket_url,
            region=self.region,
            access_key=access_key,
            secret_key=secret_key,
            session_token=token or None,
            ca_bundle=self.ca_bundle,
            timeout_s=self.place.timeout_s(),
        )

    def settings(self, ranks: int) -> Iterator[tuple[str, str]]:
        yield from super().settings(ranks)
        yield "region", self.region
        yield "addressing", "virtual" if self._is_virtual() else "path"
        if self._sends_checksums:
            yield "checksums", "sent"

    def _service_url(self) -> str:
        bucket = f"://{self.place.bucket}."
        return self.bucket_url.replace(bucket, "://", 1) if self._is_virtual() else self.bucket_url

    def _is_virtual(self) -> bool:
        return not urlsplit(self.bucket_url).path.endswith(f"/{self.place.bucket}")

    def _lacks_checksum(self, answer: HttpAnswer) -> bool:
        """Whether a write was refused for want of a checksum, as under Object Lock."""
        return answer.status == 400 and bool(_WANTS_CHECKSUM.search(answer.body))

    def _follow(self, answer: HttpAnswer, url: str) -> None:
        """Go where a refusal says that the bucket is."""
        region = answer.headers.get("x-amz-bucket-region") or answer.word("Region")
        if region and region != self.region and _REGION.fullmatch(region):
            if self.endpoint and is_within(self.endpoint, _ONE_REGION):
                self.endpoint = None
            self.region = region
            if not self.endpoint:
                self.bucket_url = self._find_url(self.place.bucket)
        target, path = answer.headers.get("Location", ""), url.removeprefix(self.bucket_url)
        is_as_safe = target.startswith(("https://", f"{urlsplit(url).scheme}://"))
        if self.endpoint and answer.status < 400 and is_as_safe and url and target.endswith(path):
            self.bucket_url = check_endpoint(target.removesuffix(path), "the server's redirect")

    def _find_url(self, bucket: str) -> str:
        style = self._session.get_scoped_config().get("s3")
        if self.endpoint and not (isinstance(style, dict) and "virtual" in style.values()):
            return f"{self.endpoint}/{bucket}"
        # Only a client knows Amazon's host names. With other settings it gives the global one,
        # and in the mode `auto` it would ask the metadata service.
        config = Config(
            signature_version=UNSIGNED,
            defaults_mode="legacy",
            ignore_configured_endpoint_urls=True,
            s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"},
        )
        client = self._session.create_client(
            "s3", self.region, endpoint_url=self.endpoint, config=config
        )
        url: str = client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": "k"})
        return url.removesuffix("/k")

    def _find_credentials(self, session: Any) -> Any:
        if not is_within(self.endpoint, _AMAZON):
            session.get_component("credential_provider").remove("iam-role")
        try:
            credentials = session.get_credentials()
        except Exception as error:  # Most kinds quote what a program or a service put out.
            cause = error if isinstance(error, _BAD_SETTINGS) else type(error).__name__
            raise InputError(
                f"The credentials for {self.place.url} could not be fetched ({cause}). "
                f"Try them with `aws sts get-caller-identity`. {give_keys(self.place)}"
            ) from None
        if credentials is None:
            raise no_credentials(self.place)
        return credentials

    def _sign_with(self, secrets: Secrets, method: str, url: str, headers: dict[str, str]) -> None:
        request = AWSRequest(method, url, headers)
        service = "s3express" if self._zone else "s3"
        _Signer(Credentials(*secrets), service, self.region).add_auth(request)
        headers.update(request.headers.items())

    def _session_keys(self) -> Secrets:
        keys, until_s = self._bucket_session
        if time.monotonic() < until_s:
            return keys
        url = f"{self.url_of('')}?session"
        headers: dict[str, str] = {}
        self._sign_with(self.secrets(), "GET", url, headers)
        answer = self.wire.send("GET", url, headers, None, self.place.timeout_s())
        if answer.status >= 300:
            raise Failure(answer)
        keys = directory_buckets.session_keys(answer)
        self._bucket_session = keys, time.monotonic() + directory_buckets.SESSION_S
        return keys


def _configured_endpoint(session: Any) -> str | None:
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    url = ConfiguredEndpointProvider(
        full_config=session.full_config, scoped_config=session.get_scoped_config(), client_name="s3"
    ).provide()
    return check_endpoint(url, "AWS_ENDPOINT_URL or the AWS config file") if url else None
