//! The YAML between two `---` at the top of a page. Keys that other tools read are left alone.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FrontMatter {
    pub(crate) title: Option<String>,
    pub(crate) owner: Option<String>,
    pub(crate) subject_area: Option<String>,
    pub(crate) tags: Vec<String>,
    /// Other names that `[[links]]` and search find the page by.
    pub(crate) aliases: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    title: Value,
    owner: Value,
    #[serde(alias = "subject_area", alias = "subject-area", alias = "subject area")]
    subject_area: Value,
    tags: Value,
    aliases: Value,
}

/// The line and what is wrong there.
pub(crate) type Fault = (usize, String);

/// Also gives how many lines it takes up.
pub(crate) fn read(text: &str) -> (usize, Result<FrontMatter, Fault>) {
    let mut lines = text.lines();
    if lines.next().is_none_or(|first| first.trim_end() != "---") {
        return (0, Ok(FrontMatter::default()));
    }
    let Some(length) = lines.clone().position(|line| ["---", "..."].contains(&line.trim_end())) else {
        return (0, Err((1, "The front matter has no end. Put a line with --- after it.".to_owned())));
    };
    (length + 2, parse(&lines.take(length).collect::<Vec<_>>()))
}

fn parse(lines: &[&str]) -> Result<FrontMatter, Fault> {
    if lines.iter().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return Ok(FrontMatter::default());
    }
    // The empty line stands for the `---`, so that the parser counts lines as the file does.
    let written: Written = serde_saphyr::from_str(&format!("\n{}", lines.join("\n"))).map_err(|error| {
        let (line, cause) = (error.location().map_or(1, |at| at.line() as usize), error.without_snippet().to_string());
        let cause = cause.lines().next().unwrap_or_default().split(" at line ").next().unwrap_or_default().to_owned();
        (line, format!("The front matter cannot be read: {cause}. Write lines such as `owner: Harbour office` and `tags: [ais, daily]`."))
    })?;
    let texts = |name: &str, value: Value| {
        let text = |item: Value| match item {
            Value::String(text) => Ok(text.trim().to_owned()),
            Value::Number(_) | Value::Bool(_) => Ok(item.to_string()),
            Value::Null => Ok(String::new()),
            _ => {
                let line = lines
                    .iter()
                    .position(|line| line.starts_with(&name[..5.min(name.len())]))
                    .map_or(1, |index| index + 2);
                Err((line, format!("{name} has to be a text or a list of texts. Put a text with a colon in quotes.")))
            }
        };
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        items.into_iter().map(text).filter(|text| text.as_deref() != Ok("")).collect::<Result<Vec<_>, Fault>>()
    };
    let one = |name, value| texts(name, value).map(|texts| (!texts.is_empty()).then(|| texts.join(", ")));
    let several = |name, value| {
        let parts = |text: &String| {
            text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        texts(name, value).map(|texts| texts.iter().flat_map(parts).collect())
    };
    Ok(FrontMatter {
        title: one("title", written.title)?,
        owner: one("owner", written.owner)?,
        subject_area: one("subjectArea", written.subject_area)?,
        tags: several("tags", written.tags)?,
        aliases: several("aliases", written.aliases)?,
    })
}
