"""Usage: duckdb_copy.py CSV PARQUET. Converts with default settings and prints the statement's seconds."""

import sys
import time

import duckdb


def main() -> None:
    csv, parquet = (path.replace("'", "''") for path in sys.argv[1:])
    with duckdb.connect() as connection:
        start = time.perf_counter()
        connection.execute(f"COPY (FROM read_csv('{csv}')) TO '{parquet}'")
        print(f"\n{time.perf_counter() - start}")  # On a line of its own, after any progress bar.


if __name__ == "__main__":
    main()
