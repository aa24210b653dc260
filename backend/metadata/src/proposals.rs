//! What analysts have asked engineers to approve.

use limna_model::wire::Proposal;
use limna_model::{Context, Result};

use crate::database::{query, query_as, query_scalar};
use crate::{READ, Repository, WRITE};

const LISTED: i64 = 500;

fn proposal((id, json): (i64, String)) -> Result<Proposal> {
    Ok(Proposal { id, ..serde_json::from_str(&json).could_not(READ)? })
}

impl Repository {
    /// Gives it its id.
    pub async fn add_proposal(&self, own: Proposal) -> Result<Proposal> {
        let insert =
            query_scalar("INSERT INTO proposals (author, is_open, proposal) VALUES ($1, true, $2) RETURNING id");
        let insert = insert.bind(&own.author).bind(serde_json::to_string(&own).or_bug()?);
        Ok(Proposal { id: insert.fetch_one(&self.writer).await.could_not(WRITE)?, ..own })
    }

    pub async fn close_proposal(&self, own: &Proposal) -> Result<()> {
        let update = query("UPDATE proposals SET is_open = false, proposal = $2 WHERE id = $1");
        update.bind(own.id).bind(serde_json::to_string(own).or_bug()?).execute(&self.writer).await.could_not(WRITE)
    }

    /// Of one author or of all: the open ones, and then the newest.
    pub async fn proposals(&self, author: Option<&str>) -> Result<Vec<Proposal>> {
        let sql = "SELECT id, proposal FROM proposals WHERE $1 IS NULL OR author = $1 ORDER BY is_open DESC, id DESC LIMIT $2";
        let rows = query_as(sql).bind(author).bind(LISTED).fetch_all(&self.readers).await;
        rows.could_not(READ)?.into_iter().map(proposal).collect()
    }
}
