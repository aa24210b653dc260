//! The further formats as messages of a stream.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::written;
use crate::live::{stream, wait_for_rows};
use crate::support::TestLake;

#[tokio::test]
async fn a_receivers_feed_is_decoded_even_where_a_message_comes_in_two_sendings() {
    let (lake, listener) = (TestLake::new(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let messages =
        json!([{ "type": 1, "mmsi": 1, "lon": 10.5, "lat": 59.25 }, { "type": 5, "mmsi": 1, "shipname": "NORDLYS" }]);
    let log = std::fs::read_to_string(&written(&lake, "ais", messages)[0]).unwrap();
    let source =
        format!("format = nmea\nsource {{ type = TcpSource, connect = \"{}\" }}", listener.local_addr().unwrap());
    lake.configure(&stream("ships", &source, "movingPoint { id = mmsi, time = time, lon = lon, lat = lat }"));
    let server = lake.serve();

    let (mut socket, _) = listener.accept().await.unwrap();
    let (start, last_sentence) = log.split_at(log.rfind('!').unwrap());
    socket.write_all(start.as_bytes()).await.unwrap();
    // Without a time of its own, a message has that of its arrival.
    wait_for_rows(&server, "SELECT lon, lat FROM fixes('ships')", json!([[10.5, 59.25]])).await;
    socket.write_all(last_sentence.as_bytes()).await.unwrap();
    wait_for_rows(&server, "SELECT type, name FROM ships ORDER BY type", json!([[1, null], [5, "NORDLYS"]])).await;

    let before = server.rows("SELECT * FROM ships ORDER BY type").await;
    server.stop();
    assert_eq!(lake.run(&["rebuild", "ships"]).status, 0);
    assert_eq!(lake.rows("SELECT * FROM ships ORDER BY type"), before);
    assert_eq!(lake.rows("SELECT count(*) FROM system.rejects"), json!([[0]]));
}

#[tokio::test]
async fn a_message_is_read_as_its_content_type_says() {
    let lake = TestLake::new();
    let fix = |n: u32| json!({ "vehicle_id": "A", "time": format!("2024-06-03T10:00:0{n}Z"), "lon": n, "lat": 59.5 });
    written(&lake, "tracks", json!([fix(1), fix(2)]));
    let server = lake.serve();
    for (index, (file, media_type)) in [
        ("null.avro", "application/avro"),
        ("wide.xml", "application/xml"),
        ("earth.kml", "application/vnd.google-earth.kml+xml"),
        ("vehicles.pb", "application/x-protobuf"),
    ]
    .into_iter()
    .enumerate()
    {
        let body = std::fs::read(lake.path().join("tracks").join(file)).unwrap();
        let reply =
            server.send("POST", &format!("/api/v1/streams/t{index}"), &[("content-type", media_type)], body).await;
        assert_eq!(reply.status, 200, "{file}: {}", reply.text());
        let fixes = server.rows(&format!("SELECT t, lon FROM fixes('t{index}') ORDER BY t")).await;
        assert_eq!(fixes, json!([["2024-06-03T10:00:01Z", 1.0], ["2024-06-03T10:00:02Z", 2.0]]), "{file}");
    }
}
