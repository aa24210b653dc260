"""One checked import of a fleet's CSV file by each side."""

import sys
from pathlib import Path

import duckdb

from bench import process
from bench.answers import Answer, answer_sql, check_answer
from bench.context import Context
from bench.fleet import Fleet
from bench.measure import Figures, mebibytes

DUCKDB_COPY = Path(__file__).with_name("duckdb_copy.py")


class FleetImport:
    def __init__(self, context: Context, fleet: Fleet) -> None:
        self._context = context
        self._csv = fleet.csv_file(context.work)
        self._expected = fleet.answer()
        # Otherwise whichever side goes first would pay for reading a cached file back from disk.
        with self._csv.open("rb") as file:
            while file.read(2**20):
                pass

    def by_limna(self) -> Figures:
        with self._context.scratch() as scratch:
            lake = self._context.limna.new_lake(scratch)
            finished = lake.import_fleet(self._csv)
            check_answer("Limna", lake.fleet_answer(), self._expected)
        return {"seconds": finished.seconds, "peak MiB": mebibytes(finished.peak_bytes)}

    def by_duckdb(self) -> Figures:
        with self._context.scratch() as scratch, duckdb.connect() as connection:
            parquet = scratch / "fleet.parquet"
            # In a process of its own, so that its peak memory is its own.
            finished = process.run(sys.executable, "-P", DUCKDB_COPY, self._csv, parquet)
            [row] = connection.execute(answer_sql("read_parquet(?)"), [str(parquet)]).fetchall()
            check_answer("DuckDB", Answer(*row), self._expected)
        return {"seconds": float(finished.output.split()[-1]), "peak MiB": mebibytes(finished.peak_bytes)}
