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


def read(table: str, columns: list[str], only: list[tuple[str, str, object]]) -> Any:
    rows = dd.read_parquet(table, columns=columns, filters=only, dataset={"partitioning": HOSTS})
    return rows.astype({"host": "string"})


def kernel_time(folder: str) -> Any:
    # Each counter pass runs the program again. The last condition leaves out ids that are null.
    launched: list[tuple[str, str, object]] = [("pass", "==", 1), ("correlation_id", ">", 0)]
    kernels = read(f"{folder}/kernels", [*LAUNCH, "name", "duration_ns"], launched)
    calls = read(f"{folder}/calls", [*LAUNCH, "name"], [*launched, ("domain", "==", "hip")])
    joined = kernels.merge(calls.rename(columns={"name": "launched_by"}), on=LAUNCH)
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
