//! Makes JSON objects of PostgreSQL's text, in the same way for the copy and for the changes.

use limna_formats::changes::{Description, ValueType, push_quoted};

/// Each column's name as JSON with its colon, and its type.
pub(super) struct RowWriter(Vec<(String, ValueType)>);

impl RowWriter {
    pub(super) fn new(description: &Description) -> Self {
        let column = |(name, kind): &(String, ValueType)| {
            let mut label = String::new();
            push_quoted(&mut label, name);
            (label + ":", *kind)
        };
        Self(description.columns.iter().map(column).collect())
    }

    pub(super) fn begin(out: &mut String) {
        out.clear();
        out.push('{');
    }

    pub(super) fn put(&self, out: &mut String, column: usize, value: Option<&[u8]>) {
        let Some((label, kind)) = self.0.get(column) else { return };
        out.extend((out.len() > 1).then_some(','));
        out.push_str(label);
        let Some(text) = value.map(String::from_utf8_lossy) else { return out.push_str("null") };
        match kind {
            ValueType::Boolean if text == "t" || text == "f" => {
                out.push_str(if text == "t" { "true" } else { "false" })
            }
            // JSON has no NaN and no infinity.
            ValueType::Bigint | ValueType::Double if text.parse::<serde_json::Number>().is_ok() => out.push_str(&text),
            _ => push_quoted(out, &text),
        }
    }

    /// Of a line of `COPY`'s text format.
    pub(super) fn of_line(&self, out: &mut String, line: &[u8]) {
        Self::begin(out);
        for (column, field) in line.strip_suffix(b"\n").unwrap_or(line).split(|&byte| byte == b'\t').enumerate() {
            match field {
                b"\\N" => self.put(out, column, None),
                _ if field.contains(&b'\\') => self.put(out, column, Some(&unescape(field))),
                _ => self.put(out, column, Some(field)),
            }
        }
        out.push('}');
    }
}

fn unescape(field: &[u8]) -> Vec<u8> {
    let (mut bytes, mut plain) = (field.iter().copied(), Vec::with_capacity(field.len()));
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
    plain
}
