"""The Typer application."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from fisher_cli.cli.check import check
from fisher_cli.cli.evaluate import evaluate
from fisher_cli.cli.explain import explain
from fisher_cli.cli.fit import fit
from fisher_cli.cli.flags import expand_option_groups
from fisher_cli.cli.gen_data import gen_data
from fisher_cli.cli.moments import moments
from fisher_cli.cli.parameters import Command, Group
from fisher_cli.cli.plot import plot
from fisher_cli.cli.report import report
from fisher_cli.cli.scoring import predict, project
from fisher_cli.version import __version__

# The commands in the order of `fisher --help`, with examples of their arguments.
_EXAMPLES_BY_COMMAND: dict[Callable[..., None], list[str]] = {
    report: ["iris.csv -l species -o report.html", "new.csv --model model.json -o check.html"],
    fit: [
        "iris.csv -l species -o model.json",
        "loans.xlsx -l risk --auto --cost bad:good=5 -o model.json",
    ],
    evaluate: ["loans.csv -l risk --group customer", "new.csv --model model.json --min auc=0.7"],
    explain: ["model.json --full -o tables.md", "model.json -o rule.sql"],
    plot: ["model.json iris.csv --ellipses --size 3.5x3in -o figure.pdf"],
    predict: ["model.json new.csv -o scored.csv", "model.json new.csv --keep id --reasons 3"],
    check: ["model.json tonight.csv", "model.json tonight.csv --json -o drift.json"],
    project: ["model.json new.csv --components 2 -o scores.csv"],
    moments: ["monday.csv -l churn -o monday.json"],
    gen_data: ["gaussian --classes 4 -o train.csv"],
}


def create_app(arguments: Sequence[str]) -> typer.Typer:
    """Return the application. If `arguments` start with a command, omit the others to save time."""
    app = typer.Typer(
        cls=Group,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    app.callback(invoke_without_command=True)(_handle_global_options)
    commands = {command.__name__.replace("_", "-"): command for command in _EXAMPLES_BY_COMMAND}
    if arguments and arguments[0] in commands:
        commands = {arguments[0]: commands[arguments[0]]}
    for name, command in commands.items():
        examples = (f"  $ fisher {name} {example}" for example in _EXAMPLES_BY_COMMAND[command])
        help_text = "\n".join([f"{command.__doc__}\n\n\b", *examples])
        app.command(name, cls=Command, help=help_text)(expand_option_groups(command))
    return app


def _handle_global_options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", description="Show the version and exit.")
    ] = False,
) -> None:
    """Fisher's linear discriminant analysis for CSV files.

    \b
      $ fisher report iris.csv -l species -o report.html
      $ fisher fit iris.csv -l species -o model.json
      $ fisher predict model.json new.csv
    """
    if version:
        typer.echo(f"fisher {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)
