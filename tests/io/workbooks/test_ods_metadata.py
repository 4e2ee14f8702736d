"""Hidden cells and uncalculated formulas in an OpenDocument spreadsheet."""

import zipfile

from helpers import ROOT, get_warning_codes, raises_matching

import fisher_cli


def write_edited_ods(old, new):
    """Copy `timber.ods`, with the last `old` in the XML of its sheets replaced by `new`."""
    with (
        zipfile.ZipFile(ROOT / "tests" / "workbooks" / "timber.ods") as source,
        zipfile.ZipFile("a.ods", "w") as target,
    ):
        for name in source.namelist():
            data = source.read(name)
            if name == "content.xml":
                assert old in data
                data = new.join(data.rsplit(old, 1))
            target.writestr(name, data)
    return "a.ods"


def test_a_hidden_row_is_read_with_a_warning(caplog):
    row = b'table:style-name="ro1"><table:table-cell/>'
    fisher_cli.fit(write_edited_ods(row, b'table:visibility="collapse" ' + row))
    assert "hidden-data" in get_warning_codes(caplog)
    assert "1 hidden row (14)" in caplog.text


def test_an_uncalculated_formula_is_rejected():
    cell = b'office:value-type="float" office:value="333" calcext:value-type="float">'
    path = write_edited_ods(cell + b"<text:p>333</text:p>", b'table:formula="of:=1+2">')
    with raises_matching("uncalculated-formulas", "C14.*'girth'"):
        fisher_cli.fit(path)
