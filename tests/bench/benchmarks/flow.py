"""Whether the lineage graph stays quick to open, pan and edit as it grows."""

import math
from functools import partial

from bench.context import Context
from bench.errors import BenchError
from bench.limna import Lake
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

NODES_PER_FEED = 20

SOURCES = {"fixes": "mmsi,knots\n219000001,12.5\n", "ships": "mmsi,name\n219000001,Alma\n"}
STEPS = (
    ("copy_fixes", "raw", "fixes_raw", ("fixes_in",), "select * from {0}"),
    ("copy_ships", "raw", "ships_raw", ("ships_in",), "select * from {0}"),
    ("clean_fixes", "adjusted", "fixes", ("fixes_raw",), "select * from {0} where knots < 102"),
    ("clean_ships", "adjusted", "ships", ("ships_raw",), "select mmsi, upper(name) name from {0}"),
    ("name_fixes", "adjusted", "named", ("fixes", "ships"), "select * from {0} join {1} using (mmsi)"),
    ("publish", "access", "public", ("named",), "select mmsi, knots from {0}"),
    ("study", "research", "speeds", ("public",), "select mmsi, median(knots) knots from {0} group by mmsi"),
    ("count", "application", "counts", ("public",), "select mmsi, count(*) n from {0} group by mmsi"),
    ("compare", "application", "shared", ("public", "other"), "select a.* from {0} a join {1} b using (mmsi)"),
)
"""Each action with its output's zone and name, its inputs, and its query."""


def run(context: Context) -> Section:
    small, large = context.scale.graph_nodes
    sides = {f"{nodes:,} nodes": partial(_measure, context, nodes) for nodes in (small, large)}
    of_small, of_large = interleaved_medians(context.scale.repeats, sides).values()
    n_log_n = round(large * math.log(large) / (small * math.log(small)))
    lines = (
        ("open", "ms to open", Target("at most", n_log_n)),
        ("frame", "ms a frame while panning", Target("at most", 2)),
        ("slow frame", "the same, 95th percentile", None),
        ("frame, all in view", "ms a frame, all in view", Target("at most", 2)),
        ("edit", "ms to rename a table", None),
    )
    comparisons = [Comparison(label, of_large[name], of_small[name], 1, target) for name, label, target in lines]
    notes = [
        f"Chromium without a GPU or a limit on the frame rate, at 1440 by 900. n log n grows {n_log_n} times.",
        "Every node is counted in the minimap, and after the renames the draft is checked to have no problem.",
    ]
    return Section("the lineage graph in a browser", (f"{large:,} nodes", f"{small:,} nodes"), comparisons, notes)


def _measure(context: Context, nodes: int) -> Figures:
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        write_project(lake, nodes // NODES_PER_FEED)
        with lake.serve() as server:
            figures = server.measure_in_browser("flow.ts", "port1_named")
    if (drawn := figures.pop("nodes")) != nodes:
        raise BenchError(f"The graph has {drawn} nodes, and not {nodes}")
    return figures


def write_project(lake: Lake, feeds: int) -> None:
    for name, text in SOURCES.items():
        (lake.folder / name).mkdir()
        (lake.folder / name / "a.csv").write_text(text)
    for number in range(feeds):
        lake.configure(f"port{number:03}", _feed(number))


def _feed(number: int) -> str:
    """Its last action also reads a table of the feed before, so that the feeds do not fall apart."""
    feed = f"port{number}"
    other = f"port{number - 1}_public" if number else f"{feed}_ships"
    lines = [
        f"dataObjects.{feed}_{name}_in {{ type = CsvFileDataObject, path = {name}, csvOptions.inferSchema = true }}"
        for name in SOURCES
    ]
    for action, zone, output, names, sql in STEPS:
        inputs = [other if name == "other" else f"{feed}_{name}" for name in names]
        lines += [
            f"dataObjects.{feed}_{output} {{ type = DeltaLakeTableDataObject, zone = {zone} }}",
            f"actions.{feed}_{action} {{",
            f"  type = CustomDataFrameAction, inputIds = [{', '.join(inputs)}], outputIds = [{feed}_{output}]",
            f'  transformer.sqlCode = "{sql.format(*inputs)}"',
            f"  metadata.feed = {feed}",
            "}",
        ]
    return "\n".join(lines) + "\n"
