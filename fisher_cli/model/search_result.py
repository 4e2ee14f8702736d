"""The candidates that a hyperparameter search scored, and the one that it chose."""

from typing import Any, NamedTuple


class Candidate(NamedTuple):
    """One model that a search scored."""

    family: str  # linear, preprocessed, selection, regularised or kernel
    flags: str  # the flags that fit this model without a search
    score: float  # on held-out rows


class SearchResult(NamedTuple):
    """The `candidates` with their scores in `metric`, and the index of the chosen one."""

    metric: str
    candidates: tuple[Candidate, ...]
    chosen_index: int

    @property
    def flags(self) -> str:
        """The flags of the chosen candidate."""
        return self.candidates[self.chosen_index].flags

    def to_records(self) -> list[dict[str, Any]]:
        """Return a dict of each candidate's fields, with the extra boolean key `chosen`."""
        return [
            candidate._asdict() | {"chosen": index == self.chosen_index}
            for index, candidate in enumerate(self.candidates)
        ]


def to_loss(score: float, metric: str) -> float:
    """Return `score`, negated if higher is better in `metric`."""
    return score if metric in ("cost", "log_loss") else -score
