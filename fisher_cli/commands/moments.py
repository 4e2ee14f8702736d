"""The command `moments`."""

from collections.abc import Sequence

from fisher_cli.commands.executors import open_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import create_labelled_inputs
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.dataset.training_data import read_training_data
from fisher_cli.execution.executor import Executor
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import open_outputs, resolve_output_format
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.persistence.moments_file import dump_moments
from fisher_cli.options import (
    ClusterOptions,
    ColumnOptions,
    FitOptions,
    FoldOptions,
    MomentsOptions,
    OutputOptions,
    ReadOptions,
    Source,
)
from fisher_cli.records import replace


class MomentsResult(CommandResult):
    """The moments of all the inputs."""

    labelled_moments: LabelledMoments


@attach_warnings
def run_moments(
    sources: Sequence[Source],
    *,
    options: MomentsOptions,
    output_options: OutputOptions,
    column_options: ColumnOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    frontend: Frontend,
) -> MomentsResult:
    """Compute the moments of `sources`, and write them as JSON."""
    inputs = create_labelled_inputs(sources, read_options, column_options)
    with open_outputs(output_options.output, inputs=inputs.all_paths) as (moments_file,):
        resolve_output_format(output_options.output, "moments", ["json"])
        with open_executor(inputs, cluster_options, frontend) as executor:
            labelled_moments = _compute_shard_moments(
                inputs, column_options, executor, by_class=options.quadratic
            )
        moments_file.write(dump_moments(labelled_moments))
    return MomentsResult(labelled_moments)


def _compute_shard_moments(
    inputs: Inputs, column_options: ColumnOptions, executor: Executor, *, by_class: bool
) -> LabelledMoments:
    """Return the moments of `inputs`. A shard can lack classes or rows, which `fit` checks."""
    if column_options.label is not None:
        categorical = (*column_options.categorical, column_options.label)
        column_options = replace(column_options, categorical=categorical)
    fit_options = FitOptions(quadratic=by_class)
    data = read_training_data(
        inputs, column_options, fit_options, FoldOptions(), executor=executor, is_shard=True
    )
    data.labelled_moments.skipped.warn_or_raise("skipped")
    return data.labelled_moments
