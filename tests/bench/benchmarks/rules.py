"""A scan through a view's rules, against the scan of its table that gives the same answer."""

import json
from dataclasses import dataclass
from statistics import median

import duckdb

from bench.context import Context
from bench.errors import BenchError
from bench.limna_http import timed_request
from bench.report import Comparison, Section, Target

SHIPS = 500
SCANS_PER_REPEAT = 7
AREA = "POLYGON((-50 25, -30 25, -30 40, -50 40, -50 25))"
SUMS = """count(*) AS fixes, max(mmsi) AS ship, CAST(max(date_part('minute', timestamp)) AS INT) AS minute,
    max(lon) AS east, max(lat) AS north, max(sog) AS top_sog"""
SUMS_OF_MASKED = "count(*) AS fixes, count(mmsi) AS ships, count(lon) AS lons, count(lat) AS lats, max(sog) AS top_sog"


@dataclass(frozen=True)
class Case:
    label: str
    rules: str
    condition: str = "true"
    """What a query of the table needs for the same rows."""
    for_duckdb: str | None = None


def run(context: Context) -> Section:
    fleet = context.scale.fleet
    ships = next(fleet.sweeps()).mmsi[:SHIPS].tolist()
    cases = [
        Case("a hidden column", "masks = [{ type = HideMask, columns = [cog] }]"),
        Case("a delay that all rows pass", "masks = [{ type = DelayMask, by = 15 minutes }]"),
        Case(
            f"an attribute of {SHIPS} ships",
            "filters = [{ type = AttributeFilter, column = mmsi, attribute = ship }]",
            f"mmsi IN ({', '.join(map(str, ships))})",
        ),
        Case(
            "an area",
            f'filters = [{{ type = AreaFilter, area = "{AREA}" }}]',
            f"ST_Intersects(ST_GeomFromText('{AREA}'), ST_Point(lon, lat))",
            "lon BETWEEN -50 AND -30 AND lat BETWEEN 25 AND 40",
        ),
        Case(
            "a period",
            'filters = [{ type = PeriodFilter, from = "2024-06-01T01:00:00Z" }]',
            "timestamp >= '2024-06-01T01:00:00Z'",
        ),
    ]
    computed = [
        Case("a hashed id", "masks = [{ type = HashMask, columns = [mmsi] }]"),
        Case("a coarsened position", "masks = [{ type = CoarsenMask, metres = 1000 }]"),
    ]
    csv, comparisons = fleet.csv_file(context.work), []
    with context.scratch() as scratch, duckdb.connect() as judge:
        lake = context.limna.new_lake(scratch)
        lake.import_fleet(csv)
        judge.execute("CREATE TABLE fleet AS FROM read_csv(?, types = {'timestamp': 'TIMESTAMP'})", [str(csv)])
        for number, case in enumerate(cases + computed):
            view = f"dataObjects.view_{number} {{\ntype = ViewDataObject\ninputId = fleet\n{case.rules}\n}}"
            lake.configure(f"view_{number}", view)
        token = lake.add_user("reader", "engineer", ships)
        with lake.serve() as server:
            for number, case in enumerate(cases + computed):
                sums = SUMS if case in cases else SUMS_OF_MASKED
                [expected] = judge.sql(f"SELECT {sums} FROM fleet WHERE {case.for_duckdb or case.condition}").fetchall()
                queries = [f"SELECT {sums} FROM view_{number}", f"SELECT {sums} FROM fleet WHERE {case.condition}"]
                times: dict[str, list[float]] = {sql: [] for sql in queries}
                for turn in range(SCANS_PER_REPEAT * context.scale.repeats):
                    for sql in reversed(queries) if turn % 2 else queries:
                        milliseconds, answer = timed_request(server.address, "sql", {"sql": sql}, token)
                        if tuple(json.loads(answer)[0].values()) != expected:
                            raise BenchError(f"{sql[-60:]} gave {answer.decode()}, and DuckDB {expected}")
                        times[sql].append(milliseconds)
                through_view, of_table = (median(own) for own in times.values())
                comparisons.append(Comparison(f"ms, {case.label}", through_view, of_table, 0, Target("at most", 1.1)))
    notes = [
        f"Each is the median of {SCANS_PER_REPEAT * context.scale.repeats} scans. DuckDB checks each answer.",
        "For a filter, the table is scanned with the same condition. For a mask or a delay, it is scanned with none.",
    ]
    return Section(f"access rules on a scan of {fleet.rows:,} fixes", ("view", "table"), comparisons, notes)
