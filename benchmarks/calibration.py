"""Mean confidence against accuracy on new rows, over a grid of sizes. Usage: calibration.py [DRAWS]

Each draw has two normal classes with correlated features, at a Mahalanobis distance of 0, 1.5 or 3.
A replicated draw has a third as many sampling units, each measured three times.
"""

import logging
import sys
from itertools import product

import numpy as np
import pandas as pd

import fisher_cli

ROW_COUNTS = (12, 24, 60, 200, 1_000)
FEATURE_COUNTS = (2, 10, 50, 200, 2_000)
DISTANCES = (0, 1.5, 3)
TEST_ROW_COUNT = 400
REPLICATE_NOISE = 0.1


def generate_rows(random, unit_count, shift, replicate_count):
    labels = np.arange(unit_count) % 2
    x = random.normal(size=(unit_count, len(shift))) + np.outer(labels, shift)
    units = np.arange(unit_count).repeat(replicate_count)
    x = x[units] + REPLICATE_NOISE * random.normal(size=(len(units), len(shift)))
    x[:, 1:] += 0.6 * x[:, :-1]
    columns = {"label": np.array(["a", "b"])[labels[units]], "sample_id": units}
    return pd.concat([pd.DataFrame(x).add_prefix("x"), pd.DataFrame(columns)], axis=1)


def measure_error(seed, row_count, feature_count, quadratic, replicate_count):
    """Return mean confidence minus accuracy, in points, for one training set."""
    random = np.random.default_rng([seed, row_count, feature_count])
    shift = random.normal(size=feature_count)
    shift *= DISTANCES[seed % len(DISTANCES)] / np.linalg.norm(shift)
    training = generate_rows(random, row_count // replicate_count, shift, replicate_count)
    test = generate_rows(random, TEST_ROW_COUNT, shift, 1)
    rows = fisher_cli.fit(training, quadratic=quadratic).predict(test, only=True)
    return 100 * (rows.confidence.mean() - (rows.predicted == test.label).mean())


def main():
    logging.getLogger("fisher_cli").setLevel(logging.ERROR)
    draw_count = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    for quadratic, replicate_count in product((False, True), (1, 3)):
        print(f"\nquadratic={quadratic}, replicates={replicate_count}: mean (mean absolute) error")
        print("| Rows |", " | ".join(f"{count:,}" for count in FEATURE_COUNTS), "|")
        for row_count in ROW_COUNTS:
            cells = []
            for feature_count in FEATURE_COUNTS:
                # Large cells are slow, and vary little between draws.
                seeds = range(draw_count if row_count * feature_count < 100_000 else 3)
                size = (row_count, feature_count, quadratic, replicate_count)
                errors = np.array([measure_error(seed, *size) for seed in seeds])
                cells.append(f"{errors.mean():+.1f} ({abs(errors).mean():.1f})")
            print(f"| {row_count:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
