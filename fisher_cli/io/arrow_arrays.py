"""Arrow arrays made from buffers. `pyarrow.array` would import pandas, which takes 0.3 s."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fisher_cli.data.batch import Categorical
from fisher_cli.stats.arrays import Mask


def create_number_array(values: NDArray[Any], is_null: Mask | None = None) -> Any:
    """Return the integers or floats `values`, with nulls where `is_null`."""
    buffers = [_create_validity_bitmap(is_null), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def create_text_array(text: Categorical) -> Any:
    """Return the rows of `text` as strings, with nulls for those that are missing or empty."""
    encoded = [level.encode() for level in text.levels]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    data = [pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    buffers = [_create_validity_bitmap(np.diff(offsets) == 0), *data]
    levels = pa.Array.from_buffers(pa.string(), len(encoded), buffers)
    return levels.take(create_number_array(text.codes, text.codes < 0))


def _create_validity_bitmap(is_null: Mask | None) -> Any:
    """Return Arrow's validity buffer for `is_null`, or None if no value is null."""
    if is_null is None or not is_null.any():
        return None
    return pa.py_buffer(np.packbits(~is_null, bitorder="little"))
