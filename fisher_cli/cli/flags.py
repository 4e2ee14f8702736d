"""Deriving Typer's parameters from the declarations of options."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal

import typer

from fisher_cli.execution.allocator import request_huge_pages
from fisher_cli.messages.syntax import COMMAND_LINE, to_flag_name
from fisher_cli.options import Declaration, OptionGroup
from fisher_cli.options.values import Switch


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with a flag for each option, in place of each `OptionGroup` parameter.

    Typer only splits the command line. The declarations parse and validate the text.
    """
    groups: dict[str, type[OptionGroup]] = {}
    argument_names: list[str] = []
    parameters: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        annotation = parameter.annotation
        if isinstance(annotation, type) and issubclass(annotation, OptionGroup):
            groups[name] = annotation
            parameters += map(_create_parameter, annotation.declarations.values())
        else:
            argument_names.append(name)
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command)
    def run_command(**values: Any) -> None:
        options = {name: group.from_command_line(values) for name, group in groups.items()}
        request_huge_pages()  # not earlier, since it loads numpy, which `--help` does not need
        command(**{name: values[name] for name in argument_names}, **options)

    run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _create_parameter(declaration: Declaration) -> Parameter:
    value_type = declaration.value_type
    settings: dict[str, Any] = {
        "metavar": declaration.metavar,
        "description": COMMAND_LINE.render(declaration.help),
        "rich_help_panel": declaration.panel,
        "show_default": False,
    }
    if value_type.choices:
        settings["autocompletion"] = lambda: list(value_type.choices)
    if declaration.is_positional:
        metadata = typer.Argument(**settings)
    else:
        metadata = typer.Option(*_list_flags(declaration), **settings)

    argument_type: Any = str | None
    if isinstance(value_type, Switch):
        argument_type = bool | None
    elif value_type.is_repeatable:
        argument_type = list[str] | None
    elif declaration.is_positional and value_type.choices:
        # Typer validates this, since the declaration's error would name a flag.
        argument_type = Literal[*value_type.choices] | None
    return Parameter(
        declaration.name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if declaration.is_required else None,
        annotation=Annotated[argument_type, metadata],
    )


def _list_flags(declaration: Declaration) -> list[str]:
    flag = to_flag_name(declaration.name)
    short_flags = [declaration.short_flag] if declaration.short_flag else []
    if isinstance(declaration.value_type, Switch) and declaration.value_type.is_negatable:
        # Typer reads " /-H" as the short form of the negative flag.
        negative_flag = to_flag_name(f"no_{declaration.name}")
        return [*(f" /{short_flag}" for short_flag in short_flags), f"{flag}/{negative_flag}"]
    return [*short_flags, flag]
