"""Held-out errors on wide tables, in percent, as a Markdown table.

The directory BENCH_WIDE has a `NAME.csv.xz` for each table, with its class in `label`, and each
row's fold in `folds.json`. Arguments select tables by name.
"""

import json
import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fisher_cli

DEFAULT_DIRECTORY = Path(__file__).parent.parent.parent / "shared" / "data" / "wide"
DATASET_DIRECTORY = Path(os.environ.get("BENCH_WIDE", DEFAULT_DIRECTORY))
SPECTRA = ["beef", "ham", "olive-oil", "strawberry"]
KEYWORDS_BY_TITLE = {
    "Default": {},
    "`--auto`": {"auto": True},
    "`--select 20`": {"select": 20},
    "`--max-features 20`": {"max_features": 20},
    "`--pls 1,...,20`": {"pls": range(1, 21)},
}


def predict_held_out(frame, folds, keywords):
    """Return the prediction for each row of `frame`, by a model of the other `folds`."""
    parts = []
    for fold in np.unique(folds):
        model = fisher_cli.fit(frame[folds != fold], "label", trust="*", **keywords)
        parts.append(model.predict(frame[folds == fold], trust="*", only=True))
    return pd.concat(parts).sort_index()


def measure_table(frame, folds):
    """Return the error rate of each setting, and the default's confidence less its accuracy."""
    predictions = [predict_held_out(frame, folds, each) for each in KEYWORDS_BY_TITLE.values()]
    error_rates = [(rows.predicted != frame.label).mean() for rows in predictions]
    return 100 * np.array([*error_rates, predictions[0].confidence.mean() - (1 - error_rates[0])])


def main(selected_names):
    logging.disable(logging.WARNING)
    folds_by_name = json.loads((DATASET_DIRECTORY / "folds.json").read_text())
    genes = [name for name in folds_by_name if name not in SPECTRA]
    print(f"| Table | Shape, classes | {' | '.join(KEYWORDS_BY_TITLE)} | Overconfidence |")
    print("|---|---|" + "--:|" * (len(KEYWORDS_BY_TITLE) + 1))
    for title, names in [("genes", genes), ("spectra", SPECTRA)]:
        table_results = []
        for name in (name for name in names if name in (selected_names or folds_by_name)):
            frame = pd.read_csv(DATASET_DIRECTORY / f"{name}.csv.xz", dtype={"label": str})
            folds = np.array(folds_by_name[name])
            table_results.append(percentages := measure_table(frame, folds))
            shape = f"{len(frame):,} × {frame.shape[1] - 1:,}, {frame.label.nunique()}"
            cells = " | ".join(f"{percentage:.1f}" for percentage in percentages)
            print(f"| {name} | {shape} | {cells} |", flush=True)
        if table_results:
            cells = " | ".join(f"**{mean:.1f}**" for mean in np.mean(table_results, axis=0))
            print(f"| **Mean, {title}** | | {cells} |")


if __name__ == "__main__":
    main(sys.argv[1:])
