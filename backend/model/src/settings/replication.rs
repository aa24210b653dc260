use std::time::Duration;

use super::{Entries, OneToOne};
use crate::names::matches_pattern;

choice! {
    pub enum WithoutKey { Fail, WholeRow }
}

blocks! {
    pub struct TableChoice {
        /// Patterns with `*` and `?`, such as `public.*` or `orders_*`. Without any, all tables.
        tables: Vec<String>,
        /// Patterns of tables to leave out.
        excluded_tables: Vec<String>,
    }

    pub struct PostgresSource [choice: TableChoice] {
        /// A JdbcTableConnection to PostgreSQL 14 or later.
        connection_id: String => Connection,
        /// A publication that the database's owner keeps. By default Limna makes one, and so must own the tables.
        publication: Option<String>,
        /// How many tables are copied at once.
        copy_connections: u32 = "2",
        /// The most rows a second that all copies together read.
        copy_rows_per_second: Option<u32>,
        /// How often to look for new tables and changed columns.
        look_every: Duration = "5s",
    }

    pub struct ReplicateSettings [ends: OneToOne] [choice: TableChoice] {
        /// The zone of the source's times that state none.
        time_zone: String = "UTC",
        /// Columns, as `name` or `"table.name"`, each with its type: boolean, bigint, double, decimal(P,S), date, timestamp, string or binary.
        types: Entries<String>,
        /// The key of each table for which neither the source nor its own `table.primaryKey` states one.
        primary_key: Vec<String>,
        /// For a table that still has none. WholeRow finds a row by all its values, so each change must bring the whole old row.
        without_key: WithoutKey = "Fail",
        /// A data object with the rows that the table starts from. For a set, `%{table}` stands for each table's name.
        export_id: Option<String>,
    }

    pub struct TableSet {
        /// Put before the name of each table. By default, the set's id and `_`.
        prefix: Option<String>,
    }

    pub struct ReplicaOf {
        /// The TableSetDataObject that it belongs to.
        set_id: String => Object,
        /// The table's whole name in the source.
        table: String,
    }

    pub struct ZoneRetention {
        /// Originals and change logs that arrived longer ago are deleted. By default they are kept for ever.
        raw: Option<Duration>,
        /// How long the tables of this zone keep earlier versions, unless they have a `retentionPeriod`.
        adjusted: Option<Duration>,
        /// The same for this zone.
        access: Option<Duration>,
        /// The same for this zone.
        research: Option<Duration>,
        /// The same for this zone.
        application: Option<Duration>,
    }
}

impl TableChoice {
    /// A pattern is held against the whole name, and against each end of it that follows a dot.
    pub fn takes(&self, table: &str) -> bool {
        let ends = || table.match_indices('.').map(|(at, _)| &table[at + 1..]).chain([table]);
        let is_in = |patterns: &[String]| patterns.iter().any(|own| ends().any(|name| matches_pattern(own, name)));
        (self.tables.is_empty() || is_in(&self.tables)) && !is_in(&self.excluded_tables)
    }
}

#[test]
fn a_pattern_needs_no_schema_and_no_case() {
    let choice = TableChoice {
        tables: ["sales.*", "SHIP?", "*_log_*"].map(String::from).into(),
        excluded_tables: vec!["*_old".to_owned()],
    };
    for taken in ["sales.orders", "shop.sales.orders", "public.ships", "a._log_log_"] {
        assert!(choice.takes(taken), "{taken}");
    }
    for left in ["presales.orders", "public.ship", "public.shipss", "sales.orders_old", "a.b_log"] {
        assert!(!choice.takes(left), "{left}");
    }
}
