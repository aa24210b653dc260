"""Seeded tracks, and what MEOS says of them."""

import itertools
import json
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import shapely
from pymeos import TGeogPointSeq, TGeomPointSeq, TsTzSpan, pymeos_initialize
from pyproj import Geod
from questions import Questions, main

EARTH = Geod(ellps="WGS84")
START = datetime(2026, 1, 1, tzinfo=UTC)
# Whole seconds, since pymeos drops the rest of an argument.
NOON, EVENING = (START + timedelta(seconds=seconds) for seconds in (777, 1501))
FIXES = 30
# Where each group sets out, how far its tracks scatter and step in metres, and how many it has.
GROUPS = {
    "equator": ((0.0, 0.0), 1_500, 400, 8),
    "harbour": ((10.7, 59.9), 1_500, 400, 8),
    "dateline": ((180.0, -17.0), 5_000, 6_000, 5),
    "pole": ((30.0, 89.9), 20_000, 30_000, 5),
    "ocean": ((-150.0, 35.0), 500_000, 900_000, 5),
}
EQUATOR_METRES = (EARTH.inv(0, 0, 1, 0)[2], 1000 * EARTH.inv(0, 0, 0, 0.001)[2])
BAY = shapely.from_wkt(
    "POLYGON((10.68 59.89,10.73 59.892,10.705 59.9,10.725 59.912,10.675 59.908,10.68 59.89),"
    "(10.687 59.896,10.697 59.896,10.695 59.904,10.685 59.903,10.687 59.896))"
)
BUOY = shapely.Point(10.71, 59.905)
TRIPS = "(SELECT id, mpoint(t, lon, lat) AS trip FROM fixes('walks') GROUP BY id)"
PAIRS = f"{TRIPS} a JOIN {TRIPS} b ON split_part(a.id, '-', 1) = split_part(b.id, '-', 1) AND a.id < b.id"

Meos = Any
Fix = tuple[datetime, float, float]


@dataclass(frozen=True)
class Track:
    id: str
    fixes: list[Fix]

    def text(self, scales: tuple[float, float] = (1, 1)) -> str:
        return str([f"POINT({x * scales[0]} {y * scales[1]})@{t}" for t, x, y in self.fixes]).replace("'", "")

    @property
    def earth(self) -> Meos:
        return TGeogPointSeq(self.text())

    @property
    def plane(self) -> Meos:
        return TGeomPointSeq(self.text())

    @property
    def metres(self) -> Meos:
        """True only at the equator."""
        return TGeomPointSeq(self.text(EQUATOR_METRES))

    def slowed(self, times: int) -> "Track":
        return Track(self.id, [(START + (t - START) * times, x, y) for t, x, y in self.fixes])


def walks(dice: random.Random) -> Iterator[Track]:
    for group, ((lon, lat), scatter, step, count) in sorted(GROUPS.items()):
        for number in range(count):
            x, y, _ = EARTH.fwd(lon, lat, dice.uniform(0, 360), dice.uniform(0, scatter))
            time, course, fixes = START + timedelta(seconds=dice.randrange(60)), dice.uniform(0, 360), []
            for index in range(FIXES):
                fixes.append((time, round(x, 7), round(y, 7)))
                time += timedelta(milliseconds=dice.randrange(50_000, 120_000))
                # Never twice in a row, since MEOS drops a fix that adds nothing.
                if index % 7 != number % 5:
                    course += dice.choice([-1, 1]) * dice.uniform(10, 100)
                    x, y, _ = EARTH.fwd(x, y, course, dice.uniform(step / 4, step))
            yield Track(f"{group}-{number}", fixes)


def write(folder: Path, questions: Questions) -> None:
    pymeos_initialize("UTC")
    dice = random.Random(1)
    tracks = list(walks(dice))
    lines = [f"{track.id},{t.isoformat()},{lon},{lat}\n" for track in tracks for t, lon, lat in track.fixes]
    dice.shuffle(lines)
    (folder / "walks.csv").write_text("id,time,lon,lat\n" + "".join(lines))
    of_one(tracks, questions)
    of_lists(tracks, questions)
    of_areas([track for track in tracks if track.id.startswith("harbour")], questions)
    pairs = [(a, b) for a, b in itertools.combinations(tracks, 2) if a.id[:4] == b.id[:4]]
    of_pairs(pairs, questions)


def epoch(time: str) -> str:
    return f"date_part('epoch', {time})"


def of_one(tracks: list[Track], questions: Questions) -> None:
    def ask(columns: str, answer: Callable[[Meos], list[object]], within: float, share: float = 0) -> None:
        rows = [[track.id, *answer(track.earth)] for track in tracks]
        questions.ask(f"SELECT id, {columns} FROM {TRIPS} ORDER BY id", rows, within, share)

    noon, period = f"'{NOON}'", TsTzSpan(lower=NOON, upper=EVENING, upper_inc=True)
    ask(
        f"numInstants(trip), duration(trip), {epoch('startTimestamp(trip)')}, {epoch('endTimestamp(trip)')}",
        lambda own: [
            own.num_instants(),
            own.duration().total_seconds(),
            own.start_timestamp().timestamp(),
            own.end_timestamp().timestamp(),
        ],
        1e-6,
    )
    ask(
        f"length(trip), valueAtTimestamp(cumulativeLength(trip), {noon}), valueAtTimestamp(speed(trip), {noon}), "
        "twAvg(speed(trip)), minValue(speed(trip)), maxValue(speed(trip)), twAvg(cumulativeLength(trip))",
        lambda own: [
            own.length(),
            own.cumulative_length().value_at_timestamp(NOON),
            own.speed().value_at_timestamp(NOON),
            own.speed().time_weighted_average(),
            own.speed().min_value(),
            own.speed().max_value(),
            own.cumulative_length().time_weighted_average(),
        ],
        1e-6,
        1e-6,
    )
    ask(
        "startValue(azimuth(trip)), endValue(azimuth(trip)), twAvg(azimuth(trip)), numSequences(azimuth(trip))",
        lambda own: [
            own.azimuth().start_value(),
            own.azimuth().end_value(),
            own.azimuth().time_weighted_average(),
            own.azimuth().num_sequences(),
        ],
        1e-5,
    )
    ask(
        f"length(atTime(trip, {noon}, '{EVENING}')), numInstants(atTime(trip, {noon}, '{EVENING}'))",
        lambda own: [own.at(period).length(), own.at(period).num_instants()],
        0.01,
        1e-6,
    )
    for track in tracks:
        # As a distance, since degrees of longitude mean little at the pole.
        place = track.earth.value_at_timestamp(NOON)
        theirs = json.loads(track.earth.as_mfjson(with_bbox=False, precision=9))
        questions.ask(
            f"SELECT ST_DistanceSpheroid(valueAtTimestamp(trip, {noon}), '{place.wkt}'),"
            f" CAST(asText(fromMFJSON('{json.dumps(theirs)}')) = asText(trip) AS INT)"
            f" FROM {TRIPS} WHERE id = '{track.id}'",
            [[0, 1]],
            0.01,
        )


def of_lists(tracks: list[Track], questions: Questions) -> None:
    def ask(items: str, columns: str, group: str, answer: Callable[[Track], list[list[float]]], within: float) -> None:
        rows = [[track.id, *row] for track in tracks if track.id.startswith(group) for row in answer(track)]
        listed = f"(SELECT id, unnest({items}) AS own FROM {TRIPS} WHERE id LIKE '{group}%')"
        questions.ask(f"SELECT id, {columns} FROM {listed} ORDER BY 1, 2", rows, within)

    def sampled(track: Track) -> list[list[float]]:
        instants = track.earth.temporal_sample(timedelta(seconds=70), datetime(1970, 1, 1, tzinfo=UTC)).instants()
        return [[own.timestamp().timestamp(), own.value().y] for own in instants]

    def stops(track: Track) -> list[list[float]]:
        found = track.earth.stops(10, timedelta(seconds=70))
        spans = [[own.start_timestamp(), own.end_timestamp()] for own in (found.sequences() if found else [])]
        return [[time.timestamp() for time in span] for span in spans]

    def simplified(track: Track) -> list[list[float]]:
        kept = track.metres.simplify_douglas_peucker(150, synchronized=True)
        return [[time.timestamp()] for time in kept.timestamps()]

    ask("instants(tsample(trip, 70))", f"{epoch('own.t')}, own.lat", "", sampled, 1e-6)
    ask("stops(trip, 10, 70)", f"{epoch('own.start_time')}, {epoch('own.end_time')}", "harbour", stops, 1e-6)
    ask("instants(douglasPeuckerSimplify(trip, 150))", epoch("own.t"), "equator", simplified, 1e-6)


def of_areas(tracks: list[Track], questions: Questions) -> None:
    def ask(columns: str, answer: Callable[[Track], list[object]], within: float) -> None:
        rows = [[track.id, *answer(track)] for track in tracks]
        questions.ask(f"SELECT id, {columns} FROM {TRIPS} WHERE id LIKE 'harbour%' ORDER BY id", rows, within)

    def parts(restricted: Meos) -> list[object]:
        if restricted is None:
            return [None] * 3
        start = restricted.start_timestamp().timestamp()
        return [restricted.duration().total_seconds(), restricted.num_sequences(), start]

    for name, restrict in (("atGeometry", TGeomPointSeq.at), ("minusGeometry", TGeomPointSeq.minus)):
        own = f"{name}(trip, '{BAY.wkt}')"
        columns = f"duration({own}), numSequences({own}), {epoch(f'startTimestamp({own})')}"
        ask(columns, lambda track: parts(restrict(track.plane, BAY)), 1e-3)  # noqa: B023
    ask(f"eIntersects(trip, '{BAY.wkt}')", lambda track: [track.plane.ever_intersects(BAY)], 0)
    ask("ST_Length(trajectory(trip))", lambda track: [track.plane.to_shapely_geometry().length], 1e-12)
    ask(
        f"nearestApproachDistance(trip, '{BUOY.wkt}'), eDwithin(trip, '{BUOY.wkt}', 600)",
        lambda track: [track.earth.nearest_approach_distance(BUOY), track.earth.is_ever_within_distance(BUOY, 600)],
        0.05,
    )


def least_apart(a: Track, b: Track) -> float:
    """By a search along MEOS's positions. Its own turning points are approximate on long steps."""
    a, b = a.slowed(10_000), b.slowed(10_000)
    own, other = a.earth, b.earth

    def metres(seconds: float) -> float:
        here, there = (track.value_at_timestamp(datetime.fromtimestamp(seconds, UTC)) for track in (own, other))
        return float(EARTH.inv(here.x, here.y, there.x, there.y)[2])

    first, last = max(a.fixes[0][0], b.fixes[0][0]), min(a.fixes[-1][0], b.fixes[-1][0])
    times = sorted({t.timestamp() for t, _, _ in a.fixes + b.fixes if first <= t <= last})
    least = min(map(metres, times))
    for low, high in itertools.pairwise(times):
        if min(metres(low), metres(high)) < least + 2 * GROUPS[a.id.split("-")[0]][2]:
            while high - low > 5:
                cut = (high - low) * (3 - math.sqrt(5)) / 2
                low, high = (low, high - cut) if metres(low + cut) < metres(high - cut) else (low + cut, high)
            least = min(least, metres(low))
    return least


def of_pairs(pairs: list[tuple[Track, Track]], questions: Questions) -> None:
    def ask(
        columns: str, ids: str, answer: Callable[[Track, Track], list[object]], within: float, share: float
    ) -> None:
        rows = [[a.id, b.id, *answer(a, b)] for a, b in pairs if a.id.startswith(tuple(ids.split("|")))]
        sql = f"SELECT a.id AS a, b.id AS b, {columns} FROM {PAIRS} WHERE a.id ~ '^({ids})' ORDER BY 1, 2"
        questions.ask(sql, rows, within, share)

    both = "a.trip, b.trip"
    ask(f"frechetDistance({both})", "", lambda a, b: [a.earth.frechet_distance(b.earth)], 0, 1e-6)
    ask(
        f"startValue(tdistance({both})), maxValue(tdistance({both})), duration(tdistance({both}))",
        "",
        lambda a, b: [
            a.earth.distance(b.earth).start_value(),
            a.earth.distance(b.earth).max_value(),
            a.earth.distance(b.earth).duration().total_seconds(),
        ],
        0.01,
        1e-6,
    )
    ask(
        f"nearestApproachDistance({both})",
        "equator|harbour",
        lambda a, b: [a.earth.nearest_approach_distance(b.earth)],
        0.5,
        0,
    )
    # On a plane in metres. For two points on the Earth, MEOS 1.3 has them within any distance.
    ask(
        f"{epoch(f'getTimestamp(nearestApproachInstant({both}))')}, eDwithin({both}, 500)",
        "equator",
        lambda a, b: [
            a.metres.nearest_approach_instant(b.metres).timestamp().timestamp(),
            a.metres.is_ever_within_distance(b.metres, 500),
        ],
        0.001,
        0,
    )
    ask(f"nearestApproachDistance({both})", "dateline-0|pole-0|ocean-0", lambda a, b: [least_apart(a, b)], 0.1, 1e-6)


if __name__ == "__main__":
    main(write)
