"""The hardware that the figures belong to."""

import os
import platform
from pathlib import Path


def description() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{_processor()}, {cores} cores, {memory:.0f} GiB, {platform.system()} {platform.release()}"


def file_system(folder: Path) -> str:
    """Matters because fsync costs nothing on tmpfs."""
    mounts = [line.split() for line in _lines("/proc/mounts")]
    kinds = {point: kind for _, point, kind, *_ in mounts if folder.is_relative_to(point)}
    return kinds[max(kinds, key=len)] if kinds else "an unknown file system"


def _processor() -> str:
    names = (line.partition(":")[2].strip() for line in _lines("/proc/cpuinfo") if line.startswith("model name"))
    return next(names, platform.machine())


def _lines(path: str) -> list[str]:
    return Path(path).read_text().splitlines() if Path(path).exists() else []
