"""A throwaway PostgreSQL server on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from bench.errors import BenchError

# As durable as Limna, with room enough that no page is evicted and no checkpoint falls within a run.
SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": "1GB",
    "wal_buffers": "64MB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "30min",
}
# A subscriber may be held for as long as a backlog takes to write.
FOR_REPLICATION = {"wal_level": "logical", "wal_sender_timeout": "0", "wal_receiver_timeout": "0"}
PATIENCE_SECONDS = 60


def description() -> str:
    version = _run([_programs() / "postgres", "--version"]).strip().removeprefix("postgres (PostgreSQL) ")
    return f"PostgreSQL {version} with {', '.join(f'{name}={value}' for name, value in SETTINGS.items())}."


@contextmanager
def serve(work: Path, more_settings: dict[str, str] | None = None) -> Iterator[str]:
    """Starts an empty server on the file system of `work`, and gives its connection string."""
    with tempfile.TemporaryDirectory(prefix="limna-bench-postgres-", dir=_reachable_folder(work)) as name:
        home = Path(name)
        password, port = _create_cluster(home), _free_port()
        settings = SETTINGS | {"listen_addresses": "127.0.0.1", "port": str(port), "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in (settings | (more_settings or {})).items()]
        conninfo = make_conninfo(
            hostaddr="127.0.0.1", port=port, user="bench", password=password, dbname="postgres", sslmode="disable"
        )
        log_file = home / "log"
        with log_file.open("w") as log:
            command: list[str | Path] = [_programs() / "postgres", "-D", home / "data", *options]
            server = subprocess.Popen(command, stdout=log, stderr=log, **_as_server_user())
        try:
            _wait_until_ready(server, conninfo)
            yield conninfo
        except psycopg.Error as error:
            raise BenchError(f"PostgreSQL failed: {error}\n{log_file.read_text()[-2000:]}") from error
        finally:
            # Immediate shutdown: the data is about to be deleted, so a checkpoint would be wasted.
            server.send_signal(signal.SIGQUIT)
            server.wait()


def _create_cluster(home: Path) -> str:
    """Gives the password, which keeps this machine's other users from acting as the server's user."""
    password, password_file = secrets.token_hex(16), home / "password"
    password_file.write_text(password)
    if account := _server_account():
        for path in (home, password_file):
            os.chown(path, account.pw_uid, account.pw_gid)
    options = ["--username=bench", "--auth=scram-sha-256", f"--pwfile={password_file}", "--locale=C", "--encoding=UTF8"]
    _run([_programs() / "initdb", "-D", home / "data", *options])
    return password


def _wait_until_ready(server: subprocess.Popen[Any], conninfo: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            psycopg.connect(conninfo).close()
            return
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


@cache
def _programs() -> Path:
    folders = []
    if on_path := shutil.which("initdb"):
        folders.append(Path(on_path).resolve().parent)
    if pg_config := shutil.which("pg_config"):
        # Debian's pg_config fails when only the client is installed.
        asked = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True, check=False)
        folders += [Path(line) for line in asked.stdout.splitlines()]
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for folder in folders:
        if (folder / "initdb").exists() and (folder / "postgres").exists():
            return folder
    raise BenchError("PostgreSQL's server was not found: install it (Debian: postgresql) or put its initdb on PATH")


def _server_account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root. Anyone else runs it as themselves."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise BenchError("PostgreSQL cannot run as root, and there is no user postgres or nobody: run as another user")


def _as_server_user() -> dict[str, Any]:
    account = _server_account()
    if account is None:
        return {}
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "cwd": "/"}


def _reachable_folder(work: Path) -> Path:
    """`work`, unless the server's user cannot enter it; then another folder whose fsync costs the same."""
    for folder in (work, Path("/var/tmp"), Path(tempfile.gettempdir())):
        same_file_system = folder.is_dir() and folder.stat().st_dev == work.stat().st_dev
        if same_file_system and subprocess.call(["test", "-x", folder], **_as_server_user()) == 0:
            return folder
    raise BenchError(f"PostgreSQL's user cannot enter {work} or a temporary folder on its disk: choose another --work")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _run(command: list[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **_as_server_user())
    if done.returncode != 0:
        raise BenchError(f"{command[0]} failed: {done.stderr}")
    return str(done.stdout)
