//! The functions in words: for the manual, the editor and errors.

use std::fmt::Write;

use arrow::datatypes::{DataType, Field};
use limna_extensions::Function as Form;
use limna_formats::moving::MovingType;
use limna_formats::type_name;
use limna_model::Error;

use crate::definition::{Body, Function, own};
use crate::{SECTIONS, functions};

/// What the examples run on. Put it before a `SELECT`.
pub const SAMPLE: &str = "WITH fix (id, t, lon, lat, alt) AS (VALUES
  ('a', '2026-01-01 10:00:00', 0.0, 0.0, 0), ('a', '2026-01-01 10:10:00', 0.1, 0.0, 50),
  ('a', '2026-01-01 10:30:00', 0.1, 0.0, 50), ('a', '2026-01-01 10:40:00', 0.1, 0.1, 0),
  ('b', '2026-01-01 10:00:00', 0.1, 0.01, 0), ('b', '2026-01-01 10:10:00', 0.0, 0.01, 0)
), sample AS (
  SELECT mpoint(t, lon, lat) FILTER (WHERE id = 'a') AS trip,
         mpoint(t, lon, lat) FILTER (WHERE id = 'b') AS other,
         mpoint(t, lon, lat, alt) FILTER (WHERE id = 'a') AS flight,
         ST_MakeEnvelope(0.05, -0.05, 0.15, 0.05) AS bay
  FROM fix
)";

/// Each function's example as a whole query, and its result. Numbers are rounded.
pub fn examples() -> impl Iterator<Item = (String, &'static str)> {
    let table = |function: &Function| if matches!(function.body, Body::Aggregate(_)) { "fix" } else { "sample" };
    functions().map(move |function| {
        (format!("{SAMPLE} SELECT {} FROM {}", function.example[0], table(function)), function.example[1])
    })
}

fn result_name(returns: &DataType) -> String {
    let name = type_name(&Field::new("", returns.clone(), true));
    match returns {
        DataType::List(item) => format!("list of {}", result_name(item.data_type())),
        DataType::Struct(members) if name == "struct" => {
            format!("{{{}}}", members.iter().map(|member| member.name().as_str()).collect::<Vec<_>>().join(", "))
        }
        DataType::Binary => "geometry".to_owned(),
        _ => name,
    }
}

pub(crate) fn wrong_call(name: &str, forms: &[&dyn Form], given: &[DataType]) -> Error {
    let given: Vec<String> = given.iter().map(result_name).collect();
    let mut message = format!("{name} does not take ({}). Call it as:", given.join(", "));
    for &form in forms {
        let kinds = |own: &Function| Vec::from_iter(own.parameters.iter().map(|parameter| parameter.1.description()));
        let with = own(form).map(|own| format!(", with {}", kinds(own).join("; ")));
        write!(message, "\n  {}{}", form.usage(), with.unwrap_or_default()).ok();
    }
    let Some(first) = own(forms[0]) else { return Error::invalid(message) };
    let hint = match (name, given.first().map(String::as_str)) {
        ("length", Some("geometry")) => "\nST_LengthSpheroid measures a geometry.",
        (name, _) if name.starts_with("ST_") && given.iter().any(|own| own == MovingType::Point.name()) => {
            "\nUse eIntersects or eDwithin on a moving point, or take its trajectory(trip)."
        }
        _ => "",
    };
    Error::invalid(format!("{message}\nFor example: {}{hint}", first.example[0]))
}

/// The manual's page, in markdown.
pub fn reference_page() -> String {
    let mut page = format!(
        "# Functions for movement and geometry\n\n\
         This page is made from `backend/functions`; `LIMNA_UPDATE=1 ./dev test rust` writes it anew.\n\
         [Moving points](moving-points.md) has the rules that the functions share. Names may be written in any case, and a null argument gives null.\n\n\
         The tests run each example as `SELECT … FROM sample`, or `FROM fix` for an aggregate, after this:\n\n\
         ```sql\n{SAMPLE}\n```\n\n\
         Numbers in the results are rounded. A **planar** function takes coordinates for those of a flat sheet and \
         answers in their units. Any other that measures wants longitude and latitude, and answers in metres on WGS84.\n"
    );
    for section in SECTIONS.iter() {
        let planar = |cell: &'static str| if section.is_spatial { cell } else { "" };
        write!(
            page,
            "\n## {}\n\n| Call | Gives |{} Example |\n|---|---|{}---|\n",
            section.title,
            planar(" Planar |"),
            planar("---|")
        )
        .ok();
        for function in &section.functions {
            let [example, result] = function.example;
            let aliases: String = function.aliases.iter().map(|alias| format!(" Also `{alias}`.")).collect();
            let (call, returns, is_planar) = (
                function.usage(),
                result_name(&function.returns),
                planar(if function.is_planar { " yes |" } else { " no |" }),
            );
            writeln!(
                page,
                "| `{call}`<br>→ {returns} | {}{aliases} |{is_planar} `{example}`<br>→ `{result}` |",
                function.about
            )
            .ok();
        }
    }
    page
}

#[test]
fn the_page_in_the_manual_is_current() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/functions.md");
    if std::env::var_os("LIMNA_UPDATE").is_some() {
        std::fs::write(&path, reference_page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference_page(), "run the tests with LIMNA_UPDATE=1");
}
