"""Prints what the named module makes of fixed inputs. .ci/check-arm compares two CPUs by it.

It imports nothing outside the standard library, so that a bare Python can run it.
"""

import random
import sys
from hashlib import sha256
from importlib import import_module

DATA = random.Random(1).randbytes(600_000)
SECRET = DATA[-16:]
CHUNK_BYTES = 65536


def around(*edges):
    return sorted({max(edge + more, 0) for edge in edges for more in range(-9, 10)})


def crcs(compiled):
    for size_bytes in around(0, 16, 512, 2048, 6144, 12288, 16384, 512 << 10):
        for skip, start in ((0, 0), (1, 1), (63, 0xFFFFFFFF), (7, 0x9E3779B1)):
            crc = compiled.crc32c(memoryview(DATA)[skip : skip + size_bytes], start)
            print("crc32c", size_bytes, skip, crc)


def payloads(compiled):
    compiled.load_pool(DATA[:CHUNK_BYTES])
    for size_bytes in (*around(10, 64, 128), 4096, CHUNK_BYTES, 9 * CHUNK_BYTES + 5):
        for skip, offset in ((0, 0), (1, 8), (8, 3), (15, CHUNK_BYTES - 1), (3, 2**42 - 21)):
            # The room on both sides shows a write that goes too far.
            room = bytearray(skip + size_bytes + 64)
            data = memoryview(room)[skip : skip + size_bytes]
            compiled.fill(SECRET, data, offset)
            print("fill", size_bytes, offset, sha256(room).hexdigest())
            for is_zip in (False, True):
                crc = compiled.payload_crc(SECRET, data, 1, offset, 7, is_zip)
                print("payload_crc", size_bytes, offset, crc)
            found = [compiled.first_difference(SECRET, data, offset)]
            for place in (size_bytes - 1, size_bytes // 2, size_bytes // 3, 0):
                data[place] ^= 1 << place % 8
                found.append(compiled.first_difference(SECRET, data, offset))
                data[place] ^= 1 << place % 8
            print("first_difference", size_bytes, offset, found)


def seals(compiled):
    for span_bytes in around(13, 516, 6148):
        for spans in (1, 3, 5, 14):
            run = bytearray(DATA[: spans * span_bytes])
            compiled.seal_run(run, span_bytes, 0x80000001, 0xFFFFFFF0, 0x9E3779B1)
            print("seal_run", span_bytes, spans, sha256(run).hexdigest())


def scans(compiled):
    for size_bytes in around(64, 1024):
        for done in (0, 1, 63):
            data = bytearray(DATA[:size_bytes])
            compiled.jpeg_scan(data, done)
            print("jpeg_scan", size_bytes, done, sha256(data).hexdigest())


if __name__ == "__main__":
    for show in (crcs, payloads, seals, scans):
        show(import_module(sys.argv[1]))
