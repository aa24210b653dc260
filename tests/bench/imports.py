"""One checked import of a fleet's file by each side."""

from pathlib import Path

import duckdb

from bench import peers
from bench.answers import Answer, answer_sql, check_answer
from bench.context import Context
from bench.fleet import Fleet
from bench.measure import Figures, mebibytes, warm


class FleetImport:
    def __init__(self, context: Context, fleet: Fleet, file: Path | None = None) -> None:
        self._context = context
        self._file = file or fleet.csv_file(context.work)
        self._expected = fleet.answer()
        warm(self._file)

    def by_limna(self) -> Figures:
        with self._context.scratch() as scratch:
            lake = self._context.limna.new_lake(scratch)
            finished = lake.import_fleet(self._file)
            check_answer("Limna", lake.fleet_answer(), self._expected)
        return {"seconds": finished.seconds, "peak MiB": mebibytes(finished.peak_bytes)}

    def by_duckdb(self, reader: str = "read_csv") -> Figures:
        with self._context.scratch() as scratch, duckdb.connect() as connection:
            parquet = scratch / "fleet.parquet"
            figures = peers.duckdb_copy(f"FROM {reader}({peers.sql_text(self._file)})", parquet)
            [row] = connection.execute(answer_sql("read_parquet(?)"), [str(parquet)]).fetchall()
            check_answer("DuckDB", Answer(*row), self._expected)
        return figures
