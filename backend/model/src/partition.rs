//! Partitions, named by the text of their values.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Columns with their values. With only some of an object's partition columns, it stands for all that agree with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition(pub Vec<(String, Option<String>)>);

impl Partition {
    /// None if there are none.
    #[doc(hidden)]
    pub fn describe_all(partitions: &[Self]) -> Option<String> {
        (!partitions.is_empty()).then(|| partitions.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
    }

    /// None if it does not name the column.
    pub fn value(&self, column: &str) -> Option<Option<&str>> {
        self.0.iter().find(|(name, _)| crate::names::same_column(name, column)).map(|(_, value)| value.as_deref())
    }

    /// Whether the other agrees with it in every column that both name.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().all(|(column, value)| other.value(column).is_none_or(|theirs| theirs == value.as_deref()))
    }

    /// Only those of the columns that it names, spelled and ordered as given.
    #[doc(hidden)]
    pub fn narrowed(&self, columns: &[String]) -> Self {
        Self(columns.iter().filter_map(|name| Some((name.clone(), self.value(name)?.map(str::to_owned)))).collect())
    }

    /// What the values say about these columns, without repeats. Empty if they leave any partition open.
    #[doc(hidden)]
    pub fn narrow_all(values: &[Self], columns: &[String]) -> Vec<Self> {
        let mut narrowed: Vec<Self> = values.iter().map(|value| value.narrowed(columns)).collect();
        narrowed.sort();
        narrowed.dedup();
        if narrowed.iter().any(|partition| partition.0.is_empty()) { Vec::new() } else { narrowed }
    }
}

impl Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.iter().map(|(column, value)| format!("{column}={}", value.as_deref().unwrap_or("null")));
        f.write_str(&pairs.collect::<Vec<_>>().join("/"))
    }
}
