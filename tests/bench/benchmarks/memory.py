"""Whether an import's peak memory grows with the size of the file."""

import duckdb

from bench.context import Context
from bench.imports import FleetImport
from bench.measure import interleaved_medians
from bench.report import Comparison, Section, Target


def run(context: Context) -> Section:
    small, large = FleetImport(context, context.scale.fleet_start), FleetImport(context, context.scale.fleet)
    sides = {
        "Limna, small": small.by_limna,
        "DuckDB, small": small.by_duckdb,
        "Limna, large": large.by_limna,
        "DuckDB, large": large.by_duckdb,
    }
    peak = {side: figures["peak MiB"] for side, figures in interleaved_medians(context.scale.repeats, sides).items()}
    return Section(
        "peak resident memory of a CSV import",
        (f"{context.scale.fleet.rows:,} rows", f"{context.scale.fleet_start.rows:,} rows"),
        [
            Comparison("Limna, MiB", peak["Limna, large"], peak["Limna, small"], 0, Target("at most", 1.25)),
            Comparison("DuckDB, MiB", peak["DuckDB, large"], peak["DuckDB, small"], 0),
        ],
        [f"DuckDB {duckdb.__version__} copies CSV to Parquet. Its figures include the Python interpreter around it."],
    )
