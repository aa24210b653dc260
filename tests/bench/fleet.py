"""A seeded, simulated fleet. A shorter fleet is exactly the first rows of a longer one."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.answers import Answer

OBJECTS = 5000
CSV_HEADER = "mmsi,timestamp,lon,lat,sog,cog\n"

SEED = 1
START = int(datetime(2024, 6, 1, tzinfo=UTC).timestamp())
SECONDS_BETWEEN_FIXES = 30
LONGITUDES, LATITUDES = (-55, -20), (20, 45)
"""Where the objects start."""
DEGREES_PER_KNOT_SECOND = 1 / 60 / 3600

Integers = NDArray[np.int64]
Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Sweep:
    """One fix of every object, in time order. Scaled to integers, so that sums are exact."""

    mmsi: Integers
    second: Integers
    lon_e5: Integers
    lat_e5: Integers
    sog_e1: Integers
    cog_e1: Integers

    def csv_lines(self) -> list[str]:
        times = np.datetime_as_string(self.second.astype("datetime64[s]"), timezone="UTC")
        columns = (self.mmsi, times, self.lon_e5 / 1e5, self.lat_e5 / 1e5, self.sog_e1 / 10, self.cog_e1 / 10)
        return [
            f"{mmsi},{time},{lon:.5f},{lat:.5f},{sog:.1f},{cog:.1f}\n"
            for mmsi, time, lon, lat, sog, cog in zip(*(column.tolist() for column in columns), strict=True)
        ]


@dataclass(frozen=True)
class Fleet:
    fixes_per_object: int

    @property
    def rows(self) -> int:
        return OBJECTS * self.fixes_per_object

    def sweeps(self) -> Iterator[Sweep]:
        """Ships in the North Atlantic whose speed and rate of turn drift, which gives smooth tracks."""
        random = np.random.default_rng(SEED)
        mmsi = 200_000_000 + random.choice(600_000_000, OBJECTS, replace=False)
        first_second = START + np.sort(random.integers(0, SECONDS_BETWEEN_FIXES, OBJECTS))
        lon = random.uniform(*LONGITUDES, OBJECTS)
        lat = random.uniform(*LATITUDES, OBJECTS)
        cruising_knots = random.uniform(4, 22, OBJECTS)
        course = random.uniform(0, 360, OBJECTS)
        knots, turn = cruising_knots, np.zeros(OBJECTS)
        for fix in range(self.fixes_per_object):
            second = first_second + fix * SECONDS_BETWEEN_FIXES
            yield Sweep(mmsi, second, _scaled(lon, 5), _scaled(lat, 5), _scaled(knots, 1), _scaled(course, 1) % 3600)
            turn = 0.9 * turn + random.normal(0, 0.2, OBJECTS)
            course = (course + turn) % 360
            knots = np.abs(knots + 0.05 * (cruising_knots - knots) + random.normal(0, 0.1, OBJECTS))
            degrees = knots * SECONDS_BETWEEN_FIXES * DEGREES_PER_KNOT_SECOND
            lon = lon + degrees * np.sin(np.radians(course)) / np.cos(np.radians(lat))
            lat = lat + degrees * np.cos(np.radians(course))

    def by_object(self) -> tuple[Integers, Doubles, Doubles]:
        """Seconds, longitudes and latitudes, with a row for each object."""
        columns = np.array([(sweep.second, sweep.lon_e5, sweep.lat_e5) for sweep in self.sweeps()])
        seconds, lon, lat = np.ascontiguousarray(columns.transpose(1, 2, 0))
        return seconds, lon / 1e5, lat / 1e5

    def answer(self) -> Answer:
        """The truth, taken from the simulation itself and so independent of every CSV or JSON reader."""
        first = last = next(self.sweeps())
        second_sum = lon_sum = lat_sum = sog_sum = cog_sum = 0
        for last in self.sweeps():
            second_sum += int(last.second.sum())
            lon_sum += int(last.lon_e5.sum())
            lat_sum += int(last.lat_e5.sum())
            sog_sum += int(last.sog_e1.sum())
            cog_sum += int(last.cog_e1.sum())
        span = int(first.second.min()), int(last.second.max())
        return Answer(self.rows, OBJECTS, *span, second_sum, lon_sum, lat_sum, sog_sum, cog_sum)

    def csv_file(self, work: Path) -> Path:
        """The fleet as a CSV file, written once and kept in `work`."""
        # A change to this file or to NumPy's random numbers makes another fleet.
        recipe = hashlib.sha256(Path(__file__).read_bytes() + np.__version__.encode()).hexdigest()[:8]
        path = work / f"fleet-{self.rows}-{recipe}.csv"
        if not path.exists():
            for stale in work.glob(f"fleet-{self.rows}-*.csv"):
                stale.unlink()
            partial = path.with_suffix(".partial")
            with partial.open("w") as file:
                file.write(CSV_HEADER)
                for sweep in self.sweeps():
                    file.writelines(sweep.csv_lines())
            partial.rename(path)
        return path


def _scaled(values: Doubles, decimals: int) -> Integers:
    return np.array(np.rint(values * 10**decimals), dtype=np.int64)
