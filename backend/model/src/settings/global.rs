use std::time::Duration;

use super::{AuthMode, Bytes, Entries, WithSecrets, ZoneRetention};

blocks! {
    pub struct Global {
        /// How long an action waits for an agent that is silent, before it fails.
        agent_patience: Duration = "5 minutes",
        /// How pushed rows are held and stored.
        intake: IntakeLimits,
        /// How often a server looks for small files to compact. Each 60th time, it also deletes those of expired versions.
        upkeep_interval: Duration = "10s",
        /// How long each zone keeps what is old.
        retention: ZoneRetention,
        /// What queries and actions may use.
        query: QueryLimits,
        /// Where to send each run of an action as OpenLineage events.
        open_lineage: Option<OpenLineage>,
        /// The Python that transformers run in, which needs pyarrow. By default `$LIMNA_PYTHON`, or else `python3`.
        python: Option<String>,
        /// Partitioned data objects that an overwrite with no partition values replaces as a whole.
        allow_overwrite_all_partitions_without_partition_values: Vec<String> => Object,
        /// Makes no difference: `recursiveInputIds` says it all.
        allow_as_recursive_input: Vec<String> => Object,
        /// With `"spark.sql.ansi.enabled" = false`, a cast that fails gives null. The others only give a warning.
        spark_options: Entries<String>,
    }

    pub struct IntakeLimits {
        /// Pushed rows go to Delta once the oldest has waited this long.
        flush_after: Duration = "10s",
        /// They also go once a table's messages and rows take this much memory.
        flush_size: Bytes = "64 MiB",
        /// The temporary container's size, for all tables together.
        memory_limit: Bytes = "512 MiB",
    }

    pub struct OpenLineage {
        /// A file to append the events to, one to a line.
        file: Option<String>,
        /// A URL to post each event to, such as `http://localhost:5000/api/v1/lineage`.
        url: Option<WithSecrets>,
        /// How to sign in there.
        auth_mode: Option<AuthMode>,
        /// The namespace of the jobs and datasets.
        namespace: String = "limna",
    }

    pub struct QueryLimits {
        /// The memory that all running queries share before they spill to disk. It is read when the lake opens.
        memory_limit: Bytes = "2 GiB",
    }
}

pub const STRICT_CASTS_OPTION: &str = "spark.sql.ansi.enabled";

impl Global {
    pub fn has_lenient_casts(&self) -> bool {
        self.spark_options.iter().any(|(key, value)| key == STRICT_CASTS_OPTION && value.eq_ignore_ascii_case("false"))
    }
}
