"""Output files: atomic writes, and validation of their paths and suffixes."""

import errno
import io
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO
lazy from concurrent.futures import Future, ThreadPoolExecutor

from fisher_cli.io.format_registry import UNKNOWN_FORMAT, get_file_format
from fisher_cli.io.storage import streams
from fisher_cli.io.storage.streams import (
    STDIO_PATH,
    get_display_name,
    get_format_suffix,
    is_url,
    resolve_file_url,
    translate_os_errors,
)
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.formatting import quote_text

_SYNC_BYTES = 2**24
_DESCRIPTOR_PATH_PATTERN = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")

type WriteBytes = Callable[[bytes | memoryview], None]


class Output:
    """One output. A regular file is written to a hidden temporary file and then renamed.

    A pipe or a device is written directly.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        name = "standard output" if path == STDIO_PATH else get_display_name(path)
        self._error_prefix = f"Cannot write {name}"
        self._target_path = os.path.realpath(path)
        self._temporary_path: str | None = None
        self._file: BinaryIO | None = None
        # A compressor writes to memory, since gzip cannot be closed cleanly after a failed write.
        self._compressor: BinaryIO | None = None
        self._compressed_buffer = io.BytesIO()
        # A large file is synced while the job runs, so that the final `fsync` is short.
        self._unsynced_bytes = 0
        self._pending_sync: Future[None] | None = None

    def open(self) -> None:
        """Open the destination, with the compression that the suffix of `path` names."""
        with translate_os_errors(self._error_prefix):
            self._file = self._open_raw()
            streams.set_pipe_buffer_size(self._file)
        if streams.infer_compression(self.path):
            self._compressor = streams.wrap_compression(self._compressed_buffer, self.path, "wb")

    def write(self, data: bytes | memoryview) -> None:
        """Write and flush `data`. A compressor may buffer some of it."""
        if self._compressor is not None:
            self._compressor.write(data)
            data = self._take_compressed()
        self._write_raw(data)

    def close(self) -> None:
        """End any compressed stream, then sync and close the file. `commit_file` renames it."""
        if self._file is None:
            return
        if self._compressor is not None:
            self._compressor.close()
            self._write_raw(self._take_compressed())
        with translate_os_errors(self._error_prefix):
            if self._temporary_path is not None:
                if self._pending_sync is not None:
                    self._pending_sync.result()
                _sync_to_disk(self._file.fileno())
            self._file.close()

    def _take_compressed(self) -> bytes:
        data = self._compressed_buffer.getvalue()
        self._compressed_buffer.seek(0)
        self._compressed_buffer.truncate()
        return data

    def _write_raw(self, data: bytes | memoryview) -> None:
        assert self._file is not None
        with translate_os_errors(self._error_prefix):
            self._unsynced_bytes += self._file.write(data)
            self._file.flush()
            if self._temporary_path is not None and self._unsynced_bytes >= _SYNC_BYTES:
                self._start_sync(self._file.fileno())

    def _start_sync(self, descriptor: int) -> None:
        """Start an `fsync` in the background, unless one is running. Raise any earlier error."""
        if self._pending_sync is not None:
            if not self._pending_sync.done():
                return
            self._pending_sync.result()
        pool = ThreadPoolExecutor(1)
        self._pending_sync = pool.submit(_sync_to_disk, descriptor)
        self._unsynced_bytes = 0
        pool.shutdown(wait=False)

    def commit_file(self) -> None:
        """Atomically replace the destination with the closed temporary file."""
        if self._temporary_path is not None:
            with translate_os_errors(self._error_prefix):
                os.replace(self._temporary_path, self._target_path)
            self._temporary_path = None

    def cancel(self, remove: bool) -> None:
        """Discard this output. If `remove`, also delete any existing file at `path`."""
        self.discard()
        if remove and self._temporary_path is not None:
            with translate_os_errors(self._error_prefix), suppress(FileNotFoundError):
                os.remove(self.path)
        self._temporary_path = None
        self._file = None

    def discard(self) -> None:
        """Close the output and delete any uncommitted temporary file, ignoring errors."""
        if self._pending_sync is not None:
            self._pending_sync.exception()  # wait, since the sync uses the descriptor
        # The compressor's last bytes stay in memory, so its stream gets no valid trailer.
        for file in filter(None, (self._file, self._compressor)):
            with suppress(OSError, ValueError):
                file.close()
        if self._temporary_path is not None:
            with suppress(OSError):
                os.remove(self._temporary_path)

    def _open_raw(self) -> BinaryIO:
        if self.path == STDIO_PATH:
            return open(1, "wb", closefd=False)
        with suppress(FileNotFoundError):
            os.stat(self.path)  # raises for a symlink loop, which must not be replaced
        exists = os.path.exists(self.path)
        is_special_file = exists and not os.path.isfile(self.path)
        is_descriptor = _DESCRIPTOR_PATH_PATTERN.fullmatch(os.path.abspath(self.path))
        if is_special_file or is_descriptor or not os.path.basename(self.path):
            return open(self.path, "wb")
        if exists and not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        self._temporary_path = generate_temporary_path(os.path.dirname(self._target_path))
        file = open(self._temporary_path, "xb")  # noqa: SIM115
        if exists:
            _copy_permissions(os.stat(self._target_path), self._temporary_path)
        return file


def _copy_permissions(original: os.stat_result, path: str) -> None:
    # Two calls, since a group member can change a file's group, but only root its owner.
    for owner, group in ((-1, original.st_gid), (original.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(path, owner, group)
    os.chmod(path, stat.S_IMODE(original.st_mode))


def _sync_to_disk(descriptor: int) -> None:
    """Flush to disk, or a crash soon after the rename could leave an empty file."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system has no fsync
            raise


def resolve_output_path(path: str) -> str:
    """Return `path` as a local path. Raise a `UsageError` for any URL but `file://`."""
    local_path = resolve_file_url(path)
    if is_url(local_path):
        raise UsageError(
            "remote-output",
            f"Cannot write to the URL {get_display_name(path)}. "
            "Write to a local path, and copy it.",
        )
    return local_path


def generate_temporary_path(directory: str) -> str:
    """Return a random hidden file name in `directory`, without creating the file."""
    return os.path.join(directory, f".fisher-{os.urandom(6).hex()}.tmp")


@contextmanager
def open_outputs(*paths: str | None, inputs: Iterable[str] = ()) -> Iterator[list[Output]]:
    """Yield an open `Output` for each of `paths`, and commit them all if nothing is raised.

    A path of None is the null device. No path may be the same file as one of `inputs`.
    """
    targets = [None if path is None else resolve_output_path(path) for path in paths]
    validate_output_paths([path for path in targets if path is not None], inputs)
    outputs = [Output(os.devnull if path is None else path) for path in targets]
    try:
        for output in outputs:
            output.open()
        yield outputs
        for output in outputs:
            output.close()
        for output in outputs:
            output.commit_file()
    finally:
        for output in outputs:
            output.discard()


def validate_output_paths(outputs: Sequence[str], inputs: Iterable[str]) -> None:
    """Raise a `UsageError` if one of `outputs` is the same file as an input or another output."""
    # The last link of a chained URL is the outermost file, such as an archive.
    input_files = (
        resolve_file_url(path.rpartition("::")[2]) if is_url(path) else path for path in inputs
    )
    input_identities = {
        _get_file_identity(0 if path == STDIO_PATH else path) for path in input_files
    } - {None}
    seen_targets = set()
    for path in outputs:
        name = "Standard output" if path == STDIO_PATH else get_display_name(path)
        if _get_file_identity(1 if path == STDIO_PATH else path) in input_identities:
            raise UsageError(
                "output-overwrites-input",
                f"{name} is also an input, and would be overwritten. Write to another path.",
            )
        target = os.path.realpath(path)
        if target in seen_targets and path != os.devnull:
            raise UsageError(
                "duplicate-output", f"{name} would get two outputs. Give each a different path."
            )
        seen_targets.add(target)


def _get_file_identity(file: str | int) -> tuple[int, int] | None:
    """Return the device and inode of `file`, a path or descriptor, if it is a regular file."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def resolve_output_format(
    path: str | None, content_name: str, formats: Sequence[str], *, has_text_format: bool = False
) -> str | None:
    """Return the one of `formats` that the suffix of `path` names, or None for an unknown suffix.

    The suffix of any other format is a `UsageError` that cites `content_name`, such as `a model`.
    It suggests `.txt` only if `has_text_format`.
    """
    suffix = get_format_suffix(path or "")
    file_format = get_file_format(suffix)
    if file_format is UNKNOWN_FORMAT or file_format.compression:
        return None
    if file_format.name not in formats:
        raise UsageError(
            "unsupported-output-format",
            f"{get_display_name(path or '')}: {content_name} cannot be written as .{suffix}. "
            f"Valid suffixes: {format_suffixes(formats, has_text_format=has_text_format)}.",
        )
    return file_format.name


def format_suffixes(formats: Sequence[str], *, has_text_format: bool) -> str:
    """Return the suffixes of `formats` for a message, and `.txt` if `has_text_format`."""
    suffixes = [f".{get_file_format(name).suffixes[0]}" for name in formats]
    return ", ".join([*suffixes, ".txt"] if has_text_format else suffixes)


def create_directory(directory: str) -> None:
    """Create `directory` and its parents, unless they exist."""
    with translate_os_errors(f"Cannot create the directory {quote_text(directory)}"):
        os.makedirs(directory, exist_ok=True)
