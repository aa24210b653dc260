//! Random edits on random configurations. The test keeps its own model, and the HOCON library reads the result.

use fastrand::Rng;
use regex::Regex;
use serde_json::Map;

use super::*;

const FILES: [&str; 4] = ["config/a.conf", "config/sub/b.conf", "parts/c.conf", "config/pipelines.conf"];
const SETTINGS: [&[&str]; 5] =
    [&["path"], &["metadata", "name"], &["metadata", "description"], &["table", "db"], &["a", "b", "c"]];
const AWKWARD: [&str; 8] = ["${x}", "a \"b\" # c", "line\n  two\"", "\"\"\"\n", "true", " é\\", "//", "{"];

type Model = BTreeMap<Entry, Json>;

/// Writes HOCON in all the ways that people do. Each value and comment is a word of its own.
struct Author {
    random: Rng,
    words: usize,
}

impl Author {
    fn word(&mut self, start: &str) -> String {
        self.words += 1;
        format!("{start}{}x", self.words)
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.random.usize(..among.len())].clone()
    }

    fn comment(&mut self) -> String {
        format!("{} {} = }} \"", self.pick(&["#", "//"]), self.word("comment"))
    }

    fn members(&mut self, members: Vec<String>, margin: &str, [open, close]: [&str; 2]) -> String {
        if self.random.u8(..3) == 0 {
            let space = self.pick(&["", " "]);
            return format!("{open}{space}{}{space}{close}", members.join(self.pick(&[", ", ",", " , "])));
        }
        let mut text = open.to_owned();
        for member in members {
            let (above, beside) = (self.comment(), self.comment());
            text += &self.pick(&[String::new(), String::new(), "\n".to_owned(), format!("\n{margin}  {above}")]);
            text += &format!(
                "\n{margin}  {member}{}{}",
                self.pick(&["", "", ","]),
                self.pick(&[String::new(), String::new(), format!("  {beside}")])
            );
        }
        format!("{text}\n{margin}{close}")
    }

    fn fields(&mut self, block: &Json, margin: &str) -> Vec<String> {
        let (mut fields, inner) = (Vec::new(), format!("{margin}  "));
        for (key, value) in block.as_object().unwrap() {
            let key = self.pick(&[key.clone(), key.clone(), format!("\"{key}\""), key.replace("Id", "-id")]);
            let sign = self.pick(&[" = ", " = ", ": ", "="]);
            match value {
                Json::Object(_) if self.random.bool() => {
                    fields.extend(self.fields(value, margin).into_iter().map(|own| format!("{key}.{own}")))
                }
                Json::Object(_) => {
                    let own = self.fields(value, &inner);
                    fields.push(format!("{key}{}{}", self.pick(&[" ", sign]), self.members(own, &inner, ["{", "}"])));
                }
                Json::Array(items) => {
                    let items = items.iter().map(|item| item.as_str().unwrap().to_owned()).collect();
                    fields.push(format!("{key}{sign}{}", self.members(items, &inner, ["[", "]"])));
                }
                _ => {
                    let quotes = self.pick(&["", "", "\"", "\"\"\""]);
                    fields.push(format!("{key}{sign}{quotes}{}{quotes}", value.as_str().unwrap()));
                }
            }
        }
        fields
    }

    fn settings(&mut self, section: Section, objects: &[String]) -> Json {
        let mut settings = match section {
            Section::Actions if self.random.bool() => json!({"type": "CopyAction", "inputId": self.pick(objects)}),
            Section::Actions => {
                json!({"type": "CustomDataFrameAction", "inputIds": [self.pick(objects), self.pick(objects)]})
            }
            _ => json!({"type": "StreamDataObjectToBe"}),
        };
        for path in SETTINGS {
            if self.random.bool() {
                *path.iter().fold(&mut settings, |value, key| &mut value[key]) = self.word("value").into();
            }
        }
        settings["metadata"]["tags"] = (0..self.random.usize(..4)).map(|_| self.word("value")).collect();
        settings
    }

    /// The third file is included in a section, and some entries have a template.
    fn lake(&mut self) -> (Lake, Model) {
        let objects: Vec<String> = (0..4).map(|_| self.word("object")).collect();
        let actions: Vec<Entry> = (0..4).map(|_| Entry::action(self.word("action"))).collect();
        let (mut model, mut texts) = (Model::new(), [const { String::new() }; 3]);
        for entry in objects.iter().map(Entry::object).chain(actions) {
            let (mut settings, file) =
                (self.settings(entry.section, &objects), self.random.usize(..entry.section as usize + 1));
            let has_template = self.random.u8(..3) == 0;
            let field = if has_template {
                let own = self.fields(&settings, "  ");
                settings["shared"] = "template".into();
                vec![format!("{} = ${{usual}} {}", entry.id, self.members(own, "  ", ["{", "}"]))]
            } else {
                self.fields(&json!({&entry.id: settings}), "")
            };
            texts[file] += &format!("{}\n", self.comment());
            texts[file] += &match (file, self.random.bool()) {
                (2, _) => field.join("\n"),
                (_, true) => {
                    field.iter().map(|own| format!("{}.{own}", entry.section.key())).collect::<Vec<_>>().join("\n")
                }
                _ => format!("{} {}", entry.section.key(), self.members(field, "", ["{", "}"])),
            };
            texts[file] += "\n\n";
            model.insert(entry, settings);
        }
        texts[0] += "usual { shared = template, password = hunter2 }\nusual.password = null\nactions { include \"../parts/c.conf\" }";
        texts[1] = texts[1].replace('\n', self.pick(&["\n", "\r\n"]));
        (Lake::with(&[0, 1, 2].map(|file| (FILES[file], texts[file].as_str()))), model)
    }
}

/// A block with nothing in it says nothing.
fn pruned(value: &Json) -> Json {
    let Json::Object(fields) = value else { return value.clone() };
    let kept = fields.iter().map(|(key, value)| (key.clone(), pruned(value))).filter(|(_, value)| *value != json!({}));
    Json::Object(kept.collect::<Map<_, _>>())
}

fn assert_parses_to(sources: &Sources, model: &Model, story: &str) {
    let parsed = load(sources).unwrap();
    assert!(parsed.root.is_some(), "{:?}\n{story}", parsed.errors[0]);
    let read: Model =
        parsed.entries().map(|(entry, _)| (entry.clone(), pruned(&parsed.settings(&entry).unwrap()))).collect();
    assert_eq!(read, model.iter().map(|(entry, settings)| (entry.clone(), pruned(settings))).collect(), "{story}");
}

fn texts(editor: &Editor) -> [String; 4] {
    FILES.map(|file| editor.secrets.reveal(editor.text(file).unwrap_or_default()))
}

/// The words, marks and spaces of one text that the other lacks.
fn lost(before: &str, after: &str) -> Vec<String> {
    static TOKEN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| Regex::new(r"(?s)\w+|.").unwrap());
    let lines =
        |text: &str| TOKEN.find_iter(text).map(|token| format!("{}\n", json!(token.as_str()))).collect::<String>();
    let patch = diffy::create_patch(&lines(before), &lines(after)).to_string();
    patch.lines().skip(2).filter_map(|line| serde_json::from_str(line.strip_prefix('-')?).ok()).collect()
}

/// An edit, already made in the model.
struct Step {
    edit: Json,
    /// One that must give back the very bytes.
    inverse: Option<Json>,
    /// What it may take out of the text, with the spaces and marks around it. None if it may only insert.
    gone: Option<String>,
}

fn rename_in(settings: &mut Json, old: &str, new: Option<&str>) {
    let fields = settings.as_object_mut().unwrap();
    if fields.get("inputId").is_some_and(|id| id == old) {
        fields.remove("inputId");
        fields.extend(new.map(|new| ("inputId".to_owned(), new.into())));
    }
    if let Some(Json::Array(ids)) = fields.get_mut("inputIds") {
        *ids = ids.iter().filter_map(|id| if id == old { new.map(Json::from) } else { Some(id.clone()) }).collect();
    }
}

fn next_step(author: &mut Author, model: &mut Model) -> Step {
    let entry = author.pick(&model.keys().cloned().collect::<Vec<_>>());
    let (path, tags, count) = (author.pick(&SETTINGS), ["metadata", "tags"], model.len());
    let settings = model.get_mut(&entry).unwrap();
    let (old, items) = (
        settings.pointer(&format!("/{}", path.join("/"))).cloned(),
        settings["metadata"]["tags"].as_array().unwrap().len(),
    );
    let at = |edit: &str, path: Json| json!({"edit": edit, "entry": entry, "path": path});
    let with = |mut edit: Json, value: &str| (edit["value"] = value.into(), edit).1;
    let value = author.word("value") + if author.random.bool() { "" } else { author.pick(&AWKWARD) };
    let step = |edit, inverse, gone| Step { edit, inverse, gone };
    match author.random.u8(..10) {
        0 if old.is_some() => {
            path[..path.len() - 1]
                .iter()
                .fold(settings, |value, key| &mut value[key])
                .as_object_mut()
                .unwrap()
                .remove(path[path.len() - 1]);
            step(at("remove", json!(path)), None, Some(format!("{entry} {path:?} {}", old.unwrap().as_str().unwrap())))
        }
        1 => {
            settings["metadata"]["tags"].as_array_mut().unwrap().push(value.clone().into());
            step(
                with(at("push", json!(tags)), &value),
                (items > 0).then(|| at("remove", json!(["metadata", "tags", items]))),
                None,
            )
        }
        2 if items > 0 => {
            let index = author.random.usize(..items);
            let item = settings["metadata"]["tags"].as_array_mut().unwrap().remove(index);
            step(at("remove", json!(["metadata", "tags", index])), None, Some(item.as_str().unwrap().to_owned()))
        }
        3 if items > 1 => {
            let index = author.random.usize(..items - 1);
            settings["metadata"]["tags"].as_array_mut().unwrap().swap(index, index + 1);
            let swap = at("swap", json!(["metadata", "tags", index]));
            step(swap.clone(), Some(swap), Some("anything".to_owned()))
        }
        4 => {
            let (id, settings) = (author.word("renamed"), model.remove(&entry).unwrap());
            let renamed = Entry { id: id.clone(), ..entry.clone() };
            model.insert(renamed, settings);
            model.values_mut().for_each(|settings| rename_in(settings, &entry.id, Some(&id)));
            step(json!({"edit": "rename", "entry": entry, "id": id}), None, Some(entry.id))
        }
        5 => {
            let (added, settings) = (
                Entry { id: author.word("added"), ..entry.clone() },
                author.settings(entry.section, &["other".to_owned()]),
            );
            model.insert(added.clone(), settings.clone());
            let beside = author.random.bool().then_some(&entry);
            step(json!({"edit": "add", "entry": added, "settings": settings, "beside": beside}), None, None)
        }
        6 => {
            let (copy, settings) = (Entry { id: author.word("copy"), ..entry.clone() }, settings.clone());
            model.insert(copy.clone(), settings);
            step(json!({"edit": "duplicate", "entries": [[entry, copy.id]]}), None, None)
        }
        7 if count > 3 => {
            let settings = model.remove(&entry).unwrap();
            let readers =
                model.iter().filter(|(_, own)| own["inputId"] == entry.id).map(|(reader, _)| reader.to_string());
            let settings = format!("{settings} {}", readers.collect::<Vec<_>>().join(" "));
            model.values_mut().for_each(|settings| rename_in(settings, &entry.id, None));
            let own = format!("{entry} {} inputId input-id ids usual", settings.replace("\\n", " n "));
            step(json!({"edit": "delete", "entries": [entry]}), None, Some(format!("{own} {SETTINGS:?}")))
        }
        _ => {
            *path.iter().fold(settings, |value, key| &mut value[key]) = value.clone().into();
            let inverse = (old.is_none() && path.len() == 1).then(|| at("remove", json!(path)));
            step(with(at("set", json!(path)), &value), inverse, old.map(|old| old.as_str().unwrap().to_owned()))
        }
    }
}

#[test]
fn edits_give_the_intended_model_change_no_other_bytes_and_can_be_undone() {
    for seed in 0..40 {
        let mut author = Author { random: Rng::with_seed(seed), words: 0 };
        let (lake, mut model) = author.lake();
        let (mut editor, mut history) = (lake.open(&Draft::default()), Vec::new());
        for _ in 0..12 {
            let (before, Step { edit, inverse, gone }) = (texts(&editor), next_step(&mut author, &mut model));
            history.push((editor.draft(), before.clone()));
            let story = format!("seed {seed}: {edit}\n{}", before.join("-----\n"));

            editor
                .apply(&serde_json::from_value(edit.clone()).unwrap())
                .unwrap_or_else(|error| panic!("{error}\n{story}"));

            let after = texts(&editor);
            let story = format!("{story}\n===== became\n{}", after.join("-----\n"));
            assert_parses_to(&editor.sources(), &model, &story);
            for token in before.iter().zip(&after).flat_map(|(before, after)| lost(before, after)) {
                let (is_word, is_delete) = (token.contains(char::is_alphanumeric), edit["edit"] == "delete");
                let may_go = match &gone {
                    _ if edit["edit"] == "swap" => true,
                    // The padding of an empty block or list.
                    None => token == " ",
                    Some(gone) if is_word => {
                        gone.contains(&token) || token == "n" || (is_delete && token.starts_with("comment"))
                    }
                    Some(gone) => {
                        ["remove", "delete"].contains(&edit["edit"].as_str().unwrap())
                            || gone.contains(&token)
                            || "\"\\".contains(&token)
                    }
                };
                assert!(may_go, "{token:?} is lost\n{story}");
            }
            // A deleted entry takes its own comments with it, and none of those between the entries.
            let outer = |texts: &[String]| {
                texts
                    .concat()
                    .lines()
                    .filter(|line| line.starts_with(['#', '/']))
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            };
            assert_eq!(outer(&before), outer(&after), "{story}");
            if let Some(inverse) = inverse {
                let mut undone = lake.open(&editor.draft());
                undone.apply(&serde_json::from_value(inverse).unwrap()).unwrap();
                assert_eq!(texts(&undone), before, "{story}");
            }
        }

        let (last, edited) = (editor.draft(), texts(&editor));
        for (draft, expected) in history.iter().rev() {
            assert_eq!(texts(&lake.open(draft)), *expected, "seed {seed}");
        }
        assert_eq!(history[0].1[..3], [0, 1, 2].map(|file| lake.read(FILES[file])), "seed {seed}");
        lake.open(&last).save().unwrap();
        assert_eq!(edited[..3], [0, 1, 2].map(|file| lake.read(FILES[file])), "seed {seed}");
        assert_parses_to(&Sources::of_lake(lake.0.path()), &model, "once saved");
    }
}
