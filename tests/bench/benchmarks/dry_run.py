"""Whether the time to check a project grows faster than the project."""

from functools import partial

from bench.context import Context
from bench.errors import BenchError
from bench.limna import Lake
from bench.measure import Figures, interleaved_medians, mebibytes
from bench.report import Comparison, Section, Target

ACTIONS_PER_FILE = 10
JOIN_EVERY = 4
LIMIT_SECONDS = 10
MISSPELT = "knotts"

SOURCE = "dataObjects.t0 { type = CsvFileDataObject, path = ships, csvOptions.inferSchema = true }\n"
SOURCE_CSV = "mmsi,name,knots,metres\n219000001,Alma,12.5,180.5\n219000002,Birte,8.1,95.0\n"


def run(context: Context) -> Section:
    sizes = context.scale.project_actions
    smallest, largest = sizes[0], sizes[-1]
    _check_that_it_plans(context, largest)
    sides = {f"{size:,} actions": partial(_dry_run, context, size) for size in sizes}
    medians = interleaved_medians(context.scale.repeats, sides).values()
    seconds = {size: figures["seconds"] for size, figures in zip(sizes, medians, strict=True)}
    comparisons = [
        Comparison(
            f"ms an action, {size:,} against {smallest:,}",
            1000 * seconds[size] / size,
            1000 * seconds[smallest] / smallest,
            2,
            Target("at most", 1.5) if size == largest else None,
        )
        for size in sizes[1:]
    ]
    comparisons.append(
        Comparison(f"seconds, {largest:,} against a limit", seconds[largest], LIMIT_SECONDS, 2, Target("at most", 1))
    )
    notes = [
        "The whole `limna run --test dry-run` process: "
        + ", ".join(f"{seconds[size]:.2f} s for {size:,} actions" for size in sizes)
        + ".",
        f"Each action has a SQL query and reads the table of the one before. One in {JOIN_EVERY} joins it to an "
        f"earlier one. No table exists yet, and each file declares {ACTIONS_PER_FILE} actions.",
        "With a misspelt column in its last action, the largest project fails and names the column.",
    ]
    return Section("dry runs of generated projects", ("measured", "baseline"), comparisons, notes)


def _dry_run(context: Context, actions: int) -> Figures:
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        _write_project(lake, actions, last_column="knots")
        finished = lake.run("--test", "dry-run")
        if any(lake.table_folder(f"t{number + 1}").exists() for number in range(actions)):
            raise BenchError("Limna's dry run made a table")
    return {"seconds": finished.seconds, "peak MiB": mebibytes(finished.peak_bytes)}


def _check_that_it_plans(context: Context, actions: int) -> None:
    """Only by carrying the columns through every action can Limna know that the last one is wrong."""
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        _write_project(lake, actions, last_column=MISSPELT)
        finished = lake.run("--test", "dry-run", status=1)
    if MISSPELT not in finished.errors:
        raise BenchError(f"Limna's dry run failed without naming the column {MISSPELT}\n{finished.errors[-2000:]}")


def _write_project(lake: Lake, actions: int, last_column: str) -> None:
    (lake.folder / "ships").mkdir()
    (lake.folder / "ships" / "ships.csv").write_text(SOURCE_CSV)
    lake.configure("source", SOURCE)
    steps = [_step(number, last_column if number == actions else "knots") for number in range(1, actions + 1)]
    for start in range(0, actions, ACTIONS_PER_FILE):
        lake.configure(f"steps-{start:04}", "".join(steps[start : start + ACTIONS_PER_FILE]))


def _step(number: int, column: str) -> str:
    """An action and its table. Each follows the last, so the graph is as deep as it is large: the hard case."""
    previous, earlier = f"t{number - 1}", f"t{number // 2}"
    if number % JOIN_EVERY:
        ends = f"type = CopyAction, inputId = {previous}, outputId = t{number}"
        sql = f"select mmsi, upper(name) name, {column} + {number} knots, metres from {previous} where metres > 0"
    else:
        ends = f"type = CustomDataFrameAction, inputIds = [{previous}, {earlier}], outputIds = [t{number}]"
        sql = (
            f"select a.mmsi, a.name, greatest(a.{column}, b.knots) knots, b.metres "
            f"from {previous} a join {earlier} b on a.mmsi = b.mmsi"
        )
    return (
        f"dataObjects.t{number} {{ type = DeltaLakeTableDataObject }}\n"
        f'actions.make-t{number} {{ {ends}, transformer.sqlCode = "{sql}" }}\n'
    )
