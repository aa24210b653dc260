"""Whether ten times the file costs ten times the time, and the same memory, in each text format."""

from functools import partial

import duckdb

from bench.context import Context
from bench.fleet import Fleet
from bench.fleet_files import LAYOUTS
from bench.imports import FleetImport
from bench.measure import interleaved_medians
from bench.report import Comparison, Section, Target

DUCKDB_READERS = {"CSV": "read_csv", "JSON": "read_json"}


def run(context: Context) -> Section:
    fleets = [Fleet(context.scale.fleet.fixes_per_object // share) for share in (2, 20)]
    comparisons = []
    for name, layout in LAYOUTS.items():
        with context.scratch() as scratch:
            jobs = [FleetImport(context, fleet, layout.write(fleet, scratch)) for fleet in fleets]
            sides = {f"Limna, {name}": [job.by_limna for job in jobs]}
            if name in DUCKDB_READERS:
                sides[f"DuckDB, {name}"] = [partial(job.by_duckdb, DUCKDB_READERS[name]) for job in jobs]
            runs = {f"{side} {size}": run for side, both in sides.items() for size, run in zip("LS", both, strict=True)}
            medians = interleaved_medians(context.scale.repeats, runs)
        for side in sides:
            for figure, decimals, most in [("seconds", 2, 12), ("peak MiB", 0, 1.25)]:
                large, small = (medians[f"{side} {size}"][figure] for size in "LS")
                target = Target("at most", most) if side.startswith("Limna") else None
                comparisons.append(Comparison(f"{side}, {figure}", large, small, decimals, target))
    return Section(
        "an import at ten times the size",
        (f"{fleets[0].rows:,} rows", f"{fleets[1].rows:,} rows"),
        comparisons,
        [f"Limna: the whole `limna import` process. DuckDB {duckdb.__version__}: its copy to Parquet."],
    )
