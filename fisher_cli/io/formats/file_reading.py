"""Helpers of the readers: loading a file into memory, and diagnosing why it cannot be read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from typing import BinaryIO

from fisher_cli import limits
from fisher_cli.io.format_registry import get_file_format
from fisher_cli.io.formats import create_missing_pyarrow_error, infer_input_format
from fisher_cli.io.signatures import detect_file_format, diagnose_file_type
from fisher_cli.io.storage import streams
from fisher_cli.io.storage.streams import ENCODING_HINT, get_display_name, get_format_suffix
from fisher_cli.io.storage.urls import redact_urls_in_text
from fisher_cli.messages.errors import DataError, FisherError, LimitError
from fisher_cli.messages.formatting import format_names, to_printable
from fisher_cli.messages.text import Option, Text
lazy from fisher_cli.io.storage.compression import open_compressed

_SIZE_LIMIT_HINT = "Save it as CSV or Parquet, which may be of any size."
_PREFIX_BYTES = 512

type _Diagnosis = tuple[str, Text]  # an error code, and the cause as a clause


class EncodingError(ValueError):
    """A whole file failed to decode as `encoding`. The cause may also be a wrong suffix."""

    def __init__(self, encoding: str) -> None:
        super().__init__(f"it is not {encoding} text")


def check_not_pipe(path: str) -> None:
    """Raise a `DataError` if `path` is a pipe, which cannot be read twice or out of order."""
    if not streams.is_url(streams.resolve_file_url(path)) and streams.get_file_size(path) is None:
        raise DataError(
            "unsupported-pipe",
            f"Only a file can be read as .{get_format_suffix(path)}, and "
            f"{get_display_name(path)} is a pipe. Save it first.",
        )


def read_all_bytes(path: str) -> bytes:
    """Return the decompressed contents of `path`, up to `limits.MAX_IN_MEMORY_FILE_BYTES`."""
    check_not_pipe(path)  # a job may need a second pass
    source = get_display_name(path)
    with streams.open_raw(path) as raw, streams.wrap_compression(raw, path, "rb") as file:
        _check_size(source, streams.get_checked_size(raw, 0, source))
        return _read_within_limit(file, source)


def decompress_bytes(data: bytes, source: str) -> bytes:
    """Return `data` decompressed, for a format that is compressed under its own suffix."""
    detected = detect_file_format(data)
    if detected is None or detected.compression is None:
        return data
    return _read_within_limit(open_compressed(BytesIO(data), detected.compression, "rb"), source)


def _read_within_limit(file: BinaryIO, source: str) -> bytes:
    chunks = iter(partial(file.read, streams.READ_CHUNK_BYTES), b"")
    return streams.concatenate_chunks(chunks, partial(_check_size, source))


def _check_size(source: str, size: int) -> None:
    if size > limits.MAX_IN_MEMORY_FILE_BYTES:
        raise LimitError(
            "file-too-large",
            f"{source} must be loaded into memory, and is over the limit of "
            f"{limits.MAX_IN_MEMORY_FILE_BYTES >> 20:,} MB. {_SIZE_LIMIT_HINT}",
        )


def check_cell_count(path: str, row_count: int, column_count: int) -> None:
    """Raise a `LimitError` if the table in `path` has too many cells to load into memory."""
    if row_count * column_count > limits.MAX_IN_MEMORY_FILE_CELLS:
        raise LimitError(
            "too-many-cells",
            f"{get_display_name(path)} must be loaded into memory, and its {row_count:,} rows × "
            f"{column_count:,} columns are over the limit of "
            f"{limits.MAX_IN_MEMORY_FILE_CELLS:,} cells. {_SIZE_LIMIT_HINT}",
        )


def check_unique_names(names: Iterable[str], source: str) -> None:
    """Raise a `DataError` if the column `names` of the file `source` have duplicates."""
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            "duplicate-columns",
            f"{source} has several columns named {format_names(duplicates)}. Rename them.",
        )


@contextmanager
def translate_read_errors(path: str) -> Iterator[None]:
    """Convert a library's exception in reading `path` to a `DataError` that states the cause."""
    try:
        yield
    except FisherError, MemoryError:
        raise
    except Exception as error:  # the libraries' exceptions have no common base class
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("pyarrow"):
            raise create_missing_pyarrow_error() from None
        code, cause = _diagnose_read_error(path, error)
        raise DataError(
            code, t"Cannot read {get_display_name(path)} as .{infer_input_format(path)}: {cause}."
        ) from None


def _diagnose_read_error(path: str, error: Exception) -> _Diagnosis:
    if isinstance(error, OSError) and error.strerror:
        return "io-error", error.strerror
    if isinstance(error, UnicodeDecodeError):
        return "invalid-encoding", t"it has text that is not {error.encoding}. {ENCODING_HINT}"
    message = " ".join((str(error) or type(error).__name__).split())
    reason = to_printable(redact_urls_in_text(message), 200).rstrip(".")
    prefix = _read_prefix(path)
    if prefix is not None and (
        diagnosis := _diagnose_content(prefix, infer_input_format(path), reason)
    ):
        return diagnosis
    if isinstance(error, EncodingError):
        return "invalid-encoding", t"{reason}. {ENCODING_HINT}"
    return "invalid-file", reason


def _diagnose_content(prefix: bytes, suffix: str, reason: str) -> _Diagnosis | None:
    """Compare a file's first bytes, `prefix`, with the format that its `suffix` names.

    Return None if they add nothing to `reason`, which is the reader's message.
    """
    if not prefix:
        return "empty-input", "it is empty"
    # Parquet and SPSS have other magic bytes when they are encrypted.
    if prefix.startswith(b"PARE") or prefix[8:17] == b"ENCRYPTED" or "crypt" in reason.lower():
        return "encrypted-file", "it is encrypted. Save a copy with no password or key"
    expected_format = get_file_format(suffix)
    detected = detect_file_format(prefix)
    if detected and detected.compression and expected_format.corruption_hint:
        cause = f"it is damaged, or has a kind of object that is not supported ({reason})"
        return "corrupt-file", f"{cause}. {expected_format.corruption_hint}"
    if problem := diagnose_file_type(prefix, suffix, reason):
        return "wrong-file-type", f"it {problem}"
    # The parser of a text format already states the cause.
    if expected_format.is_text or expected_format.magic is None:
        return None
    alternative: Text = ""
    if expected_format.has_opaque_encoding_errors:
        alternative = t", or needs another {Option('encoding')}"
    return "corrupt-file", t"it is damaged or truncated{alternative} ({reason})"


def _read_prefix(path: str) -> bytes | None:
    """Return the first bytes of `path`, or None if they cannot be read again."""
    with suppress(Exception):  # the original exception is the one to report
        check_not_pipe(path)
        with streams.open_raw(path) as raw, streams.wrap_compression(raw, path, "rb") as file:
            return file.read(_PREFIX_BYTES)
    return None
