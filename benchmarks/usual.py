"""The script that most people write: pandas and scikit-learn, with their defaults.

Run as `python usual.py JOB MODEL INPUT [OUTPUT]`. `fit` saves the model that `predict` loads.
"""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

job, model_path, input_path, *output_paths = sys.argv[1:]
frame = pd.read_csv(input_path)
x, y = frame.drop(columns="label"), frame["label"]
if job == "fit":
    Path(model_path).write_bytes(pickle.dumps(LinearDiscriminantAnalysis().fit(x, y)))
elif job == "predict":
    model = pickle.loads(Path(model_path).read_bytes())
    probabilities = model.predict_proba(x)
    frame["predicted"] = model.classes_[probabilities.argmax(axis=1)]
    frame["confidence"] = probabilities.max(axis=1)
    frame.to_csv(output_paths[0] if output_paths else sys.stdout, index=False)
else:
    from sklearn.model_selection import cross_val_score

    print(cross_val_score(LinearDiscriminantAnalysis(), x, y, cv=10).mean())
