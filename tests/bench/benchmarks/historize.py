"""Adding a snapshot to a history, against the same type-2 merge with Python's deltalake."""

import json
import os
import shutil
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq

from bench import peers, process, register
from bench.context import Context
from bench.limna import Lake
from bench.measure import Figures, interleaved_medians, mebibytes
from bench.report import Comparison, Section, Target
from bench.tables import check_rows, read_delta


def run(context: Context) -> Section:
    keys = context.scale.register_keys
    ships = register.generate(keys)
    with context.scratch() as scratch:
        first, second, table = scratch / "first.parquet", scratch / "second.parquet", scratch / "table"
        pq.write_table(ships.first, first)
        pq.write_table(ships.second, second)
        lake = context.limna.new_lake(scratch)
        _historize(lake, first, register.FIRST_TIME)
        deltalake.write_deltalake(table, register.first_load(ships))
        sides = {
            "Limna": partial(_by_limna, context, lake, second, ships.history),
            "deltalake": partial(_by_deltalake, context, table, second, ships.history),
        }
        limna, peer = interleaved_medians(context.scale.repeats, sides).values()
    return Section(
        f"{keys:,} keys of {ships.first.num_columns} columns, {register.CHANGED_SHARE:.0%} of them changed",
        ("Limna", "deltalake"),
        [
            Comparison("seconds", limna["seconds"], peer["seconds"], 2, Target("at most", 1)),
            Comparison("peak MiB", limna["peak MiB"], peer["peak MiB"], 0),
        ],
        [
            "Each run reads a Parquet snapshot into a fresh copy of its own side's first load.",
            "Limna: the whole `limna run` process.",
            f"deltalake {deltalake.__version__}: a join that finds the changes, and one merge of only those. Its time "
            "leaves out Python's start-up and imports, but its memory includes them.",
        ],
    )


def _by_limna(context: Context, first_load: Lake, snapshot: Path, expected: pa.Table) -> Figures:
    with context.scratch() as scratch:
        lake = replace(first_load, folder=_copy(first_load.folder, scratch))
        finished = _historize(lake, snapshot, register.SECOND_TIME)
        check_rows("Limna", read_delta(lake.table_folder("ships")), expected)
    return {"seconds": finished.seconds, "peak MiB": mebibytes(finished.peak_bytes)}


def _by_deltalake(context: Context, first_load: Path, snapshot: Path, expected: pa.Table) -> Figures:
    with context.scratch() as scratch:
        table = _copy(first_load, scratch)
        figures = peers.deltalake_historize(snapshot, table, register.KEY, register.SECOND_TIME)
        check_rows("deltalake", read_delta(table), expected)
    return figures


def _historize(lake: Lake, snapshot: Path, time: datetime) -> process.Finished:
    lake.configure(
        "historize",
        f"""
        dataObjects.snapshot {{ type = ParquetFileDataObject, path = {json.dumps(str(snapshot))} }}
        dataObjects.ships {{ type = DeltaLakeTableDataObject, table.primaryKey = [{register.KEY}] }}
        actions.track-ships {{ type = HistorizeAction, inputId = snapshot, outputId = ships }}""",
    )
    return lake.run("--reference-time", time.isoformat())


def _copy(folder: Path, scratch: Path) -> Path:
    copy = scratch / folder.name
    shutil.copytree(folder, copy)
    # Otherwise the run's fsyncs would pay for the copy.
    os.sync()
    return copy
