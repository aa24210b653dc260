"""One summary query that every system must answer exactly, so that none is fast by losing data."""

from typing import NamedTuple

from bench.errors import BenchError


class Answer(NamedTuple):
    fixes: int
    objects: int
    first_second: int
    last_second: int
    second_sum: int
    lon_sum: int
    lat_sum: int
    sog_sum: int
    cog_sum: int


def answer_sql(table: str, id_column: str = "mmsi", time_column: str = '"timestamp"') -> str:
    """Runs unchanged on Limna, DuckDB and PostgreSQL. Sums are of integers, so their order cannot matter."""
    second = f"CAST(extract(epoch FROM {time_column}) AS BIGINT)"
    return f"""
        SELECT count(*) AS fixes,
               count(DISTINCT {id_column}) AS objects,
               min({second}) AS first_second,
               max({second}) AS last_second,
               CAST(sum({second}) AS BIGINT) AS second_sum,
               {_scaled_sum("lon", 100_000)} AS lon_sum,
               {_scaled_sum("lat", 100_000)} AS lat_sum,
               {_scaled_sum("sog", 10)} AS sog_sum,
               {_scaled_sum("cog", 10)} AS cog_sum
        FROM {table}"""


def check_answer(system: str, found: Answer, expected: Answer) -> None:
    differences = [
        f"{name} is {got!r}, not {wanted}"
        for name, got, wanted in zip(Answer._fields, found, expected, strict=True)
        if got != wanted
    ]
    if differences:
        raise BenchError(f"{system}'s answer differs from the generated data: {'; '.join(differences)}")


def _scaled_sum(column: str, factor: int) -> str:
    return f"CAST(sum(CAST(round({column} * {factor}) AS BIGINT)) AS BIGINT)"
