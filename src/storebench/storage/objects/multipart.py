"""The requests of a multipart upload to S3 or Google Cloud Storage."""

import errno
import os
from contextlib import suppress
from html import escape

from storebench.storage.objects.answers import malformed
from storebench.storage.objects.requester import Requester


class Multipart:
    def __init__(self, requester: Requester, key: str, vendor: str) -> None:
        self._requester, self._key = requester, key
        self._mark = f"x-{vendor}-meta-storebench-upload", os.urandom(8).hex()
        begun = requester.request("POST", key, {"uploads": ""}, dict([self._mark]))
        self._id = {"uploadId": begun.field("UploadId")}
        self._etags: dict[int, str] = {}

    def send(self, number: int, data: memoryview) -> None:
        answer = self._requester.request("PUT", self._key, self._part(number), body=data)
        if "ETag" not in answer.headers:
            raise malformed("ETag")
        self._etags[number] = answer.headers["ETag"]

    def copy(self, number: int, headers: dict[str, str]) -> None:
        answer = self._requester.request("PUT", self._key, self._part(number), headers)
        self._etags[number] = answer.field("ETag")

    def complete(self) -> None:
        parts = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{escape(etag, False)}</ETag></Part>"
            for number, etag in sorted(self._etags.items())
        )
        body = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>".encode()
        try:
            result = self._requester.request("POST", self._key, self._id, body=body).document()
            if not result.tag.endswith("Result"):  # Its ETag is no sign: Ceph 16 leaves that empty.
                raise malformed("result")
        except OSError as error:
            if error.errno != errno.ESTALE or not self._is_stored():
                raise

    def abort(self) -> None:
        with suppress(OSError):
            self._requester.request("DELETE", self._key, self._id, hurried=True)

    def _is_stored(self) -> bool:
        """Whether an earlier try completed it, and only the answer was lost."""
        name, mark = self._mark
        with suppress(OSError):
            return self._requester.request("HEAD", self._key).headers.get(name) == mark
        return False

    def _part(self, number: int) -> dict[str, str]:
        return {"partNumber": str(number), **self._id}
