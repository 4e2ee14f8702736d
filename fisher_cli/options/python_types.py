"""The types of the values that Python callers give for options and data, or get back."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

lazy import pandas as pd
lazy from matplotlib import figure

# In a signature, these classes themselves would load their libraries.
type Figure = figure.Figure
type DataFrame = pd.DataFrame
type Path = str | os.PathLike[str]
type TableOrPath = pd.DataFrame | Path
type Data = TableOrPath | Sequence[TableOrPath]
type OneOrMany[Item] = Item | Iterable[Item]
type Names = str | int | Iterable[Hashable]
# The string is the text of the flag.
type NumbersByClass = Mapping[Any, float] | pd.Series | str
type ClassAndNumber = NumbersByClass | tuple[Hashable, float]
type SentinelsByColumn = OneOrMany[str] | Mapping[Hashable, OneOrMany[str | float]]
