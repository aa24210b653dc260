"""Many users who query and watch maps while a feed comes in, against one who does the same alone."""

import json
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bench.batches import Batch, read_batches
from bench.context import Context
from bench.errors import BenchError
from bench.fleet import OBJECTS, SECONDS_BETWEEN_FIXES, START
from bench.limna_http import Pusher, Subscription, timed_request
from bench.report import Comparison, Section

USERS = 50
BATCH_ROWS, BATCHES_PER_SECOND = 200, 5
PAUSE_SECONDS = 5
"""The mean time between one user's questions."""
VIEW = """dataObjects.ours {
  type = ViewDataObject
  inputId = fleet
  zone = application
  filters = [{ type = AttributeFilter, column = mmsi, attribute = ship }]
  masks = [{ type = HideMask, columns = [cog] }]
}"""


@dataclass(frozen=True)
class User:
    token: str
    ships: frozenset[int]


@dataclass
class Shift:
    """One stretch of the feed, and the times that it gave."""

    address: str
    batches: list[Batch]
    fixes_per_ship: int
    """Of the history."""
    sent_at: list[float] = field(default_factory=list)
    milliseconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def percentile(self, kind: str, rank: int) -> float:
        return float(np.percentile(self.milliseconds[kind], rank))

    def feed(self, token: str) -> None:
        with closing(Pusher(self.address, token)) as pusher:
            start = time.perf_counter()
            for number, batch in enumerate(self.batches):
                time.sleep(max(0, start + number / BATCHES_PER_SECOND - time.perf_counter()))
                self.sent_at.append(time.perf_counter())
                pusher.push(batch)
                self.milliseconds["push"].append(1000 * (time.perf_counter() - self.sent_at[-1]))
            if pusher.refusals:
                raise BenchError(f"{pusher.refusals} pushes were refused")

    def watch(self, subscription: Subscription, awaited: list[tuple[int, int]]) -> None:
        """`awaited` has the ship and the batch of each row that is this user's, in their order."""
        with closing(subscription):
            inserts, seen = subscription.inserts(), 0
            while seen < len(awaited):
                ships = [row["mmsi"] for row in next(inserts)]
                if ships != [ship for ship, _ in awaited[seen : seen + len(ships)]]:
                    raise BenchError("a subscriber got other rows than those of their ships")
                if ships:
                    self.milliseconds["live fix"].append(1000 * (time.perf_counter() - self.sent_at[awaited[seen][1]]))
                seen += len(ships)

    def work(self, user: User, until: float) -> None:
        """Asks for the lake's state each second, as the workbench does, and now and then a question."""
        chance = random.Random(min(user.ships))
        time.sleep(chance.random())
        while (start := time.perf_counter()) < until:
            self.milliseconds["lake's state"].append(timed_request(self.address, "lake", token=user.token)[0])
            if chance.random() < 1 / PAUSE_SECONDS:
                chance.choice([self._query, self._map_chunk])(user, chance)
            time.sleep(max(0, start + 1 - time.perf_counter()))

    def _query(self, user: User, chance: random.Random) -> None:
        fixes = chance.randint(self.fixes_per_ship // 2, self.fixes_per_ship)
        end = f"to_timestamp_seconds({START + fixes * SECONDS_BETWEEN_FIXES})"
        sql = f"SELECT mmsi, count(*) AS fixes, avg(sog) AS sog FROM ours WHERE timestamp < {end} GROUP BY mmsi"
        milliseconds, answer = timed_request(self.address, "sql", {"sql": sql}, user.token)
        if {row["mmsi"]: row["fixes"] for row in json.loads(answer)} != dict.fromkeys(user.ships, fixes):
            raise BenchError(f"{sql} gave other counts than the simulation")
        self.milliseconds["query"].append(milliseconds)

    def _map_chunk(self, user: User, chance: random.Random) -> None:
        first = START + chance.randrange(self.fixes_per_ship * SECONDS_BETWEEN_FIXES - 900)
        request = {
            "sql": "SELECT *, NULL AS color, NULL AS size, NULL AS label FROM fixes('ours')",
            "period": [first * 10**6, (first + 900) * 10**6],
            "area": [-70, 10, -10, 55],
            "maxGapSeconds": 300,
            "mostFixes": 100_000,
            "zoom": 4,
        }
        milliseconds, answer = timed_request(self.address, "map/fixes", request, user.token)
        if {int(str(ship)) for ship in pa.ipc.open_stream(answer).read_all()["id"].to_pylist()} != user.ships:
            raise BenchError("a map had other ships than its user's")
        self.milliseconds["map chunk"].append(milliseconds)

    def run(self, users: list[User], feeder: str) -> None:
        rows = [(mmsi, number) for number, batch in enumerate(self.batches) for mmsi, _ in batch.keys()]  # noqa: SIM118
        awaited = [[row for row in rows if row[0] in user.ships] for user in users]
        subscriptions = [Subscription(self.address, "SELECT * FROM ours", user.token) for user in users]
        until = time.perf_counter() + len(self.batches) / BATCHES_PER_SECOND
        with ThreadPoolExecutor(2 * len(users) + 1) as pool:
            jobs = [pool.submit(self.feed, feeder)]
            jobs += [pool.submit(self.watch, *own) for own in zip(subscriptions, awaited, strict=True)]
            jobs += [pool.submit(self.work, user, until) for user in users]
            for job in jobs:
                job.result()


def run(context: Context) -> Section:
    history, seconds = context.scale.fleet_start, max(30, 3 * context.scale.feed_seconds)
    first, count = history.rows // BATCH_ROWS, seconds * BATCHES_PER_SECOND
    batches = read_batches(context.scale.fleet.csv_file(context.work), BATCH_ROWS, first + 2 * count)[first:]
    ships = next(history.sweeps()).mmsi.tolist()
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        lake.import_fleet(history.csv_file(context.work))
        lake.configure("ours", VIEW)
        feeder = lake.add_user("feeder", "engineer")
        with lake.serve() as server:
            fleets = [ships[number::USERS] for number in range(USERS)]
            users = [User(lake.add_user(f"u{own[0]}", "viewer", own), frozenset(own)) for own in fleets]
            alone, team = (
                Shift(server.address, own, history.fixes_per_object) for own in (batches[:count], batches[count:])
            )
            alone.run(users[:1], feeder)
            used = server.running.cpu_seconds()
            team.run(users, feeder)
            cores, memory = (server.running.cpu_seconds() - used) / seconds, server.running.resident_bytes() / 2**20
    comparisons = [
        Comparison(f"p{rank} ms, {kind}", team.percentile(kind, rank), alone.percentile(kind, rank), 1)
        for kind in ("query", "map chunk", "live fix", "lake's state", "push")
        for rank in (50, 99)
    ]
    counts = ", ".join(f"{kind} {len(own):,}" for kind, own in sorted(team.milliseconds.items()))
    notes = [
        f"Each user has {OBJECTS // USERS} ships of {history.rows:,} fixes, a subscription, and a question about every "
        f"{PAUSE_SECONDS} seconds. The feed has {BATCH_ROWS * BATCHES_PER_SECOND:,} rows a second for {seconds} s.",
        f"No request failed, and each answer had just its user's ships. Timed with {USERS} users: {counts}.",
        f"The server took {cores:.2f} cores and {memory:,.0f} MiB. The clients ran on the same machine.",
    ]
    return Section("users of a hosted lake during intake", (f"{USERS} users", "1 user"), comparisons, notes)
