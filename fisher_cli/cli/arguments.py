"""The positional arguments that commands share, and the defaults of standard input and output."""

import os
from typing import Annotated

from typer import Argument, Context

from fisher_cli.messages.errors import UsageError
from fisher_cli.options import OutputOptions
from fisher_cli.records import replace

InputPaths = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        description="CSV files, workbooks or other tables. The default is standard input (-).",
        show_default=False,
    ),
]
ModelPath = Annotated[
    str,
    Argument(metavar="MODEL", description="A model from `fisher fit`, or - for standard input."),
]


def resolve_input_paths(context: Context, paths: list[str] | None) -> list[str]:
    """Return `paths`, or standard input if there are none and it is not a terminal."""
    if not paths and os.isatty(0):
        raise UsageError(
            "missing-input", f"Name a CSV file, or pipe one in.\n{context.get_usage()}"
        )
    return paths or ["-"]


def default_to_stdout[Options: OutputOptions](options: Options) -> Options:
    """Return `options` with standard output as the `output`, unless they name one."""
    return replace(options, output=options.output or "-")
