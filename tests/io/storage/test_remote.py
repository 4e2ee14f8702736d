"""Reading URLs from a loopback server, and redacting their credentials."""

import gzip
import os
import socket
import sys

import pytest
from helpers import make_blobs, run_fisher, write_file
from samples.streams import (
    LONG,
    ROWS,
    count_partition_rows,
    create_zip,
    get_read_error,
    read_bytes,
    split_partitions,
)

from fisher_cli.io.storage.streams import get_display_name, get_file_name
from fisher_cli.io.storage.urls import redact_urls_in_text


@pytest.mark.parametrize(
    ("url", "display_name", "name"),
    [
        ("https://me:SECRET@host/a.csv", "https://***@host/a.csv", "a.csv"),
        ("https://SECRET@host:81/a.csv#SECRET", "https://***@host:81/a.csv", "a.csv"),
        ("ftp://me:S/E?C#R@E/T@host/a.csv", "ftp://***@host/a.csv", "a.csv"),
        ("https://me:SECRET@host/a.csv?to=a@b&sig=x/y::z", "https://***@host/a.csv", "a.csv"),
        ("https://host:81/v@2/a.csv?to=a@b&sig=x", "https://host:81/v@2/a.csv", "a.csv"),
        ("https://me:SECRET@host", "https://***@host", "host"),
        ("simplecache::https://host/a.csv?sig=x", "simplecache::https://host/a.csv", "a.csv"),
        ("zip://d/a.csv::ftp://me:x@host/b.zip?x", "zip://d/a.csv::ftp://***@host/b.zip", "a.csv"),
        ("https:/me:SECRET@host/a.csv", "https:/***@host/a.csv", "a.csv"),
        ("memory://box/a#1.csv", "memory://box/a#1.csv", "a#1.csv"),
        ("data/me:x@what?.csv", "data/me:x@what?.csv", "me:x@what?.csv"),
    ],
)
def test_the_display_name_of_a_url_is_redacted(url: str, display_name: str, name: str) -> None:
    assert (get_display_name(url), get_file_name(url)) == (display_name, name)


def test_urls_in_text_are_redacted() -> None:
    text = "Is 'https://me:SECRET@host/a#SECRET' (or http://host/b?sig=SECRET) there?"
    assert redact_urls_in_text(text) == "Is 'https://***@host/a' (or http://host/b) there?"


@pytest.mark.parametrize("mode", ["ranges", "whole", "unsized"])
def test_http_is_read_with_or_without_range_requests(host: str, mode: str) -> None:
    longer = LONG * 3  # more than fsspec asks for at once
    assert read_bytes(f"http://{host}/{mode}/{write_file('longer.csv', longer)}") == longer
    partitions = split_partitions(f"http://{host}/{mode}/{write_file('long.csv', LONG)}")
    assert (len(partitions) > 1) == (mode == "ranges")
    assert count_partition_rows(partitions) == 8 * 30_001


@pytest.mark.parametrize("name", ["long.csv", "long.csv.gz"])
@pytest.mark.parametrize("mode", ["dropped", "closed", "chunked"])
def test_a_truncated_response_body_is_an_error(host: str, mode: str, name: str) -> None:
    write_file(name, gzip.compress(LONG, 1) if name.endswith("gz") else LONG)
    url = f"http://{host}/{mode}/{name}"
    for prefix in ("", "simplecache::", "simplecache::"):  # the cache must not store it
        assert "ended early" in get_read_error(f"{prefix}{url}?sig=SECRET")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("http://{}/404/a.csv?sig=SECRET", "404 Not Found"),
        ("http://me:SECRET@{}/403/a.csv", "403 Forbidden"),
        ("http://{}/moved/a.csv", "403 Forbidden"),
        ("zip://a.csv::http://{}/500/a.zip?sig=SECRET", "500 Internal"),
        ("zip://a.csv::http://{}/whole/rows.zip?sig=SECRET", "Put simplecache::"),
        ("zip://a.csv::http://{}/ranges/rows.zip?sig=SECRET", "No such file"),
        ("zip://a.csv::absent.zip", "No such file"),
        ("zip://a.csv::timber.csv", "not a zip file"),
        ("http://127.0.0.1:SECRET/x@{}/a.csv", "not a valid URL"),
        ("memory://absent.csv", "No such file"),
        ("nonesuch://me:SECRET@box/a.csv", "protocol is not known"),
    ],
)
def test_a_url_error_states_its_cause(host: str, timber: str, url: str, reason: str) -> None:
    write_file("rows.zip", create_zip(ROWS))
    assert reason in get_read_error(url.format(host))


@pytest.mark.slow
def test_a_refused_connection_is_reported(host: str) -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/a.csv?sig=SECRET"
        assert "Connection refused" in get_read_error(url)


@pytest.mark.parametrize("package", ["fsspec.core", "aiohttp"])
def test_a_missing_package_is_named(
    host: str, package: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setitem(sys.modules, package, None)
    assert "pip install 'fsspec[http]'" in get_read_error(f"http://{host}/whole/a.csv?sig=SECRET")


@pytest.mark.slow
def test_a_redirect_is_followed_verbatim(host):
    expected = run_fisher("fit", write_file("rows.csv", make_blobs())).json
    assert run_fisher("fit", f"http://{host}/resigned/rows.csv").json == expected


@pytest.mark.slow
def test_http_proxy_is_used(host):
    expected = run_fisher("fit", write_file("rows.csv", make_blobs())).json
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["http_proxy"] = f"http://{host}"
    with socket.socket() as unused:  # bound and not listening, so only the proxy can answer
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/whole/rows.csv"
        assert run_fisher("fit", url, env=environment).json == expected
