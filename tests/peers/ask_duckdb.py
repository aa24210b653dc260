"""Makes a stream with disorder and ties, and answers what each window holds with DuckDB's plain SQL."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

START = datetime(2020, 6, 5, tzinfo=UTC)
BOX = "POLYGON((0.2 0.2, 0.7 0.2, 0.7 0.9, 0.2 0.9, 0.2 0.2))"
INSIDE = "lon BETWEEN 0.2 AND 0.7 AND lat BETWEEN 0.2 AND 0.9"
NEWEST = "row_number() OVER ({} ORDER BY t DESC, n DESC)"
SLID = "time_bucket(INTERVAL 7 MINUTE, now, TIMESTAMP '1970-01-01')"

WINDOWS = {
    "NOW": "WHERE t = now",
    "LAST 100": f"WHERE t <= now QUALIFY {NEWEST.format('')} <= 100",
    "PAST 10 MINUTES": "WHERE t > now - INTERVAL 10 MINUTE AND t <= now",
    "PAST 1.5 hours": "WHERE t > now - INTERVAL 90 MINUTE AND t <= now",
    "SINCE '2020-06-05T01:00:00Z'": "WHERE t >= '2020-06-05 01:00' AND t <= now",
    "RANGE '2020-06-05T00:30:00Z' TO '2020-06-05T03:00:00+02:00'": (
        "WHERE t >= '2020-06-05 00:30' AND t < '2020-06-05 01:00' AND t <= now"
    ),
    "RANGE 10 MINUTES SLIDE 7 MINUTES": f"WHERE t > {SLID} - INTERVAL 10 MINUTE AND t <= {SLID}",
    "UNBOUNDED": "WHERE t <= now",
    "PARTITION BY mmsi LAST 1": f"WHERE t <= now QUALIFY {NEWEST.format('PARTITION BY mmsi')} <= 1",
    "PARTITION BY vessel.flag, mmsi % 2 LAST 3": (
        f"WHERE t <= now QUALIFY {NEWEST.format('PARTITION BY vessel.flag, mmsi % 2')} <= 3"
    ),
    "PARTITION BY mmsi PAST 5 MINUTES": "WHERE t > now - INTERVAL 5 MINUTE AND t <= now",
    f"PAST 1 HOUR WITHIN '{BOX}'": f"WHERE t > now - INTERVAL 1 HOUR AND t <= now AND {INSIDE}",
    f"PARTITION BY mmsi LAST 2 WITHIN '{BOX}'": (
        f"WHERE t <= now AND {INSIDE} QUALIFY {NEWEST.format('PARTITION BY mmsi')} <= 2"
    ),
}


def records() -> str:
    draw, lines = random.Random(7), []
    for n in range(3000):
        time = START + timedelta(seconds=30 * ((3 * n + draw.randrange(-300, 300)) // 30))
        place = {"lon": round(draw.random(), 3), "lat": round(draw.random(), 3)}
        vessel = {"flag": draw.choice(["NO", "GR", None])}
        lines.append(
            json.dumps({"mmsi": draw.randrange(12), "time": time.isoformat(), **place, "vessel": vessel, "n": n})
        )
    return "\n".join(lines)


def main() -> None:
    path = Path(json.loads(Path(sys.argv[1]).read_text())["path"])
    path.write_text(records())
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    database.execute("CREATE TABLE a AS SELECT *, time::TIMESTAMPTZ::TIMESTAMP AS t FROM read_json(?)", [str(path)])
    answers = []
    for now in (None, "2020-06-05 01:10:00"):
        with_now = "SELECT *, coalesce(?::TIMESTAMP, max(t) OVER ()) AS now FROM a"
        for window, condition in WINDOWS.items():
            rows = database.execute(f"SELECT n FROM ({with_now}) {condition} ORDER BY n", [now]).fetchall()
            answers.append({"window": window, "now": now, "rows": rows})
    print(json.dumps(answers))


main()
