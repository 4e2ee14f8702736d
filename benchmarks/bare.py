"""The bare loop, which is the limit for `fit`: pandas' parser on every core, and one product.

It validates nothing, and ignores the classes. Run as `python bare.py INPUT`.
"""

import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pandas as pd
import typer  # noqa: F401 (the command must load it)

BLOCK_BYTES = 8 * 2**20
descriptor, file_size = os.open(sys.argv[1], os.O_RDONLY), os.path.getsize(sys.argv[1])
names = os.pread(descriptor, 2**20, 0).partition(b"\n")[0].decode().split(",")
dtypes = {j: "category" if name == "label" else float for j, name in enumerate(names)}


def find_next_line(offset):
    return (
        file_size
        if offset >= file_size
        else offset + os.pread(descriptor, 2**16, offset).index(b"\n") + 1
    )


def compute_block_product(offset):
    start, stop = find_next_line(offset), find_next_line(offset + BLOCK_BYTES)
    if start == stop:
        return 0
    frame = pd.read_csv(
        io.BytesIO(os.pread(descriptor, stop - start, start)), header=None, dtype=dtypes
    )
    x = frame.drop(columns=names.index("label")).to_numpy()
    return x.T @ x


with ThreadPoolExecutor(os.cpu_count()) as pool:
    print(
        sum(pool.map(compute_block_product, range(0, file_size, BLOCK_BYTES))).trace(), flush=True
    )
os._exit(0)
