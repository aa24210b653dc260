/// The part of a query's filter that a source may apply itself. It may always give more rows than pass.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    /// The value is the text of one of the column's own type.
    Compare {
        column: String,
        operator: Comparison,
        value: String,
    },
    IsNull {
        column: String,
        negated: bool,
    },
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}
