"""The fixes in each of 1,000 fences, against SedonaDB."""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import explain, fleet, process
from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

FENCES = 1000
VERTICES = 64
QUERY = """
    SELECT n, count(*) AS fixes
    FROM (SELECT n, ST_GeomFromText(outline) AS area FROM fences) f JOIN fleet ON ST_Contains(area, ST_Point(lon, lat))
    GROUP BY n ORDER BY n"""

Counts = list[list[int]]


def _fences() -> pa.Table:
    """Ragged and concave. Together they cover about a third of the fleet's sea."""
    random, turns = np.random.default_rng(fleet.SEED), np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    outlines = []
    for _ in range(FENCES):
        radii = random.uniform(0.2, 0.6) * random.uniform(0.6, 1, VERTICES)
        lon = random.uniform(*fleet.LONGITUDES) + radii * np.cos(turns)
        lat = random.uniform(*fleet.LATITUDES) + radii * np.sin(turns)
        corners = [f"{x} {y}" for x, y in zip(lon, lat, strict=True)]
        outlines.append(f"POLYGON(({','.join([*corners, corners[0]])}))")
    return pa.table({"n": pa.array(range(FENCES)), "outline": pa.array(outlines)})


def run(context: Context) -> Section:
    answers: list[Counts] = []
    with context.scratch() as scratch:
        lake, fences = context.limna.new_lake(scratch), scratch / "fences.parquet"
        lake.import_fleet(context.scale.fleet.csv_file(context.work))
        pq.write_table(_fences(), fences)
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
    return Section(f"a join to {FENCES:,} fences of {VERTICES} vertices", ("Limna", "SedonaDB"), comparisons, notes)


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
