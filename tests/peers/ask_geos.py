"""Seeded geometries, and what GEOS, PROJ, GeographicLib and H3 say of them."""

import json
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h3
import numpy as np
import shapely
from pyproj import Geod, Transformer
from questions import Questions, main

EARTH = Geod(ellps="WGS84")
PAIRS = "FROM shapes a CROSS JOIN shapes b ORDER BY 1, 2"
TESTS = {
    "ST_Intersects": shapely.intersects,
    "ST_Disjoint": shapely.disjoint,
    "ST_Contains": shapely.contains,
    "ST_Within": shapely.within,
    "ST_Covers": shapely.covers,
    "ST_CoveredBy": shapely.covered_by,
    "ST_Crosses": shapely.crosses,
    "ST_Touches": shapely.touches,
    "ST_Overlaps": shapely.overlaps,
    "ST_Equals": shapely.equals,
}
# A place in each, and the metres by which a shift by formula may differ from PROJ's.
SYSTEMS = {
    3857: (139.7, 35.7, 0.01),
    32632: (8.5, 47.4, 0.01),
    32756: (151.2, -33.9, 0.01),
    25832: (10.0, 53.5, 0.01),
    3035: (10.0, 52.0, 0.01),
    2154: (2.35, 48.85, 0.01),
    3413: (-45.0, 75.0, 0.01),
    5070: (-100.0, 40.0, 3),
    2263: (-74.0, 40.7, 10),
    27700: (-0.12, 51.5, 5),
    2056: (7.45, 46.95, 3),
    28992: (6.56, 53.0, 3),
}

Shape = Any


def shapes(dice: random.Random) -> Iterator[Shape]:
    """On a coarse grid, so that many touch, share an edge or pass through a corner."""

    def corner() -> tuple[float, float]:
        return 10 + dice.randrange(9) / 64, 50 + dice.randrange(9) / 64

    def area() -> Shape:
        while (hull := shapely.MultiPoint([corner() for _ in range(4)]).convex_hull).area == 0:
            pass
        return hull

    for _ in range(5):
        yield shapely.Point(corner())
        yield area()
        while not (line := shapely.LineString([corner() for _ in range(3)])).is_simple or line.length == 0:
            pass
        yield line
    yield shapely.MultiPoint([corner(), corner()])
    yield shapely.box(10, 50, 10 + 1 / 8, 50 + 1 / 8) - shapely.box(10 + 1 / 32, 50 + 1 / 32, 10 + 3 / 32, 50 + 3 / 32)
    yield shapely.box(10, 50, 10 + 1 / 32, 50 + 1 / 16) | shapely.box(10 + 1 / 16, 50, 10 + 1 / 8, 50 + 1 / 32)


def write(folder: Path, questions: Questions) -> None:
    dice = random.Random(1)
    drawn = list(shapes(dice))
    features = [
        {"type": "Feature", "properties": {"n": n}, "geometry": own.__geo_interface__} for n, own in enumerate(drawn)
    ]
    (folder / "shapes.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    of_one(drawn, questions)
    of_pairs(drawn, questions)
    of_systems(questions)
    of_cells(dice, questions)
    of_home_ranges(folder, questions)


def around(shape: Shape) -> Callable[[Shape], Shape]:
    """Into metres, on a plane at the shape."""
    plane = f"+proj=aeqd +ellps=WGS84 +lon_0={shape.centroid.x} +lat_0={shape.centroid.y}"
    project = Transformer.from_crs(4326, plane, always_xy=True).transform
    return lambda own: shapely.transform(own.segmentize(0.001), project, interleaved=False)


def of_one(drawn: list[Shape], questions: Questions) -> None:
    def ask(columns: str, answer: Callable[[Shape], list[object]], within: float, share: float = 0) -> None:
        rows = [[n, *answer(own)] for n, own in enumerate(drawn)]
        questions.ask(f"SELECT n, {columns.replace('$', 'geometry')} FROM shapes ORDER BY n", rows, within, share)

    ask(
        "ST_Area($), ST_Length($), ST_X(ST_Centroid($)), ST_Area(ST_ConvexHull($)), ST_Area(ST_Envelope($)), "
        "ST_YMax($), ST_NPoints($), ST_Equals($, ST_GeomFromGeoJSON(ST_AsGeoJSON($))), ST_Equals($, ST_AsText($))",
        lambda own: [
            own.area,
            0 if own.area else own.length,
            own.centroid.x,
            own.convex_hull.area,
            own.envelope.area,
            own.bounds[3],
            int(shapely.get_num_coordinates(own)),
            True,
            True,
        ],
        1e-12,
    )
    ask(
        "ST_LengthSpheroid($), ST_AreaSpheroid($)",
        lambda own: [
            EARTH.geometry_length(own) if own.geom_type == "LineString" else 0,
            around(own)(own).area,
        ],
        1e-6,
        2e-3,
    )
    ask(
        "ST_AreaSpheroid(ST_Buffer($, 700)), ST_AreaSpheroid(ST_Buffer($, -200))",
        lambda own: [around(own)(own).buffer(metres, quad_segs=64).area for metres in (700, -200)],
        1_000,
        3e-3,
    )


def of_pairs(drawn: list[Shape], questions: Questions) -> None:
    def ask(columns: list[str], answer: Callable[[Shape, Shape], list[object]], within: float) -> None:
        rows = [[n, m, *answer(a, b)] for n, a in enumerate(drawn) for m, b in enumerate(drawn)]
        listed = ", ".join(columns).replace("$", "a.geometry, b.geometry")
        questions.ask(f"SELECT a.n AS a, b.n AS b, {listed} {PAIRS}", rows, within)

    def overlaid(a: Shape, b: Shape) -> list[object]:
        return [a.distance(b), (a & b).area, (a | b).area, (a - b).area]

    def metres(a: Shape, b: Shape) -> list[object]:
        on_plane = planes[drawn.index(a)]
        return [on_plane(a).distance(on_plane(b))]

    planes = [around(own) for own in drawn]
    ask([f"{name}($)" for name in TESTS], lambda a, b: [bool(test(a, b)) for test in TESTS.values()], 0)
    ask(
        ["ST_Distance($)", *(f"ST_Area(ST_{name}($))" for name in ("Intersection", "Union", "Difference"))],
        overlaid,
        1e-9,
    )
    ask(["ST_DistanceSpheroid($)"], metres, 0.05)


def of_systems(questions: Questions) -> None:
    for code, (lon, lat, within) in SYSTEMS.items():
        x, y = Transformer.from_crs(4326, code, always_xy=True).transform(lon, lat)
        there, back = f"ST_Transform(ST_Point({lon}, {lat}), 4326, {code})", f"ST_Point({x}, {y}), 'EPSG:{code}', 4326"
        sql = f"SELECT ST_X({there}), ST_Y({there}), ST_DistanceSpheroid(ST_Transform({back}), ST_Point({lon}, {lat}))"
        questions.ask(sql, [[x, y, 0]], within)


def of_cells(dice: random.Random, questions: Questions) -> None:
    places = [(180.0, 0.0), (-179.999, 65.0), (0.0, 90.0), (10.0, -89.9)]
    for lon, lat in places + [(dice.uniform(-180, 180), dice.uniform(-80, 80)) for _ in range(6)]:
        resolution = dice.randrange(4, 10)
        cell = h3.latlng_to_cell(lat, lon, resolution)
        questions.ask(
            f"SELECT cell, ST_H3Parent(cell, 2), ST_Y(ST_H3Center(cell)), cardinality(ST_H3Disk(cell, 2)), "
            f"ST_Intersects(ST_H3Boundary(cell), ST_H3Center(cell)), "
            f"abs(ST_AreaSpheroid(ST_H3Boundary(cell)) / {h3.cell_area(cell, 'm^2')} - 1) < {0.02 + (abs(lat) > 89)} "
            f"FROM (SELECT ST_H3Cell({lon}, {lat}, {resolution}) AS cell)",
            [[cell, h3.cell_to_parent(cell, 2), h3.cell_to_latlng(cell)[0], len(h3.grid_disk(cell, 2)), True, True]],
            1e-9,
        )


def of_home_ranges(folder: Path, questions: Questions) -> None:
    """An animal with two haunts on either side of 180 degrees, against a density that is summed cell by cell."""
    dice = np.random.default_rng(1)
    points = np.concatenate([dice.normal([-900, 0], 300, (150, 2)), dice.normal([1200, 500], 200, (80, 2))])
    points -= points.mean(axis=0)
    places = [EARTH.fwd(180, -17, math.degrees(math.atan2(x, y)), math.hypot(x, y)) for x, y in points]
    lines = [f"fox,{1_700_000_000 + 600 * n},{lon},{lat}\n" for n, (lon, lat, _) in enumerate(places)]
    (folder / "fox.csv").write_text("id,timestamp,lon,lat\n" + "".join(lines))

    def convex(percent: int) -> float:
        nearest = sorted(points, key=lambda point: math.hypot(*point))[: math.ceil(len(points) * percent / 100)]
        return float(shapely.MultiPoint(nearest).convex_hull.area)

    def kernel(percent: int, bandwidth: float) -> float:
        axis = np.arange(-4500, 4500, 15)
        across, up = (np.exp(-0.5 * ((axis - values[:, None]) / bandwidth) ** 2) for values in points.T)
        density = np.sort((across.T @ up).ravel())[::-1]
        return float(15**2 * np.searchsorted(np.cumsum(density), density.sum() * percent / 100))

    reference = math.sqrt(points.var(axis=0, ddof=1).mean()) * len(points) ** (-1 / 6)
    ranges = {
        "convexHomeRange(trip)": convex(100),
        "convexHomeRange(trip, 90)": convex(90),
        "kernelHomeRange(trip)": kernel(95, reference),
        "kernelHomeRange(trip, 50, 120)": kernel(50, 120),
    }
    columns = ", ".join(f"ST_AreaSpheroid({call})" for call in ranges)
    questions.ask(f"SELECT {columns} FROM tracks('fox')", [list(ranges.values())], 0, 0.01)


if __name__ == "__main__":
    main(write)
