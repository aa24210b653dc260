//! The reference page, made from the descriptions of the settings.

use std::collections::VecDeque;

use limna_model::settings::{
    ActionSettings, Block, ConnectionSettings, Described, Global, Hosting, ObjectSettings, Setting, Shape,
};

const OPENING: &str = "# Settings\n\nEvery type and key of the configuration. [Pipelines](pipelines.md) says how they work together.\n\
    This page is made from `backend/model/src/settings`; `LIMNA_UPDATE=1 ./dev test rust` writes it anew.\n";

/// Markdown.
pub fn reference_page() -> String {
    let roots = [
        ObjectSettings::shape(),
        ActionSettings::shape(),
        ConnectionSettings::shape(),
        Global::shape(),
        Hosting::shape(),
        limna_model::settings::Agent::shape(),
    ];
    let mut page = Page { text: OPENING.to_owned(), titles: Vec::new(), unwritten: VecDeque::new() };
    roots.iter().for_each(|root| drop(page.describe(root)));
    while let Some(block) = page.unwritten.pop_front() {
        page.text += &format!("\n## {}\n", title(&block));
        page.table(&block.settings);
        for kind in block.family.iter().flat_map(|family| family.types()) {
            page.text += &format!("\n### {}\n\n{}\n", kind.name, kind.description);
            page.table(&kind.settings);
        }
    }
    page.text
}

struct Page {
    text: String,
    titles: Vec<String>,
    unwritten: VecDeque<Block>,
}

fn title(block: &Block) -> String {
    let spaced = || {
        block
            .name
            .char_indices()
            .map(|(at, c)| if at > 0 && c.is_uppercase() { format!(" {}", c.to_lowercase()) } else { c.into() })
    };
    block.family.as_ref().map_or_else(
        || spaced().collect::<String>().replace("Csv", "CSV").replace("csv", "CSV").replace("Json", "JSON"),
        |family| family.title.to_owned(),
    )
}

impl Page {
    fn table(&mut self, settings: &[Setting]) {
        if !settings.is_empty() {
            self.text += "\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
        }
        for setting in settings {
            let absent = if setting.is_required() { "required" } else { "" };
            let default = setting.default.map_or_else(|| absent.to_owned(), |default| format!("`{default}`"));
            let value = self.describe(&setting.shape);
            self.text += &format!("| `{}` | {value} | {default} | {} |\n", setting.key, setting.description);
        }
    }

    fn describe(&mut self, shape: &Shape) -> String {
        match shape {
            Shape::Text => "text".to_owned(),
            Shape::Character => "character".to_owned(),
            Shape::Sql => "SQL".to_owned(),
            Shape::Secret => "text or secret".to_owned(),
            Shape::Flag => "true or false".to_owned(),
            Shape::Count => "whole number".to_owned(),
            Shape::Number => "number".to_owned(),
            Shape::Duration => "duration".to_owned(),
            Shape::Size => "size".to_owned(),
            Shape::Choice(choices) => choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", "),
            Shape::Optional(inner) => self.describe(inner),
            Shape::List(item) => format!("list of {}", self.describe(item)),
            Shape::Entries(item) => format!("names with {}", self.describe(item)),
            Shape::Either(single, block) => format!("{} or {}", self.describe(single), self.describe(block)),
            Shape::Block(block) => {
                let title = title(block);
                if !self.titles.contains(&title) {
                    self.titles.push(title.clone());
                    self.unwritten.push_back(block.clone());
                }
                format!("[{title}](#{})", title.to_lowercase().replace(' ', "-"))
            }
        }
    }
}

#[test]
fn the_page_in_the_manual_is_current() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.md");
    if std::env::var_os("LIMNA_UPDATE").is_some() {
        std::fs::write(&path, reference_page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference_page(), "run the tests with LIMNA_UPDATE=1");
}
