"""Limna's routes."""

import json
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote

from bench.batches import Batch
from bench.errors import BenchError

PATIENCE_SECONDS = 60
BACK_OFF_SECONDS = 0.05


def _bearing(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def timed_request(address: str, path: str, body: object = None, token: str = "") -> tuple[float, bytes]:
    """Milliseconds from connecting until the whole answer is there, and that answer. With a body it is a POST."""
    start, connection = time.perf_counter(), HTTPConnection(address, timeout=10 * PATIENCE_SECONDS)
    connection.request(
        "POST" if body else "GET", f"/api/v1/{path}", json.dumps(body) if body else None, _bearing(token)
    )
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status != HTTPStatus.OK:
        raise BenchError(f"{path} was answered {response.status} {answer.decode()}")
    return 1000 * (time.perf_counter() - start), answer


class Pusher:
    """One keep-alive connection that pushes to the stream `fleet`."""

    def __init__(self, address: str, token: str = "") -> None:
        self.refusals = 0
        self._headers = {"Content-Type": "application/x-ndjson", **_bearing(token)}
        self._connection = HTTPConnection(address, timeout=PATIENCE_SECONDS)
        self._connection.connect()

    def push(self, batch: Batch) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        status, body = self._post(batch)
        while status == HTTPStatus.TOO_MANY_REQUESTS and time.monotonic() < deadline:
            self.refusals += 1
            time.sleep(BACK_OFF_SECONDS)
            status, body = self._post(batch)
        if status != HTTPStatus.OK or json.loads(body)["accepted"] != batch.rows:
            raise BenchError(f"a push of {batch.rows} rows was answered {status} {body}")

    def close(self) -> None:
        self._connection.close()

    def _post(self, batch: Batch) -> tuple[int, str]:
        self._connection.request("POST", "/api/v1/streams/fleet", batch.ndjson, self._headers)
        response = self._connection.getresponse()
        return response.status, response.read().decode()


class Subscription:
    """Is live once constructed: the server subscribes before it sends the headers."""

    def __init__(self, address: str, sql: str, token: str = "") -> None:
        self._connection = HTTPConnection(address, timeout=PATIENCE_SECONDS)
        self._connection.request(
            "GET", f"/api/v1/subscribe?sql={quote(sql)}", headers={"Accept": "text/event-stream", **_bearing(token)}
        )
        self._response = self._connection.getresponse()
        if self._response.status != HTTPStatus.OK:
            raise BenchError(f"subscribing was answered {self._response.status} {self._response.read().decode()}")

    def inserts(self) -> Iterator[list[dict[str, Any]]]:
        """The rows of each event. An empty list stands for a keep-alive, so that a caller can give up waiting."""
        event, data = "", ""
        for raw_line in self._response:
            line = raw_line.decode().rstrip("\r\n")
            field, _, value = line.partition(":")
            if field == "event":
                event = value.strip()
            elif field == "data":
                data += value
            elif not line:
                if data and event != "insert":
                    raise BenchError(f"the subscription sent the event {event!r}: {data[:500]}")
                yield json.loads(data or "[]")
                event, data = "", ""

    def close(self) -> None:
        self._response.close()
        self._connection.close()
