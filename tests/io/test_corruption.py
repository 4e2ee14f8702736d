"""Property tests: a randomly corrupted table or model never raises an unexpected exception."""

import io
import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import TIMBER, fit_to_json, force_block_size, make_blobs, predict_bytes, write_file
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli import FisherError

pytestmark = pytest.mark.slow

mutation_lists = st.lists(
    st.tuples(
        st.integers(0, 5000),
        st.integers(0, 6),
        st.sampled_from([b"", *(bytes([b]) for b in b'",;\n\r\0\xff-e9 #'), b"NA", b"1e200"]),
    ),
    min_size=1,
    max_size=5,
)


def apply_mutations(data, mutations):
    for position, length, replacement in mutations:
        position %= len(data) + 1
        data = data[:position] + replacement + data[position + length :]
    return data


def compute_expected_means(data):
    """Return the class means if `data` is still an unambiguously valid table, or else None."""
    header, *rows = data.split(b"\n")[:-1]
    row_pattern = re.compile(r"\d(\.\d)?,\d(\.\d)?,(ash|élm)".encode())
    if not (
        header == b"girth,height,label"
        and data.endswith(b"\n")
        and all(map(row_pattern.fullmatch, rows))
    ):
        return None
    by_class = pd.read_csv(io.BytesIO(data)).groupby("label")
    return by_class.mean().to_numpy() if (by_class.size() > 1).sum() == 2 else None


def test_a_corrupt_table_gives_a_result_or_a_fisher_error():
    outcomes = Counter()

    @settings(max_examples=400)
    @given(mutation_lists, st.sampled_from([9, 50, 10_000]))
    def check_example(mutations, block_size):
        data = apply_mutations(TIMBER.encode(), mutations)
        path = write_file("corrupt.csv", data)
        expected = compute_expected_means(data)
        try:
            with force_block_size(block_size):
                model = fisher_cli.fit(path)
                model.save("model.json")
                output = predict_bytes("model.json", path)
                scores = fisher_cli.evaluate(path, folds=2)
        except FisherError:
            assert expected is None
            outcomes["rejected"] += 1
            return
        assert np.isfinite(model.axes).all() and b"confidence" in output
        assert 0 <= scores["accuracy"] <= 1
        if expected is not None:
            assert_allclose(model.means, expected)
        outcomes["irregular" if expected is None else "valid"] += 1

    check_example()
    assert min(outcomes[kind] for kind in ("rejected", "irregular", "valid")) >= 3, outcomes


@pytest.mark.parametrize(
    "options", [{}, {"quadratic": True, "pca": 2}, {"stepwise": True, "cost": "c0:c1=2"}]
)
def test_a_corrupt_model_gives_a_result_or_a_fisher_error(options):
    frame = make_blobs(40, 3, 2).assign(site=["a", "b"] * 20)
    outcomes = Counter()
    original = json.dumps(fit_to_json(frame, **options))
    formats = ["markdown", "json"] if "quadratic" in options else ["markdown", "json", "sql"]

    @settings(max_examples=200)
    @given(st.data())
    def check_example(data):
        container = model = json.loads(original)
        key = data.draw(st.sampled_from(list(model)))
        while (
            isinstance(container[key], list | dict) and container[key] and data.draw(st.booleans())
        ):
            container = container[key]
            key = data.draw(
                st.sampled_from(
                    list(container) if isinstance(container, dict) else range(len(container))
                )
            )
        container[key] = data.draw(
            st.sampled_from([None, "x", -1, 0, 2, 1e300, [], [[]], {}, [1], True])
        )
        content = json.dumps(model).encode()
        content = (
            apply_mutations(content, data.draw(mutation_lists))
            if data.draw(st.booleans())
            else content
        )
        try:
            loaded = fisher_cli.load(write_file("corrupt.json", content))
            tables = [loaded.predict(frame, typicality=True), loaded.project(frame)]
            explanations = [loaded.explain(format, full=True) for format in formats]
        except FisherError:
            assert content != original.encode()
            outcomes["rejected"] += 1
            return
        assert all(explanations) and [len(table) for table in tables] == [40, 40]
        outcomes["accepted"] += 1

    check_example()
    assert outcomes["accepted"] and outcomes["rejected"] > 100, outcomes
