"""Tuning the C allocator for a process that repeatedly allocates and frees large arrays."""

import ctypes
import sys
from contextlib import suppress

lazy import numpy as np

# The parameters of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def configure_allocator() -> None:
    """Keep up to 128 MB of freed memory in one arena, since faulting in new pages is slow."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # not every C library has `mallopt`
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 2**25)
            mallopt(_M_TRIM_THRESHOLD, 2**27)
            mallopt(_M_ARENA_MAX, 1)


def request_huge_pages() -> None:
    """Back the next 120 MB of the heap with huge pages, which saves most page faults.

    numpy requests them for large arrays. After `configure_allocator`, the heap keeps that advice
    when the arrays are freed. Nothing is written, so no memory becomes resident.
    """
    with suppress(MemoryError):  # the address space may be limited
        _ = [np.empty(30 * 2**20, np.uint8) for _ in range(4)]
