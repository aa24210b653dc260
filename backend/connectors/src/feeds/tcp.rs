//! Lines over TCP, from one server or from any number of senders.

use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use limna_model::settings::TcpSource;
use limna_model::{Context, Format, Result};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::{Source, broken};

pub(super) const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// A longer one is passed on in pieces, which become rejects.
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_SENDERS: usize = 1_024;
const QUEUED_LINES: usize = 1_024;
const READ_BYTES: usize = 64 << 10;

type Sender = mpsc::Sender<Result<Bytes, String>>;

pub(super) async fn connect(address: &str) -> Result<TcpStream> {
    let connecting = tokio::time::timeout(CONNECT_WITHIN, TcpStream::connect(address)).await;
    let stream = connecting
        .map_err(|_| broken(address, "it did not answer in time"))?
        .map_err(|cause| broken(address, cause))?;
    notice_a_dead_peer(&stream);
    Ok(stream)
}

/// Limna never writes, so without this a peer that has lost power would look silent for ever.
fn notice_a_dead_peer(stream: &TcpStream) {
    socket2::SockRef::from(stream)
        .set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(Duration::from_secs(30)))
        .ok();
}

pub(super) struct Lines {
    settings: TcpSource,
    format: Option<Format>,
    lines: Option<mpsc::Receiver<Result<Bytes, String>>>,
    reading: JoinSet<()>,
}

impl Lines {
    /// For CSV, each connection's first line is put before each of its messages. NMEA is cut between its messages.
    pub(super) fn new(settings: &TcpSource, format: Option<Format>) -> Self {
        Self { settings: settings.clone(), format, lines: None, reading: JoinSet::new() }
    }

    fn address(&self) -> &str {
        self.settings.connect.as_ref().or(self.settings.listen.as_ref()).map_or("", String::as_str)
    }
}

/// Gives the reason why it ended. A last line without its end is passed on too.
async fn read(mut stream: TcpStream, format: Option<Format>, lines: &Sender) -> String {
    let (mut unread, mut header) = (BytesMut::new(), None::<Bytes>);
    loop {
        unread.reserve(READ_BYTES);
        let ending = match stream.read_buf(&mut unread).await {
            Ok(0) => Some("the other side closed it".to_owned()),
            Ok(_) => None,
            Err(cause) => Some(cause.to_string()),
        };
        let whole = match unread.iter().rposition(|&byte| byte == b'\n') {
            _ if ending.is_some() => unread.len(),
            None if unread.len() > MAX_LINE_BYTES => unread.len(),
            Some(end) if format == Some(Format::Nmea) && end < MAX_LINE_BYTES => {
                limna_formats::whole_messages(&unread[..=end])
            }
            end => end.map_or(0, |end| end + 1),
        };
        let mut block = unread.split_to(whole).freeze();
        if format == Some(Format::Csv) && !block.is_empty() {
            let header = header.get_or_insert_with(|| {
                block.split_to(block.iter().position(|&byte| byte == b'\n').map_or(block.len(), |end| end + 1))
            });
            if !block.is_empty() {
                lines.send(Ok([&header[..], &block].concat().into())).await.ok();
            }
        } else if format == Some(Format::Nmea) {
            if !block.trim_ascii().is_empty() {
                lines.send(Ok(block)).await.ok();
            }
        } else {
            for line in block.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
                lines.send(Ok(block.slice_ref(line))).await.ok();
            }
        }
        if let Some(ending) = ending {
            return ending;
        }
    }
}

async fn accept(listener: TcpListener, format: Option<Format>, lines: Sender) {
    let mut senders = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = senders.join_next() => {}
            accepted = listener.accept(), if senders.len() < MAX_SENDERS => match accepted {
                Ok((stream, _)) => {
                    let lines = lines.clone();
                    notice_a_dead_peer(&stream);
                    senders.spawn(async move { read(stream, format, &lines).await });
                }
                // Such as too many open files. The senders that it has stay.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

#[async_trait]
impl Source for Lines {
    async fn connect(&mut self) -> Result<Vec<String>> {
        let ((sender, lines), format, address) = (mpsc::channel(QUEUED_LINES), self.format, self.address().to_owned());
        if self.settings.listen.is_some() {
            let listener = TcpListener::bind(&address).await.could_not(format_args!("listen at {address}"))?;
            self.reading.spawn(accept(listener, format, sender));
        } else {
            let stream = connect(&address).await?;
            self.reading.spawn(async move { drop(sender.send(Err(read(stream, format, &sender).await)).await) });
        }
        self.lines = Some(lines);
        Ok(Vec::new())
    }

    async fn receive(&mut self) -> Result<Bytes> {
        let next = self.lines.as_mut().ok_or("it is not connected").or_bug()?.recv().await;
        next.ok_or("its reader is gone").or_bug()?.map_err(|cause| broken(self.address(), cause))
    }
}
