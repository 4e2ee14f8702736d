"""Warnings as data. Code emits them; front ends display them, and commands return them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fisher_cli.messages.text import Text
from fisher_cli.records import Record


class Message(Record):
    """A warning.

    Attributes
    ----------
    code : a stable identifier of the cause, such as `constant-features`.
    text : the wording, which may change between releases.
    is_routine : whether it is only informative, so that a report does not list it as a caveat.
    """

    code: str
    text: Text
    is_routine: bool = False


type WarningHandler = Callable[[Message], None]

# Worker threads run in a copy of their caller's context, so they see its handlers.
_handlers = ContextVar[tuple[WarningHandler, ...]]("warning_handlers", default=())


def emit_warning(code: str, text: Text, is_routine: bool = False) -> None:
    """Pass a `Message` with these fields to each active handler."""
    emit_message(Message(code, text, is_routine))


def emit_message(message: Message) -> None:
    """Pass `message` to each active handler."""
    for handler in _handlers.get():
        handler(message)


@contextmanager
def handle_warnings(handler: WarningHandler) -> Iterator[None]:
    """Call `handler` for each warning in this block. Nested blocks do not call it twice."""
    with _handlers.set(tuple(dict.fromkeys([*_handlers.get(), handler]))):
        yield


@contextmanager
def record_warnings() -> Iterator[list[Message]]:
    """Yield a list that collects the warnings of this block. Other handlers still get them."""
    messages: list[Message] = []
    with handle_warnings(messages.append):
        yield messages
