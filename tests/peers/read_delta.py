"""Prints a Delta table as one JSON array of rows, read without Limna and spelled as Limna spells JSON."""

import argparse
import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

ARRIVAL_ORDER = ["_seq", "_row"]


def rfc3339(time: datetime) -> str:
    if time.tzinfo is not None:
        time = time.astimezone(UTC).replace(tzinfo=None)
    if time.microsecond == 0:
        return time.isoformat(timespec="seconds") + "Z"
    return time.isoformat(timespec="microseconds" if time.microsecond % 1000 else "milliseconds") + "Z"


def to_json(value: object, arrow_type: Any) -> object:  # noqa: ANN401 (its class depends on the value)
    match value:
        case datetime():
            return rfc3339(value)
        case date():
            return value.isoformat()
        case Decimal():
            return format(value, "f")
        case bytes():
            return value.hex()
        case float() if not math.isfinite(value):
            return None
        case float() if pa.types.is_float32(arrow_type):
            # Python widened it, which turns 0.1 into 0.10000000149011612.
            return float(str(np.float32(value)))
        case dict():
            return {field.name: to_json(value[field.name], field.type) for field in arrow_type}
        case list() if pa.types.is_map(arrow_type):
            return {key: to_json(item, arrow_type.item_type) for key, item in value}
        case list():
            return [to_json(item, arrow_type.value_type) for item in value]
        case _:
            return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table_dir", help="LAKE/data/tables/NAME")
    # The default engine now and then aborts the interpreter as it exits.
    stored = DeltaTable(parser.parse_args().table_dir).to_pyarrow_table(engine="datafusion")
    # Sorted here because pyarrow cannot reorder the view types that this engine gives.
    rows = sorted(stored.to_pylist(), key=itemgetter(*ARRIVAL_ORDER))
    visible = stored.drop_columns(ARRIVAL_ORDER).schema
    print(json.dumps([to_json(row, visible) for row in rows]))


if __name__ == "__main__":
    main()
