"""The best script for each job: polars, integer-coded labels and scikit-learn's fastest solver.

Run as `python best.py JOB SHAPE MODEL INPUT...`, where JOB may have a flag of fisher's after it.
`prepare` saves the model that others load. Each job imports only what it uses.
"""

import os
import pickle
import sys

import numpy as np
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis


def read_other_format(path):
    """Read `path`, which is not CSV, with the fastest library for its format."""
    suffix = path.rpartition(".")[2]
    if suffix == "parquet":
        return pl.read_parquet(path)
    if suffix in ("xlsx", "ods"):
        return (pl.read_excel if suffix == "xlsx" else pl.read_ods)(path)
    if suffix in ("sav", "sas7bdat"):
        import pyreadstat

        return getattr(pyreadstat, f"read_{suffix}")(path, output_format="polars")[0]
    if suffix == "rds":
        import pyreadr

        return pl.from_pandas(pyreadr.read_r(path)[None])
    if suffix == "arff":
        from scipy.io.arff import loadarff

        rows = loadarff(path)[0]
        return pl.DataFrame({name: rows[name] for name in rows.dtype.names}).cast({"label": str})
    import pandas as pd

    return pl.from_pandas(pd.read_stata(path) if suffix == "dta" else pd.read_csv(path, sep=r"\s+"))


def read_input(shape, paths):
    if paths == ["-"]:
        return pl.read_csv(sys.stdin.buffer.read())
    if ".csv" not in os.path.basename(paths[0]):
        return read_other_format(paths[0])
    if len(paths) > 1:
        return pl.scan_csv(paths).collect()
    dialect = {"separator": ";", "decimal_comma": True} if shape == "semicolon" else {}
    frame = pl.read_csv(paths[0], **dialect)
    if shape == "keyed":
        return frame.join(pl.read_csv(paths[0].replace("data.csv", "labels.txt")), "id").drop("id")
    if shape == "transposed":
        labels = [name.partition("_")[0] for name in frame.columns[1:]]
        x = frame.drop("label").to_numpy().T
        return pl.DataFrame(x).with_columns(label=pl.Series(labels))
    if shape in ("spaced", "thousands", "minus"):
        frame, numbers = frame.rename(str.strip), pl.col("^x.*$")
        old, new = {"spaced": (" ", ""), "thousands": (",", ""), "minus": ("−", "-")}[shape]
        frame = frame.with_columns(
            numbers.cast(str).str.replace_all(old, new, literal=True).cast(float)
        )
    return frame


def extract_features(frame):
    frame = frame.drop("label", "note", strict=False)
    if text_columns := [name for name, dtype in frame.schema.items() if dtype == pl.String]:
        frame = frame.to_dummies(text_columns).select(pl.exclude("^t.*_(a|level 0)$"))
        frame = frame.select(sorted(frame.columns))
    return frame.to_numpy()


def encode_labels(frame):
    return frame["label"].cast(pl.Categorical).to_physical().to_numpy()


def create_estimator(job, shape, flag):
    if flag == "--quadratic":
        return QuadraticDiscriminantAnalysis(
            solver="eigen", shrinkage=0.01 if "levels" in shape else None
        )
    # lsqr cannot project, and would build a 20,000 x 20,000 matrix.
    needs_transform = job in ("prepare", "report") and shape != "spectra"
    solver = "eigen" if needs_transform else "lsqr"
    if shape in ("wide", "transposed", "separated"):
        solver = "svd"
    model = LinearDiscriminantAnalysis(solver=solver)
    if flag == "--select" and job == "evaluate":
        return create_selection_search()
    if flag == "--calibration":
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(model, method="temperature", ensemble=False)
    if flag == "--pls":
        return PlsDiscriminant()
    if flag not in ("--pca", "--max-features", "--select", "--missing"):
        return model
    from sklearn import decomposition, feature_selection, impute, pipeline, preprocessing

    steps = {
        "--pca": [preprocessing.StandardScaler(), decomposition.PCA(5)],
        "--max-features": [feature_selection.SelectKBest(k=5)],  # far less work than stepwise
        "--select": [feature_selection.SelectKBest(k=5)],
        "--missing": [impute.SimpleImputer()],  # and than EM
    }
    return pipeline.make_pipeline(*steps[flag], model)


class PlsDiscriminant:
    def fit(self, x, y):
        from sklearn.cross_decomposition import PLSRegression

        pls = PLSRegression(5).fit(x, np.eye(y.max() + 1)[y])
        return LinearDiscriminantAnalysis(solver="lsqr").fit(pls.x_scores_, y)


def preprocess_spectra(x):
    from scipy.signal import savgol_filter

    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True)
    return savgol_filter(x, 11, 2, 1, axis=1)


def create_selection_search():
    from sklearn import feature_selection, model_selection, pipeline

    steps = pipeline.make_pipeline(
        feature_selection.SelectKBest(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    )
    return model_selection.GridSearchCV(steps, {"selectkbest__k": [10, 20, 50, 200]}, cv=5)


def cross_validate(model, x, y, flag):
    from sklearn import model_selection as selection

    folds = selection.StratifiedKFold(10, shuffle=True, random_state=0)
    if flag == "--permutations":
        return selection.permutation_test_score(model, x, y, cv=folds, n_permutations=20, n_jobs=2)
    if flag == "--repeats":
        folds = selection.RepeatedStratifiedKFold(n_splits=10, n_repeats=3)
        return selection.cross_val_score(model, x, y, cv=folds, n_jobs=2).mean()
    folds = selection.LeaveOneOut() if flag == "--loo" else folds
    probabilities = selection.cross_val_predict(
        model, x, y, cv=folds, n_jobs=2, method="predict_proba"
    )
    return (probabilities.argmax(axis=1) == y).mean()


def compute_squared_distances(model, x):
    """Return each row's squared Mahalanobis distance from each class."""
    whitening = np.linalg.cholesky(np.linalg.inv(model.covariance_))
    rows, means = x @ whitening, model.means_ @ whitening
    return np.einsum("ij,ij->i", rows, rows)[:, None] - 2 * rows @ means.T + (means**2).sum(axis=1)


def print_drift(model, x):
    """Print each column's shift, the predicted classes, and the proportion of atypical rows."""
    from scipy.stats import chi2

    shifts = (x.mean(axis=0) - model.priors_ @ model.means_) / np.sqrt(model.covariance_.diagonal())
    is_atypical = compute_squared_distances(model, x).min(axis=1) > chi2.isf(0.001, x.shape[1])
    print(shifts, np.bincount(model.predict(x)), is_atypical.mean())


def build_prediction_columns(model, names, frame, x, flag):
    probabilities = model.predict_proba(x)
    new = {
        "predicted": pl.Series(names).gather(probabilities.argmax(1)),
        "confidence": probabilities.max(1),
    }
    if flag == "--probabilities":
        new |= {f"p_{name}": column for name, column in zip(names, probabilities.T, strict=True)}
    if flag == "--distances":
        from scipy.stats import chi2

        distances = compute_squared_distances(model, x)
        for stem, values in [("d2", distances), ("typicality", chi2.sf(distances, x.shape[1]))]:
            new |= {f"{stem}_{name}": column for name, column in zip(names, values.T, strict=True)}
    if flag == "--reasons":
        second, first = np.argsort(probabilities)[:, -2:].T
        contributions = (x - model.priors_ @ model.means_) * (
            model.coef_[first] - model.coef_[second]
        )
        for rank, j in enumerate(np.argsort(-contributions)[:, :3].T):
            values = pl.Series(x[np.arange(len(x)), j]).cast(str)
            new[f"reason_{rank + 1}"] = pl.Series(frame.columns).gather(j) + "=" + values
    return new


def plot_scores(model, x, y):
    from matplotlib.figure import Figure

    rows, figure = np.random.default_rng(0).integers(len(x), size=10_000), Figure((9, 6.2))
    figure.subplots().scatter(*model.transform(x[rows]).T[:2], 6, y[rows])
    figure.savefig(os.devnull, format="png", dpi=200)


def main(task, shape, model_path, *paths):
    job, flag, *_ = [*task.split(), None]
    if job in ("explain", "predict", "project", "plot", "check"):
        with open(model_path, "rb") as file:
            model, names = pickle.load(file)
    if job == "explain":
        return print(model.scalings_, model.explained_variance_ratio_, model.means_)
    frame = read_input(shape, list(paths))
    if shape in ("missing-rows", "missing-cells") and flag != "--missing":
        frame = frame.drop_nulls()
    if flag == "--classes":
        frame = frame.filter(pl.col("label").is_in(task.split()[2].split(",")))
    x = np.log(extract_features(frame)) if flag == "--log" else extract_features(frame)
    if shape == "spectra" or flag == "--preprocess":
        x = preprocess_spectra(x)
    if job in ("fit", "moments", "prepare"):
        model = create_estimator(job, shape, flag).fit(x, codes := encode_labels(frame))
        if job == "prepare":
            names = dict(zip(codes.tolist(), frame["label"], strict=True))
            with open(model_path, "wb") as file:
                pickle.dump((model, [names[code] for code in model.classes_]), file)
    elif job in ("evaluate", "report"):
        y = encode_labels(frame)
        print(cross_validate(create_estimator("evaluate", shape, flag), x, y, flag))
        if job == "report":
            plot_scores(create_estimator(job, shape, flag).fit(x, y), x, y)
    elif job == "check":
        print_drift(model, x)
    elif job == "plot":
        plot_scores(model, x, encode_labels(frame))
    else:
        if flag == "--missing":
            x = np.where(np.isnan(x), model.priors_ @ model.means_, x)
        if job == "predict":
            new = build_prediction_columns(model, names, frame, x, flag)
        else:
            new = {f"LD{a + 1}": scores for a, scores in enumerate(model.transform(x).T)}
            if len(names) == 2:
                new["projection"] = x @ model.coef_[0]
        frame = frame.with_columns(**new)
        output = os.environ.get("BENCH_OUTPUT", "")
        if output.endswith(".parquet"):
            frame.write_parquet(output, compression="snappy")
        else:
            frame.write_csv(output or sys.stdout.buffer)
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
