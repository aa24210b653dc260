//! WebSocket, TCP and polled sources, against servers on loopback.

use std::sync::{Arc, Mutex};

use futures::{SinkExt, StreamExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::{ROLES, stream, time, wait_for_rows};
use crate::pipelines::web::{Answer, Service};
use crate::support::{TestLake, eventually, fixes, free_port};

const NUMBERS: &str = "SELECT array_agg(n ORDER BY n) FROM ships";

fn lake_with(source: &str) -> TestLake {
    let lake = TestLake::new();
    lake.write("config/ships.conf", stream("ships", source, ROLES));
    lake
}

#[tokio::test]
async fn a_websocket_is_greeted_and_opened_again_and_any_json_or_poison_is_kept() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let lake = lake_with(&format!(
        "source {{ type = WebSocketSource, url = \"ws://{}/ais\", send = hello }}",
        listener.local_addr().unwrap()
    ));
    let server = lake.serve();
    let array = format!("[{}]", fixes(2..4).trim().replace('\n', ","));
    for messages in [[fixes([0]), "\u{0}\u{1}[".to_owned()], [fixes([1]).replace(", ", ",\n  "), array]] {
        let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap().to_text().unwrap(), "hello");
        for message in messages {
            socket.send(message.into()).await.unwrap();
        }
        socket.close(None).await.unwrap();
    }
    wait_for_rows(&server, NUMBERS, json!([[[0, 1, 2, 3]]])).await;
    server.stop();
    assert_eq!(lake.run(&["rebuild", "ships"]).status, 0);
    assert_eq!(
        lake.rows("SELECT (SELECT count(*) FROM ships) AS ships, count(*) FROM system.rejects"),
        json!([[4, 1]])
    );
}

#[tokio::test]
async fn lines_are_taken_whole_from_a_tcp_server_however_they_are_cut() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let lake = lake_with(&format!("source {{ type = TcpSource, connect = \"{}\" }}", listener.local_addr().unwrap()));
    let server = lake.serve();
    for text in [fixes(0..3).replace('\n', "\r\n") + "{\"cut\": ", fixes(3..5).trim().to_owned()] {
        let (mut socket, _) = listener.accept().await.unwrap();
        for part in text.as_bytes().chunks(37) {
            socket.write_all(part).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    }
    wait_for_rows(&server, NUMBERS, json!([[[0, 1, 2, 3, 4]]])).await;
    assert_eq!(server.rows("SELECT count(*) FROM system.rejects").await, json!([[1]]));
}

#[tokio::test]
async fn senders_of_csv_connect_side_by_side_each_with_its_header() {
    let port = free_port();
    let lake = lake_with(&format!("format = csv\nsource {{ type = TcpSource, listen = \"127.0.0.1:{port}\" }}"));
    let server = lake.serve();
    wait_for_rows(&server, "SELECT state FROM system.feeds", json!([["running"]])).await;
    let connect = async || TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let (mut first, mut second, at) = (connect().await, connect().await, time(0));
    first.write_all(format!("mmsi,time,lon,lat,n\n1,{at},0,0,1\n").as_bytes()).await.unwrap();
    second.write_all(format!("n,lat,lon,time,mmsi\n2,0,0,{at},2\n").as_bytes()).await.unwrap();
    wait_for_rows(&server, NUMBERS, json!([[[1, 2]]])).await;
    first.write_all(format!("1,{at},0,0,3\n").as_bytes()).await.unwrap();
    wait_for_rows(&server, NUMBERS, json!([[[1, 2, 3]]])).await;
}

#[test]
fn polling_goes_on_from_its_cursor_after_a_kill_and_asks_only_for_news() {
    let published = Arc::new(Mutex::new(5));
    let known = Arc::clone(&published);
    let service = Service::start(move |call| {
        let (next, end) = (
            call.target.split_once("after=").map_or(0, |(_, after)| after.parse::<u32>().unwrap() + 1),
            *known.lock().unwrap(),
        );
        match format!("\"{end}\"") {
            tag if call.header("if-none-match") == tag => Answer::status(304),
            tag => Answer::ok(&format!("[{}]", fixes(next..end.min(next + 2)).trim().replace('\n', ",")))
                .with_header("etag", &tag),
        }
    });
    let url = &service.url;
    let lake = lake_with(&format!(
        r#"source {{ type = HttpSource, url = "{url}/fixes?key=1", every = 20ms, cursorParameter = after, cursorRegex = """[^o]n": (\d+)""" }}"#
    ));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = lake.serve();
        wait_for_rows(&server, NUMBERS, json!([[[0, 1, 2, 3, 4]]])).await;
        eventually("it asks conditionally", async || {
            service.calls().iter().any(|call| call.header("if-none-match") == "\"5\"")
        })
        .await;
        server.kill();
        *published.lock().unwrap() = 8;
        wait_for_rows(&lake.serve(), NUMBERS, json!([[[0, 1, 2, 3, 4, 5, 6, 7]]])).await;
    });
    assert_eq!(service.calls()[1].target, "/fixes?key=1&after=1");
}
