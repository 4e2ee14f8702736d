"""`fisher explain`: its tables against R, and its output formats."""

import json
import re
import textwrap

import numpy as np
import pytest
from helpers import IRIS, ROOT, load_reference, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose
from samples.reports import read_report
from samples.tables import assert_json_close
from scipy.stats import false_discovery_control

pytestmark = pytest.mark.slow

# The tables whose last dimension is the axes, and so depend on each axis's arbitrary sign.
SIGNED_TABLE_KEYS = [
    "raw_coefficients",
    "raw_constants",
    "standardized_coefficients",
    "structure_matrix",
    "centroids",
]
# Written by tests/reference/make.R.
REFERENCE_DIRECTORY = ROOT / "tests" / "reference"
FLAGS_BY_CASE = {
    "iris": [],
    "line": [],
    "boxes": ["--calibration", "none"],  # by default, so few rows would be calibrated
    "gaussian": [],
    "soils": [],
    "soils_priors": ["--priors", "a=0.1,b=0.2,c=0.3,d=0.4"],
    "rare": [],
    "rare_priors": ["--priors", "equal"],
}


def fit_reference_case(name):
    """Fit model.json to the data of the case `name`, and return R's tables for it."""
    reference = json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())
    flags = ["-l", reference["label"], *FLAGS_BY_CASE[name]]
    run_fisher("fit", ROOT / reference["data"], *flags, "-o", "model.json")
    return reference["tables"]


def align_axis_signs(tables, raw_coefficients):
    """Return `tables` with each axis in the same direction as in `raw_coefficients`."""
    signs = np.sign(np.multiply(tables["raw_coefficients"], raw_coefficients).sum(axis=0))
    return tables | {key: (tables[key] * signs).tolist() for key in SIGNED_TABLE_KEYS}


@pytest.mark.parametrize("name", FLAGS_BY_CASE)
def test_json_tables_equal_those_of_r(name):
    expected = fit_reference_case(name)
    actual = run_fisher("explain", "model.json", "--format", "json").json
    assert_json_close(align_axis_signs(actual, expected["raw_coefficients"]), expected)


@pytest.mark.parametrize("name", ["iris", "soils_priors", "rare"])
def test_printed_tables_equal_those_of_r(name):
    tables = fit_reference_case(name)
    flags = ["--full", "--format", "markdown", "--digits", 5]
    markdown = run_fisher("explain", "model.json", *flags).text
    write_file("tables.md", re.sub(r"(?m)^#+ ", "## ", markdown))
    page = read_report("tables.md")
    tables = align_axis_signs(tables, page.get_matrix("Raw coefficients")[:-1])
    functions = tables["classification_functions"]
    percentages = tables["percent_of_variance"]
    expected_by_heading = {
        "Eigenvalues": np.column_stack(
            [
                tables["eigenvalues"],
                percentages,
                np.cumsum(percentages),
                tables["canonical_correlations"],
            ]
        ),
        "Wilks' lambda": [list(test.values()) for test in tables["wilks_tests"]],
        "Multivariate tests of equal group means": [
            list(test.values())[1:] for test in tables["multivariate_tests"]
        ],
        "Raw coefficients": [*tables["raw_coefficients"], tables["raw_constants"]],
        "Standardised coefficients": tables["standardized_coefficients"],
        "Structure matrix (pooled within-class correlations with the axes)": tables[
            "structure_matrix"
        ],
        "Centroids": tables["centroids"],
        "Classification functions (predict the class with the highest value)": np.vstack(
            [np.transpose(functions["coefficients"]), functions["constants"]]
        ),
        "Univariate tests of equal group means": [
            [*(test[key] for key in ("wilks_lambda", "f", "df1", "df2", "p")), q_value]
            for test, q_value in zip(
                tables["univariate"],
                false_discovery_control([test["p"] for test in tables["univariate"]]),
                strict=True,
            )
        ],
        "Squared Mahalanobis distances": tables["squared_mahalanobis"],
    }
    for heading, expected in expected_by_heading.items():
        assert_allclose(page.get_matrix(heading), expected, rtol=1e-3, err_msg=heading)
    _, box_m_cells = page.tables["Box's M test of equal covariance matrices"]
    box_m_keys = ("m", "f", "df1", "df2", "f_p", "chi_square", "df", "p")
    actual = [float(cell.replace(",", "")) for cell in box_m_cells]
    assert_allclose(actual, [tables["box_m"][key] for key in box_m_keys], rtol=1e-3)


@pytest.mark.parametrize("flags", [[], ["--stepwise"]])
def test_iris_tables_equal_the_shared_reference(flags):
    expected = load_reference("iris_statistics")
    del expected["data"], expected["fisher_setosa_versicolor_ratios"]
    if not flags:
        del expected["stepwise"]
    model_json = run_fisher("fit", IRIS, *flags).data
    actual = run_fisher("explain", "-", "--format", "json", stdin=model_json).json
    assert_json_close(align_axis_signs(actual, expected["raw_coefficients"]), expected)


def test_sql_of_a_quadratic_model_is_an_error():
    model_json = run_fisher("fit", IRIS, "--quadratic").data
    message = run_failing("explain", "-", "--format", "sql", stdin=model_json)
    assert "needs a linear model" in message


def test_piped_paragraphs_are_wrapped_between_words():
    model_json = run_fisher("fit", IRIS, "-l", "species").data
    text = run_fisher("explain", "-", stdin=model_json).text
    markdown = run_fisher("explain", "-", "--format", "markdown", stdin=model_json).text
    (paragraph,) = (line for line in markdown.splitlines() if line.startswith("A higher value"))
    assert len(paragraph) > 80
    assert "\n".join(textwrap.wrap(paragraph, 80)) in text
