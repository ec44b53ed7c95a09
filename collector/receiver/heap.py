"""Keeps glibc's heap near the size of what is in it, while many senders' messages pass through."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would keep the room of its largest request."""
    _set(_M_ARENA_MAX, 1)


def keep_buffers_outside() -> None:
    """gRPC reads a large message in buffers of 64 KiB, which would split the heap to three times their size.

    Outside it they cost page faults, so this is left until such a message comes.
    """
    _set(_M_MMAP_THRESHOLD, 60_000)
    _set(_M_TRIM_THRESHOLD, 128 << 10)  # glibc's own, which it has raised by now


@cache
def _set(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
