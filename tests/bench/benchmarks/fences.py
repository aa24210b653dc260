"""The fixes in each of 1,000 fences, against SedonaDB."""

import time
import warnings
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from bench import areas, explain, process
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

FENCES = 1000
QUERY = """
    SELECT n, count(*) AS fixes
    FROM (SELECT n, ST_GeomFromText(outline) AS area FROM fences) f JOIN fleet ON ST_Contains(area, ST_Point(lon, lat))
    GROUP BY n ORDER BY n"""

Counts = list[list[int]]


def run(context: Context) -> Section:
    answers: list[Counts] = []
    with context.scratch() as scratch:
        lake, fences = context.limna.new_lake(scratch), scratch / "fences.parquet"
        lake.import_fleet(context.scale.fleet.csv_file(context.work))
        pq.write_table(areas.ragged(FENCES), fences)
        process.run(lake.binary, "import", fences, "--lake", lake.folder)
        with lake.serve() as server:
            timed_request(server.address, "objects/fleet/profile")
            sides = {
                "Limna": partial(_by_limna, server.address, answers),
                "SedonaDB": partial(_by_sedona, lake.table_folder("fleet"), fences, answers),
            }
            limna, peer = interleaved_medians(context.scale.repeats, sides).values()
    if any(answer != answers[0] for answer in answers):
        raise BenchError("Limna and SedonaDB count other fixes in some fence")
    comparisons = [Comparison("seconds", limna["seconds"], peer["seconds"], 2, Target("at most", 0.5))]
    notes = [f"Both run the same SQL on the same Parquet files, and find {sum(n for _, n in answers[0]):,} pairs."]
    return Section(
        f"a join to {FENCES:,} fences of {areas.VERTICES} vertices", ("Limna", "SedonaDB"), comparisons, notes
    )


def _by_limna(address: str, answers: list[Counts]) -> Figures:
    seconds, rows = explain.ask(address, QUERY)
    answers.append(rows)
    return {"seconds": seconds}


def _by_sedona(table: Path, fences: Path, answers: list[Counts]) -> Figures:
    with warnings.catch_warnings(action="ignore"):  # It misses GDAL, which it needs only for rasters.
        import sedonadb

        session = sedonadb.connect()
    session.read_parquet([str(file) for file in table.glob("*.parquet")]).to_view("fleet")
    session.read_parquet(str(fences)).to_view("fences")
    start = time.perf_counter()
    rows = session.sql(QUERY).to_arrow_table()
    seconds = time.perf_counter() - start
    answers.append([list(row.values()) for row in rows.to_pylist()])
    return {"seconds": seconds}
