"""Limna's answers to SQL, and the figures of its plans."""

import json
import re
from typing import Any

from bench.errors import BenchError
from bench.limna_http import timed_request

UNITS = {"": 1, "K": 1e3, "M": 1e6, "B": 1e9, "ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}


def ask(address: str, sql: str) -> tuple[float, list[list[Any]]]:
    """The seconds until the whole answer is there, and its rows."""
    millis, answer = timed_request(address, "sql", {"sql": sql})
    return millis / 1000, [list(row.values()) for row in json.loads(answer)]


def metric(address: str, sql: str, node: str, name: str) -> float:
    """Summed over the threads, for the first line of `EXPLAIN ANALYZE` that mentions `node`."""
    _, [[_, plan]] = ask(address, f"EXPLAIN ANALYZE {sql}")
    found = re.search(rf"{re.escape(node)}.*?\b{name}=([\d.]+) ?(\w*)", plan)
    if not found:
        raise BenchError(f"{node} has no {name} in this plan:\n{plan}")
    return float(found[1]) * UNITS[found[2]]
