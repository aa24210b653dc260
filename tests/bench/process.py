"""Child processes whose time and peak memory are measured, and which never outlive their `with` block."""

import os
import select
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError

LAUNCHER = Path(__file__).with_name("launcher.py")
PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Finished:
    output: str
    errors: str
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Running:
    command: str
    launcher: subprocess.Popen[str]
    usage_file: Path
    error_file: Path

    def read_line(self) -> str:
        output = self.launcher.stdout
        if output is None or not select.select([output], [], [], PATIENCE_SECONDS)[0]:
            raise self.failure(f"printed nothing in {PATIENCE_SECONDS} s")
        return str(output.readline())

    def wait(self, status: int = 0) -> Finished:
        try:
            output, _ = self.launcher.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end in {PATIENCE_SECONDS} s") from None
        if self.launcher.returncode != status:
            raise self.failure(f"ended with status {self.launcher.returncode}, not {status}")
        seconds, peak_bytes = self.usage_file.read_text().split()
        return Finished(output, self.error_file.read_text(errors="replace"), float(seconds), int(peak_bytes))

    def pid(self) -> int:
        return int(Path(f"/proc/{self.launcher.pid}/task/{self.launcher.pid}/children").read_text())

    def _own_file(self, name: str) -> str:
        return Path(f"/proc/{self.pid()}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """So far, on Linux."""
        user, system = self._own_file("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        return int(self._own_file("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def stop(self) -> Finished:
        self.launcher.terminate()
        return self.wait()

    def failure(self, what: str) -> BenchError:
        last_words = self.error_file.read_text(errors="replace")[-2000:]
        return BenchError(f"{self.command}: {what}\n{last_words}".rstrip())


@contextmanager
def start(*command: str | Path) -> Iterator[Running]:
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory(prefix="limna-bench-") as folder:
        usage_file, error_file = Path(folder, "usage"), Path(folder, "stderr")
        with (
            error_file.open("w") as errors,
            subprocess.Popen(
                [sys.executable, "-I", "-S", str(LAUNCHER), str(usage_file), *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                # A group of their own, so that the launcher and the program can be killed together.
                process_group=0,
            ) as launcher,
        ):
            try:
                yield Running(shlex.join(words), launcher, usage_file, error_file)
            finally:
                if launcher.poll() is None:
                    os.killpg(launcher.pid, signal.SIGKILL)


def run(*command: str | Path, status: int = 0) -> Finished:
    with start(*command) as running:
        return running.wait(status)
