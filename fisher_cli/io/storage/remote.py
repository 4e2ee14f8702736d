"""Reading a URL through fsspec, with errors that state the cause and omit credentials."""

import io
import os
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import responses
from typing import Any, override

from fisher_cli.io.storage.urls import redact_url, redact_urls_in_text
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import to_printable

_SOCKET_TIMEOUT_SECONDS = 60
_CACHE_PROTOCOL_PATTERN = re.compile(r"\b(simplecache|filecache)(?:://)?::")


class RemoteFile(io.RawIOBase):
    """A URL as a file with no short reads."""

    def __init__(self, url: str, *, random_access: bool, is_compressed: bool) -> None:
        """Open `url`. HTTP uses range requests if `random_access`, and otherwise one request.

        If `is_compressed`, the caller decompresses, so any `Content-Encoding` is left in place.
        """
        self._url = url
        self._position = 0
        self._file: Any = None
        with self._translate_errors():
            from fsspec.core import url_to_fs

            # A reused cache instance may hold part of a failed download.
            cache_options = {
                name: {"skip_instance_cache": True} for name in _CACHE_PROTOCOL_PATTERN.findall(url)
            }
            # An archive is closed when its file system is garbage-collected, so keep a reference.
            self._filesystem, path = url_to_fs(
                url, **cache_options, **_build_http_options(url, is_compressed)
            )
            self.size: int = self._filesystem.size(path) or 0  # zero if it is not known
            open_options: dict[str, Any] = {}
            if url.startswith(("http://", "https://")):
                open_options = {"cache_type": "none"} if random_access else {"block_size": 0}
                open_options["size"] = self.size
            self._file = self._filesystem.open(path, "rb", **open_options)

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        byte_count = 0
        with self._translate_errors():
            while byte_count < len(view) and (data := self._file.read(len(view) - byte_count)):
                view[byte_count : byte_count + len(data)] = data
                byte_count += len(data)
            self._position += byte_count
            if byte_count < len(view) and self._position < self.size:
                raise EOFError
        return byte_count

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._translate_errors():
            self._file.seek(offset, whence)
            self._position = int(self._file.tell())
        return self._position

    @override
    def close(self) -> None:
        if self._file is not None and not self.closed:
            self._file.close()
        super().close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # the protocols' exceptions have no common base class
            redacted_url = redact_url(self._url)
            reason = _describe_error(error, has_secrets=redacted_url != self._url).rstrip(".")
            raise DataError(
                "io-error", to_printable(f"Cannot read {redacted_url}: {reason}.")
            ) from None


def _build_http_options(url: str, is_compressed: bool) -> dict[str, Any]:
    """Return fsspec's storage options for the HTTP link in `url`, if it has one."""
    if not (match := re.search(r"(?:^|::)(https?)://", url)):
        return {}
    from aiohttp import ClientTimeout

    session_options = {
        # The default is a timeout of five minutes for the whole download.
        "timeout": ClientTimeout(
            sock_connect=_SOCKET_TIMEOUT_SECONDS, sock_read=_SOCKET_TIMEOUT_SECONDS
        ),
        # Sizes and ranges must count stored bytes. Some servers declare the gzip of a .gz file as
        # its Content-Encoding.
        "headers": {"Accept-Encoding": "identity"},
        "auto_decompress": not is_compressed,
        "trust_env": True,  # for http_proxy, https_proxy and no_proxy
        "requote_redirect_url": False,
    }
    # Percent-encoding a URL again can change it, which invalidates its signature.
    return {match[1]: {"client_kwargs": session_options, "encoded": "%" in url}}


def _describe_error(error: BaseException, *, has_secrets: bool) -> str:
    """Return the cause of `error`. If `has_secrets`, omit its message, which may quote the URL."""
    # fsspec reports any failure to reach a server as a missing file, with the real error as cause.
    while isinstance(error, FileNotFoundError) and error.__cause__:
        if isinstance(error.__cause__, KeyError):  # an archive has no such member
            break
        error = error.__cause__
    type_name = type(error).__name__
    message = str(error)
    if isinstance(error, ImportError):
        package = (error.name or "").partition(".")[0]
        if package in ("fsspec", "aiohttp"):
            return f"it needs {package}. Install it with: pip install 'fsspec[http]'"
        return f"a package is missing. {message}"
    if message.startswith("Protocol not known"):
        return "its protocol is not known"
    status = getattr(error, "status", None)
    if isinstance(status, int) and status >= 400:
        return f"the server answered {status} {responses.get(status, '')}".strip()
    if isinstance(error, FileNotFoundError):
        return "No such file"
    if isinstance(error, TimeoutError):
        return "the server did not answer in time"
    if isinstance(error, EOFError) or type_name in (
        "ClientPayloadError",
        "ServerDisconnectedError",
    ):
        return "the connection or the file ended early"
    if "range requests" in message or "Cannot seek streaming" in message:
        return "the server cannot send part of a file. Put simplecache:: before http"
    if type_name == "BadZipFile":
        return "the archive is damaged, or is not a zip file"
    if type_name.startswith("InvalidU") or message.startswith("Invalid URL"):
        return "it is not a valid URL. In a password, write / as %2F, ? as %3F and # as %23"
    cause = getattr(error, "os_error", error)
    if isinstance(cause, ssl.SSLError | socket.gaierror):
        return str(cause.strerror or type_name)
    if isinstance(cause, OSError) and cause.errno:
        return os.strerror(cause.errno)
    if has_secrets or not message:
        return type_name
    return f"{type_name} ({to_printable(redact_urls_in_text(message), 200)})"
