"""CRC-32C, from the compiled inner loops or else from a library."""

from storebench.native import compiled

__all__ = ["crc32c"]

if compiled:
    crc32c = compiled.crc32c
else:
    from crc32c_rs import crc32c
