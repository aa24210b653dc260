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

#[tokio::test]
async fn a_pushed_blob_is_where_its_headers_say_also_after_a_crash_and_a_rebuild() {
    let lake = TestLake::new();
    let server = lake.serve();
    let push = async |headers: &[(&str, &str)]| {
        server.send("POST", "/api/v1/streams/sounds", headers, &b"OggS\0 a call"[..]).await
    };
    let (time, lon, lat) = (("limna-time", "2026-01-31T14:00:00+02:00"), ("limna-lon", "10.5"), ("limna-lat", "59.5"));
    assert_eq!(push(&[("limna-file", "ugle%C3%B8.ogg"), time, lon, lat]).await.json()["accepted"], 1);
    assert_eq!(push(&[("content-type", "audio/ogg"), time, ("limna-lon", "11"), lat]).await.json()["accepted"], 1);
    assert!(push(&[time, lon]).await.problem(400).contains("go together"));
    assert!(push(&[("limna-time", "noon")]).await.problem(400).contains("a time with its zone"));
    assert!(push(&[lon, ("limna-lat", "91")]).await.problem(400).contains("-90 to 90"));
    assert!(push(&[("content-type", "audio/ogg")]).await.problem(415).contains("Limna-File"));
    server.kill();

    let sql = "SELECT id LIKE 'ugleø.ogg', t, lon, lat, bytes FROM fixes('sounds') ORDER BY lon";
    let expected = serde_json::json!([
        [true, "2026-01-31T12:00:00Z", 10.5, 59.5, 12],
        [false, "2026-01-31T12:00:00Z", 11.0, 59.5, 12]
    ]);
    assert_eq!(lake.rows(sql), expected);
    assert_eq!(lake.run(&["rebuild", "sounds"]).status, 0);
    assert_eq!(lake.rows(sql), expected);
}
