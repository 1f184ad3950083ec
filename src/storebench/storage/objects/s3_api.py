"""Listing, copying and sweeping on S3, and on Google Cloud Storage, whose XML API follows it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote_plus

from storebench.storage import headway
from storebench.storage.objects.account import is_within
from storebench.storage.objects.multipart import Multipart
from storebench.storage.objects.parts import part_bytes_for
from storebench.storage.objects.requester import Requester

COPY_BYTES = 256 << 20
"""Far below the 5 GiB that one request to S3 may copy, so that each ends within the timeout."""

_UPLOAD_MARKERS = {"key-marker": "NextKeyMarker", "upload-id-marker": "NextUploadIdMarker"}


class S3Api:
    def __init__(self, requester: Requester) -> None:
        self._requester = requester
        self._is_google = requester.account.place.scheme == "gs"
        self._vendor = "goog" if self._is_google else "amz"

    def keys(self, prefix: str) -> Iterator[str]:
        query = {"list-type": "2", "prefix": prefix, "encoding-type": "url"}
        for page in self._requester.pages(query, {"continuation-token": "NextContinuationToken"}):
            is_encoded = page.findtext("{*}EncodingType") == "url"
            for entry in page.iterfind("{*}Contents/{*}Key"):
                key = unquote_plus(entry.text or "") if is_encoded else entry.text or ""
                if not key.endswith("/"):
                    yield key

    def copy(self, key: str, new_key: str, size_bytes: int) -> None:
        path = quote(os.fsencode(f"/{self._requester.account.place.bucket}/{key}"))
        source = {f"x-{self._vendor}-copy-source": path}
        if size_bytes <= COPY_BYTES or self._is_google:  # Google copies any size, and no parts.
            self._requester.request("PUT", new_key, None, source).field("ETag")
            return
        step = max(COPY_BYTES, part_bytes_for(size_bytes))
        multipart = self.begin_upload(new_key)
        try:
            for number, start in enumerate(range(0, size_bytes, step), 1):
                span = f"bytes={start}-{min(start + step, size_bytes) - 1}"
                multipart.copy(number, source | {"x-amz-copy-source-range": span})
            multipart.complete()
        except BaseException:
            multipart.abort()
            raise

    def begin_upload(self, key: str) -> Multipart:
        return Multipart(self._requester, key, self._vendor)

    def sweep(self, prefix: str, is_ours: Callable[[str], bool]) -> int:
        uploads = self._uploads(prefix)
        # MinIO takes a prefix for a whole key, but lists every upload when it is given none.
        # It omits those from before its last restart, and drops them by itself after a day.
        is_cloud = is_within(self._requester.account.bucket_url, r".+\.(amazonaws|googleapis)\.com")
        if prefix and not uploads and not is_cloud:
            with suppress(OSError):
                uploads = self._uploads("")
        # With no id, the request would delete the object itself.
        ours = [(key, id_) for key, id_ in uploads if id_ and is_ours(key)]
        for key, upload_id in ours:
            self._requester.request("DELETE", key, {"uploadId": upload_id}, accept=(404,))
            headway.note()
        return len(ours)

    def _uploads(self, prefix: str) -> list[tuple[str, str]]:
        query = {"uploads": "", "prefix": prefix} if prefix else {"uploads": ""}
        return [
            (upload.findtext("{*}Key", ""), upload.findtext("{*}UploadId", ""))
            for page in self._requester.pages(query, _UPLOAD_MARKERS)
            for upload in page.iterfind("{*}Upload")
        ]
