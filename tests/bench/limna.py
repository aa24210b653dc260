"""Limna through its command line, as a user runs it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from bench import process
from bench.answers import Answer, answer_sql
from bench.errors import BenchError
from bench.measure import Figures

CHECKOUT = Path(__file__).resolve().parents[2]
READY = "Listening on http://"


@dataclass(frozen=True)
class Server:
    address: str
    running: process.Running

    def browser_command(self, script: str, *arguments: str) -> tuple[str | Path, ...]:
        return (
            CHECKOUT / "node_modules/.bin/tsx",
            CHECKOUT / "e2e/bench" / script,
            f"http://{self.address}",
            *arguments,
        )

    def measure_in_browser(self, script: str, *arguments: str) -> Figures:
        figures: Figures = json.loads(process.run(*self.browser_command(script, *arguments)).output)
        return figures


@dataclass(frozen=True)
class Lake:
    binary: Path
    folder: Path

    def import_fleet(self, file: Path) -> process.Finished:
        return process.run(self.binary, "import", file, "--name", "fleet", "--lake", self.folder)

    def fleet_answer(self) -> Answer:
        sql = answer_sql("fixes('fleet')", id_column="id", time_column="t")
        [row] = json.loads(process.run(self.binary, "sql", sql, "--format", "json", "--lake", self.folder).output)
        return Answer(**row)

    def configure(self, name: str, text: str) -> None:
        (self.folder / "config" / f"{name}.conf").write_text(text)

    def run(self, *options: str, status: int = 0) -> process.Finished:
        return process.run(self.binary, "run", *options, "--lake", self.folder, status=status)

    def add_user(self, name: str, role: str, ships: Sequence[int] = ()) -> str:
        """Gives their token. `ships` become their attribute `ship`."""
        attributes = [f"--attribute=ship={mmsi}" for mmsi in ships]
        process.run(self.binary, "user", "add", name, "--role", role, *attributes, "--lake", self.folder)
        return process.run(self.binary, "token", "create", "--user", name, "--lake", self.folder).output.strip()

    def table_folder(self, name: str) -> Path:
        return self.folder / "data" / "tables" / name

    @contextmanager
    def serve(self) -> Iterator[Server]:
        """The server is killed when the block ends, unless `running.stop()` has stopped it cleanly."""
        with process.start(self.binary, "serve", "--lake", self.folder, "--listen", "127.0.0.1:0") as running:
            line = running.read_line()
            if not line.startswith(READY):
                raise running.failure(f"printed {line!r} instead of its address")
            try:
                yield Server(line.removeprefix(READY).strip(), running)
            except (BenchError, HTTPException, OSError) as error:
                # The server's own log usually holds the cause.
                raise running.failure(str(error)) from error


@dataclass(frozen=True)
class Limna:
    binary: Path

    def version(self) -> str:
        return process.run(self.binary, "--version").output.strip()

    def new_lake(self, scratch: Path) -> Lake:
        folder = scratch / "lake"
        process.run(self.binary, "init", folder)
        return Lake(self.binary, folder)
