use super::{ROWS_SO_FAR, Recipe, name, split, split_once, unquoted};

/// To which a time can be rounded down.
pub const PERIODS: [&str; 6] = ["minute", "hour", "day", "week", "month", "year"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aggregate {
    pub groups: Vec<Group>,
    pub measures: Vec<Measure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub column: String,
    pub period: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measure {
    pub function: Function,
    /// Empty for the count of rows.
    pub column: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub label: &'static str,
    /// What stands before the column.
    call: &'static str,
    /// What the result's name starts with.
    prefix: &'static str,
}

impl Function {
    pub const ALL: [Self; 7] = [
        Self { label: "Count of rows", call: "count(*", prefix: "row_count" },
        Self { label: "Distinct values", call: "count(DISTINCT ", prefix: "distinct_" },
        Self { label: "Sum", call: "sum(", prefix: "sum_" },
        Self { label: "Average", call: "avg(", prefix: "avg_" },
        Self { label: "Median", call: "median(", prefix: "median_" },
        Self { label: "Least", call: "min(", prefix: "min_" },
        Self { label: "Greatest", call: "max(", prefix: "max_" },
    ];

    pub fn has_column(self) -> bool {
        self != Self::ALL[0]
    }
}

impl Measure {
    pub fn new(function: Function, column: &str) -> Self {
        let column = if function.has_column() { column } else { "" };
        Self { function, column: column.to_owned(), name: format!("{}{column}", function.prefix) }
    }
}

impl Default for Aggregate {
    fn default() -> Self {
        Self { groups: Vec::new(), measures: vec![Measure::new(Function::ALL[0], "")] }
    }
}

impl Group {
    fn key(&self) -> String {
        self.period
            .map_or_else(|| name(&self.column), |period| format!("date_trunc('{period}', {})", name(&self.column)))
    }
}

impl Recipe for Aggregate {
    fn sql(&self) -> String {
        let group = |group: &Group| {
            group.key()
                + &group
                    .period
                    .map(|period| format!(" AS {}", name(&format!("{}_{period}", group.column))))
                    .unwrap_or_default()
        };
        let measure = |measure: &Measure| {
            let column = if measure.function.has_column() { name(&measure.column) } else { String::new() };
            format!("{}{column}) AS {}", measure.function.call, name(&measure.name))
        };
        let items: Vec<String> = self.groups.iter().map(group).chain(self.measures.iter().map(measure)).collect();
        let keys: Vec<String> = self.groups.iter().map(Group::key).collect();
        let grouping = if keys.is_empty() { String::new() } else { format!("\nGROUP BY {}", keys.join(", ")) };
        format!("SELECT\n  {}\nFROM {ROWS_SO_FAR}{grouping}", items.join(",\n  "))
    }

    fn guess(sql: &str) -> Option<Self> {
        let mut aggregate = Self { groups: Vec::new(), measures: Vec::new() };
        for item in split(split_once(sql.strip_prefix("SELECT ")?, " FROM ")?.0, ", ") {
            let Some((call, name)) = split_once(item, " AS ") else {
                aggregate.groups.push(Group { column: unquoted(item), period: None });
                continue;
            };
            let argument = |start: &str| Some(unquoted(call.strip_prefix(start)?.strip_suffix(')')?));
            let rounded =
                |period| Some(Group { column: argument(&format!("date_trunc('{period}', "))?, period: Some(period) });
            let measure =
                |function: Function| Some(Measure { function, column: argument(function.call)?, name: unquoted(name) });
            aggregate.groups.extend(PERIODS.into_iter().find_map(rounded));
            aggregate.measures.extend(Function::ALL.into_iter().find_map(measure));
        }
        Some(aggregate)
    }
}
