"""Peers that are Python libraries. Each runs in a process of its own, so that its peak memory is its own."""

import sys
from datetime import datetime
from pathlib import Path

from bench import process
from bench.measure import Figures, mebibytes


def duckdb_copy(query: str, parquet: Path) -> Figures:
    return _run("duckdb_copy.py", query, parquet)


def deltalake_historize(snapshot: Path, table: Path, key: str, time: datetime) -> Figures:
    return _run("deltalake_historize.py", snapshot, table, key, time.isoformat())


def sql_text(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _run(script: str, *arguments: str | Path) -> Figures:
    """The script times itself, which leaves out Python's start-up and imports."""
    finished = process.run(sys.executable, "-P", Path(__file__).with_name(script), *arguments)
    return {"seconds": float(finished.output.split()[-1]), "peak MiB": mebibytes(finished.peak_bytes)}
