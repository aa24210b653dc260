"""An Airbyte source that counts up to the number in plan.txt, and then ends in the way named there."""

import json
import sys
import time
from pathlib import Path
from typing import Any

LOGIN = {"oneOf": [{"properties": {"token": {"type": "string", "airbyte_secret": True}}}]}
FIELDS = {
    "n": {"type": ["null", "integer"]},
    "at": {"type": "string", "format": "date-time"},
    "tags": {"type": "array"},
}
STREAM = {
    "name": "calls",
    "json_schema": {"properties": FIELDS},
    "supported_sync_modes": ["incremental"],
    "source_defined_cursor": True,
}


def say(kind: str, member: str, content: object) -> None:
    print(json.dumps({"type": kind, member: content}), flush=True)


def read(given: dict[str, Any]) -> None:
    last, ending = Path("plan.txt").read_text().split()
    first = given["--state"][0]["stream"]["stream_state"]["n"] + 1 if "--state" in given else 1
    for n in range(first, int(last) + 1):
        at = "soon" if ending == "misfit" else "2026-01-31T12:00:00+02:00"
        say("RECORD", "record", {"stream": "calls", "data": {"n": n, "at": at, "tags": [n], "extra": 1}})
        state = {"stream_descriptor": {"name": "calls"}, "stream_state": {"n": n}}
        say("STATE", "state", {"type": "STREAM", "stream": state})
    match ending:
        case "crash":
            raise ZeroDivisionError
        case "complain":
            message = f"The quota of {given['--config']['login']['token']} is used up"
            say("TRACE", "trace", {"type": "ERROR", "error": {"message": message}})
        case "rubbish":
            print("<html>")
        case "hang":
            time.sleep(600)


def main(verb: str, options: list[str]) -> None:
    given = {name: json.loads(Path(path).read_text()) for name, path in zip(options[::2], options[1::2], strict=True)}
    match verb:
        case "spec":
            say(
                "SPEC",
                "spec",
                {"connectionSpecification": {"properties": {"port": {"type": "integer"}, "login": LOGIN}}},
            )
        case "check":
            works = given["--config"] == {"port": 7, "login": {"token": "open-sesame"}}
            status = {"status": "SUCCEEDED" if works else "FAILED", "message": "No such token"}
            say("CONNECTION_STATUS", "connectionStatus", status)
        case "discover":
            say("CATALOG", "catalog", {"streams": [STREAM]})
        case _:
            read(given)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
