"""One module for each benchmark. To add one, write its `run` and list it here."""

from collections.abc import Callable

from bench.benchmarks import csv_import, latency, memory, push
from bench.context import Context
from bench.report import Section

BENCHMARKS: dict[str, Callable[[Context], Section]] = {
    "import": csv_import.run,
    "memory": memory.run,
    "push": push.run,
    "latency": latency.run,
}
