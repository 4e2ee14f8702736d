"""The bytes that a cluster sends back for each partition of a file that it reads.

Run as `python traffic.py INPUT...` with the `cluster` extra. It starts a cluster on loopback.
"""

import os
import sys
from tempfile import TemporaryDirectory

from distributed import LocalCluster
from distributed.protocol import dumps, to_serialize

import fisher_cli
from fisher_cli.execution.cluster import DaskExecutor


def main(paths):
    sizes, wait_for_result = [], DaskExecutor.wait_for_result

    def record_result_size(cluster, future):
        result = wait_for_result(cluster, future)
        sizes.append(sum(memoryview(frame).nbytes for frame in dumps([to_serialize(result)])))
        return result

    DaskExecutor.wait_for_result = record_result_size
    local_cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with local_cluster, TemporaryDirectory() as output_directory:
        output_path = os.path.join(output_directory, "moments.json")
        for path in paths:
            sizes.clear()
            fisher_cli.moments(path, output_path, cluster=local_cluster.scheduler_address)
            head_size, partition_sizes = sum(sizes[:2]), sizes[2:]
            gigabytes = os.path.getsize(path) / 1e9
            print(
                f"{path}: {gigabytes:.2f} GB in {len(partition_sizes)} partitions; "
                f"{head_size:,} bytes for the head, "
                f"then {sum(partition_sizes) / gigabytes:,.0f} for each GB"
            )


if __name__ == "__main__":
    main(sys.argv[1:])
