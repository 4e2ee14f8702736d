"""False alarms of the drift test: a model of half a table's rows checks the other half.

The tables are those of `accuracy.py`. Each is split `SPLIT_COUNT` times, at random.
"""

import logging
import warnings
from collections import Counter

import numpy as np
from accuracy import SEEN_DATASETS, UNSEEN_DATASETS, load_dataset

import fisher_cli

SPLIT_COUNT = 20


def main():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    counts = Counter()
    for name in SEEN_DATASETS + UNSEEN_DATASETS:
        if (frame := load_dataset(name)) is None:
            continue
        counts["tables"] += 1
        for seed in range(SPLIT_COUNT):
            is_training = np.random.default_rng([1, seed]).random(len(frame)) < 0.5
            model = fisher_cli.fit(frame[is_training], "label", trust="*")
            counts["batches"] += 1
            try:
                fisher_cli.check(model, frame[~is_training].drop(columns="label"))
            except fisher_cli.FisherError as error:
                counts["failed"] += 1
                print(f"{name}, split {seed}: {error}")
    print(dict(counts))


if __name__ == "__main__":
    main()
