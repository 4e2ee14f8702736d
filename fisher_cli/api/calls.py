"""What the public functions have in common: their keywords, their messages and their front end."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, cast

from fisher_cli.commands.frontend import Frontend
from fisher_cli.execution.blas import limit_blas_threads
from fisher_cli.messages.errors import ArgumentError
from fisher_cli.messages.formatting import format_suggestion
from fisher_cli.messages.python import use_python_messages
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.options import Declaration
from fisher_cli.options.keywords import OPTION_GROUPS

PYTHON_FRONTEND = Frontend(syntax=PYTHON, limit_blas_threads=limit_blas_threads)


def wrap_api_call[Function: Callable[..., Any]](
    keywords_type: type | None = None,
) -> Callable[[Function], Function]:
    """Return the decorator of a public function or method.

    The function then rejects unknown keywords, and renders its messages in Python syntax.

    Parameters
    ----------
    keywords_type : type, optional
        The `TypedDict` of its `**keywords`. These options are added to its signature and its
        docstring, unless they are explicit parameters.
    """

    def decorate(function: Function) -> Function:
        # As strings, the annotations do not import pandas.
        signature = inspect.signature(function, annotation_format=Format.STRING)
        explicit_parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        declarations = [
            declaration
            for group in (OPTION_GROUPS[keywords_type] if keywords_type else ())
            for declaration in group.declarations.values()
            if declaration.name not in signature.parameters
        ]
        parameters = [*explicit_parameters, *map(_create_parameter, declarations)]
        parameter_names = {parameter.name for parameter in parameters} - {"self"}

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with use_python_messages():
                _validate_keywords(function.__name__, keywords, parameter_names)
                return function(*arguments, **keywords)

        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__doc__ = inspect.cleandoc(function.__doc__ or "") + _format_keyword_docs(declarations)
        return cast(Function, call)

    return decorate


def _create_parameter(declaration: Declaration) -> inspect.Parameter:
    return inspect.Parameter(
        declaration.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=declaration.default,
        annotation=declaration.python_type,
    )


def _validate_keywords(function_name: str, names: Iterable[str], valid_names: set[str]) -> None:
    for name in names:
        if name not in valid_names:
            suggestion = format_suggestion(name, sorted(valid_names))
            raise ArgumentError(
                "unknown-keyword", f"{function_name}() has no keyword {name!r}. {suggestion}"
            )


def _format_keyword_docs(declarations: Iterable[Declaration]) -> str:
    entries = [
        f"{declaration.name} : {declaration.python_type}\n"
        f"    {PYTHON.render(declaration.python_help)}"
        for declaration in declarations
    ]
    return "\n".join(["\n\nOther Parameters\n----------------", *entries]) if entries else ""
