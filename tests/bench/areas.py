"""Seeded fences in the fleet's sea."""

import numpy as np
import pyarrow as pa

from bench import fleet

VERTICES = 64


def ragged(count: int) -> pa.Table:
    """They are concave. However many they are, together they cover about a third of the sea."""
    random, turns = np.random.default_rng(fleet.SEED), np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    outlines = []
    for _ in range(count):
        radii = np.sqrt(1000 / count) * random.uniform(0.2, 0.6) * random.uniform(0.6, 1, VERTICES)
        lon = random.uniform(*fleet.LONGITUDES) + radii * np.cos(turns)
        lat = random.uniform(*fleet.LATITUDES) + radii * np.sin(turns)
        corners = [f"{x} {y}" for x, y in zip(lon, lat, strict=True)]
        outlines.append(f"POLYGON(({','.join([*corners, corners[0]])}))")
    return pa.table({"n": pa.array(range(count)), "outline": pa.array(outlines)})
