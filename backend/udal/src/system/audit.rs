//! What users have done.

use futures::{StreamExt, stream};
use limna_metadata::AuditEntry;
use limna_query::Source;

use super::listing::Column::{Integer, Text, Time};
use super::listing::{Columns, listing};
use crate::Lake;

pub(super) fn audit(lake: &Lake) -> Source {
    const COLUMNS: Columns<AuditEntry> = &[
        ("id", Integer(|own| Some(own.id))),
        ("at", Time(|own| Some(own.at))),
        ("user_name", Text(|own| Some(own.user.as_str()).filter(|name| !name.is_empty()))),
        ("event", Text(|own| Some(&own.event))),
        ("detail", Text(|own| Some(own.detail.as_str()).filter(|detail| !detail.is_empty()))),
        ("address", Text(|own| own.address.as_deref())),
        ("token", Text(|own| own.token.as_deref())),
        ("viewed_by", Text(|own| own.viewed_by.as_deref())),
    ];
    let lake = lake.clone();
    listing(COLUMNS, move || {
        let pages = stream::try_unfold((lake.clone(), 0), async |(lake, after)| {
            if after == 0 {
                lake.0.access.audit.store(&lake.0).await?;
            }
            let page = lake.0.repository.audit_after(after).await?;
            Ok(page.last().map(|last| last.id).map(|last| (page, (lake, last))))
        });
        pages.boxed()
    })
}
