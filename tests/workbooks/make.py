"""Generates the synthetic workbooks in this directory. Needs LibreOffice and msoffcrypto-tool."""

import subprocess
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import xlsxwriter

OUTPUT_DIRECTORY = Path(__file__).parent
HEADER = ["felled", "girth", "mass\n(kg)", "label"]
ROWS = [
    [date(2024, 1, 5), 1.234, 310, "ash"],
    [date(2024, 1, 6), 987, 295, "ash"],
    [date(2024, 1, 7), "=1/0", 330, "ash"],
    [date(2024, 1, 8), 402, 342, "ash"],
    [date(2024, 1, 9), 655, 301, "ash"],
    [],
    [date(2024, 2, 5), 720, 410, "wych élm"],
    [date(2024, 2, 6), 2.125, 388, "wych élm"],
    [date(2024, 2, 7), 515, "=NA()", "wych élm"],
    [date(2024, 2, 8), 840, 365, "wych élm"],
    [date(2024, 2, 9), 333, 402, "wych élm"],
]

with TemporaryDirectory() as temporary_directory:
    temporary_path = Path(temporary_directory, "timber.xlsx")
    with xlsxwriter.Workbook(temporary_path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet("Trees")
        sheet.write("B1", "Timber survey")
        for row_index, row in enumerate([HEADER, *ROWS], 2):
            sheet.write_row(row_index, 1, row)
            for column_index, cell in enumerate(row, 1):
                if str(cell).startswith("="):
                    sheet.write_formula(row_index, column_index, cell, None, "")  # no cached result
    office_command = [
        "soffice",
        "--headless",
        f"-env:UserInstallation={Path(temporary_directory).as_uri()}/profile",
    ]
    for suffix in ("xlsx", "xls", "ods"):
        subprocess.run(
            [*office_command, "--convert-to", suffix, "--outdir", OUTPUT_DIRECTORY, temporary_path],
            check=True,
        )

encrypt_command = [
    "msoffcrypto-tool",
    "-e",
    "-p",
    "timber",
    OUTPUT_DIRECTORY / "timber.xlsx",
    OUTPUT_DIRECTORY / "encrypted.xlsx",
]
subprocess.run(encrypt_command, check=True)
