"""Declaring an option, and the base class of the records that hold options."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform

from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option, Text
from fisher_cli.options.values import FilePath, ValueType
from fisher_cli.records import Record, RecordMeta, field, replace

# Python decodes the bytes of an argument that are not UTF-8 to these surrogates.
_SURROGATE_ESCAPE_PATTERN = re.compile("[\udc80-\udcff]")


class Declaration(Record, kw_only=True):
    """The definition of one option, for every front end.

    Attributes
    ----------
    name : the name of the field and of the Python keyword. The flag has dashes for underscores.
    value_type : parses, converts and validates the values.
    default : the value of an option that is not given. It is not validated.
    help, python_help : the description in `--help`, and in a docstring.
    metavar : the name of the value in `--help`.
    short_flag : such as `-o`. That of a negatable switch turns it off.
    panel : the title of the panel of `--help`, or None for the first panel.
    is_positional : whether the command line gives the value as an argument, without a flag.
    is_required : whether the command line must give the option. Python callers can omit it.
    """

    name: str = ""
    value_type: ValueType
    default: object
    help: Text
    python_help: Text
    metavar: str | None
    short_flag: str | None
    panel: str | None
    is_positional: bool
    is_required: bool

    @property
    def python_type(self) -> str:
        """The annotation of the keyword, as source code."""
        annotation = self.value_type.python_type
        return f"{annotation} | None" if self.default is None else annotation

    def parse_argument(self, argument: bool | str | Sequence[str]) -> Any:
        """Return the value for a command-line `argument`: a list if the flag is repeatable."""
        if isinstance(argument, bool):
            return argument
        if isinstance(argument, str):
            return self._parse_text(argument)
        return tuple(item for text in argument for item in self._parse_text(text))

    def _parse_text(self, text: str) -> Any:
        is_path = isinstance(self.value_type, FilePath)  # a file name can have any bytes
        if not is_path and _SURROGATE_ESCAPE_PATTERN.search(text):
            raise UsageError(
                "invalid-option-value",
                t"The value of {Option(self.name)} is not UTF-8. Type it in UTF-8.",
            )
        return self.value_type.parse(self.name, text)


def declare_option(
    value_type: ValueType,
    help: Text,
    *,
    default: object = None,
    python_help: Text | None = None,
    metavar: str | None = None,
    short_flag: str | None = None,
    panel: str | None = None,
    is_positional: bool = False,
    is_required: bool = False,
) -> Any:
    """Return a `Declaration`, to assign to a field of an `OptionGroup`.

    If omitted, `default` and `metavar` are those of `value_type`, `python_help` is `help`, and
    `panel` is that of the group.
    """
    return Declaration(
        value_type=value_type,
        default=value_type.default if default is None else default,
        help=help,
        python_help=python_help or help,
        metavar=metavar or value_type.metavar,
        short_flag=short_flag,
        panel=panel,
        is_positional=is_positional,
        is_required=is_required,
    )


@dataclass_transform(field_specifiers=(field,), frozen_default=True, kw_only_default=True)
class _OptionGroupMeta(RecordMeta):
    """Moves each `Declaration` of a class body to `declarations`, and leaves its default."""

    def __new__(
        cls,
        class_name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        panel: str | None = None,
    ) -> Any:
        declarations = dict(getattr(bases[0], "declarations", {}))
        for name, value in namespace.items():
            if isinstance(value, Declaration):
                declarations[name] = replace(value, name=name, panel=value.panel or panel)
                namespace[name] = value.default
        namespace["declarations"] = declarations
        return super().__new__(cls, class_name, bases, namespace, kw_only=True, eq=True)


class OptionGroup(Record, metaclass=_OptionGroupMeta):
    """An immutable record of related options, which validates them when it is created.

    A field that is assigned `declare_option(...)` is an option, and any other field is internal.
    The class keyword `panel` is the default panel of the options in `--help`.
    """

    declarations: ClassVar[Mapping[str, Declaration]]  # by name, including inherited options

    def __post_init__(self) -> None:
        for name, declaration in self.declarations.items():
            value = getattr(self, name)
            if value is not declaration.default:
                declaration.value_type.validate(name, value)
        self._validate_combinations()

    def _validate_combinations(self) -> None:
        """Raise a `UsageError` if the options conflict, or if one requires another."""

    @classmethod
    def from_keywords(cls, **values: Any) -> Self:
        """Create the group from `values` that are already parsed or converted."""
        return cls(**values)

    @classmethod
    def from_command_line(cls, arguments: Mapping[str, Any]) -> Self:
        """Create the group from the text of flags. Other names and None values are ignored."""
        values = {
            name: declaration.parse_argument(arguments[name])
            for name, declaration in cls.declarations.items()
            if arguments.get(name) is not None
        }
        return cls.from_keywords(**values)

    @classmethod
    def from_python(cls, keywords: Mapping[str, Any]) -> Self:
        """Create the group from a caller's `keywords`. Other names and None values are ignored."""
        values = {
            name: declaration.value_type.convert(name, keywords[name])
            for name, declaration in cls.declarations.items()
            if keywords.get(name) is not None
        }
        return cls.from_keywords(**values)

    def get_reference(self, name: str) -> Option:
        """Return the option `name` for use in a message. Only a switch includes its value."""
        value = getattr(self, name)
        return Option(name, value if isinstance(value, bool) else None)

    def list_non_default_options(self) -> list[Option]:
        """Return a reference to each option that differs from its default, in declared order."""
        return [
            self.get_reference(name)
            for name, declaration in self.declarations.items()
            if _differs_from_default(getattr(self, name), declaration.default)
        ]

    def _reject_combination(self, name: str, other_name: str) -> NoReturn:
        raise UsageError(
            "conflicting-options",
            t"{self.get_reference(name)} cannot be combined with {self.get_reference(other_name)}.",
        )


def _differs_from_default(value: object, default: object) -> bool:
    # `!=` compares a DataFrame elementwise.
    return value is not None if default is None else value != default
