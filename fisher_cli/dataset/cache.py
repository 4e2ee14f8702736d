"""The store that holds rows between passes: in memory, then on disk, then not at all."""

import math
import pickle
import weakref
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import IO, Any, override
lazy import tempfile

import numpy as np

from fisher_cli.io.storage.streams import translate_os_errors
from fisher_cli.messages.errors import DataError

MAX_MEMORY_BYTES = 2**25


class Cache[Item]:
    """An append-only sequence that spills to a temporary file above `MAX_MEMORY_BYTES`.

    The file has no name, so it is private, and it disappears however the process ends. Once it
    has been filled, several threads can iterate over the cache at once.

    Parameters
    ----------
    max_disk_bytes : finite if the caller can compute the items again. The cache then discards
        them all when it exceeds this size or the disk is full, and `is_complete` becomes False.
    """

    def __init__(self, max_disk_bytes: float = math.inf) -> None:
        self.is_complete = True
        self._max_disk_bytes = max_disk_bytes
        self._items_in_memory: list[Item] = []
        self._appended_bytes = 0
        self._file: IO[bytes] | None = None
        self._file_size = 0
        self._file_lock = Lock()

    def append(self, item: Item, size_bytes: int) -> None:
        """Add `item`, which occupies about `size_bytes` of memory."""
        if not self.is_complete:
            return
        self._items_in_memory.append(item)
        self._appended_bytes += size_bytes
        if self._appended_bytes <= MAX_MEMORY_BYTES:
            return
        if not self._max_disk_bytes:
            self._discard_items()
            return
        try:
            self._spill_items()
        except DataError:
            if math.isinf(self._max_disk_bytes):
                raise
            self._discard_items()
        if self._file_size > self._max_disk_bytes:
            self._discard_items()

    def __bool__(self) -> bool:
        return bool(self._items_in_memory or self._file_size)

    def __iter__(self) -> Iterator[Item]:
        yield from self._items_in_memory
        offset = 0
        while self._file is not None and offset < self._file_size:
            with self._file_lock:
                self._file.seek(offset)
                item = pickle.load(self._file)
                offset = self._file.tell()
            yield item

    def _spill_items(self) -> None:
        action = "Cannot spool the input to a temporary file (see TMPDIR)"
        with translate_os_errors(action):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _close_file, self._file)
            for item in self._items_in_memory:
                _CompactPickler(self._file, pickle.HIGHEST_PROTOCOL).dump(item)
            self._file.flush()
            self._file_size = self._file.tell()
        self._items_in_memory.clear()

    def _discard_items(self) -> None:
        if self._file is not None:
            _close_file(self._file)
        self.is_complete = False
        self._items_in_memory.clear()
        self._file = None
        self._file_size = 0


def _close_file(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing flushes, which fails again if the disk is full
        file.close()


class _CompactPickler(pickle.Pickler):
    """Stores a float matrix of small integers, such as pixels or counts, in two bytes per value."""

    @override
    def reducer_override(self, value: Any, /) -> Any:
        if type(value) is not np.ndarray or value.ndim != 2 or value.dtype != float:
            return NotImplemented
        with np.errstate(invalid="ignore"):
            for rows in (value[:1], value):  # the first row rejects most matrices cheaply
                integers = rows.astype(np.int16)
                if not np.array_equal(integers, rows):
                    return NotImplemented
        return np.asarray, (integers, float)
