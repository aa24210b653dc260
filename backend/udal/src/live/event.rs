//! What a continuous query sends, and the ids from which it resumes.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::OnceLock;

use arrow::array::RecordBatch;
use bytes::Bytes;
use limna_formats::ResultWriter;
use limna_model::{Format, Result};
use limna_storage::Sequence;

use super::feed::Step;
use crate::container::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Insert,
    Delete,
    /// The whole result, in place of all that came before.
    Snapshot,
    /// An import or an action has removed rows, so what the subscriber holds may be out of date.
    Reset,
    /// Once: all that was there at the start has been sent.
    CaughtUp,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Delete => "delete",
            Self::Snapshot => "snapshot",
            Self::Reset => "reset",
            Self::CaughtUp => "caughtUp",
        }
    }
}

/// All subscribers of a query get the same one, so it is encoded once for all.
#[derive(Debug)]
pub struct SubscriptionEvent {
    pub kind: EventKind,
    pub id: String,
    pub rows: Option<RecordBatch>,
    pub(super) mark: Mark,
    /// Where the step that it comes of began.
    pub(super) from: Vec<Position>,
    json: OnceLock<Result<Bytes>>,
    arrow: OnceLock<Result<Bytes>>,
}

impl SubscriptionEvent {
    pub(super) fn new(kind: EventKind, rows: Option<RecordBatch>, mark: Mark, from: Vec<Position>) -> Self {
        Self { kind, id: mark.to_string(), rows, mark, from, json: OnceLock::new(), arrow: OnceLock::new() }
    }

    pub fn as_json(&self) -> Result<Option<Bytes>> {
        self.encoded(&self.json, Format::Json)
    }

    pub fn as_arrow(&self) -> Result<Option<Bytes>> {
        self.encoded(&self.arrow, Format::Arrow)
    }

    fn encoded(&self, kept: &OnceLock<Result<Bytes>>, format: Format) -> Result<Option<Bytes>> {
        self.rows
            .as_ref()
            .map(|rows| kept.get_or_init(|| ResultWriter::encode(format, rows).map(Bytes::from)).clone())
            .transpose()
    }

    /// With its encodings.
    pub(super) fn bytes(&self) -> usize {
        let own = |column: &arrow::array::ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0) + 200;
        500 + 4 * self.rows.iter().flat_map(RecordBatch::columns).map(own).sum::<usize>()
    }
}

/// A point in a query's events. The query is fed its tables again up to there, so it needs no other record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    /// In each table that it follows.
    pub(super) positions: Vec<Position>,
    /// A hash of all else that the result rests on: the SQL, the tables that it looks into, and their settings.
    pub(super) basis: u32,
    /// In the middle of a step: which table's, and how many of its events have been sent.
    pub(super) within: Option<(usize, Step, u64)>,
}

pub(super) fn are_within(positions: &[Position], ends: &[Position]) -> bool {
    positions.len() == ends.len() && positions.iter().zip(ends).all(|(own, end)| own.is_within(*end))
}

impl Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.positions.iter().try_for_each(|own| write!(f, "{}-{}_", own.pushed.0, own.imported.0))?;
        write!(f, "{:x}", self.basis)?;
        self.within.iter().try_for_each(|(input, step, sent)| {
            write!(f, ".{input}.{}.{}.{sent}", step.through.0, u8::from(step.is_import))
        })
    }
}

impl FromStr for Mark {
    type Err = ();

    fn from_str(id: &str) -> Result<Self, ()> {
        let number = |text: &str| text.parse::<u64>().ok().filter(|&own| own < 1 << 62).ok_or(());
        let position = |text: &str| {
            let (pushed, imported) = text.split_once('-').ok_or(())?;
            Ok(Position { pushed: Sequence(number(pushed)?), imported: Sequence(number(imported)?) })
        };
        let (positions, rest) = id.rsplit_once('_').ok_or(())?;
        let (basis, within) = match rest.split('.').collect::<Vec<_>>()[..] {
            [basis] => (basis, None),
            [basis, input, through, is_import, sent] => {
                let step = Step { through: Sequence(number(through)?), is_import: is_import == "1" };
                (basis, Some((number(input)? as usize, step, number(sent)?)))
            }
            _ => return Err(()),
        };
        let positions = positions.split('_').map(position).collect::<Result<_, ()>>()?;
        Ok(Self { positions, basis: u32::from_str_radix(basis, 16).map_err(drop)?, within })
    }
}
