//! Photos, and files that no reader knows.

use serde_json::json;

use super::{import, written};
use crate::pipelines::kit::{assert_tables, python};
use crate::support::{TestLake, assert_mentions};

#[test]
fn a_photo_has_the_place_and_time_of_its_exif_and_an_upright_thumbnail() {
    let lake = TestLake::new();
    let place = json!({ "GPSLatitude": [33, 51, 36], "GPSLatitudeRef": "S", "GPSLongitude": [70, 30, 0], "GPSLongitudeRef": "W" });
    let by_gps = json!({ "GPSLatitude": [1, 0, 0], "GPSLongitude": [2, 0, 0], "GPSDateStamp": "2024:06:13", "GPSTimeStamp": [8, 0, 5] });
    let clock = "2024:06:13 10:00:00";
    written(
        &lake,
        "photos",
        json!([
            { "name": "zoned.jpg", "gps": place, "exif": { "DateTimeOriginal": clock, "OffsetTimeOriginal": "-04:00" }, "image": { "Orientation": 6 } },
            { "name": "gps.png", "gps": by_gps, "exif": { "DateTimeOriginal": clock } },
            { "name": "zeroed.jpg", "gps": { "GPSLatitude": [0, 0, 0], "GPSLongitude": [0, 0, 0] }, "exif": { "DateTimeOriginal": clock } },
            { "name": "bare.webp" },
        ]),
    );
    assert_mentions(&import(&lake, lake.path().join("photos"), &[]).stderr, &["read as UTC", "--time-zone"]);
    assert_tables(
        &lake,
        &[(
            "file, time, lon, lat, width, media_type FROM photos",
            "zoned.jpg 2024-06-13T14:00:00Z -70.5 -33.86 640 image/jpeg; gps.png 2024-06-13T08:00:05Z 2.0 1.0 640 image/png; \
             zeroed.jpg 2024-06-13T10:00:00Z null null 640 image/jpeg; bare.webp null null null 640 image/webp",
        )],
    );

    let url = lake.rows("SELECT thumbnail FROM photos WHERE file = 'zoned.jpg'")[0][0].take();
    let script = "import sys, urllib.request; from PIL import Image
picture = Image.open(urllib.request.urlopen(open(sys.argv[1]).read()))
print(picture.size, picture.getpixel((100, 10))[0] > 200, picture.getpixel((10, 150))[0] > 200)";
    // Turned a quarter clockwise, the red left half is on top.
    assert_eq!(python(script, &lake.write("url", url.as_str().unwrap())), "(120, 160) True False\n");
}

#[test]
fn a_file_that_no_reader_knows_is_kept_and_listed_and_that_is_said() {
    let lake = TestLake::new();
    let ran = lake.import("permit.pdf", "%PDF-1.7\n", &[]);
    assert_mentions(&(ran.stdout + &ran.stderr), &["permit.pdf", "no reader knows", "raw.permit_source"]);
    assert_eq!(
        lake.rows("SELECT name, media_type, bytes, sha256, status FROM raw.permit_source"),
        json!([[
            "permit.pdf",
            "application/pdf",
            9,
            "0716f9264c9fe19f5d7455276107f3ddcc1d3497f63d60689a73558ae8a1bf5e",
            "kept"
        ]])
    );
}
