use arrow::datatypes::Schema;
use limna_model::{DecodeSettings, Decoding, Format};
use serde_json::{Value, json};

use super::*;
use crate::{Decoder, Input};

/// Each change as its operation and its `after`, and the reasons of the rejects.
fn read(lines: &[Value]) -> (Vec<(&'static str, Value)>, Vec<String>) {
    let body = lines.iter().map(|line| line.to_string() + "\n").collect::<String>();
    let settings = DecodeSettings { decoding: Decoding::default().for_changes(Format::Debezium), roles: None };
    let input = Input::message("changes", Format::JsonLines, body.into(), 0);
    let decoded = Decoder::new(&input, &settings, &Schema::empty()).unwrap().next_batch().unwrap().unwrap();
    let changes = (0..decoded.batch.num_rows()).map(|row| Change::of(&decoded.batch, row).unwrap());
    let told = changes.map(|own| (own.operation.name(), serde_json::from_str(own.after.unwrap_or("null")).unwrap()));
    (told.collect(), decoded.rejects.into_iter().map(|own| own.reason).collect())
}

#[test]
fn a_value_is_decoded_as_its_schema_says_and_else_not_at_all() {
    let decimal =
        |scale: &str| json!({"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}});
    let named = |name: &str| json!({"name": format!("io.debezium.{name}"), "type": "struct"});
    // The base64 is of Python's int.to_bytes, and the times are from its datetime.
    let cases = [
        (decimal("2"), json!("MDk="), "123.45"),
        (decimal("4"), json!("z8c="), "-1.2345"),
        (decimal("3"), json!("/w=="), "-0.001"),
        (decimal("-2"), json!("AIA="), "12800"),
        (decimal("0"), json!(987_654_321), "987654321"),
        (named("data.VariableScaleDecimal"), json!({"scale": 1, "value": "Mw=="}), "5.1"),
        (named("time.Date"), json!(19_109), "2022-04-27"),
        (named("time.Date"), json!(-1), "1969-12-31"),
        (named("time.Timestamp"), json!(1_651_069_800_000_i64), "2022-04-27 14:30:00"),
        (named("time.MicroTimestamp"), json!(-1), "1969-12-31 23:59:59.999999"),
        (named("time.MicroTimestamp"), json!(9_223_372_036_825_200_000_i64), "infinity"),
        (named("time.MicroTime"), json!(52_200_500_000_i64), "14:30:00.5"),
        (named("time.Time"), json!(-90_000_000), "-25:00:00"),
        (named("data.geometry.Point"), json!({"wkb": "AQE=", "srid": null}), "\\x0101"),
        (json!({"type": "bytes"}), json!("aGk="), "\\x6869"),
    ];
    for (mut field, value, expected) in cases {
        field["field"] = "v".into();
        let payload = json!({"op": "c", "after": {"v": value}});
        let wrapped = json!({"schema": {"fields": [{"field": "after", "fields": [field]}]}, "payload": payload});
        let (changes, _) = read(&[wrapped, payload]);
        assert_eq!(changes, [("insert", json!({"v": expected})), ("insert", json!({"v": value}))]);
    }
}

#[test]
fn tombstones_and_notices_are_no_changes_and_no_rejects() {
    let (changes, rejects) = read(&[
        Value::Null,
        json!({"schema": null, "payload": null}),
        json!({"ts_ms": 1}),
        json!({"ddl": "ALTER TABLE t", "source": {}}),
        json!({"status": "END", "id": "7", "event_count": 2}),
        json!({"op": "u", "after": {"id": 1, "essay": "__debezium_unavailable_value"}}),
        json!({"op": "d", "before": null}),
        json!({"id": 1}),
    ]);
    assert_eq!(changes, [("patch", json!({"id": 1}))]);
    assert_eq!(
        rejects,
        ["it is a delete without before", "it has no op, and so is no Debezium event. Send whole envelopes"]
    );
}

#[test]
fn the_placeholder_is_known_in_each_type_of_column() {
    const TEXT: &str = "__debezium_unavailable_value";
    // The UUID is Python's of version 3, from the text's MD5.
    let uuids = json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]);
    let map = json!({ TEXT: TEXT });
    for value in [json!([TEXT]), json!(TEXT.as_bytes()), uuids, map.to_string().into(), map] {
        let (changes, _) = read(&[json!({"op": "u", "after": {"id": 1, "v": value}})]);
        assert_eq!(changes, [("patch", json!({"id": 1}))], "{value}");
    }
    for value in [json!(format!("not {TEXT}")), json!(TEXT.as_bytes()[1..]), json!(" ".repeat(40))] {
        let row = json!({"id": 1, "v": value});
        assert_eq!(read(&[json!({"op": "u", "after": row})]).0, [("update", row)]);
    }
}

#[test]
fn a_decimal_is_read_exactly_or_not_at_all() {
    let fitting =
        [("1.5", 150), ("-999.99", -99_999), ("0.1200", 12), ("1e2", 10_000), ("5E-2", 5), ("+.5", 50), ("007", 700)];
    for (text, expected) in fitting {
        assert_eq!(decimal_from_text(text, 5, 2), Some(expected), "{text}");
    }
    for text in ["1000", "0.001", "NaN", "", "-", "1e40", "1e-3", "1.2.3", "1e"] {
        assert_eq!(decimal_from_text(text, 5, 2), None, "{text}");
    }
}
