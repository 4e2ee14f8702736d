"""The examples in the docstrings of `fisher_cli.stats`."""

import doctest
import importlib
from pathlib import Path

import pytest

from fisher_cli import stats

MODULES_WITH_EXAMPLES = sorted(
    path.stem
    for path in Path(stats.__file__).parent.glob("*.py")
    if ">>>" in path.read_text(encoding="utf-8")
)


def test_modules_with_examples_are_discovered():
    assert {"cross_validation", "fisher"} <= set(MODULES_WITH_EXAMPLES)


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_examples_give_their_documented_output(name):
    result = doctest.testmod(importlib.import_module(f"{stats.__name__}.{name}"), verbose=False)
    assert result.attempted > 0
    assert result.failed == 0
