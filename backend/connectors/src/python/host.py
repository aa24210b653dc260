"""Runs one PythonTransformer. Limna starts it with the paths of the call, the input and the output."""

import json
import linecache
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any


def leave_with_limna() -> None:
    """Standard input closes when Limna ends, even if it is killed."""
    os.read(0, 1)
    os._exit(1)


def main(call_path: str, input_path: str, output_path: str) -> None:
    threading.Thread(target=leave_with_limna, daemon=True).start()
    try:
        import pyarrow as pa
    except ImportError:
        sys.exit(f"{sys.executable} has no pyarrow. Install it, or name another Python in global.python.")

    call = json.loads(Path(call_path).read_text(encoding="utf-8"))
    name, code = call["name"], call["code"]
    # So that a traceback shows the lines of code that is in no file.
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    table = pa.ipc.open_stream(pa.memory_map(input_path)).read_all()
    module: dict[str, Any] = {"__name__": "transformer"}
    try:
        exec(compile(code, name, "exec"), module)
        if not callable(module.get("transform")):
            sys.exit("The code has no function transform(table, options). Define it.")
        result = module["transform"](table, call["options"])
    except Exception as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        sys.exit(1)

    if type(result).__module__.startswith("pandas"):
        result = pa.Table.from_pandas(result, preserve_index=False)
    elif hasattr(result, "__arrow_c_stream__"):
        result = pa.table(result)
    else:
        sys.exit(f"transform gave a {type(result).__name__}. Return a pyarrow.Table or a data frame.")
    with pa.ipc.new_stream(output_path, result.schema) as writer:
        writer.write_table(result, max_chunksize=65_536)


if __name__ == "__main__":
    main(*sys.argv[1:])
