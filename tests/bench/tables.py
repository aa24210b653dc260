"""Whole results, compared row by row."""

from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable

from bench.errors import BenchError


def read_delta(folder: Path) -> pa.Table:
    if not DeltaTable.is_deltatable(str(folder)):
        raise BenchError(f"there is no Delta table at {folder}")
    return DeltaTable(folder).to_pyarrow_table(engine="datafusion")


def check_rows(system: str, found: pa.Table, expected: pa.Table, columns: str = "*") -> None:
    """Compares the select list `columns` of both, in any order of rows."""
    if found.column_names != expected.column_names:
        raise BenchError(f"{system}'s columns are {found.column_names}, not {expected.column_names}")
    with duckdb.connect() as connection:
        # So that a time with no zone equals the same time in UTC.
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("found", found)
        connection.register("expected", expected)
        for fault, left, right in (("lacks", "expected", "found"), ("should not have", "found", "expected")):
            difference = f"SELECT {columns} FROM {left} EXCEPT ALL SELECT {columns} FROM {right}"
            [(count, example)] = connection.execute(f"SELECT count(*), min(d::TEXT) FROM ({difference}) d").fetchall()
            if count:
                raise BenchError(f"{system}'s result {fault} {count:,} rows, such as {example}")
