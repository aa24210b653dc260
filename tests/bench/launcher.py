"""Usage: launcher.py USAGE_FILE PROGRAM [ARGUMENT...]. Runs the program and writes "SECONDS PEAK_BYTES".

A child's ru_maxrss starts at the size of the process that started it. The benchmark holds hundreds of megabytes
of request bodies, so it starts programs through this bare interpreter, which holds about ten.
"""

import os
import signal
import sys
import time


def main() -> int:
    usage_file, *command = sys.argv[1:]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ)
    signal.signal(signal.SIGTERM, lambda number, _frame: os.kill(child, number))
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(usage_file, "w") as file:  # noqa: PTH123 (importing pathlib would make this process larger)
        file.write(f"{seconds} {peak_bytes}")
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
