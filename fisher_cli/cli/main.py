"""The entry point: it configures the process, and converts each outcome to an exit status."""

import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

lazy import typer

from fisher_cli.execution.allocator import configure_allocator
from fisher_cli.messages.errors import FisherError
from fisher_cli.messages.warnings import handle_warnings
lazy from fisher_cli.cli.app import create_app
lazy from fisher_cli.cli.terminal import print_message, print_warning
lazy from fisher_cli.io.storage.urls import redact_urls_in_text

_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141
# The flags that users of R, scikit-learn and SPSS try, and their equivalents.
_EQUIVALENT_FLAGS: dict[object, str] = {
    "--qda": "--quadratic",
    "--cv": "`fisher evaluate`, with --folds N or --loo",
    "--kfold": "`fisher evaluate --folds N`",
    "--target": "--label",
    "--class": "--label",
    "--sep": "--delimiter",
    "--proba": "`fisher predict --probabilities`",
}


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    configure_process()
    if not _may_need_pyarrow(sys.argv):
        # pandas imports pyarrow if it is installed, which costs 50 ms and 30 MB.
        sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
    _install_signal_handlers()
    exit_status = _run_app()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    # The outputs are closed. A normal exit would finalise pandas, or block on an idle input pipe.
    os._exit(exit_status)


def configure_process() -> None:
    """Apply the settings that suit a short process, and that a library must not impose."""
    # The executor's threads use all the cores. With one BLAS thread, sums do not depend on their
    # number either.
    for prefix in ("OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{prefix}_THREADS"] = "1"
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # one heap, shared with numpy
    gc.set_threshold(1_000_000)  # imports and wide headers allocate many objects, but few cycles
    warnings.simplefilter("ignore")
    configure_allocator()


def _may_need_pyarrow(arguments: Sequence[str]) -> bool:
    """Return whether `arguments` mention Parquet or a cluster, or name a directory."""
    if re.search("parquet|--cluster", " ".join(arguments), re.IGNORECASE):
        return True
    paths = (re.sub("^(--join=|file://)", "", argument) for argument in arguments)
    return any(map(os.path.isdir, paths))


def _install_signal_handlers() -> None:
    """Convert termination signals to `SystemExit`, so that temporary files are removed."""
    for name in ("SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, name, None)
        if signal_number and signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))


def _run_app() -> int:
    try:
        try:
            app = create_app(sys.argv[1:])
            with handle_warnings(print_warning):
                return int(app(prog_name="fisher", standalone_mode=False) or 0)
        except typer.TyperException as error:
            return _report_error(
                _format_usage_error(error, error.format_message()), error.exit_code
            )
    except FisherError as error:
        return _report_error(str(error), error.exit_status)
    except MemoryError:
        return _report_error("Out of memory. Use fewer --columns or --jobs.", 1)
    except OSError as error:
        return _report_error(f"{error.strerror or error}.", 1)
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except SystemExit as system_exit:
        # Typer converts a broken pipe to status 1.
        if isinstance(system_exit.__context__, BrokenPipeError):
            return _BROKEN_PIPE_STATUS
        return int(system_exit.code or 0)


def _format_usage_error(error: Exception, message: str) -> str:
    flag = getattr(error, "option_name", None)
    if flag in _EQUIVALENT_FLAGS:
        message = f"No such option: {flag}. Here that is {_EQUIVALENT_FLAGS[flag]}."
    message = message.replace(": Value error, ", ": ")  # a prefix that pydantic adds
    command = getattr(getattr(error, "ctx", None), "command_path", "fisher")
    return f"{redact_urls_in_text(message)}\nSee `{command} --help`."


def _report_error(message: str, exit_status: int) -> int:
    with suppress(OSError):
        print_message("error", message)
    return exit_status
