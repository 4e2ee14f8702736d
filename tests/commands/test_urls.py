"""URLs as inputs and outputs."""

import gzip
import os
from pathlib import Path

import pytest
from helpers import TIMBER_W, raises_code, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose
from samples.streams import (
    LONG,
    ROWS,
    count_partition_rows,
    create_zip,
    get_read_error,
    read_bytes,
    split_partitions,
)

import fisher_cli
from fisher_cli.messages.errors import UsageError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "arguments",
    [
        "predict model.json timber.csv --output-dir {}",
        "project model.json timber.csv -o {}",
        "fit absent.csv --plot {}.png",
        "evaluate absent.csv --predictions {}",
    ],
)
def test_a_url_is_rejected_as_an_output(model: str, arguments: str) -> None:
    message = run_failing(*arguments.format("memory://me:SECRET@box/out").split(), status=2)
    assert "Cannot write to the URL memory://***@box/out" in message
    assert sorted(os.listdir()) == [model, "timber.csv"]


def test_a_file_url_is_a_local_path(model: str) -> None:
    base_url = f"file://{Path.cwd()}"
    with raises_code("remote-output", UsageError):
        fisher_cli.load(model).save("memory://model.json")
    fisher_cli.load(model).save(f"{base_url}/copy.json")
    run_fisher(
        "predict",
        f"{base_url}/copy.json",
        f"{base_url}/timber.csv",
        "--output-dir",
        f"{base_url}/out",
    )
    assert Path("out/timber.csv").read_text().startswith("girth,height,label,predicted")
    assert sorted(os.listdir()) == ["copy.json", model, "out", "timber.csv"]
    assert "also an input" in run_failing(
        "fit", "timber.csv", "-o", f"{base_url}/timber.csv", status=2
    )


def test_a_signed_url_is_read_and_its_secrets_are_redacted(host: str, model: str) -> None:
    write_file("rows.csv.gz", gzip.compress(b"A title\n\n" + ROWS))
    format_url = f"http://me:SECRET@{host}/signed/{{}}?sig=SECRET%2F%3A".format
    run = run_fisher("predict", format_url(model), format_url("rows.csv.gz"), "--output-dir", "out")
    assert f"http://***@{host}/signed/rows.csv.gz" in run.errors
    assert "SECRET" not in run.errors
    assert os.listdir("out") == ["rows.csv.gz"]
    assert read_bytes("out/rows.csv.gz").count(b",ash,ash,") == 4
    assert read_bytes(f"http://{host}/encoded/rows.csv.gz").endswith(ROWS)


def test_an_http_error_is_one_line(host: str) -> None:
    run = run_fisher("explain", f"http://me:SECRET@{host}/403/m.json?sig=SECRET", status=1)
    redacted_url = f"http://***@{host}/403/m.json"
    assert run.errors == f"error: Cannot read {redacted_url}: the server answered 403 Forbidden.\n"


def test_an_archive_member_is_read_by_url(host: str) -> None:
    write_file("rows.zip", create_zip(gzip.compress(ROWS), "in/rows.csv.gz"))
    remote = f"http://{host}/ranges/rows.zip?sig=1", f"simplecache::http://{host}/whole/rows.zip"
    for archive in ("rows.zip", *remote):
        assert_allclose(fisher_cli.fit(f"zip://in/rows.csv.gz::{archive}").w, TIMBER_W)
    url = f"zip://in/rows.csv::{write_file('long.zip', create_zip(LONG))}"
    assert count_partition_rows(split_partitions(url)) == 8 * 30_001
    assert "also an input" in run_failing("fit", url, "-o", "long.zip", status=2)
    write_file("long.zip", create_zip(LONG).replace(b"5.5", b"5.6", 1))
    assert "damaged" in get_read_error(url)
