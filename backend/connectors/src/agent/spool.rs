//! A stream's messages on an agent's disk, from when its source gives them until the server has them. All of this blocks.

use std::path::Path;

use bytes::{Buf, Bytes};
use limna_model::{Context, Error, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};

const KEEP: &str = "keep a stream's messages on disk";
const FRAMED_BYTES: usize = 4 << 20;
/// The server stores those that are not lines one by one, and is to answer soon.
const FRAMED_MESSAGES: usize = 2_000;
const TABLES: &str = "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS messages (number INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);";

pub struct MessageSpool {
    /// Its numbers start anew if its file is lost, and this tells the server so.
    pub id: String,
    /// With the bytes of its messages.
    database: Mutex<(Connection, u64)>,
}

impl MessageSpool {
    pub fn open(path: &Path) -> Result<Self> {
        let opening = || {
            let database = Connection::open(path)?;
            database.execute_batch(TABLES)?;
            database
                .execute("INSERT OR IGNORE INTO facts VALUES ('id', ?)", [uuid::Uuid::new_v4().simple().to_string()])?;
            let id = database.query_row("SELECT value FROM facts WHERE name = 'id'", [], |row| row.get(0))?;
            let bytes: i64 =
                database.query_row("SELECT coalesce(sum(length(body)), 0) FROM messages", [], |row| row.get(0))?;
            Ok::<_, rusqlite::Error>(Self { id, database: Mutex::new((database, bytes.unsigned_abs())) })
        };
        opening().could_not(format_args!("open {}", path.display()))
    }

    pub fn bytes(&self) -> u64 {
        self.database.lock().1
    }

    pub fn cursor(&self, owner: &str) -> Result<Option<String>> {
        let found =
            self.database.lock().0.query_row("SELECT value FROM facts WHERE name = ?", [owner], |row| row.get(0));
        found.optional().could_not(KEEP)
    }

    /// Both or neither are durable when it returns.
    pub fn add(&self, message: Option<&[u8]>, owner: &str, cursor: Option<&str>) -> Result<()> {
        let (database, bytes) = &mut *self.database.lock();
        let mut adding = || {
            let both = database.transaction()?;
            message.map(|body| both.execute("INSERT INTO messages (body) VALUES (?)", [body])).transpose()?;
            cursor
                .map(|cursor| both.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [owner, cursor]))
                .transpose()?;
            both.commit()
        };
        adding().could_not(KEEP).map(|()| *bytes += message.map_or(0, |own| own.len() as u64))
    }

    /// The number of the oldest, and that one with those after it, each behind its length.
    pub fn oldest(&self) -> Result<Option<(u64, Bytes)>> {
        let (database, _) = &*self.database.lock();
        let reading = || {
            let (mut query, mut first, mut framed) =
                (database.prepare("SELECT number, body FROM messages ORDER BY number LIMIT ?")?, None, Vec::new());
            let mut rows = query.query([FRAMED_MESSAGES as i64])?;
            while let Some(row) = rows.next()?.filter(|_| framed.len() < FRAMED_BYTES) {
                let (number, body): (i64, Vec<u8>) = (row.get(0)?, row.get(1)?);
                first.get_or_insert(number.unsigned_abs());
                framed.extend((body.len() as u32).to_le_bytes().into_iter().chain(body));
            }
            Ok::<_, rusqlite::Error>(first.map(|first| (first, framed.into())))
        };
        reading().could_not(KEEP)
    }

    pub fn forget_through(&self, number: u64) -> Result<()> {
        let (database, bytes) = &mut *self.database.lock();
        let forgetting = || {
            let mut query = database.prepare("DELETE FROM messages WHERE number <= ? RETURNING length(body)")?;
            query.query_map([number.cast_signed()], |row| row.get::<_, i64>(0))?.sum::<Result<i64, _>>()
        };
        forgetting().could_not(KEEP).map(|freed| *bytes = bytes.saturating_sub(freed.unsigned_abs()))
    }
}

/// The messages of [`MessageSpool::oldest`].
pub fn unframe(mut framed: Bytes) -> Result<Vec<Bytes>> {
    let mut messages = Vec::new();
    while !framed.is_empty() {
        let length = framed.try_get_u32_le().ok().map(|own| own as usize).filter(|own| *own <= framed.len());
        messages.push(
            framed.split_to(length.ok_or_else(|| Error::invalid("The messages are cut short. Send them again."))?),
        );
    }
    Ok(messages)
}
