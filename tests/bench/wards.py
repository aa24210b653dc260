"""Many small tables, and seeded transactions on them."""

import random
from collections.abc import Iterator

from bench import mirror

ROWS = 1000
TRANSACTIONS_PER_SECOND = 400


class Wards:
    """Each table's ids are a window that moves up, so its size stays the same."""

    def __init__(self, tables: int) -> None:
        self.lowest_ids = {f"t{number}": 0 for number in range(tables)}
        self.tables = list(self.lowest_ids)
        self._random = random.Random(1)

    def create(self, database: mirror.Connection) -> None:
        for table in self.tables:
            mirror.create_table(database, table, ROWS)

    def transactions(self, rate: int) -> Iterator[mirror.Transaction]:
        """Each is on one table: three updates for each insert and delete."""
        fifth = rate // TRANSACTIONS_PER_SECOND // 5
        while True:
            table = self._random.choice(self.tables)
            low = self.lowest_ids[table] = self.lowest_ids[table] + fifth
            updated = ",".join(map(str, self._random.sample(range(low, low + ROWS), 3 * fifth)))
            newest = low + ROWS - 1
            yield mirror.Transaction(
                f"INSERT INTO {table} SELECT {mirror.VALUES} FROM generate_series({newest - fifth + 1}, {newest}) id;"
                f"DELETE FROM {table} WHERE id BETWEEN {low - fifth} AND {low - 1};"
                f"UPDATE {table} {mirror.UPDATE} WHERE id = ANY('{{{updated}}}')",
                5 * fifth,
                f"SELECT 1 FROM {table} WHERE id >= {newest} LIMIT 1",
            )
