//! A link between a client and its server that a test can stall, cut and listen in on.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Default)]
struct State {
    target: String,
    /// All that clients have sent through it.
    sent: Vec<u8>,
    /// It stalls once that is so long.
    most: usize,
    is_stalled: bool,
    is_up: bool,
    sockets: Vec<TcpStream>,
    cuts: u32,
}

pub struct Relay {
    pub url: String,
    pub port: u16,
    state: Arc<Mutex<State>>,
}

fn pass_on(state: &Mutex<State>, mut client: TcpStream, mut server: TcpStream, cuts: u32) {
    let mut part = vec![0; 64 << 10];
    while let Ok(length @ 1..) = client.read(&mut part) {
        loop {
            let mut state = state.lock().unwrap();
            state.is_stalled = state.sent.len() >= state.most;
            if state.cuts != cuts {
                return;
            } else if !state.is_stalled {
                state.sent.extend(&part[..length]);
                break;
            }
            drop(state);
            std::thread::sleep(Duration::from_millis(10));
        }
        server.write_all(&part[..length]).ok();
    }
    server.shutdown(Shutdown::Both).ok();
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let relay = Self { url: format!("http://127.0.0.1:{port}"), port, state: Arc::default() };
        relay.lead_to(url);
        relay.restore(usize::MAX);
        let shared = Arc::downgrade(&relay.state);
        std::thread::spawn(move || {
            for (client, state) in listener.incoming().flatten().map_while(|client| Some((client, shared.upgrade()?))) {
                let mut known = state.lock().unwrap();
                let Some(Ok(server)) = known.is_up.then(|| TcpStream::connect(&known.target)) else { continue };
                let both =
                    || [&client, &server].map(|own| own.set_nodelay(true).and_then(|()| own.try_clone()).unwrap());
                known.sockets.extend(both());
                let ([mut to_client, mut from_server], cuts) = (both(), known.cuts);
                drop(known);
                std::thread::spawn(move || {
                    std::io::copy(&mut from_server, &mut to_client).ok();
                    to_client.shutdown(Shutdown::Both).ok();
                });
                std::thread::spawn(move || pass_on(&state, client, server, cuts));
            }
        });
        relay
    }

    pub fn lead_to(&self, url: &str) {
        self.state.lock().unwrap().target = url.replace("http://", "");
    }

    /// It passes so many more bytes to the server, and then stalls.
    pub fn restore(&self, bytes: usize) {
        let mut state = self.state.lock().unwrap();
        (state.is_up, state.most, state.is_stalled) = (true, state.sent.len().saturating_add(bytes), false);
    }

    /// Breaks each connection, and takes no new one until it is restored.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        (state.is_up, state.cuts) = (false, state.cuts + 1);
        state.sockets.drain(..).for_each(|own| drop(own.shutdown(Shutdown::Both)));
    }

    pub fn is_stalled(&self) -> bool {
        self.state.lock().unwrap().is_stalled
    }

    pub fn sent(&self) -> Vec<u8> {
        self.state.lock().unwrap().sent.clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
    }
}
