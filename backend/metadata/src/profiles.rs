//! Profiles, and the sketches that they are made of. All of it can be worked out again.

use limna_model::{Context, Result};

use crate::database::{query, query_as, query_scalar};
use crate::{READ, Repository, WRITE};

#[derive(Clone, Debug)]
pub struct SketchEntry {
    pub id: i64,
    pub files: Vec<String>,
    pub roles: String,
}

/// The migration says what each field means.
#[derive(Clone, Debug)]
pub struct StoredProfile {
    pub state: String,
    pub profile: String,
    pub traits: String,
}

impl Repository {
    pub async fn sketches(&self, table_id: &str) -> Result<Vec<SketchEntry>> {
        let statement = query_as("SELECT id, files, roles FROM sketches WHERE table_id = $1 ORDER BY id");
        let rows: Vec<(i64, String, String)> =
            statement.bind(table_id).fetch_all(&self.readers).await.could_not(READ)?;
        let entry = |(id, files, roles): (i64, String, String)| SketchEntry {
            id,
            files: files.lines().map(str::to_owned).collect(),
            roles,
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    pub async fn sketch(&self, id: i64) -> Result<Vec<u8>> {
        let statement = query_scalar("SELECT sketch FROM sketches WHERE id = $1");
        statement.bind(id).fetch_one(&self.readers).await.could_not(READ)
    }

    /// Drops some sketches, and adds one of these files, for these roles.
    pub async fn replace_sketches(
        &self,
        table_id: &str,
        dropped: &[i64],
        added: Option<(&[String], &str, &[u8])>,
    ) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for id in dropped {
                query("DELETE FROM sketches WHERE id = $1").bind(id).execute(&mut transaction).await?;
            }
            if let Some((files, roles, sketch)) = added {
                let insert = query("INSERT INTO sketches (table_id, files, roles, sketch) VALUES ($1, $2, $3, $4)");
                insert.bind(table_id).bind(files.join("\n")).bind(roles).bind(sketch).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    pub async fn set_profile(&self, subject: &str, own: &StoredProfile) -> Result<()> {
        let insert = query(
            "INSERT INTO profiles VALUES ($1, $2, $3, $4) ON CONFLICT (subject) DO UPDATE SET state = $2, profile = $3, traits = $4",
        );
        let insert = insert.bind(subject).bind(&own.state).bind(&own.profile).bind(&own.traits);
        insert.execute(&self.writer).await.could_not(WRITE)
    }

    pub async fn profile(&self, subject: &str) -> Result<Option<String>> {
        let statement = query_scalar("SELECT profile FROM profiles WHERE subject = $1");
        statement.bind(subject).fetch_optional(&self.readers).await.could_not(READ)
    }

    /// The subject, state and traits of each profile.
    pub async fn profile_traits(&self) -> Result<Vec<(String, String, String)>> {
        query_as("SELECT subject, state, traits FROM profiles").fetch_all(&self.readers).await.could_not(READ)
    }
}
