"""Whether search and pages stay as quick in a lake with ten times the data objects."""

import json
import random
from functools import partial
from statistics import median
from urllib.parse import urlencode

from bench.context import Context
from bench.errors import BenchError
from bench.limna import Lake
from bench.limna_http import timed_request
from bench.measure import Figures, interleaved_medians
from bench.report import Comparison, Section, Target

OBJECTS_PER_FEED = 10
ASKED = 100
ASKED_IN_BROWSER = 15
WORDS_PER_PAGE = 150
COLUMNS = ("mmsi", "seen_at", "lon", "lat", "knots", "course", "draught", "destination")
EVERYWHERE = "draught"


def run(context: Context) -> Section:
    small, large = context.scale.catalog_objects
    sides = {f"{objects:,} objects": partial(_measure, context, objects) for objects in (small, large)}
    of_small, of_large = interleaved_medians(context.scale.repeats, sides).values()
    once = ("first page after a start", "dry run for inherited descriptions")
    comparisons = [
        Comparison(f"ms, {name}", of_large[name], of_small[name], 2, None if name in once else Target("at most", 2))
        for name in of_large
    ]
    notes = [
        f"Each object has {len(COLUMNS)} columns and a page of {WORDS_PER_PAGE} words, and nine in ten an action.",
        f"A figure is the median over {ASKED} objects, or {ASKED_IN_BROWSER} in Chromium. Each search for a name must "
        "find that object first, and each page must have its own text and its inherited descriptions.",
    ]
    return Section("search and pages", (f"{large:,} objects", f"{small:,} objects"), comparisons, notes)


def _measure(context: Context, objects: int) -> Figures:
    with context.scratch() as scratch:
        lake = context.limna.new_lake(scratch)
        ids = random.Random(2).sample(_write_project(lake, objects), min(ASKED, objects))
        with lake.serve() as server:
            first, _ = timed_request(server.address, "catalog/pages/index")
            survey, report = timed_request(server.address, "catalog/check")
            if json.loads(report)["faults"]:
                raise BenchError(f"The generated catalog has faults: {report[:500]!r}")
            asked = [_ask(server.address, name, objects) for name in ids]
            return {
                **{figure: median(own[figure] for own in asked) for figure in asked[0]},
                **server.measure_in_browser("catalog.ts", *ids[:ASKED_IN_BROWSER]),
                "first page after a start": first,
                "dry run for inherited descriptions": survey,
            }


def _ask(address: str, name: str, objects: int) -> Figures:
    misspelt = name[:3] + name[4] + name[3] + name[5:]
    by_name, found = timed_request(address, f"catalog/search?{urlencode({'q': misspelt})}")
    if [hit["link"]["name"] for hit in json.loads(found)["hits"][:1]] != [name]:
        raise BenchError(f"A search for {misspelt} did not find {name} first")
    by_column, found = timed_request(address, f"catalog/search?q={EVERYWHERE}")
    if json.loads(found)["total"] != objects:
        raise BenchError(f"A search for {EVERYWHERE} found {json.loads(found)['total']} of {objects} objects")
    page_millis, answer = timed_request(address, f"catalog/pages/dataObjects/{name}")
    page = json.loads(answer)
    if name not in page["blocks"][0]["html"] or [bool(own["html"]) for own in page["columns"]] != [True] * len(COLUMNS):
        raise BenchError(f"The page of {name} lacks its text or a column's description")
    return {"search for a name with a typo": by_name, "search that finds all": by_column, "page": page_millis}


def _write_project(lake: Lake, objects: int) -> list[str]:
    """Chains of tables, each from a folder of its own. The vocabulary grows with the lake, as a real one does."""
    chance = random.Random(1)

    def word(syllables: int) -> str:
        return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(syllables))

    ids, vocabulary = [word(5) for _ in range(objects)], [word(3) for _ in range(4 * objects)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    words = iter(chance.choices(vocabulary, weights, k=objects * WORDS_PER_PAGE))
    pages, schema = lake.folder / "catalog-docs" / "dataObjects", ", ".join(f"{name} string" for name in COLUMNS)
    pages.mkdir()
    for start in range(0, objects, OBJECTS_PER_FEED):
        feed = ids[start : start + OBJECTS_PER_FEED]
        entries = [f'dataObjects.{feed[0]} {{ type = CsvFileDataObject, path = {feed[0]}, schema = "{schema}" }}']
        for place, name in enumerate(feed):
            text = " ".join(next(words) for _ in range(WORDS_PER_PAGE))
            described = "".join(f"@column {column} As it was reported.\n" for column in COLUMNS if place == 0)
            (pages / f"{name}.md").write_text(
                f"---\ntags: [feed]\n---\n{name}, of [[{feed[0]}]]: {text}\n\n{described}"
            )
            if place:
                entries += [
                    f"dataObjects.{name} {{ type = DeltaLakeTableDataObject }}",
                    f"actions.make-{name} {{ type = CopyAction, inputId = {feed[place - 1]}, outputId = {name} }}",
                ]
        lake.configure(feed[0], "\n".join(entries))
    return ids
