"""Compares Limna's profile of a table with what DuckDB finds in the files that it was imported from."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

TOLERANCE = 0.02
TYPES = {"string": "VARCHAR", "empty": "VARCHAR", "timestamp": "TIMESTAMPTZ"}
NOT_AVAILABLE: dict[str, list[float]] = {"SOG": [102.3], "COG": [360, -49.6], "Heading": [511]}
"""In NOAA's AIS files. Some have read the course's 12 bits as signed."""
Json = dict[str, Any]


@dataclass
class Verdict:
    faults: list[str] = field(default_factory=list)
    compared: int = 0
    estimates: int = 0
    worst_estimate: float = 0.0

    def compare(self, what: str, found: object, true: object) -> None:
        self.compared += 1
        if found != true:
            self.faults.append(f"{what} is {found!r}, not {true!r}")

    def compare_count(self, what: str, found: int, true: int, *, is_estimate: bool) -> None:
        error = abs(found - true) / max(true, 1)
        if is_estimate:
            self.estimates += 1
            self.worst_estimate = max(self.worst_estimate, error)
        self.compare(what, true if is_estimate and error <= TOLERANCE else found, true)


def reader(files: list[str]) -> str:
    if files[0].endswith(".jsonl"):
        return "read_json($files, sample_size = -1)"
    return "read_csv($files, all_varchar = true, header = true, nullstr = ['', 'NA'])"


def judge_column(connection: duckdb.DuckDBPyConnection, sql_type: str, own: Json, verdict: Verdict) -> None:
    """The column's values are `v` in the table `one`."""

    def ask(select: str, *values: object) -> Any:  # noqa: ANN401 (its class depends on the query)
        [(answer,)] = connection.execute(f"SELECT {select.replace('?', f'?::{sql_type}')} FROM one", values).fetchall()
        return answer

    name = own["name"]
    verdict.compare(f"{name}: nulls", own["nulls"], ask("count(*) - count(v)"))
    distinct = ask("count(DISTINCT v)")
    verdict.compare_count(f"{name}: distinct", own["distinct"], distinct, is_estimate=own["distinctIsEstimate"])
    for end in ("min", "max"):
        if not (own[end] or "").endswith("…"):
            verdict.compare(
                f"{name}: {end}", ask("min(?)::VARCHAR", own[end]) if distinct else own[end], ask(f"{end}(v)::VARCHAR")
            )
    for part in own["histogram"]:
        true = ask("count(*) FILTER (v >= ? AND v < ?)", part["low"], part["high"])
        verdict.compare(f"{name}: from {part['low']}", part["rows"], true)
    if distinct > 1 and sql_type in ("bigint", "double", "TIMESTAMPTZ"):
        verdict.compare(f"{name}: all bins", sum(part["rows"] for part in own["histogram"]), ask("count(v)"))
    counts = "SELECT count(*) FROM one WHERE v IS NOT NULL GROUP BY v ORDER BY 1 DESC LIMIT 100"
    highest = [count for (count,) in connection.execute(counts).fetchall()]
    if highest and highest[0] > max(1, ask("count(v)") / 10):
        verdict.compare(f"{name}: has top values", bool(own["topValues"]), true=True)
    for top, at_place in zip(own["topValues"], highest, strict=False):
        true = ask("count(*) FILTER (v = ?)", top["value"])
        verdict.compare_count(f"{name}: {top['value']}", top["rows"], true, is_estimate=top["isEstimate"])
        verdict.compare_count(f"{name}: place of {top['value']}", top["rows"], at_place, is_estimate=top["isEstimate"])


def main() -> None:
    given = json.loads(Path(sys.argv[1]).read_text())
    connection, verdict = duckdb.connect(), Verdict()
    connection.execute("SET TimeZone = 'UTC'")
    connection.execute(f"CREATE TABLE source AS FROM {reader(given['files'])}", {"files": given["files"]})
    verdict.compare("rows", [(given["profile"]["rows"],)], connection.execute("SELECT count(*) FROM source").fetchall())
    for (original, limna_type), own in zip(given["columns"], given["profile"]["columns"], strict=True):
        sql_type = TYPES.get(limna_type, limna_type)
        connection.execute(f'CREATE OR REPLACE TABLE one AS SELECT "{original}"::{sql_type} AS v FROM source')
        for number in NOT_AVAILABLE.get(original, []):
            connection.execute("UPDATE one SET v = NULL WHERE v = ?", [number])
        judge_column(connection, sql_type, own, verdict)
    print(json.dumps(vars(verdict)))


if __name__ == "__main__":
    main()
