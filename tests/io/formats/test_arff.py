"""ARFF syntax and errors. `test_formats.py` has the behaviour that all typed formats share."""

import re

import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import get_shared_path, predict_bytes, raises_matching, run_fisher, write_file

import fisher_cli
from fisher_cli import DataError, limits
from fisher_cli.io import table
from fisher_cli.io.formats import arff
from fisher_cli.options import ReadOptions

# Five lines, so the first row is on line 6.
HEADER = "@relation r\n@attribute x real\n@attribute note string\n@attribute class {b,a}\n@data\n"


def read_frame(content, **options):
    return arff.open_table(write_file("x.arff", content), ReadOptions(**options)).frame


def read_rows(content, **options):
    frame = read_frame(content, **options).astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def test_fit_reads_mixed_sparse_and_dense_rows():
    header = (
        "% a note\n@RELATION a b\n@attribute\t'x 1'\tinteger [0,9]\n@attribute class{b,a}\n@DATA\n"
    )
    model = fisher_cli.fit(
        write_file("x.arff", header + "{0 1.5}\n{}\n% more\n{0 4,1 a}\r\n5.5,a\n?,a\n")
    )
    assert model.features == ["x 1"]
    assert model.means.tolist() == [[4.75], [0.75]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1.5,n,a", [1.5, "n", "a"]),
        ("  1.5 ,\tn\t,  a  ", [1.5, "n", "a"]),
        ("1.5\tn \t\t a", [1.5, "n", "a"]),
        ("'1.5',\"n\",'a'", [1.5, "n", "a"]),
        ("' 1.5 ',n,a", [1.5, "n", "a"]),
        ("0.30000000000000004,007,a", [0.30000000000000004, "007", "a"]),
        ("-Infinity,NA,a", [float("-inf"), "NA", "a"]),
        ("NaN,'',a", [None, "", "a"]),
        ("NA,n,a", [None, "n", "a"]),
        ("?,?,?", [None, None, None]),
        (",,", [None, None, None]),
        ("1,,", [1, None, None]),
        ("1,'?',a", [1, "?", "a"]),
        ("1,n,a % it's, {5}", [1, "n", "a"]),
        ("1\tn\ta\t% comment", [1, "n", "a"]),
        ("1,n,'a'%comment", [1, "n", "a"]),
        ("1,50%,a", [1, "50%", "a"]),
        ("1,' a, %\t{5} ',a", [1, " a, %\t{5} ", "a"]),
        (r"""1,'it\'s "so"',a""", [1, 'it\'s "so"', "a"]),
        (r"""1,"it's \"so\"",a""", [1, 'it\'s "so"', "a"]),
        (r"1,'\t\r\n\%\101\u00E9\,\\',a", [1, "\t\r\n%Aé,\\", "a"]),
        (r"1,C:\new,a", [1, r"C:\new", "a"]),
        ("1,e\u0301e,a", [1, "e\u0301e", "a"]),
        ("{}", [0, "0", "b"]),
        ("{ 2 a , 0 -1e3 } % comment", [-1000, "0", "a"]),
        ("{0 ?,1 '2 b, }',2 ?}", [None, "2 b, }", None]),
        ("{0\t1\t2\ta}", [1, "0", "a"]),
    ],
)
def test_row_syntax_is_parsed(line, expected):
    assert read_rows(f"{HEADER}{line}\n") == [expected]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,n,c", ", column 'class': 'c' is not a declared value of this nominal attribute."),
        ("1,n,'?'", ", column 'class': '?' is not a declared value"),
        ("1,n,' a'", ", column 'class': ' a' is not a declared value"),
        ("{2 A}", ", column 'class': 'A' is not a declared value"),
        ("one,n,a", ", column 'x': 'one' is not a number."),
        ("5%,n,a", ", column 'x': '5%' is not a number."),
        ("'1,000',n,a", ", column 'x': '1,000' is not a number."),
        ("1,n", " has 2 fields, not 3: '1,n'"),
        ("1,n,a,", " has 4 fields, not 3"),
        (",", " has 2 fields, not 3"),
        ("''", " has 1 field, not 3"),
        ("{3 a}", " has the sparse index '3'. Expected an integer from 0 to 2."),
        ("{-1 a}", " has the sparse index '-1'"),
        ("{x 1}", " has the sparse index 'x'"),
        ("{0 1, 0 2}", " repeats the sparse index 0."),
        ("1,n,a,{heavy}", ", column 'instance_weight': 'heavy' is not a number."),
        ("1,n,{5}", " has 3 fields, not 4"),
        ("{5}", " is not a valid ARFF row: '{5}'"),
        ("{0 1", " is not a valid ARFF row"),
        ("1,'n,a", " is not a valid ARFF row"),
        ("1,two words,a", " is not a valid ARFF row"),
        ("1,n\0,a", " has a NUL byte"),
    ],
)
@pytest.mark.parametrize("preceding_row_count", [1, 700])
def test_invalid_row_reports_its_line(line, expected, preceding_row_count, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 800)
    preceding_rows = "1,'a\\nb',a\n" * preceding_row_count
    line_number = {1: 9, 700: 708}[preceding_row_count]
    with pytest.raises(DataError, match=re.escape(f"x.arff: line {line_number}{expected}")):
        read_rows(f"{HEADER}% comment\n\n{preceding_rows}{line}\n2,n,b\n")


@pytest.mark.parametrize(
    ("declarations", "expected"),
    [
        (
            "@attribute bag relational\n@attribute x real\n@end bag",
            "line 2: attribute 'bag' has the unsupported type 'relational'",
        ),
        ("@attribute x real\n@attribute x real", "line 3: attribute 'x' is declared twice"),
        ("@attribute length", "line 2 is not a valid @attribute: '@attribute length'"),
        ("@attribute x {a,b", "line 2 is not a valid @attribute"),
        ("% @attribute x real", "it has no @attribute line"),
    ],
)
def test_an_invalid_header_is_rejected(declarations, expected):
    with raises_matching("invalid-file", re.escape(expected)):
        fisher_cli.fit(write_file("x.arff", f"@relation r\n{declarations}\n@data\n1\n"))


def test_header_declares_names_and_types():
    frame = read_frame(
        "@relation r\n"
        "@attribute \"a b\" { 20 , '1,0', 007 } % comment\n"
        "@ATTRIBUTE growth* NUMERIC % comment\n"
        "@attribute 'rate\\%' date 'yyyy-MM-dd HH:mm'\n"
        "@data\n007,1,'2020-01-02 03:04'\n"
    )
    assert list(frame.columns) == ["a b", "growth*", "rate\\%"]
    assert list(map(str, frame.dtypes)) == ["category", "float64", "datetime64[us]"]
    assert list(frame["a b"].cat.categories) == ["20", "1,0", "007"]
    assert frame.loc[1].tolist() == ["007", 1, pd.Timestamp("2020-01-02 03:04")]


def test_single_attribute_keeps_missing_rows():
    assert read_rows("@attribute x real\n@data\n1\n\n?\n{}") == [[1], [None], [0]]
    header = "@attribute x {'a, b','?',''}\n@data\n"
    assert read_rows(header + "{}\n'?'\n?\n''") == [["a, b"], ["?"], [None], [None]]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_line_endings_and_a_byte_order_mark_are_accepted(newline, encoding):
    content = f"\ufeff{HEADER}1,é,a\n2,n,b".replace("\n", newline).encode(encoding)
    assert read_rows(content, encoding=encoding) == [[1, "é", "a"], [2, "n", "b"]]


def test_rows_span_blocks(monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 1)
    rows = read_rows(HEADER + "1,p,a\n" * 60 + "% comment\n" * 120 + "{1 q}\n" * 60)
    assert rows == [[1, "p", "a"]] * 60 + [[0, "q", "b"]] * 60


def test_cell_limit_counts_omitted_values_and_not_comments(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IN_MEMORY_FILE_CELLS", 6)
    assert len(read_rows(HEADER + "{}\n% comment\n{}\n")) == 2
    with raises_matching("too-many-cells", "3 rows × 3 columns.* 6 cells"):
        read_rows(HEADER + "{}\n" * 3)


def test_predict_writes_decoded_values_and_keeps_types():
    path = write_file("x.arff", HEADER + "1.50,'it\\'s, \"so\"',a\n2,?,a\n{1 007}\n-1.0,' n',b\n")
    fisher_cli.fit(path, exclude="note").save("model.json")
    expected = [b"x,note,class,", b'1.5,"it\'s, ""so""",a,', b"2,,a,", b"0,007,b,", b"-1, n,b,"]
    lines = predict_bytes("model.json", path).splitlines()
    assert [line[: len(prefix)] for line, prefix in zip(lines, expected, strict=True)] == expected
    fisher_cli.predict("model.json", path, "predicted.parquet")
    assert pq.read_table("predicted.parquet", columns=["x", "note"]).to_pydict() == {
        "x": [1.5, 2, 0, -1],
        "note": ['it\'s, "so"', None, "007", " n"],
    }


@pytest.mark.slow
def test_instance_weights_are_a_last_column_and_weight_the_fit():
    lines = "1,n,a,{5}\n2,n,a {0.5} % comment\n{0 4, 1 n, 2 b}, {2}\n6,'{3}',b\n"
    assert [row[-1] for row in read_rows(HEADER + lines)] == [5, 0.5, 2, 1]
    path = write_file("x.arff", HEADER + lines.replace("0.5", "4"))
    assert run_fisher("fit", path, "-c", "x").json["counts"] == [9, 3]


def test_the_squash_data_set_is_read():
    frame = arff.open_table(get_shared_path("data/found/squash.arff"), ReadOptions()).frame
    assert frame.shape == (52, 24)
    assert frame.iloc[0, :5].tolist() == ["P", "30", "3", 1712, 6.9]


def test_a_dos_end_of_file_character_is_ignored():
    rows = "1,p\n2,p\n4,q\n6,q\n\x1a\n"
    text = "@relation r\n@attribute a numeric\n@attribute class {p,q}\n@data\n" + rows
    assert run_fisher("fit", write_file("dos.arff", text)).json["means"] == [[1.5], [5.0]]


def test_the_weight_column_is_renamed_if_an_attribute_has_its_name():
    frame = read_frame("@relation r\n@attribute instance_weight real\n@data\n1,{5}\n")
    assert frame.to_dict("list") == {"instance_weight": [1], "instance_weight_": [5]}
