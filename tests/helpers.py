"""Functions and data that several test packages share."""

import csv
import io
import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import forked
import numpy as np
import pandas as pd
import pytest

import fisher_cli
from fisher_cli.io.csv import preview
from fisher_cli.io.csv import table as csv_table

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
IRIS = str(ROOT / "sample_data" / "iris.csv")
COMMAND = [sys.executable, "-m", "fisher_cli"]

TIMBER = """\
girth,height,label
1,2.5,ash
2,1.5,ash
3,4,ash
2,4,ash
5.5,3,élm
7,6,élm
6.5,4,élm
5,7,élm
"""
# Computed manually: the means are (2, 3) and (6, 5), and Sw is [[4.5, 1], [1, 14.5]].
TIMBER_W = np.array([14.5 * 4 - 2, 4.5 * 2 - 4]) / (4.5 * 14.5 - 1)


@dataclass
class CommandRun:
    """The exit status, standard output (`data`) and standard error of one command."""

    status: int
    data: bytes
    errors: str

    @property
    def text(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.text, newline="")))

    @property
    def frame(self):
        return pd.read_csv(io.BytesIO(self.data), dtype={"predicted": str})


def run_fisher(*arguments, stdin=b"", status=0, memory=None, **options):
    """Run the real command, and assert its exit status. `options` go to `subprocess.run`."""
    arguments = [str(argument) for argument in arguments]
    if isinstance(stdin, str):
        stdin = stdin.encode()
    if options:
        process = subprocess.run(
            [*COMMAND, *arguments], input=stdin, capture_output=True, timeout=120, **options
        )
        code, data, errors = process.returncode, process.stdout, process.stderr
    else:
        code, data, errors = forked.run(arguments, stdin, memory)
    run = CommandRun(code, data, errors.decode())
    assert "Traceback" not in run.errors, run.errors
    assert run.status == status, run.errors
    return run


def run_failing(*arguments, status=1, **options):
    """Return the error of a command that must fail with a short message and no output."""
    run = run_fisher(*arguments, status=status, **options)
    message = run.errors[run.errors.index("error:") :]
    assert not run.data
    assert len(message.splitlines()) <= 2
    return message


def write_file(name, content):
    """Write text, bytes or a DataFrame as CSV, and return `name`."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def get_shared_path(name):
    """Return the path of a reference file, or skip the test if it is absent."""
    if not (SHARED / name).exists():
        pytest.skip("the reference data is not beside this checkout")
    return str(SHARED / name)


def load_reference(name):
    return json.loads(Path(get_shared_path(f"reference/{name}.json")).read_text())


def make_blobs(rows=90, features=4, classes=3, seed=0, separation=1.0):
    """Return correlated normal classes, as columns x0, x1, ... and `label`."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(rows) % classes)
    noise = random.normal(size=(rows, features))
    means = separation * random.normal(size=(classes, features))
    x = noise + means[labels]
    x += 0.5 * x[:, :1]
    frame = pd.DataFrame(x).add_prefix("x")
    return pd.concat([frame, pd.Series([f"c{k}" for k in labels], name="label")], axis=1)


def predict_probabilities(model, data, **options):
    return model.predict(data, probabilities=True, **options).filter(regex="^p_").to_numpy()


def dump_model_json(model):
    model.save("saved.json")
    return json.loads(Path("saved.json").read_text())


def load_edited_model(model, **changes):
    """Return the model with these keys of its file changed."""
    return fisher_cli.load(write_file("edited.json", json.dumps(dump_model_json(model) | changes)))


def fit_to_json(data, **options):
    """Fit a DataFrame or CSV content, and return the model file's JSON."""
    source = data if isinstance(data, pd.DataFrame) else write_file("data.csv", data)
    return dump_model_json(fisher_cli.fit(source, **options))


def save_moments(path, *data, quadratic=False):
    """Write the moments file of DataFrames or paths in this process, and return `path`."""
    csv_path = path.removesuffix(".json") + ".csv"
    sources = [
        write_file(csv_path, source) if isinstance(source, pd.DataFrame) else source
        for source in data
    ]
    fisher_cli.moments(sources, path, quadratic=quadratic)
    return path


def predict_bytes(model_path, path, **read_options):
    """Return the output of `fisher predict`, computed in this process."""
    fisher_cli.predict(model_path, path, "predicted.csv", **read_options)
    return Path("predicted.csv").read_bytes()


@contextmanager
def force_block_size(size):
    """Split even a small file into blocks of `size` bytes, and parse them with pandas."""
    with (
        mock.patch.object(preview.Preview, "compute_block_bytes", lambda *_: size),
        mock.patch.object(csv_table, "_MIN_PANDAS_CELLS", 0),
    ):
        yield


def align_signs(actual, expected):
    """Return `actual` with each column's sign flipped to agree with `expected`."""
    actual = np.asarray(actual)
    return actual * np.sign((actual * expected).sum(axis=0))


def make_noise(rows=200, features=3, seed=0):
    """Return two classes with the same distribution."""
    return make_blobs(rows, features, 2, seed, separation=0).round(4)


def make_markers(rows, features, effect, seed=0):
    """Return independent normal columns. The two classes differ by `effect` in the first ten."""
    labels = np.arange(rows) % 2
    x = np.random.default_rng(seed).normal(size=(rows, features))
    x[:, :10] += effect * labels[:, None]
    return pd.DataFrame(x).add_prefix("x").assign(label=[f"c{k}" for k in labels])


def make_spectra(rows, seed=0, noise=0.02):
    """Return positive curves of 40 wavelengths. The two classes differ in the height of a peak."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    peaks = np.exp(-(((np.arange(40) - np.array([[5], [15], [25], [35]])) / 6) ** 2))
    heights = random.normal([1, 2, 1.5, 1], 0.2, (rows, 4)) + 0.5 * labels[:, None] * [0, 0, 1, 0]
    x = 1 + heights @ peaks + random.normal(0, noise, (rows, 40))
    frame = pd.DataFrame(x, columns=[str(1100 + 4 * j) for j in range(40)])
    return frame.assign(label=[f"c{k}" for k in labels])


def make_rings(rows=200, seed=0, spread=0.2, classes=2):
    """Return classes in concentric rings, which are not linearly separable."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    radius = random.normal(1 + labels, spread)
    angle = random.uniform(0, 2 * np.pi, rows)
    frame = pd.DataFrame({"x0": radius * np.cos(angle), "x1": radius * np.sin(angle)})
    return frame.round(4).assign(label=[f"c{k}" for k in labels])


def parse_suggested_flags(message):
    """Return the flags that an error message suggests."""
    return shlex.split(message.rpartition("add: ")[2])


@contextmanager
def raises_code(code, error_class=fisher_cli.FisherError):
    """Assert that the block raises an error with this code, and yield pytest's `ExceptionInfo`."""
    with pytest.raises(error_class) as raised:
        yield raised
    assert raised.value.code == code, raised.value


@contextmanager
def raises_matching(code, pattern, error_class=fisher_cli.DataError):
    """Assert that the block raises an error with `code`, whose text has a match of `pattern`."""
    with raises_code(code, error_class) as raised:
        yield raised
    raised.match(pattern)


def get_warning_codes(caplog):
    """Return the code of each warning that a Python call has logged."""
    return [record.code for record in caplog.records if record.name == "fisher_cli"]
