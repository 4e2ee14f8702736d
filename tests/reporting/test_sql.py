"""The SQL of `explain` gives the class that `predict` gives, or NULL, in SQLite and DuckDB."""

import itertools
import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import get_shared_path, get_warning_codes, load_edited_model, make_blobs, raises_code
from hypothesis import given, settings
from hypothesis import strategies as st

import fisher_cli
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.messages.errors import DataError

# The class count and the fit options that produce each form of SQL.
SQL_FORMS = {"threshold": (2, {}), "pairwise": (3, {}), "subquery": (3, {"cost": "c1:c2=4"})}
each_form = pytest.mark.parametrize("form", SQL_FORMS)


@pytest.fixture(params=["sqlite", "duckdb"])
def engine(request):
    return request.param


def run_sql(engine, model, frame, types=None):
    """Return the SQL's class for each row of `frame`. `types` overrides columns' SQL types."""
    frame = frame.assign(row_index=range(len(frame)))
    types = types or {}
    if engine == "sqlite":
        connection = sqlite3.connect(":memory:")
        frame.to_sql("t", connection, index=False, dtype=types)
    else:
        connection = duckdb.connect(
            config={"memory_limit": "500MB", "temp_directory": "", "threads": 1}
        )
        connection.from_df(frame).create("t")
        for name, sql_type in types.items():
            connection.execute(f'ALTER TABLE t ALTER "{name}" TYPE {sql_type}')
    with closing(connection):
        query = f"SELECT *, {model.explain('sql')} AS predicted FROM t ORDER BY row_index"
        return [row[-1] for row in connection.execute(query).fetchall()]


def predict_classes(model, frame):
    return [None if pd.isna(name) else name for name in model.predict(frame)["predicted"]]


def assert_sql_equals_predict(engine, model, frame, types=None):
    assert run_sql(engine, model, frame, types) == predict_classes(model, frame)


def fit_numeric_model(form, **options):
    """Return a model of x0 and x1, and its training rows."""
    class_count, form_options = SQL_FORMS[form]
    frame = make_blobs(60, 2, class_count)
    return fisher_cli.fit(frame, **form_options, **options), frame


def fit_categorical_model(form, names, column="kind", **options):
    """Return a model in which the levels `names` predict the class, and its training rows."""
    class_count, form_options = SQL_FORMS[form]
    frame = make_blobs(90, 1, class_count, separation=0.2)
    codes = frame["label"].str[1].astype(int) + (frame.index % 5 == 0) * (frame.index // 5)
    frame[column] = [names[code % len(names)] for code in codes]
    return fisher_cli.fit(frame, "label", categorical=column, **form_options, **options), frame


def make_rows_with_x0(values):
    return pd.DataFrame({"x0": values, "x1": 0.25})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "options"),
    [
        ("iris", "species", {}),
        ("vowel_train", "y", {}),
        ("vowel_train", "y", {"cost": ["1:2=9", "4:3=0.1"], "priors": "equal"}),
        ("german_credit", "risk", {}),
        ("german_credit", "risk", {"cost": "bad:good=5", "stepwise": True}),
    ],
)
def test_sql_equals_predict_on_public_data_sets(engine, name, label, options):
    frame = pd.read_csv(get_shared_path(f"data/{name}.csv"), dtype={label: str})
    assert_sql_equals_predict(engine, fisher_cli.fit(frame, label, **options), frame)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [(2, {"threshold": "weighted"}), (3, {}), (3, {"cost": "c2:it's=7"})],
)
def test_sql_handles_quoted_names_missing_values_and_unseen_levels(engine, class_count, options):
    frame = make_blobs(120, classes=class_count, separation=0.5).replace(
        {"c0": "it's", "c1": '-- "x";'}
    )
    frame = frame.rename(columns={"x0": 'a "b" -- c', "x1": "select", "x2": "fisher_value_1"})
    frame = frame.assign(**{"o'clock": ["'", "a b", "--"] * 40})
    model = fisher_cli.fit(frame, na="-999", **options)
    frame.iloc[0, 0] = np.nan
    frame.iloc[1, -1] = "new"
    frame.iloc[2, -1] = None
    frame.iloc[3, 1] = -999
    frame.iloc[4, 1] = 1e6
    frame.iloc[5, -1] = " a b "
    frame.iloc[6, 1] = -1e10
    expected = predict_classes(model, frame)
    assert expected[:4] == [None] * 4
    assert run_sql(engine, model, frame) == expected
    # As the sqlite3 shell imports a CSV file: all text, with empty strings for missing values.
    assert run_sql(engine, model, frame.astype(object).fillna("").map(str)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("class_count", [2, 4])
def test_term_count_may_exceed_the_sqlite_expression_depth_limit(class_count):
    frame = make_blobs(30, 1200, class_count)
    assert_sql_equals_predict("sqlite", fisher_cli.fit(frame), frame)


@pytest.mark.slow
def test_many_classes_parse_each_column_once_within_the_memory_limit(engine):
    frame = make_blobs(600, 40, 60, separation=0.4)
    model = fisher_cli.fit(frame, cost="c1:c2=5")
    assert model.explain("sql").count("0123456789.eE") == 40
    assert_sql_equals_predict(engine, model, frame.head(20))


@pytest.mark.parametrize("class_count", [2, 3])
def test_duckdb_preserves_row_order_for_a_small_model(class_count):
    frame = make_blobs(30_000, 2, class_count)
    model = fisher_cli.fit(frame)
    with duckdb.connect() as connection:
        connection.from_df(frame).create("t")
        rows = connection.execute(f"SELECT {model.explain('sql')} FROM t").fetchall()
    assert [name for (name,) in rows] == predict_classes(model, frame)


@pytest.mark.parametrize("names", [{"x0": "x", "x1": "X"}, {"x0": "Label"}])
def test_names_that_differ_only_in_ascii_case_are_rejected(names):
    model = fisher_cli.fit(make_blobs().rename(columns=names), "label")
    with raises_code("sql-ambiguous-columns", DataError) as raised:
        model.explain("sql")
    assert repr(names["x0"]) in str(raised.value)


def test_names_that_differ_in_non_ascii_case_are_distinct(engine):
    frame = make_blobs().rename(columns={"x0": "ø", "x1": "Ø"})
    assert_sql_equals_predict(engine, fisher_cli.fit(frame), frame)


@pytest.mark.slow
@each_form
@pytest.mark.parametrize(
    ("name", "is_level"),
    [
        ("b", False),
        ("400", False),
        ("1e3", False),
        ("default", True),
        ("男", True),
        ("1", True),
    ],
)
def test_absent_column_gives_null_or_a_database_error(engine, form, name, is_level):
    if is_level:
        model, frame = fit_categorical_model(form, [name, "other"], name)
    else:
        class_count, form_options = SQL_FORMS[form]
        frame = make_blobs(60, 2, class_count).rename(columns={"x0": name})
        model = fisher_cli.fit(frame, "label", columns=[name, "x1"], **form_options)
        frame[name] = [float(name) if name != "b" else 0, *frame[name][1:]]
    assert_sql_equals_predict(engine, model, frame)
    try:
        actual = run_sql(engine, model, frame.rename(columns={name: f" {name}"}))
    except (sqlite3.OperationalError, duckdb.BinderException) as error:
        assert name in str(error)
    else:
        assert set(actual) == {None}


@pytest.mark.slow
@each_form
def test_invalid_number_gives_null(engine, form):
    model, _ = fit_numeric_model(form, na=["Ø", "-99.9", "-88,8"])
    texts = ["5,1", "9,055", "12abc", "$5", "1 200", "5%", "−5", "1_000", "0x10", "+-1", "1e", "٣"]
    texts += ["inf", "-Infinity", "nan", "1e999", "1e101", "2024-01-02", "1.2.3", "5\0x", "true"]
    texts += ["", " ", ".", "-", "NA", "#DIV/0!", "Ø", "ø", "-99.90", "-88.8", None]
    assert run_sql(engine, model, make_rows_with_x0(texts)) == [None] * len(texts)
    assert (
        run_sql(engine, model, make_rows_with_x0([np.inf, -np.inf, np.nan, 1e101, -99.9]))
        == [None] * 5
    )
    assert run_sql(engine, model, make_rows_with_x0([b"5", b"\xff"])) == [None] * 2
    assert run_sql(engine, model, make_rows_with_x0([-99.9]), {"x0": "FLOAT"}) == [None]


def test_sql_accepts_the_same_plain_numbers_as_number_format(engine):
    model, _ = fit_numeric_model("threshold")
    texts = [
        "".join(characters)
        for length in range(1, 6)
        for characters in itertools.product("1.e+- ", repeat=length)
    ]
    texts += ["\t-1.5E+1\t", "007", "1E1E1", "1E1.5"]
    plain = [
        text if NumberFormat().parse_number(text.strip()) is not None else "" for text in texts
    ]
    assert run_sql(engine, model, make_rows_with_x0(texts)) == predict_classes(
        model, make_rows_with_x0(plain)
    )


@pytest.mark.parametrize("sql_type", ["TINYINT", "INTEGER", "HUGEINT", "FLOAT", "DECIMAL(6, 3)"])
def test_each_duckdb_numeric_type_is_read(sql_type):
    assert_sql_equals_predict(
        "duckdb", fit_numeric_model("pairwise")[0], make_rows_with_x0([-9, 0, 9]), {"x0": sql_type}
    )


def test_text_that_may_have_a_thousands_separator_gives_null(engine):
    model, _ = fit_numeric_model("threshold")
    ambiguous = make_rows_with_x0(["1.709", " -17.090", "170.900"])
    unambiguous = make_rows_with_x0(["1.70", "1.7091", "1709.000", "-17"])
    typed = make_rows_with_x0([1.709, -17.091])
    european_model = load_edited_model(model, decimal=",", thousands=".")
    assert run_sql(engine, european_model, ambiguous) == [None] * 3
    assert run_sql(engine, european_model, unambiguous) == predict_classes(model, unambiguous)
    assert run_sql(engine, european_model, typed, {"x0": "DECIMAL(6, 3)"}) == predict_classes(
        model, typed
    )


@pytest.mark.parametrize("options", [{}, {"cost": "c1:c2=4"}])
def test_likelihood_scale_multiplies_the_distances_and_not_the_log_priors(engine, options):
    frame = make_blobs(90, 2)
    model = fisher_cli.fit(frame, priors="c0=0.7,c1=0.2,c2=0.1", **options)
    classifier = model.fitted_model.classifier
    scores = classifier.compute_scores(frame[["x0", "x1"]].to_numpy())
    squared_distances = ((scores[:, None] - classifier.centroids) ** 2).sum(axis=2)
    odds = classifier.priors * np.exp(-0.3 * squared_distances / 2)
    costs = 1 - np.eye(odds.shape[1]) if classifier.costs is None else classifier.costs
    expected = [model.classes[k] for k in (odds @ costs).argmin(axis=1)]
    assert expected != predict_classes(model, frame)
    model = load_edited_model(model, likelihood_scale=0.3)
    assert run_sql(engine, model, frame) == predict_classes(model, frame) == expected


@pytest.mark.slow
@each_form
@pytest.mark.parametrize("names", [["red", "élm", "a b"], ["1", "2.0", "2.5"], ["1", "1.0", "01"]])
def test_padded_levels_and_their_variants_match_as_in_predict(engine, form, names):
    model, frame = fit_categorical_model(form, names, na=["Ø", "2"])
    padding = pd.Series(list(" \t\xa0" * 30))
    frame["kind"] = padding + frame["kind"] + padding
    variants = ["1.0", "1.00", "+1", "2", "2.50", "e\u0301lm", "RED", "Ø", "ø", ""]
    frame.loc[: len(variants) - 1, "kind"] = variants
    assert_sql_equals_predict(engine, model, frame)


@pytest.mark.slow
@each_form
@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["False", "True"], [False, True]),
        (["FALSE", "TRUE"], [False, True]),
        (["no", "yes"], [False, True]),
        (["01", "02", "10"], [1, 2, 10]),
        (["1", "2.0", "2.50"], [1.0, 2.0, 2.5]),
    ],
)
def test_levels_stored_as_booleans_or_numbers_are_matched(engine, form, names, values):
    model, frame = fit_categorical_model(form, names)
    typed = frame.assign(kind=frame["kind"].map(dict(zip(names, values, strict=True))))
    assert (
        run_sql(engine, model, typed)
        == run_sql(engine, model, frame)
        == predict_classes(model, frame)
    )


@pytest.mark.parametrize(
    ("names", "value"), [(["1", "01"], 1), (["F", "M"], 0), ([str(2**53), "5"], 2**53 + 1)]
)
def test_typed_value_without_a_unique_level_gives_null(engine, names, value):
    model, frame = fit_categorical_model("threshold", names)
    assert set(run_sql(engine, model, frame.assign(kind=value))) == {None}


@each_form
def test_case_insensitive_collation_does_not_merge_levels(engine, form):
    model, frame = fit_categorical_model(form, ["aa", "Aa", "b"], trust="kind")
    frame = pd.concat([frame.assign(kind=kind) for kind in ["aa", "Aa", "AA", "B"]])
    assert_sql_equals_predict(engine, model, frame, {"kind": "VARCHAR COLLATE NOCASE"})


@each_form
def test_sql_equals_predict_with_a_large_offset(engine, form):
    class_count, form_options = SQL_FORMS[form]
    frame = make_blobs(300, 3, class_count)
    frame[["x0", "x1"]] += 1.7e9
    assert_sql_equals_predict(engine, fisher_cli.fit(frame, **form_options), frame)


def test_sql_equals_predict_with_one_very_distant_class(engine):
    frame = make_blobs(300, 2)
    frame["x0"] += 1e7 * (frame["label"] == "c0")
    assert_sql_equals_predict(engine, fisher_cli.fit(frame), frame)


@pytest.mark.slow
@each_form
def test_row_within_rounding_error_of_the_boundary_gives_null(engine, form):
    class_count, form_options = SQL_FORMS[form]
    rows = [(0.3 * k + offset, f"c{k}") for k in range(class_count) for offset in (-0.1, 0, 0.1)]
    model = fisher_cli.fit(pd.DataFrame(rows, columns=["x", "label"]), **form_options)
    low, high = 0.0, 0.3
    while low < (middle := (low + high) / 2) < high:
        is_below = predict_classes(model, pd.DataFrame({"x": [middle]})) == ["c0"]
        low, high = (middle, high) if is_below else (low, middle)
    frame = pd.DataFrame({"x": [low - 1e-9, low, high, high + 1e-9]})
    assert run_sql(engine, model, frame) == ["c0", None, None, "c1"]


@cache
def fit_mixed_model(form):
    """Return a model of a numeric and a categorical column, with missing value sentinels."""
    return fit_categorical_model(form, ["1", "02", "yes", "é"], na=["Ø", "-9"])[0]


tokens = st.sampled_from([*"0129.,-+eE_ \t\xa0−%Øé", "yes", "inf", "NA", "02", ".0"])
irregular_texts = st.lists(tokens, max_size=4).map("".join)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.sampled_from(list(SQL_FORMS)),
    st.lists(irregular_texts | st.floats().map(repr), min_size=4, max_size=4),
    st.lists(irregular_texts, min_size=2, max_size=2),
)
def test_irregular_cells_give_the_predicted_class_or_null(form, texts, kinds):
    model = fit_mixed_model(form)
    rows = [*((text, "yes") for text in texts), *(("0.5", kind) for kind in kinds)]
    frame = pd.DataFrame(rows, columns=["x0", "kind"])
    for engine in ("sqlite", "duckdb"):
        for row_index, actual in enumerate(run_sql(engine, model, frame)):
            assert actual is None or [actual] == predict_classes(model, frame.iloc[[row_index]])


def test_sql_ignores_case_as_the_model_does(engine):
    frame = make_blobs(90, 1, 2).assign(season=["Été", "no", "ÉTÉ", "No", "Été", "no"] * 15)
    model = fisher_cli.fit(frame, ignore_case=True)
    new_rows = frame.assign(season=["été", "NO.", "éTÉ", "nO", "other"] * 18)
    assert_sql_equals_predict(engine, model, new_rows)


def test_missing_value_sentinel_does_not_match_a_level_in_another_case(engine):
    model, frame = fit_categorical_model("threshold", ["none", "some"], ignore_case=True, na="NONE")
    new_rows = frame[:3].assign(kind=["NONE", "None", "SOME"])
    assert [name is None for name in run_sql(engine, model, new_rows)] == [True, False, False]
    assert_sql_equals_predict(engine, model, new_rows)


def test_model_that_imputes_warns_that_sql_does_not(caplog):
    model, _ = fit_numeric_model("threshold", missing="fill")
    model.explain("sql")
    assert "sql-no-imputation" in get_warning_codes(caplog)
