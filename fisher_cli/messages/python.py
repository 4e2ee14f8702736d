"""How Python callers receive messages: with keywords for options, and warnings as log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from fisher_cli.messages.errors import FisherError
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.messages.warnings import Message, handle_warnings

_logger = logging.getLogger("fisher_cli")


@contextmanager
def use_python_messages() -> Iterator[None]:
    """Log the warnings of this block, and render them and its errors in Python syntax.

    Each log record has the code of its warning as the attribute `code`.
    """
    try:
        with handle_warnings(_log_warning):
            yield
    except FisherError as error:
        error.syntax = PYTHON
        raise


def _log_warning(message: Message) -> None:
    _logger.warning(PYTHON.render(message.text), extra={"code": message.code})
