"""Ambiguous input is an error, and the options that the message suggests resolve it."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    TIMBER,
    TIMBER_W,
    fit_to_json,
    force_block_size,
    get_warning_codes,
    make_blobs,
    predict_bytes,
    predict_probabilities,
    raises_matching,
    save_moments,
    write_file,
)
from numpy.testing import assert_allclose
from samples.tables import ROWS, with_cells

import fisher_cli


def make_prices(format_value=str, row_count=60):
    """Return ascending integer prices from 500 to 3,000, and a table of them as TSV."""
    values = np.sort(np.random.default_rng(0).choice(np.arange(501, 3000, 7), row_count, False))
    lines = (f"{format_value(int(value))}\t{'ab'[value % 2]}\n" for value in values)
    return values, "price\tlabel\n" + "".join(lines)


def format_with_dots(value):
    return f"{value:,}".replace(",", ".")


@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("blank_line", ["", "\n"])
def test_ditto_marks_are_not_read_as_a_quoted_field(newline, blank_line):
    rows = [f"{row},x" for row in TIMBER.splitlines()[1:]]
    rows[1] = rows[1][:-1] + '"' + blank_line
    rows[5] = rows[5][:-1] + '"'
    content = "\n".join(["girth,height,label,id", *rows, ""]).replace("\n", newline)
    with raises_matching("stray-quotes", r"(?s)line 3 .*4 more rows.*add: quotes=False$"):
        fit_to_json(content)
    assert_allclose(fit_to_json(content, quotes=False)["w"], TIMBER_W)
    assert sum(fit_to_json(content, quotes=True)["counts"]) == 4


@pytest.mark.parametrize("block_size", [40, 10_000])
def test_an_ambiguous_thousands_separator_is_located_in_any_block(block_size):
    values, content = make_prices(format_with_dots)
    line = 2 + (values < 1000).sum()
    with force_block_size(block_size):
        with raises_matching(
            "ambiguous-number", rf"(?s)line {line}, column 'price'.*thousands='\.'$"
        ):
            fit_to_json(content)
        with raises_matching("ambiguous-number", "fraction or thousands"):
            fit_to_json(content, trust="price")
        assert_allclose(fit_to_json(content, thousands=".")["center"], values.mean())


def test_a_model_saves_its_number_separators():
    model = fisher_cli.fit(write_file("train.csv", make_prices(format_with_dots)[1]), thousands=".")
    model.save("model.json")
    actual = predict_probabilities(
        fisher_cli.load("model.json"), write_file("new.csv", "price\n1.709\n2.100\n")
    )
    assert_allclose(actual, predict_probabilities(model, pd.DataFrame({"price": [1709, 2100]})))


def test_a_model_of_integers_rejects_an_ambiguous_separator():
    model = fisher_cli.fit(write_file("train.csv", make_prices()[1]))
    with raises_matching("ambiguous-number", r"'1\.709' could be a fraction or thousands"):
        model.predict(write_file("new.csv", "price\n1.709\n2.100\n"))


@pytest.mark.parametrize("block_size", [60, 10_000])
@pytest.mark.parametrize("separators", [",.", ".,", " ,", "'."])
def test_unambiguous_separators_need_no_option(separators, block_size):
    values, content = make_prices(
        lambda v: f"{v + 0.25:,}".translate(str.maketrans(",.", separators))
    )
    with force_block_size(block_size):
        assert_allclose(fit_to_json(content)["center"], values.mean() + 0.25)


@pytest.mark.parametrize("block_size", [200, 10_000])
@pytest.mark.parametrize("value", ["inf", "1e200"])
def test_a_number_that_is_too_large_is_located(value, block_size):
    content = with_cells(ROWS, x1=value).to_csv(index=False)
    with (
        force_block_size(block_size),
        raises_matching("invalid-number", r"line 32, column 'x1'.*is infinite"),
    ):
        fit_to_json(content)


def test_a_unit_symbol_on_only_some_values_is_an_error():
    with raises_matching(
        "inconsistent-unit-symbol", r"line 32, column 'x0': '5%' has a percent sign"
    ):
        fit_to_json(with_cells(ROWS, x0="5%").to_csv(index=False))


@pytest.mark.parametrize("intervals", [["<25", "25-29", "30-35", ">35"], ["0", "1", "2", "3+"]])
def test_intervals_are_levels(intervals):
    model = fit_to_json(ROWS.assign(age=intervals * 30).to_csv(index=False))
    assert model["text_columns"][0]["levels"] == sorted(intervals)


@pytest.mark.parametrize("sentinel", ["999999", "-99", "999.9"])
@pytest.mark.parametrize("block_size", [300, 10_000])
def test_an_outlying_sentinel_is_an_error(sentinel, block_size):
    content = with_cells(ROWS, x2=sentinel).to_csv(index=False)
    with force_block_size(block_size):
        with raises_matching("suspected-sentinel", f"line 32, column 'x2': '{sentinel}' lies far"):
            fit_to_json(content)
        assert_allclose(fit_to_json(content, na=sentinel)["w"], fit_to_json(ROWS.drop(30))["w"])
        trusted = fit_to_json(content, trust="x2")
    assert (trusted["features"], trusted["trust"]) == (["x0", "x1", "x2"], ["x2"])


def test_99_within_the_range_is_not_a_sentinel(caplog):
    ages = np.arange(120) * 7 % 80 + 20
    years = [97, 98, 99] * 40
    assert len(fit_to_json(ROWS.assign(age=ages, year=years))["features"]) == 5
    assert not caplog.text


def test_an_outlier_warning_has_its_location(caplog):
    fit_to_json(with_cells(ROWS, x0=187).to_csv(index=False))
    assert "line 32, column 'x0': '187' lies far" in caplog.text


def test_an_integer_coded_column_makes_the_label_ambiguous():
    frame = ROWS.rename(columns={"label": "sex"}).assign(outcome=[0, 1, 1] * 40)
    with raises_matching(
        "ambiguous-label-column", r"(?s)'sex' could be it, but 'outcome'.*label='outcome'$"
    ):
        fit_to_json(frame)
    assert fit_to_json(frame, label="outcome")["features"] == ["x0", "x1", "x2", "sex=c1"]


def test_duplicate_column_names_need_trust():
    content = TIMBER.replace("height", "girth")
    with raises_matching("ambiguous-column", r"trust='girth'$"):
        fit_to_json(content)
    model = fit_to_json(content, trust="girth")
    assert model["features"] == ["girth", "girth.1"]
    assert_allclose(model["w"], TIMBER_W)
    assert predict_bytes("saved.json", "data.csv").count(b"ash,ash") == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "variant"), [("label", "C0"), ("site", "NORTH"), ("site", "north.")]
)
def test_level_variants_need_ignore_case(column, variant):
    clean = ROWS.assign(site=["north", "south", "east"] * 40)
    clean.loc[30, "label"] = "c0"
    frame = with_cells(clean, **{column: variant}).to_csv(index=False)
    with raises_matching("level-variants", rf"(?s)line 32, column '{column}'.*ignore_case=True$"):
        fit_to_json(frame)
    merged = fit_to_json(frame, ignore_case=True)
    expected = fit_to_json(clean)
    assert (merged["classes"], merged["features"]) == (expected["classes"], expected["features"])
    assert_allclose(merged["w"], expected["w"])
    actual = fisher_cli.evaluate("data.csv", ignore_case=True)
    assert actual["confusion"] == fisher_cli.evaluate(clean)["confusion"]


def test_trusted_case_variants_stay_distinct_in_the_model():
    frame = ROWS.assign(gene=["AA", "Aa", "aa"] * 40)
    model = fisher_cli.fit(frame, trust="gene", ignore_case=True)
    assert model.features[3:] == ["gene=Aa", "gene=aa"]
    assert fisher_cli.evaluate(frame, model=model)["unscored"] == [0, 0]


def test_case_variants_are_merged_across_moments_files():
    uppercase_rows = ROWS[80:].assign(label=ROWS["label"].str.upper())
    for name, part in [("a", ROWS[:80]), ("b", uppercase_rows)]:
        save_moments(f"{name}.json", part)
    with raises_matching("level-variants", r"ignore_case=True$"):
        fisher_cli.fit(["a.json", "b.json"])
    assert_allclose(
        fisher_cli.fit(["a.json", "b.json"], ignore_case=True).w, fit_to_json(ROWS)["w"]
    )


def test_skipping_most_of_a_class_is_an_error():
    frame = make_blobs(400, 2, 4)
    frame.loc[frame.index[frame["label"] == "c1"][:60], "x0"] = np.nan
    for command in (fisher_cli.fit, fisher_cli.evaluate):
        with raises_matching("depleted-class", r"over half of class 'c1' \(60 of 100\)"):
            command(frame)
    assert fit_to_json(frame, missing="skip")["counts"] == [100, 40, 100, 100]


def test_assumed_row_names_emit_a_warning(caplog):
    fisher_cli.fit(write_file("data.csv", TIMBER)).predict(
        write_file("new.csv", "girth,height\n11,2,3\n12,4,5\n13,1,2\n")
    )
    assert "row-names-assumed" in get_warning_codes(caplog)


def test_a_label_derived_from_a_feature_warns_of_leakage(caplog):
    fit_to_json(ROWS)
    assert not caplog.text
    fit_to_json(ROWS.assign(label=np.where(ROWS["x1"] > 0, "high", "low")))
    assert "label-leakage" in get_warning_codes(caplog)
    assert "the ranges of 'x1'" in caplog.text


@pytest.mark.parametrize("malformed_line", ["1,2,ash,x,y", "1,2", "# checked"])
def test_a_malformed_line_does_not_mask_ditto_marks(malformed_line):
    rows = [f"{row},x" for row in TIMBER.splitlines()[1:]]
    rows[1] = rows[1][:-1] + '"'
    rows[3] = malformed_line
    rows[6] = rows[6][:-1] + '"'
    with raises_matching("stray-quotes", "quotes=False"):
        fit_to_json("\n".join(["girth,height,label,id", *rows, ""]))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([-9999, -8888], r"na=\['-9999', '-8888'\]"),
        ([999, 4500], "na='999'"),
        ([-999, 450], "na='-999'"),
    ],
)
def test_a_second_outlier_does_not_mask_a_sentinel(values, options):
    frame = ROWS.copy()
    frame.loc[[5, 9], "x0"] = values
    with raises_matching("suspected-sentinel", f"add: {options}$"):
        fit_to_json(frame)


def test_a_second_outlier_does_not_mask_the_first(caplog):
    fit_to_json(ROWS.assign(x0=[187, 205, *ROWS["x0"][2:]]))
    assert "'205' lies far" in caplog.text


def test_prices_that_end_in_99_are_not_sentinels():
    assert "price" in fit_to_json(ROWS.assign(price=[4.99, 9.99, 14.99, 99.99] * 30))["features"]


def test_sentinels_are_errors_in_weights_and_in_new_rows():
    with raises_matching("suspected-sentinel", "column 'w': '9999'"):
        fit_to_json(with_cells(ROWS.assign(w=[1, 2, 3] * 40), w=9999), weights="w")
    model = fisher_cli.fit(ROWS)
    new = with_cells(ROWS, x1=999)
    with raises_matching("suspected-sentinel", r"na='999'$"):
        model.predict(new)
    assert model.predict(new, na=999)["predicted"].isna().sum() == 1


@pytest.mark.parametrize("sentinel", ["999.9", "999,9"])
@pytest.mark.parametrize("decimal", ".,")
def test_a_numeric_sentinel_matches_under_either_decimal_separator(sentinel, decimal):
    content = (
        with_cells(ROWS, x0=999.9).infer_objects().to_csv(index=False, sep=";", decimal=decimal)
    )
    assert sum(fit_to_json(content, na=sentinel)["counts"]) == 119


AMOUNTS = np.random.default_rng(0).integers(1000, 1600, 120)


@pytest.mark.parametrize(
    ("training_values", "new_values", "code", "detail"),
    [
        (
            AMOUNTS,
            [format_with_dots(n) for n in AMOUNTS],
            "ambiguous-number",
            "fraction or thousands",
        ),
        (AMOUNTS, AMOUNTS / 100, "extreme-columns", "20 times"),
        (
            [f"${n}" for n in AMOUNTS],
            [f"¥{n}" for n in AMOUNTS],
            "inconsistent-unit-symbol",
            r"is not in \$",
        ),
    ],
)
def test_new_rows_need_the_number_format_of_the_training_rows(
    training_values, new_values, code, detail
):
    model = fisher_cli.fit(write_file("train.csv", ROWS.assign(amount=training_values)))
    with raises_matching(code, detail):
        model.predict(write_file("new.csv", ROWS.assign(amount=new_values)))


@pytest.mark.parametrize(
    ("first", "second", "code", "detail"),
    [
        (
            AMOUNTS // 2,
            [format_with_dots(n) for n in AMOUNTS],
            "ambiguous-number",
            "1.250 in one input",
        ),
        (
            [f"{n}%" for n in AMOUNTS],
            AMOUNTS / 100,
            "inconsistent-unit-symbol",
            "sign in one input",
        ),
        (AMOUNTS, 999999, "suspected-sentinel", "999999 in every row of one input"),
    ],
)
def test_shards_have_the_validation_issues_of_their_combined_rows(first, second, code, detail):
    save_moments("a.json", ROWS.assign(amount=first))
    with raises_matching(code, detail):
        fisher_cli.fit(["a.json", write_file("b.csv", ROWS.assign(amount=second))])


def test_a_column_with_a_zero_coefficient_may_drift():
    model = fisher_cli.fit(ROWS.assign(season=1))
    assert model.predict(ROWS.assign(season=2)).equals(model.predict(ROWS.assign(season=1)))


def make_percentages():
    frame = make_blobs(300)
    return frame.assign(x0=(frame.x0.abs() * 9 + 1).round(1))


def test_fractions_are_not_accepted_as_percentages():
    rows = make_percentages()
    model = fisher_cli.fit(write_file("rows.csv", rows.assign(x0=rows.x0.astype(str) + "%")))
    assert model.predict(rows).equals(model.predict("rows.csv"))
    with raises_matching("inconsistent-unit-symbol", r"(?s)may be a fraction.*trust='x0'$"):
        model.predict(rows.assign(x0=rows.x0 / 100)[:5])
    assert len(model.predict(rows.assign(x0=0.5)[:5], trust="x0")) == 5


@pytest.mark.parametrize("block_size", [2_000, 10**6])
@pytest.mark.parametrize(
    ("value", "detail"), [("12.5", "lacks the currency"), ("€12.5", "has a currency")]
)
def test_the_value_with_an_inconsistent_unit_symbol_is_located(block_size, value, detail):
    frame = make_percentages().assign(x0=lambda rows: "$" + rows.x0.astype(str))
    model = fisher_cli.fit(write_file("rows.csv", frame))
    frame.loc[250, "x0"] = value
    for command in (fisher_cli.fit, model.predict):
        with (
            force_block_size(block_size),
            raises_matching("inconsistent-unit-symbol", f"line 252.*'{value}' {detail}") as raised,
        ):
            command(write_file("mixed.csv", frame))
        assert "trust" not in str(raised.value)


@pytest.mark.parametrize("feature_count", [2, 3])
def test_suggested_options_never_exclude_all_features(feature_count):
    rows = make_blobs(90, feature_count).round(2).astype(object)
    rows.loc[::9, ["x0", "x1"]] = "<0.5"
    with raises_matching("invalid-number", "Replace it with a number") as raised:
        fit_to_json(rows.to_csv(index=False))
    assert ("To continue" in str(raised.value)) == (feature_count == 3)


def test_an_ambiguous_label_is_an_error_when_a_saved_model_is_tested():
    model = fisher_cli.fit(ROWS)
    path = write_file("new.csv", with_cells(ROWS, label="?"))
    with raises_matching("ambiguous-label-value", r"(?s)line 32, column 'label'.*add: na='\?'$"):
        fisher_cli.evaluate(path, model=model)
    assert fisher_cli.evaluate(path, model=model, na="?")["rows"] == 119
    assert fisher_cli.evaluate(path, model=model, trust="label")["rows"] == 120


def test_a_sentinel_in_new_rows_is_accepted_in_a_column_that_the_model_trusts():
    model = fisher_cli.fit(ROWS, trust="x1")
    assert model.predict(with_cells(ROWS, x1=999))["predicted"].notna().all()


def test_columns_that_differ_only_in_case_cannot_share_an_input_column():
    model = fisher_cli.fit(ROWS.rename(columns={"x1": "X0"}))
    with raises_matching("ambiguous-column", "differ only in case"):
        model.predict(ROWS.drop(columns="x1"))


def test_a_column_with_another_decimal_separator_suggests_exclusion():
    frame = ROWS.round(2).assign(x2=[f"{index},5" for index in range(120)])
    content = frame.to_csv(index=False, sep="\t")
    with raises_matching("invalid-number", r"(?s)column 'x2'.*add: exclude='x2'$"):
        fit_to_json(content)
    assert fit_to_json(content, exclude="x2")["features"] == ["x0", "x1"]


def test_many_issues_with_one_remedy_share_a_line():
    frame = make_blobs(120, 25, 2).round(3)
    frame = with_cells(frame, **{f"x{index}": f"bad{index}" for index in range(25)})
    with raises_matching(
        "invalid-number", "column 'x0'.* Likewise in 'x1', .* and 'x24'"
    ) as raised:
        fit_to_json(frame.to_csv(index=False))
    assert len(str(raised.value).splitlines()) == 2


def test_outliers_after_the_fifth_share_a_warning(caplog):
    frame = make_blobs(120, 7, 2).round(3)
    fit_to_json(with_cells(frame, **{f"x{index}": 187 for index in range(7)}))
    assert get_warning_codes(caplog).count("outliers") == 6
    assert "also outliers in 'x5' and 'x6'" in caplog.text


def test_an_isolated_99_among_sparse_counts_is_not_a_sentinel():
    counts = np.random.default_rng(0).integers(0, 4, (120, 12))
    counts[np.arange(12), np.arange(12)] = [99, *range(101, 112)]
    frame = pd.DataFrame(counts).add_prefix("gene").assign(label=ROWS["label"])
    assert len(fit_to_json(frame)["features"]) == 12
    with raises_matching("suspected-sentinel", "column 'gene0': '99'"):
        fit_to_json(frame[["gene0", "gene1", "label"]])


def test_shards_that_read_a_numeric_column_as_text_are_an_error():
    doses = [str(index // 4) if index % 40 > 1 else "n.d." for index in range(120)]
    fisher_cli.moments(ROWS.assign(dose=doses), "a.json", categorical="dose")
    with raises_matching("invalid-number", r"(?s)'dose' is numeric except for 'n\.d\.'"):
        fisher_cli.fit("a.json")
    assert len(fisher_cli.fit("a.json", categorical="dose").features) == 3 + 30


def test_moments_with_fractional_weights_give_the_model_of_their_rows():
    frame = ROWS.assign(w=[0.5, 1.25, 2] * 40)
    fisher_cli.moments(frame, "a.json", weights="w")
    assert_allclose(fisher_cli.fit("a.json").w, fisher_cli.fit(frame, weights="w").w)
