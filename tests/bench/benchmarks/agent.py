"""A PostgreSQL table through an agent, against the same action in the lake's own process."""

import io
import json
from functools import partial

from psycopg.conninfo import conninfo_to_dict

from bench import postgres_fleet, postgres_server, process
from bench.answers import Answer, answer_sql
from bench.context import Context
from bench.errors import BenchError
from bench.measure import Figures, interleaved_medians, mebibytes
from bench.report import Comparison, Section, Target

# The smaller table shows whether memory grows with the rows.
TABLES = {"fleet": 1, "tenth": 10}
PIPELINE = """
    dataObjects.far {{ type = JdbcTableDataObject, connectionId = db, table.name = {table} }}
    dataObjects.near.type = DeltaLakeTableDataObject
    actions.load {{ type = CopyAction, inputId = far, outputId = near, {more} }}
"""


def _load(context: Context, connection: str, table: str, expected: Answer, has_agent: bool) -> Figures:
    with context.scratch() as scratch:
        lake, folder = context.limna.new_lake(scratch), scratch / "agent"
        more = "agentId = quay" if has_agent else ""
        lake.configure("load", PIPELINE.format(table=table, more=more) + ("" if has_agent else connection))
        (lake.folder / "hosting.conf").write_text('allow.hosts = ["127.0.0.1"]')
        folder.mkdir()
        (folder / "agent.conf").write_text(f'{connection}\nallow.objects = ["db:*"]')
        (folder / "token").write_text(lake.add_user("keeper", "admin"))
        with lake.serve() as server:
            options = ["--server", f"http://{server.address}", "--name", "quay", "--token-file", str(folder / "token")]
            with process.start(lake.binary, "agent", *options, "--lake", folder) as agent:
                agent.read_line()
                seconds = lake.run().seconds
                figures = {"seconds": seconds, "agent": mebibytes(agent.stop().peak_bytes)}
            figures["server"] = mebibytes(server.running.stop().peak_bytes)
        asked = process.run(lake.binary, "sql", answer_sql("near"), "--format", "json", "--lake", lake.folder)
        if json.loads(asked.output) != [expected._asdict()]:
            raise BenchError(f"Limna has {asked.output} of {table}, and PostgreSQL {expected}")
    return figures


def run(context: Context) -> Section:
    fleet, figures = context.scale.fleet, {}
    with postgres_server.serve(context.work) as conninfo, postgres_fleet.connect(conninfo) as database:
        postgres_fleet.create_table(database)
        with (
            fleet.csv_file(context.work).open("rb") as file,
            database.cursor() as cursor,
            cursor.copy("COPY fleet FROM STDIN (FORMAT csv, HEADER)") as stream,
        ):
            while part := file.read(io.DEFAULT_BUFFER_SIZE * 128):
                stream.write(part)
        database.execute(f"CREATE TABLE tenth AS SELECT * FROM fleet LIMIT {fleet.rows // TABLES['tenth']}")
        url = "postgres://{user}:{password}@{hostaddr}:{port}/{dbname}".format(**conninfo_to_dict(conninfo))
        connection = f'connections.db {{ type = JdbcTableConnection, url = "{url}" }}'
        for table in TABLES:
            [row] = database.execute(answer_sql(table)).fetchall()
            load = partial(_load, context, connection, table, Answer(*row))
            sides = {"agent": partial(load, True), "direct": partial(load, False)}
            figures[table] = interleaved_medians(context.scale.repeats, sides)
    (own, direct), (small, _) = (figures[table].values() for table in TABLES)
    return Section(
        f"{fleet.rows:,} fixes from PostgreSQL into a table",
        ("through an agent", "direct"),
        [
            Comparison("seconds", own["seconds"], direct["seconds"], 2, Target("at most", 2)),
            Comparison("the server's peak MiB", own["server"], direct["server"], 0),
        ],
        [
            "The time is that of `limna run` on a running server. Database, agent and server share the cores.",
            f"The agent's peak was {own['agent']:.0f} MiB. For a tenth of the rows it was {small['agent']:.0f} MiB, "
            f"and the server's {small['server']:.0f} MiB.",
        ],
    )
