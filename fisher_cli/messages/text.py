"""The text of a message: a t-string in which options and commands are data.

Each front end renders them in its own syntax, and never rewrites any other part of the text:

>>> text = t"To impute them, give {Option('missing', 'fill')}."
>>> COMMAND_LINE.render(text)
'To impute them, give --missing fill.'
>>> PYTHON.render(text)
"To impute them, give missing='fill'."

A t-string can interpolate another. An f-string must not, since it would lose the options.
"""

from collections.abc import Iterable
from string.templatelib import Template

from fisher_cli.records import Record

type Text = str | Template


class Option(Record, eq=True):
    """A reference to an option, with the value that the user gave or should give.

    Attributes
    ----------
    name : the Python keyword, such as `max_features`.
    value : the Python value, or None to name the option alone. True and False are the two forms
        of a switch: `Option("header", False)` is `--no-header`. A tuple lists candidates, and a
        dict holds pairs such as `bad=0.9`.
    """

    name: str
    value: object = None


class Placeholder(Record, eq=True):
    """A value that the user must replace, such as the `N` in `--folds N`. It is never quoted."""

    name: str


class OptionList(Record, eq=True):
    """Options to paste into a command line or a call. A repeatable option can occur many times."""

    options: tuple[Option, ...]


class Command(Record, eq=True):
    """A reference to a command, such as `fisher moments --quadratic`."""

    name: str
    options: tuple[Option, ...] = ()


def join_texts(separator: str, texts: Iterable[Text]) -> Template:
    """Concatenate `texts` with `separator` between them, as `str.join` does for strings."""
    parts: list[Template] = []
    for text in texts:
        parts.append(t"{separator}{text}" if parts else t"{text}")
    return Template(*(part for template in parts for part in template))
