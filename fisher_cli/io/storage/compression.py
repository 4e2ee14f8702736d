"""Compressed files. Every concatenated stream is read to its end, or an error is raised."""

import bz2
import io
import lzma
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import BinaryIO, Literal, cast, override

from xopen import xopen

from fisher_cli.io.format_registry import Compression

type _Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor | zstd.ZstdDecompressor
_READ_BYTES = 2**17
_ZSTD_WINDOW_LOG_MAX = zstd.DecompressionParameter.window_log_max
_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "bz2": bz2.BZ2Decompressor,
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    # The largest window is allowed, for files that `zstd --long` wrote.
    "zst": partial(
        zstd.ZstdDecompressor, options={_ZSTD_WINDOW_LOG_MAX: _ZSTD_WINDOW_LOG_MAX.bounds()[1]}
    ),
}


def open_compressed(
    file: BinaryIO, compression: Compression, mode: Literal["rb", "wb"]
) -> BinaryIO:
    """Wrap `file` in the codec `compression`. Closing the result leaves `file` open."""
    if mode == "rb" and compression != "gz":
        return cast(
            BinaryIO,
            _MultiStreamReader(
                file, _DECOMPRESSORS[compression], allows_padding=compression == "xz"
            ),
        )
    if compression == "zst":
        parameters: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
        return cast(BinaryIO, zstd.ZstdFile(file, "wb", options=parameters))
    return xopen(file, mode, format=compression, threads=0)


class _MultiStreamReader(io.RawIOBase):
    """A reader of concatenated streams. Python's stop silently at padding or a corrupt stream."""

    def __init__(
        self,
        file: BinaryIO,
        create_decompressor: Callable[[], _Decompressor],
        *,
        allows_padding: bool,
    ) -> None:
        self._file = file
        self._create_decompressor = create_decompressor
        self._allows_padding = allows_padding
        self._decompressor = create_decompressor()

    @override
    def read(self, size: int = -1) -> bytes:
        while True:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._read_next_stream_start()
                if not compressed:
                    return b""
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input:
                compressed = self._file.read(_READ_BYTES)
                if not compressed:
                    raise EOFError("it ends in the middle of a stream")
            if data := self._decompressor.decompress(compressed, size):
                return data

    def _read_next_stream_start(self) -> bytes:
        """Return the first bytes of the next stream, or `b""` at the end of the file."""
        compressed = self._decompressor.unused_data or self._file.read(_READ_BYTES)
        while self._allows_padding and compressed.startswith(b"\0"):
            compressed = compressed.lstrip(b"\0") or self._file.read(_READ_BYTES)
        return compressed
