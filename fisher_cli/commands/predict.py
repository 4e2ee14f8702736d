"""The command `predict`."""

from collections.abc import Sequence

from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import ModelSource
from fisher_cli.commands.result import attach_warnings
from fisher_cli.commands.scoring import ScoringResult, score_sources
from fisher_cli.options import (
    ClusterOptions,
    PredictOptions,
    ReadOptions,
    ScoringOutputOptions,
    Source,
    WriteOptions,
)
from fisher_cli.scoring.scorers import PredictionScorer


@attach_warnings
def run_predict(
    model_source: ModelSource,
    sources: Sequence[Source],
    *,
    options: PredictOptions,
    output_options: ScoringOutputOptions,
    write_options: WriteOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    frontend: Frontend,
) -> ScoringResult:
    """Append to each row of `sources` its predicted class and the confidence."""
    return score_sources(
        model_source,
        sources,
        lambda model, imputes: PredictionScorer.from_options(model, options, imputes=imputes),
        output_options=output_options,
        write_options=write_options,
        read_options=read_options,
        cluster_options=cluster_options,
        frontend=frontend,
    )
