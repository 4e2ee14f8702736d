"""`Predictor`: the one path from typed rows to classes, probabilities and scores."""

from collections.abc import Iterator

from fisher_cli.data.batch import Batch
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.classifier import Classifier, Predictions
from fisher_cli.stats.imputer import Imputer


class Predictor(Record):
    """Applies a classifier to rows, for every command, each fold and the estimator.

    `encode` turns a batch into features `x`, of shape (n_rows, n_features), which the other
    methods take. Without an `imputer`, a row with a missing value or an unseen level gets the
    class -1.
    """

    encoder: FeatureEncoder
    classifier: Classifier
    imputer: Imputer | None = None
    input_encoder: FeatureEncoder | None = None  # of the batches, if they have other columns too

    def iter_chunks(self, batch: Batch) -> Iterator[Batch]:
        """Split `batch` so that the features and probabilities of each chunk stay small."""
        feature_count = len((self.input_encoder or self.encoder).feature_keys)
        return batch.iter_chunks(feature_count + len(self.classifier.priors))

    def encode(self, batch: Batch) -> Matrix:
        """Return the features of `batch`, with NaN for missing values and unseen levels."""
        if self.input_encoder is not None:
            batch = self.encoder.select_columns(batch, self.input_encoder)
        return self.encoder.transform(batch)

    def impute(self, x: Matrix) -> Matrix:
        """Return `x` with its missing values imputed, if there is an `imputer`."""
        return x if self.imputer is None else self.imputer.transform(x)

    def predict(self, x: Matrix) -> Predictions:
        """Return each row's class and log posteriors."""
        return self.classifier.predict(x) if self.imputer is None else self.imputer.predict(x)

    def predict_classes(self, x: Matrix) -> Indices:
        """Return each row's class alone, which can be quicker than `predict`."""
        if self.imputer is None:
            return self.classifier.predict_classes(x)
        return self.imputer.predict(x).classes

    def decision_function(self, x: Matrix) -> Predictions:
        """Return the classes with values, of shape (n_classes, n_rows), of which the highest wins.

        The values are linear in `x` for a linear model, unless costs apply to over two classes.
        They take the place of `log_posteriors` in the result.
        """
        classifier = self.classifier
        is_binary = len(classifier.priors) == 2
        predictor = self
        if is_binary or classifier.costs is None:
            predictor = self.with_classifier(classifier.unsmoothed)
        classes, log_posteriors = predictor.predict(x)
        if is_binary:
            return Predictions(classes, log_posteriors + classifier.decision_offsets[:, None])
        return Predictions(classes, classifier.decision_function(x, log_posteriors))

    def with_classifier(self, classifier: Classifier) -> Predictor:
        """Return a predictor for `classifier`, which differs only in calibration or threshold."""
        imputer = None if self.imputer is None else replace(self.imputer, classifier=classifier)
        return replace(self, classifier=classifier, imputer=imputer)
