"""A seeded register of ships on two days, and the history that they must give."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

KEY = "mmsi"
FIRST_TIME = datetime(2024, 6, 1, tzinfo=UTC)
SECOND_TIME = datetime(2024, 6, 2, tzinfo=UTC)
END_OF_TIME = datetime(9999, 12, 31, tzinfo=UTC)
CHANGED_SHARE = 0.01

SEED = 1
FLAGS = ["DE", "DK", "GR", "LR", "MH", "MT", "NO", "PA", "SG"]
TIME = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Register:
    first: pa.Table
    second: pa.Table
    history: pa.Table
    """The truth, taken from the generator and so independent of both sides."""


def generate(keys: int) -> Register:
    random = np.random.default_rng(SEED)
    mmsi = 200_000_000 + random.choice(600_000_000, keys, replace=False)
    seconds = int(FIRST_TIME.timestamp()) - random.integers(0, 10**8, keys)
    first = pa.table(
        {
            KEY: pa.array(mmsi),
            "name": pa.array([f"SHIP {number:X}" for number in random.integers(0, 2**40, keys)]),
            "flag": pa.array(random.choice(FLAGS, keys).tolist()),
            "tonnage": pa.array(random.integers(100, 200_000, keys), pa.int32()),
            "draught": pa.array(random.integers(20, 200, keys) / 10, mask=random.random(keys) < 0.1),
            "active": pa.array(random.random(keys) < 0.9),
            "built": pa.array(random.integers(0, 19_000, keys), pa.int32()).cast(pa.date32()),
            "surveyed": pa.array(seconds * 10**6, TIME),
        }
    )
    # Scattered, so that neither side can pass over a file. Some changes fill a null, which `<>` would miss.
    changed = np.zeros(keys, dtype=bool)
    changed[random.choice(keys, round(keys * CHANGED_SHARE), replace=False)] = True
    draught = first["draught"].to_numpy()
    draught = np.where(changed, np.nan_to_num(draught) + 0.5, draught)
    second = first.set_column(first.column_names.index("draught"), "draught", pa.array(draught, mask=np.isnan(draught)))
    versions = [
        _versions(first.filter(pa.array(~changed)), FIRST_TIME, END_OF_TIME),
        _versions(first.filter(pa.array(changed)), FIRST_TIME, SECOND_TIME - timedelta(milliseconds=1)),
        _versions(second.filter(pa.array(changed)), SECOND_TIME, END_OF_TIME),
    ]
    return Register(first, second, pa.concat_tables(versions))


def first_load(register: Register) -> pa.Table:
    return _versions(register.first, FIRST_TIME, END_OF_TIME)


def _versions(rows: pa.Table, captured: datetime, delimited: datetime) -> pa.Table:
    for name, time in (("dl_ts_captured", captured), ("dl_ts_delimited", delimited)):
        rows = rows.append_column(name, pa.repeat(pa.scalar(time, TIME), len(rows)))
    return rows
