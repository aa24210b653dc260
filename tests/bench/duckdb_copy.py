"""Usage: duckdb_copy.py QUERY PARQUET. Copies with default settings and prints the statement's seconds."""

import sys
import time

import duckdb


def main() -> None:
    query, parquet = sys.argv[1], sys.argv[2].replace("'", "''")
    with duckdb.connect() as connection:
        start = time.perf_counter()
        connection.execute(f"COPY ({query}) TO '{parquet}'")
        print(f"\n{time.perf_counter() - start}")  # On a line of its own, after any progress bar.


if __name__ == "__main__":
    main()
