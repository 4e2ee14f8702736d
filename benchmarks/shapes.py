"""Writes the benchmark's files. Run as `python shapes.py NAME OUTPUT_DIRECTORY`."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyreadr
import pyreadstat

random = np.random.default_rng(0)


def make_normal_classes(row_count, feature_count, class_count):
    """Return overlapping normal classes, to six decimals, with a text label."""
    labels = random.permutation(np.arange(row_count) % class_count)
    x = (
        random.normal(size=(row_count, feature_count))
        + random.normal(0, 0.5, (class_count, feature_count))[labels]
    )
    frame = pl.DataFrame(x.round(6), schema=[f"x{j}" for j in range(feature_count)], orient="row")
    return frame.with_columns(label=pl.Series([f"c{k}" for k in range(class_count)]).gather(labels))


def make_pixels():
    numbers = pl.exclude("label")
    return make_normal_classes(60_000, 784, 10).with_columns(
        (numbers * 60 + 20).clip(0, 255).cast(pl.Int64)
    )


def with_text_columns(frame, columns, words):
    sampled_columns = (
        pl.Series(words).gather(random.integers(len(words), size=len(frame))) for _ in columns
    )
    return frame.with_columns(**dict(zip(columns, sampled_columns, strict=True)))


def make_categorical():
    words = ["north", "south-east", "unknown", "self-employed", "a", "retired", "blue", "services"]
    return with_text_columns(
        make_normal_classes(1_000_000, 5, 2), [f"t{j}" for j in range(15)], words
    )


def make_notes():
    prose = 'She wrote, "fine", and left.\nThen more followed; much, much more. ' * 6
    return with_text_columns(
        make_normal_classes(500_000, 10, 2), ["note"], [f"{n}: {prose}" for n in range(50_000)]
    )


def make_missing_rows():
    frame = make_normal_classes(2_000_000, 20, 3)
    # In 5% of rows, one of the 20 columns is missing.
    missing_indices = pl.Series(random.integers(400, size=len(frame)))
    return frame.with_columns(
        pl.when(missing_indices != j).then(pl.col(f"x{j}")) for j in range(20)
    )


def move_label_first(frame):
    """Return `frame` with labels such as `kind 1` in the first column."""
    return frame.select(pl.col("label").str.replace("c", "kind "), pl.exclude("label"))


def make_amounts():
    """Return numbers in the thousands, of either sign, to two decimals."""
    return make_normal_classes(1_000_000, 12, 3).with_columns(
        (pl.exclude("label") * 20_000).round(2)
    )


def make_formatted_amounts(formatter):
    numbers = pl.exclude("label")
    return make_amounts().with_columns(numbers.map_elements(formatter, pl.String))


def make_codes():
    return make_normal_classes(1_000_000, 10, 3).with_columns(
        t=random.integers(800, size=1_000_000)
    )


def make_missing_cells():
    frame = make_normal_classes(1_000_000, 20, 3)
    observed_masks = (pl.Series(random.random(len(frame)) > 0.1) for _ in range(20))
    return frame.with_columns(
        pl.when(mask).then(pl.col(f"x{j}")) for j, mask in enumerate(observed_masks)
    )


def make_separated():
    return make_normal_classes(20_000, 20, 3).with_columns(
        x0=pl.col("label").str.slice(1).cast(float) + 0.5
    )


def make_markers():
    """Return two classes that differ in 10 of 12,000 columns."""
    labels = np.arange(100) % 2
    x = random.normal(size=(100, 12_000))
    x[:, :10] += 1.2 * labels[:, None]
    frame = pl.DataFrame(x.round(6), schema=[f"x{j}" for j in range(12_000)], orient="row")
    return frame.with_columns(label=pl.Series(["c0", "c1"]).gather(labels))


SHAPES = {
    "markers": make_markers,
    "spectra": lambda: make_normal_classes(100_000, 200, 3),
    "iris-sized": lambda: make_normal_classes(150, 4, 3),
    "tiny": lambda: make_normal_classes(300, 6, 3),
    "scans": lambda: make_normal_classes(120, 60, 3),
    "tall": lambda: make_normal_classes(2_000_000, 20, 3),
    "medium": lambda: make_normal_classes(200_000, 20, 3),
    "small": lambda: make_normal_classes(20_000, 20, 3),
    "narrow": lambda: make_normal_classes(10_000_000, 2, 2),
    "pixels": make_pixels,
    "wide": lambda: make_normal_classes(200, 20_000, 4),
    "broad": lambda: make_normal_classes(20_000, 2_000, 3),
    "classes": lambda: make_normal_classes(1_000_000, 20, 300),
    "text": make_categorical,
    "notes": make_notes,
    "missing-rows": make_missing_rows,
    "missing-cells": make_missing_cells,
    "survey": lambda: move_label_first(
        make_normal_classes(1_200_000, 33, 4).with_columns(pl.exclude("label").round(4))
    ),
    "sensor": lambda: move_label_first(
        make_normal_classes(7_000_000, 4, 5).with_columns(pl.exclude("label").round(3))
    ),
    "counts": lambda: move_label_first(
        make_normal_classes(200_000, 300, 6).with_columns(
            (pl.exclude("label") * 9).abs().cast(pl.Int64)
        )
    ),
    "claims": lambda: move_label_first(
        make_normal_classes(2_500_000, 14, 2).with_columns((pl.exclude("label") * 310).round(2))
    ),
    "assays": lambda: make_normal_classes(450_000, 64, 7).with_columns(
        pl.exclude("label").round(5)
    ),
    "tracks": lambda: make_normal_classes(5_000_000, 6, 9).with_columns(
        pl.exclude("label").round(4)
    ),
    "hundred": lambda: make_normal_classes(400_000, 101, 3),
    "positive": lambda: make_normal_classes(2_000_000, 20, 3).with_columns(
        pl.exclude("label").exp().round(6)
    ),
    "amounts": make_amounts,
    "thousands": lambda: make_formatted_amounts("{:,.2f}".format),
    "minus": lambda: make_formatted_amounts(lambda number: str(number).replace("-", "−")),
    "codes": make_codes,
    "levels": lambda: make_codes().with_columns(t="level " + pl.col("t").cast(str)),
    "few-levels": lambda: SHAPES["levels"]()[:20_000],
    "separated": make_separated,
}
DIALECTS = {
    "quoted": {"quote_style": "always"},
    "semicolon": {"separator": ";", "decimal_comma": True},
    "crlf": {"line_terminator": "\r\n", "quote_style": "non_numeric"},
}


def write_other_format(frame, path):
    """Write `frame` in the format of the suffix of `path`. A .txt file is aligned by spaces."""
    if path.suffix == ".parquet":
        frame.write_parquet(path)
    elif path.suffix in (".xlsx", ".ods"):
        frame.to_pandas().to_excel(
            path, index=False, engine="odf" if path.suffix == ".ods" else None
        )
    elif path.suffix == ".sav":
        pyreadstat.write_sav(frame, path)
    elif path.suffix == ".sas7bdat":
        pyreadstat.write_sas7bdat(frame, path)
    elif path.suffix == ".rds":
        pyreadr.write_rds(str(path), frame.to_pandas(), compress="gzip")
    elif path.suffix == ".dta":
        frame.to_pandas().to_stata(path, write_index=False, version=118)
    elif path.suffix == ".arff":
        numbers = "".join(f"@attribute {name} numeric\n" for name in frame.columns[:-1])
        classes = ",".join(frame["label"].unique().sort())
        header = f"@relation rows\n{numbers}@attribute label {{{classes}}}\n@data\n"
        path.write_text(header + frame.write_csv(include_header=False))
    else:
        lines = ("".join(f"{v:>11}" for v in row) for row in [frame.columns, *frame.iter_rows()])
        path.write_text("\n".join(lines) + "\n")


def write_dataset(name, output_directory):
    shape, _, suffix = name.partition(".")
    if suffix:
        write_other_format(SHAPES[shape](), output_directory / f"data.{suffix}")
    elif name == "many":
        for number, part in enumerate(SHAPES["tall"]().iter_slices(2_000)):
            part.write_csv(output_directory / f"{number:04}.csv")
    elif name == "files":
        for number, part in enumerate(SHAPES["small"]().iter_slices(200)):
            part.write_csv(output_directory / f"{number:04}.csv")
    elif name == "spaced":
        (output_directory / "data.csv").write_text(SHAPES["tall"]().write_csv().replace(",", ", "))
    elif name == "keyed":
        frame = make_normal_classes(500_000, 20, 3).with_columns(id="S" + pl.row_index().cast(str))
        frame.drop("label").write_csv(output_directory / "data.csv")
        frame.select("id", "label").sample(fraction=1, shuffle=True).write_csv(
            output_directory / "labels.txt"
        )
    elif name == "transposed":
        SHAPES["wide"]().select("label", pl.exclude("label")).transpose(
            include_header=True
        ).write_csv(output_directory / "data.csv", include_header=False)
    elif name == "gzip":
        SHAPES["tall"]().write_csv(plain := output_directory / "plain")
        with (
            plain.open("rb") as source,
            gzip.open(output_directory / "data.csv.gz", "wb", 6) as target,
        ):
            shutil.copyfileobj(source, target)
        plain.unlink()
    else:
        SHAPES.get(name, SHAPES["tall"])().write_csv(
            output_directory / "data.csv", **DIALECTS.get(name, {})
        )


if __name__ == "__main__":
    write_dataset(sys.argv[1], Path(sys.argv[2]))
