"""An action that aggregates a file into a table, against DuckDB's copy of the same query to Parquet."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bench import peers
from bench.context import Context
from bench.errors import BenchError
from bench.measure import Figures, interleaved_medians, mebibytes, warm
from bench.report import Comparison, Section, Target
from bench.tables import check_rows, read_delta

# Times have no zone, because DuckDB truncates zoned ones several times more slowly.
COLUMNS = {
    "mmsi": "bigint",
    "timestamp": "timestamp",
    "lon": "double",
    "lat": "double",
    "sog": "double",
    "cog": "double",
}

# By the hour, because the whole fleet falls within one day.
QUERY = """
    SELECT mmsi, date_trunc('hour', timestamp) AS period, count(*) AS fixes, avg(sog) AS mean_sog, max(sog) AS top_sog,
           min(lon) AS west, max(lon) AS east, min(lat) AS south, max(lat) AS north
    FROM fleet
    GROUP BY mmsi, date_trunc('hour', timestamp)"""

# A mean's last digits depend on the order of adding, but the sum of tenths behind it is whole.
COMPARED = "* REPLACE (round(mean_sog * fixes * 10) AS mean_sog)"


@dataclass(frozen=True)
class Source:
    path: Path
    limna_settings: str
    duckdb_query: str

    @property
    def duckdb_aggregate(self) -> str:
        return f"WITH fleet AS ({self.duckdb_query}) {QUERY}"


def run(context: Context) -> Section:
    fleet = context.scale.fleet
    csv = _csv_source(fleet.csv_file(context.work))
    comparisons, notes = [], []
    with context.scratch() as scratch:
        parquet = _parquet_source(csv, scratch / "fleet.parquet")
        expected = _expected(parquet, fleet.rows)
        for label, source in {"Parquet": parquet, "CSV": csv}.items():
            warm(source.path)
            sides = {
                f"Limna, {label}": partial(_by_limna, context, source, expected),
                f"DuckDB, {label}": partial(_by_duckdb, context, source, expected),
            }
            limna, peer = interleaved_medians(context.scale.repeats, sides).values()
            comparisons.append(
                Comparison(f"seconds, from {label}", limna["seconds"], peer["seconds"], 2, Target("at most", 1.5))
            )
            notes.append(f"From {label}, Limna peaked at {limna['peak MiB']:,.0f} MiB.")
    notes += [
        "Limna: the whole `limna run` process, which writes a Delta table.",
        f"DuckDB {duckdb.__version__}: only the statement that copies the same query to Parquet.",
        "Both use every core, and are told the CSV file's types.",
    ]
    title = f"{fleet.rows:,} rows into {len(expected):,} groups, by vessel and hour"
    return Section(title, ("Limna", "DuckDB"), comparisons, notes)


def _csv_source(path: Path) -> Source:
    schema = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    query = f"FROM read_csv({peers.sql_text(path)}, header = true, auto_detect = false, columns = {COLUMNS})"
    return Source(path, f'type = CsvFileDataObject, schema = "{schema}"', query)


def _parquet_source(csv: Source, path: Path) -> Source:
    peers.duckdb_copy(csv.duckdb_query, path)
    return Source(path, "type = ParquetFileDataObject", f"FROM read_parquet({peers.sql_text(path)})")


def _expected(source: Source, rows: int) -> pa.Table:
    with duckdb.connect() as connection:
        groups = pa.table(connection.sql(source.duckdb_aggregate))
    if (counted := groups["fixes"].to_numpy().sum()) != rows:
        raise BenchError(f"DuckDB's groups hold {counted:,} rows, not {rows:,}")
    return groups


def _by_limna(context: Context, source: Source, expected: pa.Table) -> Figures:
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        lake.configure(
            "aggregate",
            f"""
            dataObjects.fleet {{ {source.limna_settings}, path = {json.dumps(str(source.path))} }}
            dataObjects.hourly {{ type = DeltaLakeTableDataObject }}
            actions.aggregate {{
              type = CopyAction, inputId = fleet, outputId = hourly
              transformer.sqlCode = {json.dumps(QUERY)}
            }}""",
        )
        finished = lake.run()
        check_rows("Limna", read_delta(lake.table_folder("hourly")), expected, COMPARED)
    return {"seconds": finished.seconds, "peak MiB": mebibytes(finished.peak_bytes)}


def _by_duckdb(context: Context, source: Source, expected: pa.Table) -> Figures:
    with context.scratch() as scratch:
        parquet = scratch / "hourly.parquet"
        figures = peers.duckdb_copy(source.duckdb_aggregate, parquet)
        check_rows("DuckDB", pq.read_table(parquet), expected, COMPARED)
    return figures
