"""What the results of all commands have in common."""

from collections.abc import Callable
from functools import wraps

from fisher_cli.messages.warnings import Message, record_warnings
from fisher_cli.records import Record, replace


class CommandResult(Record, kw_only=True):
    """The result of a command, with the `warnings` that it emitted, in order."""

    warnings: tuple[Message, ...] = ()


def attach_warnings[**Parameters, Result: CommandResult](
    command: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate `command` to set `warnings` on its result. Handlers still get each one at once."""

    @wraps(command)
    def run_command(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        with record_warnings() as warnings:
            result = command(*arguments, **keywords)
        return replace(result, warnings=tuple(warnings))

    return run_command
