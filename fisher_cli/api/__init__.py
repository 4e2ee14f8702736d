"""The Python API: a function for each command. Keywords are flags, with underscores for dashes."""

from fisher_cli.api.evaluating import check, evaluate, report
from fisher_cli.api.fitting import fit, gen_data, load, moments
from fisher_cli.api.model import Model
from fisher_cli.api.scores import Scores
from fisher_cli.api.scoring import explain, plot, predict, project

__all__ = [
    "Model",
    "Scores",
    "check",
    "evaluate",
    "explain",
    "fit",
    "gen_data",
    "load",
    "moments",
    "plot",
    "predict",
    "project",
    "report",
]
