"""Importing a CSV file, against DuckDB's conversion of it to Parquet."""

import duckdb

from bench.context import Context
from bench.imports import FleetImport
from bench.measure import interleaved_medians
from bench.report import Comparison, Section, Target


def run(context: Context) -> Section:
    fleet = context.scale.fleet_start
    job = FleetImport(context, fleet)
    medians = interleaved_medians(context.scale.repeats, {"Limna": job.by_limna, "DuckDB": job.by_duckdb})
    return Section(
        f"{fleet.rows:,} rows of CSV",
        ("Limna", "DuckDB"),
        [Comparison("seconds", medians["Limna"]["seconds"], medians["DuckDB"]["seconds"], 2, Target("at most", 2))],
        [
            "Limna: the whole `limna import` process, which also keeps the original file.",
            f"DuckDB {duckdb.__version__}: only the statement that copies CSV to Parquet, with default settings.",
        ],
    )
