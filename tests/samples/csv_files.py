"""Variants of one CSV file, all of which must give the same model."""

import unicodedata

from helpers import TIMBER

HEADER, *ROWS = TIMBER.splitlines()


def join_lines(header, rows):
    return "\n".join([header, *rows]) + "\n"


def map_fields(transform):
    return "".join(",".join(map(transform, line.split(","))) + "\n" for line in TIMBER.splitlines())


CSV_VARIANTS = {
    "plain": TIMBER,
    "crlf and bom": "\ufeff" + TIMBER.replace("\n", "\r\n"),
    "cr": TIMBER.replace("\n", "\r"),
    "mixed line endings": TIMBER.replace("h\n", "h\r\n").replace("m\n", "m\r"),
    "no final newline": TIMBER.rstrip(),
    "utf-16": TIMBER.replace(",", "\t").encode("utf-16"),
    "utf-16 big endian": ("\ufeff" + TIMBER).encode("utf-16-be"),
    "pipe delimiter": TIMBER.replace(",", "|"),
    "decimal commas": TIMBER.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": TIMBER.replace(",", "\t").replace(".", ","),
    "quoted": map_fields('"{}"'.format),
    "spaces": map_fields("  {} ".format),
    "space then quote": map_fields(' "{}"'.format),
    "number notations": TIMBER.replace("1,2.5", "+1,.25e1").replace("7,6", "7.,60E-1"),
    "nfd accents": join_lines(HEADER, [*ROWS[:-1], unicodedata.normalize("NFD", ROWS[-1])]),
    "blank rows": "\n" + TIMBER.replace("élm\n", "élm\n\n,,\n  \n,\n"),
    "title": "Timber\n\n" + TIMBER,
    "padded title": "Timber,,\n,,\nTaken by,Ann,\nOn,2024-01-05,\n" + TIMBER,
    "group names": "size,,kind\n" + TIMBER,
    "title as wide as the table": "Survey, plot 4, June\n" + TIMBER,
    "comment with a quote": '# sizes, "about\n' * 300 + TIMBER,
    "header as a comment": "# a, b, c\n# " + TIMBER,
    "many blank lines": join_lines(HEADER, [""] * 6000 + ROWS),
    "comma then tab": TIMBER.replace(",", ",\t"),
    "first row of missing values": join_lines(
        "girth,height,,label",
        ["NA,?,x,ash", *(row.replace(",a", ",x,a").replace(",é", ",x,é") for row in ROWS)],
    ),
    "comments": "# made by a, b, c\n# on Monday\n" + TIMBER,
    "sep line": "sep=;\n" + TIMBER.replace(",", ";"),
    "trailing comma": TIMBER.replace("\n", ",\n"),
    "trailing comma in rows": join_lines(HEADER, [f"{row}," for row in ROWS]),
    "trailing comma in header": join_lines(HEADER + ",", ROWS),
    "pandas index": join_lines(f",{HEADER}", [f"{n},{row}" for n, row in enumerate(ROWS)]),
    "row names": join_lines(HEADER, [f'"{n + 1}",{row}' for n, row in enumerate(ROWS)]),
    "row names and decimal commas": join_lines(
        HEADER, [f"r{n},{row}" for n, row in enumerate(ROWS)]
    )
    .replace(",", ";")
    .replace(".", ","),
    "identifier": join_lines(
        f"CustomerID,{HEADER}", [f"{n * n},{row}" for n, row in enumerate(ROWS)]
    ),
    "dates": join_lines(
        f"day,{HEADER}", [f"2024-01-0{n % 2 + 1},{row}" for n, row in enumerate(ROWS)]
    ),
    "empty column": join_lines(f"unused,{HEADER}", [f",{row}" for row in ROWS]),
    "semicolons in text": join_lines(f"id,{HEADER}", [f"a;b;c;d,{row}" for row in ROWS]),
    "quotes and newlines in text": join_lines(
        f"id,{HEADER}",
        [
            f"{text},{row}"
            for text, row in zip(['"a\r\n,b"', '6" pipe', '""""', '"x,"'] * 2, ROWS, strict=True)
        ],
    ),
    "missing values": TIMBER + "n/A,1,ash\n1,1,\n",
    "error cells": TIMBER + "#DIV/0!,.,ash\n#VALUE!,#NULL!,élm\n",
    "currency": map_fields(lambda f: f"${f}" if f[0].isdigit() else f),
    "percent": map_fields(lambda f: f"{f} %" if f[0].isdigit() else f),
    "euros": map_fields(lambda f: f"{f} €" if f[0].isdigit() else f)
    .replace(",", ";")
    .replace(".", ","),
}
