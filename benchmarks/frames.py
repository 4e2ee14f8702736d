"""The Python API and the estimator beside scikit-learn, on rows that are already in memory.

Run as `python frames.py JOB INPUT_KIND INPUT`. Prints both times, without imports or reading.
"""

import sys
import timeit
from statistics import median

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant

job, input_kind, frame = sys.argv[1], sys.argv[2], pd.read_csv(sys.argv[3])
frame = frame.assign(label=frame["label"].factorize()[0]).copy()
x, y = frame.drop(columns="label"), frame["label"].to_numpy()
x = np.ascontiguousarray(x) if input_kind == "array" else x
lsqr, eigen = (LinearDiscriminantAnalysis(solver=name).fit(x, y) for name in ("lsqr", "eigen"))
svd, folds = LinearDiscriminantAnalysis().fit(x, y), StratifiedKFold(10, shuffle=True)
model, estimator = fisher_cli.fit(frame, "label"), FisherDiscriminant().fit(x, y)


def run_grid_search(estimator):
    return GridSearchCV(estimator, {"shrinkage": [None, 0.1, 0.3, 0.5]}).fit(x, y)


def predict_with_confidence():
    probabilities = lsqr.predict_proba(x)
    return probabilities.argmax(axis=1), probabilities.max(axis=1)


# Each list has fisher's call, and then each equivalent call of scikit-learn.
fits = [lambda: lsqr.fit(x, y)]
projections = [lambda: eigen.transform(x), lambda: svd.transform(x)]
API_CALLS = {
    "fit": [lambda: fisher_cli.fit(frame, "label"), *fits],
    "predict": [lambda: model.predict(frame), predict_with_confidence],
    "project": [lambda: model.project(frame), *projections],
    "evaluate": [
        lambda: fisher_cli.evaluate(frame, "label"),
        lambda: cross_val_predict(lsqr, x, y, cv=folds, n_jobs=2, method="predict_proba"),
    ],
}
ESTIMATOR_CALLS = {
    "fit": [lambda: estimator.fit(x, y), *fits],
    "predict": [lambda: estimator.predict(x), lambda: lsqr.predict(x)],
    "transform": [lambda: estimator.transform(x), *projections],
    "search": [lambda: run_grid_search(estimator), lambda: run_grid_search(lsqr)],
}
calls = (API_CALLS if input_kind == "api" else ESTIMATOR_CALLS)[job]
runs = [
    [timeit.timeit(call, number=1) for call in calls] for _ in range(3 if job == "evaluate" else 9)
]
fisher_seconds, *baseline_seconds = map(median, zip(*runs, strict=True))
print(fisher_seconds, min(baseline_seconds))
