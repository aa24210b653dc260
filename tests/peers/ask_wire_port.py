"""Runs queries through psycopg on one connection, and prints each value as Python spells it, or else the SQLSTATE."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import psycopg


def spelt(value: object) -> str:
    return repr(value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value)


def main() -> None:
    asked = json.loads(Path(sys.argv[1]).read_text())
    answers: list[object] = []
    with psycopg.connect(asked["url"]) as connection:
        for sql, parameters in asked["queries"]:
            try:
                rows = connection.execute(sql, parameters, binary=asked["binary"], prepare=asked["binary"]).fetchall()
                answers.append([[spelt(value) for value in row] for row in rows])
            except psycopg.Error as error:
                answers.append(error.sqlstate)
                connection.rollback()
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
