"""Listing, copying, uploading in blocks and sweeping on Azure Blob Storage."""

import errno
import os
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from storebench.storage import headway
from storebench.storage.faults import Refusal
from storebench.storage.objects.answers import HttpAnswer
from storebench.storage.objects.requester import Requester

MAX_BLOCK_BYTES = 4000 << 20

_POLL_S = 0.1
_COMMIT = {"comp": "blocklist"}
_STOPGAP = "x-ms-meta-storebench"
"""Marks the empty blob that is written only to drop waiting blocks."""


class BlobApi:
    def __init__(self, requester: Requester) -> None:
        self._requester = requester

    def keys(self, prefix: str) -> Iterator[str]:
        return (key for key, _ in self._blobs({"prefix": prefix}))

    def copy(self, key: str, new_key: str, size_bytes: int) -> None:
        """Azure may answer before it has copied, and removing the source would end the copy."""
        source = self._requester.account.url_of(key)
        answer = self._requester.request(
            "PUT", new_key, None, {"x-ms-copy-source": source}, accept=(409,)
        )
        if answer.status == 409:  # An earlier try may have begun it, and its answer been lost.
            found = self._requester.request("HEAD", new_key, accept=(404,))
            began = unquote(found.headers.get("x-ms-copy-source", "").partition("?")[0])
            if answer.code != "PendingCopyOperation" or began != unquote(source):
                raise answer.refusal(self._requester.account.place.cloud)
            answer = found
        answer = self._wait_for_copy(new_key, answer)
        if answer.headers.get("x-ms-copy-status") != "success":
            self._discard_copy(new_key, answer)
            raise Refusal(errno.EIO, "the server did not finish its copy", "Run again.")

    def begin_upload(self, key: str) -> "BlockUpload":
        return BlockUpload(self._requester, key)

    def sweep(self, prefix: str, is_ours: Callable[[str], bool]) -> int:
        unfinished = [
            key
            for key, blob in self._blobs({"prefix": prefix, "include": "uncommittedblobs"})
            if blob.findtext("Properties/Content-Length", "0") == "0" and is_ours(key)
        ]
        return sum(_discard_blocks(self._requester, key) for key in unfinished)

    def _wait_for_copy(self, key: str, answer: HttpAnswer) -> HttpAnswer:
        """The last answer, once the copy has ended or stands still."""
        progress, moved_s = None, time.monotonic()
        while answer.headers.get("x-ms-copy-status") == "pending":
            if progress != (progress := answer.headers.get("x-ms-copy-progress")):
                moved_s = time.monotonic()
                headway.note()
            if time.monotonic() - moved_s > 4 * self._requester.timeout_s:
                break
            time.sleep(_POLL_S)
            answer = self._requester.request("HEAD", key)
        return answer

    def _discard_copy(self, key: str, answer: HttpAnswer) -> None:
        """It would stay as an empty blob, under the name of a finished file."""
        if copy_id := answer.headers.get("x-ms-copy-id"):
            with suppress(OSError):
                query, action = {"comp": "copy", "copyid": copy_id}, {"x-ms-copy-action": "abort"}
                self._requester.request("PUT", key, query, action, accept=(409,))
                self._requester.request("DELETE", key)

    def _blobs(self, query: dict[str, str]) -> Iterator[tuple[str, Element]]:
        query = {"restype": "container", "comp": "list"} | {k: v for k, v in query.items() if v}
        for page in self._requester.pages(query, {"marker": "NextMarker"}):
            for blob in page.iterfind("Blobs/Blob"):
                key = blob.findtext("Name", "")
                is_folder = blob.findtext("Properties/ResourceType") == "directory"
                if not is_folder and not key.endswith("/"):
                    is_encoded = blob.find("Name[@Encoded='true']") is not None
                    yield unquote(key) if is_encoded else key, blob


class BlockUpload:
    """No request starts such an upload: the blocks wait under the blob's name."""

    def __init__(self, requester: Requester, key: str) -> None:
        self._requester, self._key = requester, key
        self._mark = os.urandom(8).hex()
        self._ids: dict[tuple[int, int], str] = {}

    def send(self, number: int, data: memoryview) -> None:
        for index, start in enumerate(range(0, len(data), MAX_BLOCK_BYTES)):
            # The ids of one blob must all have the same length.
            block_id = b64encode(f"{self._mark}{number:05}{index:03}".encode()).decode()
            query, block = {"comp": "block", "blockid": block_id}, data[start:][:MAX_BLOCK_BYTES]
            self._requester.request("PUT", self._key, query, body=block)
            self._ids[number, index] = block_id

    def complete(self) -> None:
        body = _block_list(each for _, each in sorted(self._ids.items()))
        self._requester.request("PUT", self._key, _COMMIT, body=body)

    def abort(self) -> None:
        with suppress(OSError):
            _discard_blocks(self._requester, self._key, hurried=True)


def _block_list(ids: Iterable[str]) -> bytes:
    blocks = "".join(f"<Latest>{each}</Latest>" for each in ids)
    return f'<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>'.encode()


def _discard_blocks(requester: Requester, key: str, hurried: bool = False) -> bool:
    """Drop an unfinished upload's blocks, by committing an empty blob and deleting it.

    A blob that exists is left alone. Azure drops its blocks at its next write, or after a week.
    """
    request = partial(requester.request, key=key, hurried=hurried)
    only_new = {"If-None-Match": "*", _STOPGAP: "stopgap"}
    blob = request("PUT", query=_COMMIT, headers=only_new, body=_block_list([]), accept=(409, 412))
    headway.note()
    if blob.status >= 300:  # It may be ours all the same, if a try was cut off after its write.
        blob = request("HEAD", accept=(404,))
        if _STOPGAP not in blob.headers or blob.headers.get("Content-Length") != "0":
            return False
    request("DELETE", headers={"If-Match": blob.headers.get("ETag", "*")}, accept=(404, 412))
    return True
