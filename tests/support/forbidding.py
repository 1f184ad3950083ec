"""Runs a command as a container does: `forbidding.py CALL,CALL COMMAND...`.

A seccomp filter answers those system calls with EPERM, in this process and its children alone.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS = {"io_uring_setup": 425, "io_setup": 206 if platform.machine() == "x86_64" else 0}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, ERROR = 0x7FFF0000, 0x50000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2


def forbidding(*calls):
    """Put before a command."""
    return (sys.executable, "-IS", __file__, ",".join(calls))


def forbid(calls):
    steps = [(LOAD, 0, 0, 0)]
    for call in calls:
        steps += [(JUMP_IF_EQUAL, 0, 1, NUMBERS[call]), (RETURN, 0, 0, ERROR | errno.EPERM)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    assert prctl(NO_NEW_PRIVILEGES, word(1), word(0), word(0), word(0)) == 0
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert prctl(SET_SECCOMP, word(FILTER), program) == 0


if __name__ == "__main__":
    forbid(sys.argv[1].split(","))
    os.execvp(sys.argv[2], sys.argv[2:])
