"""The bytes of one input: a file, a pipe or a URL, decompressed and in UTF-8.

The modules for URLs and compression are loaded only for a path that needs them.
"""

import codecs
import io
import os
import re
import select
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, Literal, cast, override
lazy import fcntl

from fisher_cli.data.locations import LineNumbering, Location
from fisher_cli.io.format_registry import COMPRESSIONS, Compression
from fisher_cli.io.schema import Schema
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import Message
lazy from fisher_cli.io.storage.compression import open_compressed
lazy from fisher_cli.io.storage.remote import RemoteFile
lazy from fisher_cli.io.storage.urls import get_url_file_name, redact_url

STDIO_PATH = "-"
READ_CHUNK_BYTES = 2**22  # the read size for an input that is loaded into memory
PIPE_CACHE_BYTES = 2**25
ENCODING_HINT = t"Name its encoding with {Option('encoding')}"
# How long an eager read waits for more bytes after the first have arrived.
_EAGER_TIMEOUT_SECONDS = 0.1
_LOCAL_URL = re.compile(r"(?:file|local)://(?:localhost(?=/))?(.+)", re.DOTALL)
_ENCODING_BY_BOM = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def get_display_name(path: str) -> str:
    """Return `path` as messages show it: printable, and with any URL redacted."""
    if ":/" in path:
        path = redact_url(path)
    return "standard input" if path == STDIO_PATH else to_printable(path)


def is_url(path: str) -> bool:
    """Return whether `path` has a scheme, including `file://`."""
    return "://" in path


def resolve_file_url(path: str) -> str:
    """Return the local path of a `file://` URL, as fsspec resolves it, or else `path` itself."""
    match = _LOCAL_URL.fullmatch(path)
    return os.path.expanduser(match[1]) if match else path


def get_file_name(path: str) -> str:
    """Return the base name of `path`, which is a file, a directory or a URL."""
    path = resolve_file_url(path)
    if is_url(path):
        return get_url_file_name(path)
    return os.path.basename(path.rstrip(os.sep) if os.path.isdir(path) else path)


def get_format_suffix(path: str) -> str:
    """Return the suffix that names the format of `path`, in lower case: `csv` for `a.CSV.gz`."""
    name = get_file_name(path).lower()
    name = name.removesuffix(f".{infer_compression(name)}")
    return name.rpartition(".")[2] if "." in name else ""


def infer_compression(path: str) -> Compression | None:
    """Return the compression that the last suffix of `path` names, or None."""
    # A query can name the file too, as in `download?file=rows.csv.gz`.
    names = [get_file_name(path), path.partition("::")[0]] if is_url(path) else [path]
    matches = (
        suffix for name in names for suffix in COMPRESSIONS if name.lower().endswith(f".{suffix}")
    )
    return next(matches, None)


def wrap_compression(file: BinaryIO, path: str, mode: Literal["rb", "wb"]) -> BinaryIO:
    """Wrap `file` in the codec that the suffix of `path` names, if any."""
    if (compression := infer_compression(path)) is None:
        return file
    return open_compressed(file, compression, mode)


def get_file_size(path: str) -> int | None:
    """Return the bytes in a local file or directory, or None for a pipe or a URL.

    An input that has a size can be read twice.
    """
    local_path = resolve_file_url(path)
    if path == STDIO_PATH or is_url(local_path):
        return None
    with translate_os_errors(f"Cannot read {get_display_name(path)}"):
        status = os.stat(local_path)
        if stat.S_ISDIR(status.st_mode):
            return sum(map(os.path.getsize, list_partition_files(path)))
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def list_partition_files(path: str) -> list[str]:
    """Return the data files under the directory `path` in order, or none if it is no directory.

    Spark, Hive and Arrow start the names of their other files with `_` or `.`.
    """
    files = []
    for directory, subdirectories, names in os.walk(resolve_file_url(path)):
        subdirectories[:] = [
            name for name in subdirectories if "=" in name or not name.startswith(("_", "."))
        ]
        files += [
            os.path.join(directory, name) for name in names if not name.startswith(("_", "."))
        ]
    return sorted(files, key=_get_natural_sort_key)


def _get_natural_sort_key(text: str) -> list[str | int]:
    """Return a sort key that puts `part-2` before `part-10`."""
    parts = re.split(r"([0-9]+)", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def get_checked_size(file: BinaryIO, previous_size: int, name: str) -> int:
    """Return the size of `file` from `open_raw`, or 0 if it is unknown.

    Raise a `DataError` for the input `name` if the size is below `previous_size`.
    """
    size: int | None = getattr(file, "size", None)
    if size is None:
        status = os.fstat(file.fileno())
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    if size < previous_size:
        raise DataError(
            "input-changed", f"{name} shrank while it was being read. Is something else writing it?"
        )
    return size


@contextmanager
def translate_os_errors(action: str) -> Iterator[None]:
    """Convert an `OSError`, except a broken pipe, to a `DataError` that starts with `action`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror or f"{type(error).__name__} ({error})"
        raise DataError("io-error", f"{action}: {reason}.") from None


def open_raw(path: str, *, random_access: bool = False) -> BinaryIO:
    """Open `path` unbuffered and without decompression. Set `random_access` in order to seek."""
    local_path = resolve_file_url(path)
    if is_url(local_path):
        is_compressed = infer_compression(path) is not None
        return cast(
            BinaryIO, RemoteFile(path, random_access=random_access, is_compressed=is_compressed)
        )
    is_stdin = path == STDIO_PATH
    file = open(0 if is_stdin else local_path, "rb", buffering=0, closefd=not is_stdin)  # noqa: SIM115
    set_pipe_buffer_size(file)
    return file


def set_pipe_buffer_size(file: BinaryIO) -> None:
    """Enlarge the buffer of `file` to 1 MiB if it is a pipe, to reduce context switches."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 2**20)


def concatenate_chunks(chunks: Iterable[bytes], check_size: Callable[[int], None]) -> bytes:
    """Concatenate `chunks`. `check_size` is called with each cumulative size, and may raise."""
    buffer = io.BytesIO()
    for chunk in chunks:
        check_size(buffer.tell() + len(chunk))
        buffer.write(chunk)
    return buffer.getvalue()


class Stream:
    """An input's bytes as UTF-8. With no short reads, a pipe gives the same blocks as a file.

    Attributes
    ----------
    is_verbatim : False for CSV that is generated from the input.
    is_aligned : whether that input is aligned text.
    is_typed : whether all its numbers were stored as numbers, as in a workbook.
    numbering : the mapping from lines of the stream to locations in the input.
    column_locations : the location of each column in the input, if that was transposed.
    warnings : the warnings about the input, to be emitted once.
    describe_columns : for a sheet, returns the schema of the rows from a given row number on.
    """

    is_verbatim = True
    is_aligned = False
    is_typed = False
    numbering = LineNumbering()
    column_locations: Sequence[str] = ()
    warnings: Sequence[Message] = ()
    describe_columns: Callable[[int], Schema] | None = None

    def __init__(self, path: str, encoding: str | None = None, size: int = 0) -> None:
        """Open `path`. `size` is its size when it was last opened, to detect that it shrank."""
        self.path = path
        self.name = get_display_name(path)
        self.is_exhausted = False
        self.has_bom = False  # whether it began with a byte-order mark
        self.encoding = codecs.lookup(encoding or "utf-8").name
        self._decoder: codecs.IncrementalDecoder | None = None
        self._is_encoding_resolved = False
        with translate_os_errors(f"Cannot read {self.name}"):
            self._raw = open_raw(path)
            self.size = get_checked_size(self._raw, size, self.name)
            self._file = wrap_compression(self._raw, path, "rb")

    def read(self, size: int, eager: bool = False) -> bytes:
        """Read `size` bytes, and return them as UTF-8. If `eager`, stop early on a slow pipe."""
        chunks = []
        deadline = None
        while size > 0 and not self.is_exhausted:
            if deadline is not None and not self._wait_until_readable(deadline):
                break
            chunk = self._read_chunk(size)
            chunks.append(chunk)
            size -= len(chunk)
            if not chunk:
                self.close()
            elif eager and deadline is None:
                deadline = time.monotonic() + _EAGER_TIMEOUT_SECONDS
        return self._to_utf8(b"".join(chunks))

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the remaining bytes, about `READ_CHUNK_BYTES` at a time."""
        while not self.is_exhausted:
            yield self.read(READ_CHUNK_BYTES)

    def read_all(self) -> bytes:
        """Return the remaining bytes, with no size limit."""
        return b"".join(self.iter_chunks())

    def get_location(self, line: int) -> Location:
        """Return the location in the input that corresponds to `line` of this stream."""
        return self.numbering.get_location(self.name, line)

    def close(self) -> None:
        """Close the file and any decompressor. `read` calls this at the end of the input."""
        self.is_exhausted = True
        self._file.close()
        self._raw.close()

    def _read_chunk(self, size: int) -> bytes:
        with translate_os_errors(f"Cannot read {self.name}"):
            try:
                return self._file.read(size) if self._file is self._raw else self._decompress(size)
            finally:
                # Also after a failure, or a compressed file that shrank would be reported corrupt.
                self.size = get_checked_size(self._raw, self.size, self.name)

    def _decompress(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except MemoryError, DataError:
            raise
        except Exception as error:  # the codecs' exceptions have no common base class
            raise DataError(
                "corrupt-file",
                f"{self.name} is truncated, damaged or not really .{infer_compression(self.path)}: "
                f"{to_printable(str(error))}.",
            ) from None

    def _wait_until_readable(self, deadline: float) -> bool:
        if self._raw.seekable() or self._file is not self._raw:
            return True
        timeout = max(deadline - time.monotonic(), 0)
        return os.name == "posix" and bool(select.select([self._raw], [], [], timeout)[0])

    def _to_utf8(self, data: bytes) -> bytes:
        if not self._is_encoding_resolved:
            self._is_encoding_resolved = True
            self._detect_bom(data)
            if self.is_utf8:
                data = data.removeprefix(codecs.BOM_UTF8)
            else:
                self._decoder = codecs.getincrementaldecoder(self.encoding)()
        if self._decoder is None:
            return data
        try:
            return self._decoder.decode(data, final=self.is_exhausted).encode()
        except UnicodeError:
            raise DataError(
                "invalid-encoding", t"{self.name} is not {self.encoding} text. {ENCODING_HINT}."
            ) from None

    def _detect_bom(self, prefix: bytes) -> None:
        """Override `encoding` if `prefix` starts with a byte-order mark."""
        for bom, encoding in _ENCODING_BY_BOM.items():
            if prefix.startswith(bom):
                self.has_bom = True
                self.encoding = encoding

    @property
    def is_utf8(self) -> bool:
        """Whether the input needs no transcoding. This is final after the first read."""
        return self.encoding in ("utf-8", "utf-8-sig")


class PipeCache:
    """In-memory copies of pipes and URLs, all discarded once they exceed `PIPE_CACHE_BYTES`."""

    def __init__(self) -> None:
        self.is_complete = True
        self._streams: dict[int, _CachedStream] = {}
        self._size = 0

    def open(self, index: int, path: str, encoding: str | None) -> Stream:
        """Open the job's input number `index` at its start, from the cache if it was read."""
        if index in self._streams:
            return self._streams[index].rewind()
        if get_file_size(path) is not None:
            return Stream(path, encoding)
        return self._streams.setdefault(index, _CachedStream(path, encoding, self))

    def try_reserve(self, size: int) -> bool:
        """Count `size` more bytes, and return whether they can still be cached."""
        self._size += size
        if self.is_complete and self._size > PIPE_CACHE_BYTES:
            self.is_complete = False
            for stream in self._streams.values():
                stream.cached_chunks.clear()
        return self.is_complete


class _CachedStream(Stream):
    """A stream that records its chunks in `cache`, and replays them after `rewind`."""

    def __init__(self, path: str, encoding: str | None, cache: PipeCache) -> None:
        super().__init__(path, encoding)
        self.cached_chunks: list[bytes] = []
        self._cache = cache
        self._replay_buffer: memoryview | None = None

    def rewind(self) -> Stream:
        """Restart at the first cached byte, and return this stream."""
        self.cached_chunks = [b"".join(self.cached_chunks)]
        self._replay_buffer = memoryview(self.cached_chunks[0])
        self.is_exhausted = False
        return self

    @override
    def read(self, size: int, eager: bool = False) -> bytes:
        if self._replay_buffer is not None:
            data = self._replay_buffer[:size].tobytes()
            self._replay_buffer = self._replay_buffer[size:]
            self.is_exhausted = len(data) < size
            return data
        data = super().read(size, eager=eager)
        if self._cache.try_reserve(len(data)):
            self.cached_chunks.append(data)
        return data
