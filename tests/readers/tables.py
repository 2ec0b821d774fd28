"""tables.py PRINTED [QUERY...]: reads the folder `tables` with DuckDB.

It fails unless the tables have the rows of PRINTED, which is from `print --format json`, and all
columns of the folder `released`, if there is one. Then it runs every query of docs/tables.md, and
prints as JSON the rows of each QUERY. That is SQL, or the comment that begins a documented query.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import duckdb

MANUAL = (Path(__file__).parents[2] / "docs/tables.md").read_text(encoding="utf-8")
SPAN = "host pass pid time_ns start_ns"
ORIGIN = f"{SPAN} tid line stack"
WORK = f"{ORIGIN} name duration_ns gpu host_gpu queue correlation_id stream graph replay node"
WORK += " operator backward_of range"
SHAPE = [f"{part}_{axis}" for part in ("grid", "workgroup") for axis in "xyz"]
FRAME = ["function", "file", "line", "module", "language", "user", "stack_truncated"]
COMPARED = {
    "kernels": f"{WORK} lds scratch {' '.join(SHAPE)}",
    "copies": f"{WORK} bytes src_gpu dst_gpu",
    "calls": f"{ORIGIN} name duration_ns domain correlation_id retval",
    "ranges": f"{SPAN} tid message duration_ns",
    "allocations": f"{ORIGIN} function kind bytes address gpu host_gpu",
    "counters": f"{SPAN} counter value gpu host_gpu sampled",
}


def table_of(row):
    domain, is_instant = row["domain"], row["duration_ns"] == 0
    if domain == "memory":
        return "allocations" if row["name"] == "memory_allocate" else None
    if domain in ("counter", "process", "driver") or domain == "roctx" and is_instant:
        return None
    return {"kernel": "kernels", "copy": "copies", "roctx": "ranges"}.get(domain, "calls")


def printed_rows(path):
    """Each with its table, and with the names and the types of that table."""
    for line in Path(path).read_bytes().splitlines():
        row = json.loads(line)
        fields = row["arguments"]
        row = fields | {"pass": 1, "message": row["name"]} | row
        row |= {name: row.get(name) or None for name in ("correlation_id", "bytes")}
        if table_of(row) == "kernels":
            row |= zip(SHAPE, fields["grid"] + fields["workgroup"], strict=True)
        if table_of(row) == "allocations":
            row["address"] = int(fields.get("address", "0"), 16)
            row["function"] = fields.get("function", "")
        if row.get("node") == "ambiguous":
            row["node"] = None
        if table_of(row) in ("kernels", "copies") and "range" in fields:
            row["range"] = fields["range"].split(", seq = ")[0]
        if "retval" in row.get("results", {}):
            row["retval"] = str(row["results"]["retval"])
        cut = {"stack_truncated": row.get("stack_truncated", False)}
        row["stack"] = tuple(tuple(map((it | cut).get, FRAME)) for it in row.get("stack", []))
        yield table_of(row), row
        for counter, value in row.get("counters", {}).items():
            sampled = row["domain"] == "counter"
            yield "counters", row | {"counter": counter, "value": value, "sampled": sampled}


def rows_of(query):
    result = duckdb.sql(query)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def compare(path):
    stacks, printed = {}, list(printed_rows(path))
    for frame in rows_of("FROM stacks ORDER BY depth"):
        key = frame["host"], frame["trace"], frame["stack_id"]
        stacks[key] = (*stacks.get(key, ()), tuple(map(frame.get, FRAME)))
    for table, names in COMPARED.items():
        rows, names = rows_of(f"FROM {table}"), names.split()
        for row in rows:
            row["stack"] = stacks.get((row["host"], row["trace"], row.get("stack_id")), ())
        ours = Counter(tuple(row[name] for name in names) for row in rows)
        theirs = Counter(tuple(map(row.get, names)) for of, row in printed if of == table)
        assert ours == theirs, (table, names, [*ours - theirs][:2], [*theirs - ours][:2])


def compare_with_released(table):
    released = duckdb.sql(f"FROM 'released/{table}/*/*.parquet'")
    now = duckdb.sql(f"FROM {table}").select(*released.columns)
    assert now.types == released.types, table
    # These two depend on the order in which the rows are found.
    kept = [name for name in released.columns if name not in ("kernel_id", "stack_id")]
    assert Counter(now.select(*kept).fetchall()) == Counter(released.select(*kept).fetchall()), (
        table
    )


views, *queries = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
duckdb.execute(views)
compare(sys.argv[1])
for table in [*COMPARED, "stacks"]:
    undescribed = [
        name for name in duckdb.sql(f"FROM {table}").columns if f"`{name}`" not in MANUAL
    ]
    assert not undescribed, undescribed
    if Path("released").exists():
        compare_with_released(table)
documented = {query.split("\n")[0][3:]: duckdb.sql(query).fetchall() for query in queries}
answers = [documented[it] if it in documented else duckdb.sql(it).fetchall() for it in sys.argv[2:]]
json.dump(answers, sys.stdout)
