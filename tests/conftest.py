"""Process settings and fixtures for every test."""

import gc
import os

# As in the command. Idle BLAS threads spin, and the tests already run in parallel.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Otherwise every new process would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest
from helpers import TIMBER, write_file
from hypothesis import HealthCheck, settings
from samples.streams import host, model  # noqa: F401 (fixtures)

from fisher_cli.execution.allocator import configure_allocator

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
configure_allocator()
gc.set_threshold(200_000)


def pytest_collection_finish():
    gc.freeze()  # so that garbage collection skips the loaded libraries


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def timber():
    return write_file("timber.csv", TIMBER)
