"""Writing output files: checksums, syncing and write errors."""

import errno
import os
from pathlib import Path

import pytest
from helpers import raises_matching, run_failing, run_fisher, write_file

import fisher_cli
from fisher_cli import UsageError
from fisher_cli.io.storage import outputs
from fisher_cli.io.storage.compression import zstd


def test_written_zstd_has_a_checksum(model: str) -> None:
    fisher_cli.load(model).save("model.json.zst")
    compressed = Path("model.json.zst").read_bytes()
    assert zstd.decompress(compressed) == Path(model).read_bytes()
    with raises_matching("corrupt-file", "checksum"):
        fisher_cli.load(write_file("model.json.zst", compressed[:-1] + bytes([compressed[-1] ^ 1])))


@pytest.mark.parametrize("name", ["copy.json", "copy.json.gz", "copy.json.zst"])
def test_an_output_is_synced_before_it_is_renamed(
    model: str, name: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    sync_calls = []
    monkeypatch.setattr(
        os, "fsync", lambda file: sync_calls.append((os.fstat(file).st_size, os.path.exists(name)))
    )
    fisher_cli.load(model).save(name)
    assert sync_calls == [(os.path.getsize(name), False)]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_full_disk_under_compression_gives_only_the_error(suffix):
    os.symlink("/dev/full", f"out.csv.{suffix}")
    run = run_fisher("gen-data", "-o", f"out.csv.{suffix}", status=1, env=os.environ)
    assert run.errors == f"error: Cannot write out.csv.{suffix}: No space left on device.\n"


def test_a_failure_of_a_background_sync_leaves_no_file(monkeypatch):
    errors = [OSError(errno.EIO, "Input/output error")]  # Linux reports it only once

    def raise_once(descriptor):
        if errors:
            raise errors.pop()

    monkeypatch.setattr(outputs, "_SYNC_BYTES", 1)
    monkeypatch.setattr(os, "fsync", raise_once)
    with (
        raises_matching("io-error", "Input/output error"),
        outputs.open_outputs("out") as (output,),
    ):
        output.write(b"rows")
    assert os.listdir() == []


@pytest.mark.parametrize("suffix", ["sav", "zsav", "rda", "RData", "rds", "zsav.gz"])
def test_a_read_only_format_is_rejected_as_an_output(suffix, model, timber):
    path = f"x.{suffix}"
    pattern = rf"cannot be written as \.{suffix.lower().removesuffix('.gz')}\."
    with raises_matching("unsupported-output-format", pattern, UsageError):
        fisher_cli.predict(model, timber, path)
    with raises_matching("unsupported-output-format", pattern, UsageError):
        fisher_cli.load(model).save(path)
    assert not os.path.exists(path)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["zsav", "rda"])
def test_the_output_flag_rejects_an_alternative_suffix_like_sav(suffix, model, timber):
    expected = run_failing("predict", model, timber, "-o", "x.sav", status=2)
    actual = run_failing("predict", model, timber, "-o", f"x.{suffix}", status=2)
    assert actual == expected.replace(".sav", f".{suffix}")


@pytest.mark.parametrize("path", ["scores.html", "scores.docx"])
def test_evaluate_refers_to_report_for_html_and_word(path, timber):
    with raises_matching("unsupported-output-format", r"report\b.* writes HTML", UsageError):
        fisher_cli.evaluate(timber, output=path)
