"""Typer's commands and parameters, adapted to options that validate their own text.

Typer would convert every value with pydantic, whose import takes a quarter of a small job.
"""

from typing import Any, override

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


class Command(TyperCommand):
    """A command whose parameters pass their text through."""

    @override
    def get_params(self, ctx: Any) -> list[Any]:
        return _set_parameter_classes(super().get_params(ctx))


class Group(TyperGroup):
    """The group of all commands."""

    @override
    def get_params(self, ctx: Any) -> list[Any]:
        return _set_parameter_classes(super().get_params(ctx))


def _set_parameter_classes(parameters: list[Any]) -> list[Any]:
    """Give `parameters` the subclasses below. Typer has no setting for their classes."""
    for parameter in parameters:
        parameter.__class__ = _Option if isinstance(parameter, TyperOption) else _Argument
    return parameters


class _Option(TyperOption):
    @override
    def process_value(self, ctx: Any, value: Any) -> Any:
        if self.required and value is None:
            return super().process_value(ctx, value)  # raises Typer's error
        return self.callback(ctx, self, value) if self.callback else value

    @override
    def display_type_rich(self, ctx: Any) -> str | None:
        return None if self.is_flag else super().display_type_rich(ctx)


class _Argument(TyperArgument):
    @override
    def process_value(self, ctx: Any, value: Any) -> Any:
        is_invalid = (
            value not in (None, *choices) if (choices := self.type_descriptor.choices) else False
        )
        if is_invalid or (self.required and value is None):
            return super().process_value(ctx, value)  # raises Typer's error
        return value

    @override
    def display_type_rich(self, ctx: Any) -> str | None:
        return "|".join(self.type_descriptor.choices or ())

    @override
    def get_usage_pieces(self, ctx: Any) -> list[str]:
        return [token.strip("{}") for token in super().get_usage_pieces(ctx)]
