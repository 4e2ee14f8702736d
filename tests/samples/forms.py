"""One table in each supported file format and layout."""

import gzip

import pandas as pd
import xlsxwriter
from helpers import make_blobs, write_file
from python_calamine import CalamineWorkbook

ROWS = (
    make_blobs(60, 3).round(2).assign(mass=range(900, 4500, 60), site=["north", "far south"] * 30)
)
ROWS.insert(0, "sample_id", [f"s{n // 2}" for n in range(60)])
ROWS["label"] = ROWS.groupby("sample_id")["label"].transform("first").replace("c0", "c 0")
ROWS = ROWS[[*ROWS.columns.drop("label"), "label"]]
CELLS = [list(ROWS.columns), *ROWS.to_numpy().tolist()]
UNITS = ["", "mm", "mm", "", "g", "where taken", "Class"]


def write_workbook(name, *sheets, origin=(0, 0)):
    """Write `sheets`, each a list of rows, as S1, S2, ..., from the (row, column) `origin`."""
    with xlsxwriter.Workbook(name) as workbook:
        for sheet_number, rows in enumerate(sheets, 1):
            sheet = workbook.add_worksheet(f"S{sheet_number}")
            for row_index, cells in enumerate(rows, origin[0]):
                sheet.write_row(row_index, origin[1], cells)
    return name


def read_cells(path):
    return (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )


def to_csv_text(rows, **options):
    return pd.DataFrame(rows).to_csv(index=False, header=False, **options)


def transpose_rows(rows):
    return list(zip(*rows, strict=True))


def align_columns(rows):
    fields = ((f'"{cell}"' if " " in str(cell) else str(cell) for cell in row) for row in rows)
    return "".join("".join(field.rjust(13) for field in row) + "  \n" for row in fields)


def write_separate_labels():
    labels = ROWS[["label", "sample_id"]].drop_duplicates().iloc[::-1]
    write_file(
        "labels.csv", labels.set_axis(["label", "tube"], axis=1).to_csv(index=False, sep=";")
    )
    return [row[:-1] for row in CELLS]


# Each function writes its files, and returns the arguments that read them.
FORMS = {
    "workbook": lambda: [write_workbook("t.xlsx", [["Title"], [], *CELLS], origin=(2, 1))],
    "second sheet": lambda: [write_workbook("t.xlsm", [["notes"]], CELLS), "--sheet", "2"],
    "spaces": lambda: [write_file("t.txt", align_columns(CELLS))],
    "spaces, compressed": lambda: [
        write_file("t.txt.gz", gzip.compress(align_columns(CELLS).encode()))
    ],
    "runs of tabs": lambda: [
        write_file("t.txt", to_csv_text(CELLS, sep="\t").replace("\t-", "\t\t-"))
    ],
    "units": lambda: [
        write_file("t.csv", to_csv_text([CELLS[0], UNITS, *CELLS[1:]])),
        "--skip-after-header=1",
    ],
    "transposed": lambda: [
        write_file("t.csv", "Title\n" + to_csv_text(transpose_rows(CELLS))),
        "--transpose",
    ],
    "transposed workbook": lambda: [
        write_workbook("t.xlsx", transpose_rows(CELLS), origin=(2, 1)),
        "--transpose",
    ],
    "transposed spaces": lambda: [
        write_file("t.txt", align_columns(transpose_rows(CELLS))),
        "--transpose",
    ],
    "joined": lambda: [
        write_file("t.csv", to_csv_text(write_separate_labels())),
        "--join",
        "labels.csv",
    ],
    "transposed and joined": lambda: [
        write_file("t.csv", to_csv_text(transpose_rows(write_separate_labels()))),
        *("--transpose", "--join", "labels.csv"),
    ],
}
