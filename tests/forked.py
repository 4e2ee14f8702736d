"""Runs the command in a fork of a process that has already imported its libraries."""

import multiprocessing
import os
import resource
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

_TIMEOUT_SECONDS = 120
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("pytest", "pandas", "scipy.special", "rich.console", "rich.table"),
        *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
        *("fisher_cli.api", "fisher_cli.cli.app", "fisher_cli.reporting.plots.rows"),
        *("fisher_cli.reporting.fit_summary", "fisher_cli.io.storage.compression", "distributed"),
    ]
)


def run(arguments, stdin, memory=None):
    """Run the command with `arguments`, and return its exit status, stdout and stderr.

    The bytes `stdin` are written to a pipe. `memory` limits the address space, in bytes.
    """
    with tempfile.TemporaryDirectory() as output_directory:
        process = _CONTEXT.Process(
            target=_run_child, args=(arguments, stdin, memory, output_directory), daemon=True
        )
        process.start()
        process.join(_TIMEOUT_SECONDS)
        process.kill()
        stdout = Path(output_directory, "1").read_bytes()
        stderr = Path(output_directory, "2").read_bytes()
        return process.exitcode, stdout, stderr


def _run_child(arguments, stdin, memory, output_directory):
    from fisher_cli.cli.main import main

    if memory:
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    read_descriptor, write_descriptor = os.pipe()
    os.dup2(read_descriptor, 0)
    for descriptor in (1, 2):
        os.dup2(os.open(f"{output_directory}/{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    threading.Thread(target=_write_stdin, args=(write_descriptor, stdin), daemon=True).start()
    sys.argv = ["fisher", *arguments]
    main()


def _write_stdin(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)
