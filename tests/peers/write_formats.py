"""Writes files with other programs' libraries, for Limna to read. Prints the names of those that it has made.

Its one argument is a JSON file with `what` (a key of WRITERS), `folder`, and that writer's `items`.
"""

import csv
import json
import subprocess
import sys
import zipfile
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastavro
import geoarrow.pyarrow as geoarrow
import numpy as np
import openpyxl
import pyais
import pyarrow as pa
import pyogrio.raw
import pyproj
import shapely
import simplekml
import xlwt
from geoarrow.pyarrow.io import write_geoparquet_table
from google.protobuf.json_format import ParseDict
from google.transit import gtfs_realtime_pb2
from PIL import ExifTags, Image

Item = dict[str, Any]
COLUMNS = ["vehicle_id", "time", "lon", "lat"]


def instant(fix: Item) -> datetime:
    return datetime.fromisoformat(fix["time"]).astimezone(UTC)


def with_gdal(path: Path, shapes: list[Any], columns: dict[str, list[Any]], **options: object) -> None:
    values = [np.array(column, dtype=object if isinstance(column[0], str) else None) for column in columns.values()]
    kinds = {shape.geom_type for shape in shapes}
    kind = kinds.pop() if len(kinds) == 1 else "Unknown"
    pyogrio.raw.write(str(path), shapely.to_wkb(shapes), values, list(columns), geometry_type=kind, **options)


def zip_up(path: Path, files: list[Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, f"export/{file.name}")


def tracks_for_gis(folder: Path, fixes: list[Item]) -> None:
    ids, times = [fix["vehicle_id"] for fix in fixes], [instant(fix) for fix in fixes]
    for crs in ["EPSG:4326", "EPSG:25832", "EPSG:3857"]:
        project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
        points, name = [shapely.Point(project(fix["lon"], fix["lat"])) for fix in fixes], crs.removeprefix("EPSG:")
        instants = [np.datetime64(time.replace(tzinfo=None), "ms") for time in times]
        with_gdal(folder / f"{name}.gpkg", points, {"vehicle_id": ids, "time": instants}, crs=crs)
        for ending in ["shp", "geojson"]:
            texts = {"vehicle_id": ids, "time": [fix["time"] for fix in fixes]}
            with_gdal(folder / f"{name}.{ending}", points, texts, crs=crs)
        zip_up(folder / f"{name}.zip", [folder / f"{name}.{own}" for own in ["shp", "shx", "dbf", "prj"]])
        column = geoarrow.with_crs(geoarrow.array([point.wkb for point in points]), pyproj.CRS(crs))
        for encoding in ["WKB", "point"]:
            table = pa.table({"vehicle_id": ids, "time": times, "geometry": column})
            write_geoparquet_table(table, folder / f"{name}_{encoding}.parquet", geometry_encoding=encoding)


def tracks_in_tables(folder: Path, fixes: list[Item]) -> None:
    types = ["string", {"type": "long", "logicalType": "timestamp-millis"}, ["null", "double"], "double"]
    fields = [{"name": name, "type": own} for name, own in zip(COLUMNS, types, strict=True)]
    for codec in ["null", "deflate"]:
        with (folder / f"{codec}.avro").open("wb") as file:
            records = [fix | {"time": instant(fix)} for fix in fixes]
            fastavro.writer(file, {"type": "record", "name": "Fix", "fields": fields}, records, codec=codec)

    rows = [COLUMNS] + [[fix["vehicle_id"], instant(fix).replace(tzinfo=None), fix["lon"], fix["lat"]] for fix in fixes]
    old = xlwt.Workbook()
    sheet, as_time = old.add_sheet("Fixes"), xlwt.easyxf(num_format_str="D/M/YY h:mm")
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            sheet.write(y, x, value, *([as_time] if isinstance(value, datetime) else []))
    old.save(str(folder / "old.xls"))
    for name, epoch in [("windows", 1899), ("mac", 1904)]:
        book = openpyxl.Workbook()
        if epoch == 1904:
            book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
        for row in rows:
            book.active.append(row)
        book.save(folder / f"{name}.xlsx")
    values = [
        np.array(column, dtype=own)
        for column, own in zip(zip(*rows[1:], strict=True), ["O", "M8[s]", "d", "d"], strict=True)
    ]
    pyogrio.raw.write(str(folder / "open.ods"), None, values, COLUMNS)

    root = ElementTree.Element("{urn:example}feed", generated="today")
    for fix in fixes:
        report = ElementTree.SubElement(root, "{urn:example}report", vehicle_id=fix["vehicle_id"])
        ElementTree.SubElement(report, "time").text = fix["time"]
        ElementTree.SubElement(report, "position", lon=str(fix["lon"]), lat=str(fix["lat"]))
    ElementTree.ElementTree(root).write(folder / "wide.xml", encoding="utf-16")

    with pa.CompressedOutputStream(str(folder / "lines.jsonl.zst"), "zstd") as packed:
        packed.write("".join(json.dumps(fix) + "\n" for fix in fixes).encode())
    with zipfile.ZipFile(folder / "days.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "These are the fixes of some buses, one file for each.")
        for name, own in groupby(fixes, itemgetter("vehicle_id")):
            lines = [COLUMNS, *([str(fix[column]) for column in COLUMNS] for fix in own)]
            archive.writestr(f"2024/{name}.csv", "".join(",".join(line) + "\n" for line in lines))


def tracks_of_fleets(folder: Path, fixes: list[Item]) -> None:
    earth = simplekml.Kml()
    for name, group in groupby(fixes, itemgetter("vehicle_id")):
        own, track = list(group), earth.newgxtrack(name=name)
        track.newwhen([fix["time"] for fix in own])
        track.newgxcoord([(fix["lon"], fix["lat"], 0) for fix in own])
    earth.save(str(folder / "earth.kml"))
    earth.savekmz(str(folder / "earth.kmz"))

    feed = gtfs_realtime_pb2.FeedMessage()
    feed.header.gtfs_realtime_version = "2.0"
    for number, fix in enumerate(fixes):
        vehicle = feed.entity.add(id=str(number)).vehicle
        vehicle.vehicle.id, vehicle.timestamp = fix["vehicle_id"], int(instant(fix).timestamp())
        vehicle.position.longitude, vehicle.position.latitude = fix["lon"], fix["lat"]
    (folder / "vehicles.pb").write_bytes(feed.SerializeToString())


def tracks(folder: Path, fixes: list[Item]) -> None:
    for write in [tracks_for_gis, tracks_in_tables, tracks_of_fleets]:
        write(folder, fixes)


def track_of_a_logger(folder: Path, fixes: list[Item]) -> None:
    source = folder.with_suffix(".csv")
    with source.open("w", newline="") as file:
        rows = [[fix["lon"], fix["lat"], *instant(fix).strftime("%Y/%m/%d %H:%M:%S").split(), "3d"] for fix in fixes]
        csv.writer(file).writerows([["lon", "lat", "utc_d", "utc_t", "fix"], *rows])
    for kind, name in [
        ("gpx,gpxver=1.0", "old.gpx"),
        ("gpx,gpxver=1.1", "new.gpx"),
        ("gtrnctr,course=0", "activity.tcx"),
        ("gtrnctr", "course.tcx"),
        ("kml,track=1,points=0,lines=0", "track.kml"),
        ("nmea", "receiver.log"),
    ]:
        subprocess.run(["gpsbabel", "-t", "-i", "unicsv", "-f", source, "-o", kind, "-F", folder / name], check=True)


def shapes(folder: Path, items: list[Item]) -> None:
    """Each item is a `name` and a `wkt`, and gets files of that name."""
    for item in items:
        name, shape = item["name"], shapely.from_wkt(item["wkt"])
        for ending, driver in [("shp", "ESRI Shapefile"), ("gpkg", "GPKG"), ("kml", "KML")]:
            with_gdal(folder / f"{name}.{ending}", [shape], {"label": ["Ærø"]}, crs="EPSG:4326", driver=driver)
        table = pa.table({"label": ["Ærø"], "geometry": geoarrow.array([shape.wkb])})
        write_geoparquet_table(table, folder / f"{name}.parquet", geometry_encoding=shape.geom_type.lower())


def ais(folder: Path, messages: list[Item]) -> None:
    lines = [line for own in messages for line in pyais.encode_dict(own, talker_id="AI", sentence_type="VDM")]
    (folder / "ais.nmea").write_text("".join(line + "\r\n" for line in lines))


def workbooks(folder: Path, items: list[Item]) -> None:
    """Each item is a `name` and its `sheets`. A cell `{"time": …}` is a true date."""

    def cell(value: object) -> object:
        return instant(value).replace(tzinfo=None) if isinstance(value, dict) else value

    for item in items:
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in item["sheets"].items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append([cell(value) for value in row])
        book.save(folder / item["name"])


def photos(folder: Path, items: list[Item]) -> None:
    """Each item has a `name`, and EXIF's tags by name in `gps`, `exif` and `image`. The left half is red."""
    for item in items:
        exif = Image.Exif()
        exif.update({ExifTags.Base[tag]: value for tag, value in item.get("image", {}).items()})
        exif[ExifTags.IFD.Exif] = {ExifTags.Base[tag]: value for tag, value in item.get("exif", {}).items()}
        exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS[tag]: value for tag, value in item.get("gps", {}).items()}
        picture = Image.new("RGB", (640, 480), "blue")
        picture.paste("red", (0, 0, 320, 480))
        picture.save(folder / item["name"], exif=exif)


def transit(folder: Path, entities: list[Item]) -> None:
    message = {"header": {"gtfs_realtime_version": "2.0", "timestamp": 1_700_000_000}, "entity": entities}
    (folder / "feed.pb").write_bytes(ParseDict(message, gtfs_realtime_pb2.FeedMessage()).SerializeToString())


def archives(folder: Path, items: list[Item]) -> None:
    """Each item is a `name` and its `files`, each a text or a `[text, times]`."""
    for item in items:
        with zipfile.ZipFile(folder / item["name"], "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in item["files"].items():
                archive.writestr(path, content if isinstance(content, str) else content[0] * content[1])


WRITERS: dict[str, Callable[[Path, list[Item]], None]] = {
    own.__name__: own for own in [tracks, track_of_a_logger, shapes, ais, workbooks, photos, transit, archives]
}

if __name__ == "__main__":
    task = json.loads(Path(sys.argv[1]).read_text())
    target = Path(task["folder"])
    target.mkdir(parents=True, exist_ok=True)
    WRITERS[task["what"]](target, task["items"])
    companions = {".shx", ".dbf", ".prj", ".cpg"}
    print(json.dumps(sorted(file.name for file in target.iterdir() if file.suffix not in companions)))
