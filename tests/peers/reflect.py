"""Prints what SQLAlchemy finds out about a table, as tools built on it do before they query."""

import json
import sys
from pathlib import Path

import sqlalchemy


def main() -> None:
    asked = json.loads(Path(sys.argv[1]).read_text())
    engine = sqlalchemy.create_engine(asked["url"].replace("postgres://", "postgresql+psycopg://"))
    inspector, schema = sqlalchemy.inspect(engine), asked["schema"]
    [name] = inspector.get_table_names(schema)
    table = sqlalchemy.Table(name, sqlalchemy.MetaData(), schema=schema, autoload_with=engine)
    described = "SELECT column_name, data_type, udt_name FROM information_schema.columns WHERE table_schema = :schema"
    keys = "SELECT constraint_name FROM information_schema.key_column_usage WHERE table_schema = :schema"
    with engine.connect() as connection:
        matches = [
            connection.scalar(
                sqlalchemy.select(sqlalchemy.func.count()).where(table.c.master.contains(part, autoescape=True))
            )
            for part in ("u", "_", "/", "\\")
        ]
        found = {
            "has_schema": schema in inspector.get_schema_names(),
            "columns": [[own.name, repr(own.type), own.nullable] for own in table.columns],
            "keys": [len(table.primary_key), len(table.foreign_keys), len(table.indexes)],
            "standard": [
                sorted(list(row) for row in connection.execute(sqlalchemy.text(sql), {"schema": schema}))
                for sql in (described, keys)
            ],
            "matches": matches,
        }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
