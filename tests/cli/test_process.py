"""Behaviour in pipes, Makefiles and terminals."""

import os
import pty
import re
import resource
import select
import signal
import stat
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from helpers import COMMAND, IRIS, TIMBER, make_blobs, run_failing, run_fisher, write_file

pytestmark = pytest.mark.slow

COMMANDS = [
    "gen-data",
    "fit",
    "project",
    "predict",
    "evaluate",
    "explain",
    "plot",
    "report",
    "moments",
]


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    """Rows that fill several blocks, and their model."""
    rows, model = (
        str(tmp_path_factory.mktemp("large") / name) for name in ("rows.csv", "model.json")
    )
    run_fisher("gen-data", "gaussian", "--rows", 400_000, "-o", rows)
    run_fisher("fit", rows, "-o", model)
    return rows, model


def test_output_is_identical_for_any_jobs_and_for_piped_input(large_files):
    rows, model = large_files
    for command in (["fit"], ["predict", model], ["evaluate", "--json"], ["moments"]):
        expected = run_fisher(*command, rows, "-j", 1).data
        assert run_fisher(*command, rows, "-j", 5).data == expected
        if command[0] != "predict":
            assert run_fisher(*command, stdin=Path(rows).read_bytes()).data == expected


def test_failure_keeps_the_old_output_and_removes_temporary_files(large_files):
    rows, model = large_files
    invalid_path = write_file("bad.csv", Path(rows).read_bytes() + b"1,2\n")
    os.utime(write_file("out.csv", "old"), (1000, 1000))
    assert "line 400002" in run_failing(
        "predict", model, invalid_path, "-o", "out.csv", "--plot", "new.png"
    )
    assert (Path("out.csv").read_text(), os.stat("out.csv").st_mtime) == ("old", 1000)
    assert sorted(os.listdir()) == ["bad.csv", "out.csv"]


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate"])
@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_the_old_output(large_files, command, signal_number, status):
    rows, model = large_files
    write_file("out", "old")
    process = subprocess.Popen(
        [*COMMAND, command, *[model] * (command == "predict"), "-o", "out"],
        stdin=PIPE,
        stderr=PIPE,
        env=os.environ | {"TMPDIR": os.getcwd()},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdin.write(Path(rows).read_bytes())
    process.stdin.flush()
    process.send_signal(signal_number)
    assert process.wait(30) == status
    assert process.stderr.read() == b""
    assert (os.listdir(), Path("out").read_text()) == (["out"], "old")


def test_a_full_disk_keeps_the_old_output(large_files):
    rows, model = large_files
    write_file("out.csv", "old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    message = run_failing("predict", model, rows, "-o", "out.csv", preexec_fn=limit_file_size)
    assert "Cannot write out.csv" in message
    assert (os.listdir(), Path("out.csv").read_text()) == (["out.csv"], "old")
    if os.path.exists("/dev/full"):
        assert "No space left" in run_failing("fit", IRIS, "-o", "/dev/full")


def test_a_closed_pipe_is_silent(large_files):
    rows, model = large_files
    for arguments in (["gen-data", "--rows", "1000000000"], ["predict", model, rows]):
        process = subprocess.Popen([*COMMAND, *arguments], stdout=PIPE, stderr=PIPE)
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (141, b"")


def test_outputs_behave_as_a_shell_redirect_would(timber):
    expected = run_fisher("fit", timber).data
    os.chmod(write_file("real.json", "old"), 0o640)
    os.symlink("real.json", "link.json")
    run_fisher("fit", timber, "-o", "link.json")
    assert os.path.islink("link.json") and Path("real.json").read_bytes() == expected
    assert stat.S_IMODE(os.stat("real.json").st_mode) == 0o640
    run_fisher("fit", timber, "-o", "new.json", umask=0o027)
    assert stat.S_IMODE(os.stat("new.json").st_mode) == 0o640
    assert run_fisher("fit", timber, "-o", "/dev/stdout").data == expected
    os.mkfifo("fifo")
    process = subprocess.Popen([*COMMAND, "fit", "-q", timber, "-o", "fifo"])
    assert Path("fifo").read_bytes() == expected
    assert process.wait(30) == 0
    assert "No such file" in run_failing("fit", timber, "-o", "absent/model.json")
    assert "empty" in run_failing("fit", timber, "-o", "", status=2)
    os.symlink("loop", "loop")
    assert "symbolic links" in run_failing("fit", timber, "-o", "loop")


def test_output_that_is_an_input_is_rejected(timber):
    os.link(timber, "other-name.csv")
    assert "also an input" in run_failing("fit", timber, "-o", "other-name.csv", status=2)
    assert "also an input" in run_failing(
        "fit", Path(timber).absolute().as_uri(), "-o", timber, status=2
    )
    assert "two outputs" in run_failing("fit", timber, "-o", "a.png", "--plot", "a.png", status=2)
    with open(timber) as rows:
        process = subprocess.run([*COMMAND, "fit", "-o", timber], stdin=rows, stderr=PIPE)
    assert process.returncode == 2
    assert Path(timber).read_text() == TIMBER


def test_predict_streams_rows_as_they_arrive(timber):
    run_fisher("fit", timber, "-o", "model.json")
    process = subprocess.Popen(
        [*COMMAND, "predict", "model.json", "--keep", "girth"], stdin=PIPE, stdout=PIPE, bufsize=0
    )
    for sent, expected in [
        (b"Title\ngirth,height\n1,1\n9,", b"1,ash"),
        (b"9\n", b"9,\xc3\xa9lm"),
        (b"2,2\n", b"2,ash"),
    ]:
        process.stdin.write(sent)
        received = b""
        while expected not in received:
            assert select.select([process.stdout], [], [], 30)[0] and process.poll() is None
            received += process.stdout.read(1000)
    process.stdin.close()
    assert process.wait(30) == 0


def run_in_terminal(*arguments, **environment):
    master_descriptor, terminal_descriptor = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8", **environment}
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        stdin=terminal_descriptor,
        stdout=terminal_descriptor,
        stderr=terminal_descriptor,
        env=environment,
    )
    os.close(terminal_descriptor)
    screen = b""
    try:
        while chunk := os.read(master_descriptor, 4096):
            screen += chunk
    except OSError:
        pass
    return process.wait(30), screen.decode()


def test_terminal_gets_usage_a_summary_and_color():
    status, screen = run_in_terminal("fit")
    assert status == 2 and "Usage: fisher fit" in screen
    status, screen = run_in_terminal("fit", write_file("wide.csv", make_blobs(100, 500, 40)))
    assert status == 0 and "-o model.json" in screen and '"format"' not in screen
    assert len(screen.splitlines()) <= 24
    assert "\x1b[33m" in screen
    assert "\x1b[33m" not in run_in_terminal("fit", "wide.csv", NO_COLOR="1")[1]


def test_a_wide_table_is_split_and_not_wrapped():
    run_fisher("fit", write_file("data.csv", make_blobs(300, 12, 12)), "-o", "model.json")
    screen = re.sub(r"\x1b\[\d*(;\d+)?m", "", run_in_terminal("explain", "model.json", "--full")[1])
    assert max(map(len, screen.splitlines())) <= 80
    assert set(re.findall(r"\d+\.\d+", run_fisher("explain", "model.json", "--full").text)) == set(
        re.findall(r"\d+\.\d+", screen)
    )


def test_quiet_hides_the_summary_but_not_warnings():
    errors = run_fisher("fit", "-q", stdin=TIMBER + "1,,ash\n").errors
    assert errors == (
        "note: 1 of 9 rows skipped: missing values in 'height' (1). "
        "--missing fill would use such rows.\n"
    )


def test_names_are_printed_literally_with_control_characters_escaped():
    frame = (
        make_blobs()
        .rename(columns={"x0": "weight[kg]", "x1": "[/bold]:smile:"})
        .replace({"c0": "\x1b[31mred"})
    )
    model = run_fisher("fit", write_file("data.csv", frame))
    for text in (model.errors, run_fisher("explain", "-", "--full", stdin=model.data).text):
        assert "weight[kg]" in text and "[/bold]:smile:" in text and "\\x1b[31mred" in text
    assert "\x1b" not in model.errors + run_fisher("evaluate", "data.csv").text


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_an_example(command):
    assert f"$ fisher {command}" in run_fisher(command, "-h").text.partition("╭")[0]


@pytest.mark.parametrize("command", [[], ["predict"]])
def test_help_shows_no_value_for_a_switch(command):
    text = run_fisher(*command, "-h").text
    assert "--help" in text and "<bool>" not in text and "[[" not in text


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["fit", "--seed", "1.5"], "--seed expects an integer of 0 or more, not '1.5'."),
        (["gen-data", "--rows", "10.000"], "--rows expects an integer of 1 or more, not '10.000'."),
        (["evaluate", "--permutations", "1.000"], "an integer of 1 or more, not '1.000'."),
        (["predict", "model.json", "-j", "1\udca0000"], "The value of --jobs is not UTF-8."),
        (
            ["gen-data", "--separation", "far"],
            "--separation expects a number from 0 to 1e9, not 'far'.",
        ),
        (["fit", "--missing", "drop"], "--missing expects 'fill', 'skip' or 'error', not 'drop'."),
        (["fit", IRIS, "--na", "n\udce9ant"], "The value of --na is not UTF-8."),
        (["evaluate", IRIS, "--prefix", "\udce9"], "The value of --prefix is not UTF-8."),
        (["predict", "model.json", "--prefix", "\udce9"], "The value of --prefix is not UTF-8."),
    ],
)
def test_unparsable_value_is_named_in_the_error(arguments, expected_text):
    assert expected_text in run_failing(*arguments, status=2)


def test_version_completion_and_usage():
    assert run_fisher("--version").text.startswith("fisher 0.")
    completion_environment = {
        "_FISHER_COMPLETE": "complete_bash",
        "COMP_WORDS": "fisher fit --shr",
        "COMP_CWORD": "2",
    }
    assert run_fisher(env=os.environ | completion_environment).text.split() == ["--shrinkage"]
    assert "--label" in run_failing("fit", "--lable", "x", status=2)


def list_imported_modules(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_commands_import_only_the_libraries_that_they_use(large_files):
    assert "typer" in (loaded := list_imported_modules("fit", "--help"))
    assert not loaded & {"numpy", "pandas", "matplotlib"}
    assert "pydantic" not in list_imported_modules("fit", IRIS, "-l", "species", "-c", "*")
    for flags in [
        (),
        ("--select", "2"),
        ("--pls", "2"),
        ("--preprocess", "snv,d1:3"),
        ("--stepwise",),
    ]:
        assert not list_imported_modules("fit", IRIS, *flags) & {"pandas", "matplotlib", "scipy"}
    run_fisher("fit", IRIS, "-o", "model.json")
    office_libraries = {"docx", "lxml", "xlsxwriter"}
    for command in ("predict", "check"):
        loaded = list_imported_modules(command, "model.json", IRIS)
        assert not loaded & {"pandas", "matplotlib", "scipy", *office_libraries}
    for arguments in [
        ("evaluate", IRIS),
        ("explain", "model.json"),
        ("report", IRIS, "-o", "a.html"),
    ]:
        assert not list_imported_modules(*arguments) & office_libraries
    assert not list_imported_modules("predict", large_files[1], large_files[0]) & {
        "matplotlib",
        "scipy",
        "distributed",
    }


def test_report_is_not_written_to_a_terminal():
    status, screen = run_in_terminal("report", IRIS)
    assert status == 2
    assert "-o report.html" in screen
