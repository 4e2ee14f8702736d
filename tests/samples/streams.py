"""Compressed files, archives and an HTTP server on the loopback interface."""

import base64
import bz2
import gzip
import io
import lzma
import re
import threading
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import TIMBER

import fisher_cli
from fisher_cli.data.locations import LineOffset
from fisher_cli.io.csv.partition import CsvPartition
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.compression import zstd
from fisher_cli.io.storage.streams import Stream
from fisher_cli.messages.errors import DataError
from fisher_cli.options import ReadOptions

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
ROWS = TIMBER.encode()
BODY = ROWS.partition(b"\n")[2]
LONG = ROWS + BODY * 30_000


def read_bytes(path: str) -> bytes:
    return Stream(path).read_all()


def get_read_error(path: str) -> str:
    """Return the error message of fitting `path`. Assert that its traceback has no secret."""
    with pytest.raises(DataError) as raised:
        fisher_cli.fit(path)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


def split_partitions(path: str) -> list[CsvPartition]:
    (table,) = Inputs([path], ReadOptions())
    return table.to_partition(path, None, 0).split(2**19)


def count_partition_rows(partitions: list[CsvPartition]) -> int:
    return sum(
        block.line_count
        for partition in partitions
        for block in partition.iter_blocks(LineOffset())
    )


def create_zip(data: bytes, name: str = "in/rows.csv") -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture
def model(timber: str) -> str:
    fisher_cli.fit(timber).save("model.json")
    return "model.json"


class RequestHandler(BaseHTTPRequestHandler):
    """Serves the working directory at /MODE/NAME, where MODE selects the server's behaviour."""

    def do_GET(self) -> None:
        *_, mode, name = self.path.partition("?")[0].split("/")  # a proxy gets the whole URL
        if mode == "resigned":
            return self.send_reply(302, b"", {"Location": f"/verbatim/{name}?sig=a%2Fb%3A"})
        if mode == "verbatim" and not self.path.endswith("=a%2Fb%3A"):
            mode = "403"
        if mode == "signed":
            authorization = "Basic " + base64.b64encode(b"me:SECRET").decode()
            if self.headers["Authorization"] != authorization or not self.path.endswith(
                "=SECRET%2F%3A"
            ):
                mode = "403"
        if mode == "moved":
            return self.send_reply(302, b"", {"Location": f"/403/{name}?sig=SECRET"})
        if mode.isdigit():
            return self.send_reply(int(mode), bytes(2**20), {"Content-Length": 2**20})
        data, status = Path(name).read_bytes(), 200
        if mode == "ranges" and self.headers["Range"]:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            data, status = data[first : last + 1], 206
        headers: dict[str, object] = {"Content-Length": len(data)}
        if mode == "encoded":
            headers["Content-Encoding"] = "gzip"
        if mode == "unsized" or (mode == "closed" and self.command == "GET"):
            headers = {}
        if mode == "chunked":
            headers, data = {"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n" % (len(data), data)
        if mode in ("dropped", "closed"):
            data = data[: -len(BODY)]
        return self.send_reply(status, data, headers)

    do_HEAD = do_GET

    def send_reply(self, status: int, data: bytes, headers: dict[str, object]) -> None:
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def host() -> Iterator[str]:
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
