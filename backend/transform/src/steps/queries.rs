//! The transformers that are a person's SQL.

use limna_extensions::{Result, in_setting};
use limna_model::settings::{Dialect, Entries, Options, Sql};

use super::tokens;
use crate::{Plan, Transformer};

pub(super) struct Query<'a> {
    pub(super) sql: &'a str,
    pub(super) dialect: Dialect,
    pub(super) options: &'a Options,
    /// The setting that has the SQL.
    pub(super) key: &'a str,
}

impl Transformer for Query<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let options = tokens::values(plan.environment, self.options)?;
        let sql = tokens::fill(self.sql, &options, plan.name_of_rows(), plan.names());
        plan.query_in(self.dialect, &sql.map_err(|error| error.in_setting(self.key))?).map_err(in_setting(self.key))
    }
}

pub(super) struct Queries<'a> {
    pub(super) queries: &'a Entries<Sql>,
    pub(super) options: &'a Options,
    pub(super) key: &'a str,
}

impl Transformer for Queries<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let mut results = Vec::new();
        for (name, sql) in self.queries {
            let (mut branch, key) = (plan.branch(), format!("{}.{name}", self.key));
            Query { sql, dialect: Dialect::Spark, options: self.options, key: &key }.apply(&mut branch)?;
            results.push((name.clone(), branch));
        }
        plan.set_results(results);
        Ok(())
    }
}
