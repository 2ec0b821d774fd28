"""Prints each host's kernel time by kernel and launching function, as CSV. See docs/tables.md.

rocprof-rs export out --format parquet -o tables
python dask_tables.py tables [SCHEDULER_ADDRESS]
"""

import argparse
from typing import Any

import dask.dataframe as dd
import pyarrow as pa
from distributed import Client

# Without a type, the host `007` would be taken for a number.
HOSTS = {"flavor": "hive", "schema": pa.schema([("host", pa.string())])}
LAUNCH = ["host", "trace", "correlation_id"]


def read(table: str, columns: list[str]) -> Any:
    rows = dd.read_parquet(table, dataset={"partitioning": HOSTS}).astype({"host": "string"})
    # Each counter pass runs the program again.
    return rows[rows["pass"] == 1][columns]


def kernel_time(folder: str) -> Any:
    kernels = read(f"{folder}/kernels", [*LAUNCH, "name", "duration_ns"])
    calls = read(f"{folder}/calls", [*LAUNCH, "name", "domain"]).dropna(subset=["correlation_id"])
    launches = calls[calls.domain == "hip"].rename(columns={"name": "launched_by"})
    # A trace may have no HIP calls.
    joined = kernels.merge(launches, on=LAUNCH, how="left").fillna({"launched_by": "unknown"})
    return joined.groupby(["host", "name", "launched_by"]).duration_ns.agg(["count", "sum"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("scheduler", nargs="?", help="by default, start a cluster on this machine")
    arguments = parser.parse_args()
    local: dict[str, Any] = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local):
        totals = kernel_time(arguments.folder).compute()
    print(totals.sort_values("sum", ascending=False).to_csv(header=["calls", "total_ns"]), end="")


if __name__ == "__main__":
    main()
