"""The command line. Exit status: 0 measured (targets met or not), 1 a run failed or answers differ, 2 wrong call."""

import argparse
import signal
import sys
from pathlib import Path

from bench import report
from bench.benchmarks import BENCHMARKS
from bench.context import FULL, QUICK, Context
from bench.errors import BenchError
from bench.limna import Limna


def benchmark_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in BENCHMARKS:
            raise argparse.ArgumentTypeError(f"no benchmark is named {name!r}; choose from {', '.join(BENCHMARKS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Measures Limna against its peers.")
    parser.add_argument("--limna", type=Path, required=True, metavar="BINARY", help="a release build")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="holds cached data and scratch files")
    parser.add_argument("--quick", action="store_true", help="a tenth of the data, one run each")
    parser.add_argument(
        "--only", type=benchmark_names, default=list(BENCHMARKS), metavar="NAME,...", help=", ".join(BENCHMARKS)
    )
    arguments = parser.parse_args()
    if not arguments.limna.is_file():
        parser.error(f"there is no program at {arguments.limna}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # Unwind instead of dying on the spot, so that servers are stopped and scratch folders removed.
    for stop_signal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    arguments.work.mkdir(parents=True, exist_ok=True)
    context = Context(Limna(arguments.limna.resolve()), arguments.work.resolve(), QUICK if arguments.quick else FULL)
    try:
        report.print_heading(context)
        sections = []
        for name in arguments.only:
            sections.append(BENCHMARKS[name](context))
            report.print_section(name, sections[-1])
        report.print_summary(sections)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
