"""The fleet as a file in each text format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.fleet import CSV_HEADER, Fleet, Integers, Sweep

JSON = '{{"mmsi":{0},"timestamp":"{1}","lon":{2},"lat":{3},"sog":{4},"cog":{5}}}'
FEATURE = (
    '{{"type":"Feature","geometry":{{"type":"Point","coordinates":[{2},{3}]}},'
    '"properties":{{"mmsi":{0},"timestamp":"{1}","sog":{4},"cog":{5}}}}}'
)
XML = '<fix mmsi="{0}"><timestamp>{1}</timestamp><lon>{2}</lon><lat>{3}</lat><sog>{4}</sog><cog>{5}</cog></fix>'


@dataclass(frozen=True)
class Layout:
    ending: str
    records: Callable[[Sweep], Iterable[str]]
    start: str = ""
    between: str = "\n"
    end: str = "\n"

    def write(self, fleet: Fleet, folder: Path) -> Path:
        path = folder / f"fleet-{fleet.rows}.{self.ending}"
        with path.open("w") as file:
            for index, sweep in enumerate(fleet.sweeps()):
                file.write((self.between if index else self.start) + self.between.join(self.records(sweep)))
            file.write(self.end)
        return path


def _filled(template: str) -> Callable[[Sweep], Iterable[str]]:
    return lambda sweep: (template.format(*line.rstrip().split(",")) for line in sweep.csv_lines())


def _sentences(sweep: Sweep) -> Iterable[str]:
    """AIS messages of type 1, with the time after the checksum as the US Coast Guard logs it."""
    zeros = np.zeros_like(sweep.mmsi)
    fields: list[tuple[Integers, int]] = [
        (zeros + 1, 6),
        (sweep.mmsi, 32),
        (sweep.sog_e1, 22),
        (zeros, 1),
        (sweep.lon_e5 * 6, 28),
        (sweep.lat_e5 * 6, 27),
        (sweep.cog_e1, 12),
        (zeros, 40),
    ]
    bits = np.hstack([(values[:, None] >> np.arange(width)[::-1]) & 1 for values, width in fields])
    numbers = bits.reshape(len(bits), -1, 6) @ (1 << np.arange(6)[::-1])
    letters = (numbers + np.where(numbers < 40, 48, 56)).astype(np.uint8)
    around = np.bitwise_xor.reduce(np.frombuffer(b"AIVDM,1,1,,A,,0", np.uint8))
    checksums = np.bitwise_xor.reduce(letters, axis=1) ^ around
    for payload, checksum, second in zip(letters, checksums.tolist(), sweep.second.tolist(), strict=True):
        yield f"!AIVDM,1,1,,A,{payload.tobytes().decode()},0*{checksum:02X},{second}"


LAYOUTS = {
    "CSV": Layout("csv", Sweep.csv_lines, CSV_HEADER, "", ""),
    "JSON": Layout("json", _filled(JSON), "[", ",\n", "]"),
    "GeoJSON": Layout("geojson", _filled(FEATURE), '{"type":"FeatureCollection","features":[', ",\n", "]}"),
    "XML": Layout("xml", _filled(XML), "<fixes>", "\n", "</fixes>"),
    "NMEA": Layout("nmea", _sentences),
}
