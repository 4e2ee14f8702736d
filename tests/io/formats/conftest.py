"""Fixtures for the tests of typed formats."""

import pytest

from fisher_cli.io import table


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 500)
