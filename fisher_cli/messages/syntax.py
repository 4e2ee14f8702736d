"""Rendering the options and commands in a message, as flags or as Python keywords."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from string.templatelib import Interpolation, Template, convert
from typing import Self, override
lazy import shlex

from fisher_cli.messages.quantities import Quantity
from fisher_cli.messages.text import Command, Option, OptionList, Placeholder, Text


class Syntax(ABC):
    """How one front end writes options and commands, and the significant `digits` of quantities."""

    def __init__(self, digits: int | None = None) -> None:
        self.digits = digits

    def with_digits(self, digits: int | None) -> Self:
        """Return this syntax with `digits`. With None, each quantity has its own notation."""
        return type(self)(digits)

    def render(self, text: Text | Quantity) -> str:
        """Return `text` as a string, with its options, commands and quantities in this syntax."""
        if isinstance(text, str):
            return text
        if isinstance(text, Quantity):
            return text.format_value(self.digits)
        return "".join(part if isinstance(part, str) else self._render_value(part) for part in text)

    @abstractmethod
    def format_options(self, options: Sequence[Option]) -> str:
        """Return `options` as the user would type them."""

    @abstractmethod
    def format_command(self, command: Command) -> str:
        """Return `command` as the user would type it."""

    def _render_value(self, interpolation: Interpolation[object]) -> str:
        match interpolation.value:
            case Template() | Quantity() as text:
                return self.render(text)
            case Option() as option:
                return self.format_options([option])
            case OptionList(options):
                return self.format_options(options)
            case Command() as command:
                return self.format_command(command)
            case value:
                return format(convert(value, interpolation.conversion), interpolation.format_spec)


class _CommandLineSyntax(Syntax):
    @override
    def format_options(self, options: Sequence[Option]) -> str:
        return " ".join(dict.fromkeys(map(self._format_option, options)))

    @override
    def format_command(self, command: Command) -> str:
        words = f"fisher {command.name} {self.format_options(command.options)}"
        return f"`{words.strip()}`"

    def _format_option(self, option: Option) -> str:
        if option.value is False:
            return to_flag_name(f"no_{option.name}")
        flag = to_flag_name(option.name)
        if option.value is None or option.value is True:
            return flag
        argument = self._format_value(option.value)
        if isinstance(option.value, Placeholder):
            return f"{flag} {argument}"
        return f"{flag} {shlex.quote(argument)}"

    def _format_value(self, value: object) -> str:
        match value:
            case Placeholder(name):
                return name
            case Mapping():
                pairs = (map(self._format_value, pair) for pair in value.items())
                return ",".join(map("=".join, pairs))
            case tuple():
                return ",".join(map(self._format_value, value))
            case _:
                return str(value)


class _PythonSyntax(Syntax):
    @override
    def format_options(self, options: Sequence[Option]) -> str:
        values_by_name: dict[str, list[object]] = {}
        for option in options:
            values = values_by_name.setdefault(option.name, [])
            if option.value not in values:
                values.append(option.value)
        return ", ".join(
            self._format_keyword(name, values[0] if len(values) == 1 else tuple(values))
            for name, values in values_by_name.items()
        )

    @override
    def format_command(self, command: Command) -> str:
        function_name = command.name.replace("-", "_")
        return f"fisher_cli.{function_name}({self.format_options(command.options)})"

    def _format_keyword(self, name: str, value: object) -> str:
        return f"`{name}`" if value is None else f"{name}={self._format_value(value)}"

    def _format_value(self, value: object) -> str:
        match value:
            case Placeholder(name):
                return name
            case Mapping():
                pairs = (map(self._format_value, pair) for pair in value.items())
                return f"{{{', '.join(map(': '.join, pairs))}}}"
            case tuple():
                return f"[{', '.join(map(self._format_value, value))}]"
            case _:
                return repr(value)


COMMAND_LINE: Syntax = _CommandLineSyntax()
PYTHON: Syntax = _PythonSyntax()


def to_flag_name(option_name: str) -> str:
    """Return the flag of an option: `--max-features` for `max_features`."""
    return f"--{option_name.replace('_', '-')}"
