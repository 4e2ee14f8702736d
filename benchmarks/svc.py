"""A 3 × 3 grid search of SVC on two cores, a baseline for `--auto`. Run as `python svc.py CSV`."""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def to_arrays(frame):
    x = pd.get_dummies(frame.drop(columns="label"), drop_first=True).to_numpy(float)
    return x, frame["label"].astype(str).to_numpy(str)


def create_grid_search(n_features):
    grid = {"svc__C": [1, 10, 100], "svc__gamma": np.array([0.25, 1, 4]) / n_features}
    folds = StratifiedKFold(5, shuffle=True, random_state=1)
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds, n_jobs=2)


if __name__ == "__main__":
    x, y = to_arrays(pd.read_csv(sys.argv[1]))
    print(create_grid_search(x.shape[1]).fit(x, y).best_params_)
