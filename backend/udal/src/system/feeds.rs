//! How each live table and continuous action is doing.

use limna_model::wire::{FeedState, FeedStatus};
use limna_query::Source;

use super::listing::Column::{self, Integer, Number, Text, Time};
use super::listing::whole;
use crate::Lake;

pub(super) fn feeds(lake: &Lake) -> Source {
    const COLUMNS: &[(&str, Column<FeedStatus>)] = &[
        ("id", Text(|feed| Some(&feed.id))),
        ("kind", Text(|feed| Some(if feed.is_action { "action" } else { "table" }))),
        ("partner", Text(|feed| feed.partner.as_deref())),
        (
            "state",
            Text(|feed| {
                Some(match feed.state {
                    FeedState::Waiting => "waiting",
                    FeedState::Running => "running",
                    FeedState::Retrying => "retrying",
                })
            }),
        ),
        ("rows", Integer(|feed| Some(feed.rows.cast_signed()))),
        ("rows_per_second", Number(|feed| Some(feed.rows_per_second))),
        ("now", Time(|feed| feed.now)),
        ("lag_seconds", Number(|feed| feed.lag_seconds)),
        ("late", Integer(|feed| Some(feed.late.cast_signed()))),
        ("early", Integer(|feed| Some(feed.early.cast_signed()))),
        ("backlog", Integer(|feed| feed.backlog.map(u64::cast_signed))),
        ("errors", Integer(|feed| Some(feed.errors.cast_signed()))),
        ("last_error", Text(|feed| feed.last_error.as_deref())),
    ];
    whole(lake, COLUMNS, |lake, _| async move { Ok(lake.0.live.statuses()) })
}
