"""The options that decide where a command runs, and what it displays meanwhile."""

from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.values import Integer, String, Switch


class ThreadOptions(OptionGroup):
    """How a command runs on this machine."""

    jobs: int | None = declare_option(
        Integer(), "The number of threads. Default: every usable core.", short_flag="-j"
    )


class ClusterOptions(ThreadOptions):
    """How a command runs on this machine or on a Dask cluster."""

    cluster: str | None = declare_option(
        String(), "Run on the Dask scheduler at this address.", metavar="ADDRESS"
    )


class TerminalOptions(OptionGroup):
    """What the command line writes to standard error."""

    quiet: bool = declare_option(
        Switch(), "Hide the summary and the progress bar, but not warnings.", short_flag="-q"
    )
