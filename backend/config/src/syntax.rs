//! Parses the files, follows their includes, and resolves substitutions once over all of them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use hocon::parser::{AstField, AstNode, Pos, parse_tokens};
use hocon::resolver::{InternalResolveOptions, resolve};
use hocon::{HoconValue, ScalarValue};
use limna_model::names::{closest, sql_name};
use limna_model::wire::Finding;

use crate::files::{ENDINGS, Sources};
use crate::owned;
use crate::places::{LINES_PER_FILE, Places};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILES: usize = 20_000;
/// Each one costs another pass of the resolver.
const MAX_UNRESOLVED: usize = 25;
const SECTIONS: [&str; 3] = ["connections", "dataobjects", "actions"];

pub(crate) struct Reader<'a> {
    sources: &'a Sources,
    pub(crate) places: Places,
    pub(crate) errors: Vec<Finding>,
    pub(crate) included: Vec<PathBuf>,
    /// The line at which each id of a section was first seen.
    ids: HashMap<String, usize>,
    clashes: Vec<Finding>,
    paths: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(sources: &'a Sources) -> Self {
        let (places, errors, included, ids, clashes, paths) = Default::default();
        Self { sources, places, errors, included, ids, clashes, paths }
    }

    /// None if the files cannot be merged.
    pub(crate) fn read(&mut self, files: &[PathBuf]) -> Option<HoconValue> {
        let mut parsed: Vec<_> = files.iter().map(|file| (file, self.parse_file(file, &[], 0))).collect();
        // A file that another includes counts only there.
        parsed.retain(|(file, _)| !file.canonicalize().is_ok_and(|file| self.included.contains(&file)));
        self.places.roots = parsed.iter().map(|(file, _)| self.sources.name_of(file)).collect();
        let fields = parsed.into_iter().flat_map(|(_, fields)| fields).collect();
        let mut root = AstNode::Object { fields, pos: Pos { line: 0, col: 0 } };
        if !self.errors.is_empty() {
            return None;
        }
        self.note(&root, "");
        // Merged, an analyst's settings would alter another's entry.
        let is_owned =
            |clash: &Finding| self.places.owners.keys().any(|(_, id)| clash.path.ends_with(&format!(".{id}")));
        if self.clashes.iter().any(is_owned) {
            self.errors.append(&mut self.clashes);
            return None;
        }
        self.drop_unset_overrides(&mut root);
        join_blocks(&mut root);
        let value = self.resolve(&mut root);
        self.errors.append(&mut self.clashes);
        value
    }

    fn parse_file(&mut self, file: &Path, prefix: &[String], depth: usize) -> Vec<AstField> {
        let first_line = self.places.files.len() * LINES_PER_FILE;
        let text = self.sources.read(file);
        self.places.files.push((self.sources.name_of(file), text.clone().unwrap_or_default()));
        let tree = text.map_err(|message| (0, message)).and_then(|text| parse(file, &text, first_line));
        match tree.and_then(|fields| self.note_owner(file, &fields).map(|()| fields)) {
            Ok(mut fields) => {
                let own_keys: Vec<String> = fields.iter().filter_map(|field| field.key.first().cloned()).collect();
                fields.iter_mut().for_each(|field| start_at(&mut field.value, prefix, &own_keys));
                self.splice_includes(&mut fields, file, prefix, depth);
                fields
            }
            Err((line, message)) => {
                self.errors.push(self.places.at_line(first_line + line % LINES_PER_FILE, message));
                Vec::new()
            }
        }
    }

    fn note_owner(&mut self, file: &Path, fields: &[AstField]) -> Result<(), (usize, String)> {
        if let Some(owner) = owned::owner_of_file(&self.sources.name_of(file)) {
            self.places.owners.extend(owned::entries(fields)?.into_iter().map(|entry| (entry, owner.to_owned())));
        }
        Ok(())
    }

    /// The parser itself would follow an `include` to any path on the machine.
    fn splice_includes(&mut self, fields: &mut Vec<AstField>, file: &Path, prefix: &[String], depth: usize) {
        for mut field in std::mem::take(fields) {
            if let AstNode::Include { path, required, is_file, pos } = &field.value {
                let base = if *is_file { &self.sources.lake } else { file.parent().unwrap_or(file) };
                match self.included_files(&base.join(path), *required, depth) {
                    Ok(files) => {
                        let names = files.iter().map(|file| self.sources.name_of(file)).collect();
                        self.places.includes.insert((self.sources.name_of(file), path.clone()), names);
                        files.iter().for_each(|file| fields.extend(self.parse_file(file, prefix, depth + 1)));
                    }
                    Err(cause) => self.errors.push(self.places.at_line(pos.line, format!("{path} {cause}"))),
                }
                continue;
            }
            let prefix = [prefix, &field.key].concat();
            each_block(&mut field.value, &mut |inner| self.splice_includes(inner, file, &prefix, depth));
            fields.push(field);
        }
    }

    fn included_files(&mut self, path: &Path, is_required: bool, depth: usize) -> Result<Vec<PathBuf>, &'static str> {
        let with_endings = || ENDINGS.map(|ending| path.with_extension(ending)).to_vec();
        let candidates = if path.extension().is_some() { vec![path.to_owned()] } else { with_endings() };
        let files: Vec<PathBuf> = candidates.iter().filter_map(|file| file.canonicalize().ok()).collect();
        if !files.iter().all(|file| self.sources.may_include(file)) {
            return Err("is outside the lake's own files, and cannot be included. Move it, or name it with --config.");
        }
        if files.is_empty() && is_required {
            return Err("does not exist. Correct the include.");
        }
        if depth >= MAX_INCLUDE_DEPTH || self.places.files.len() > MAX_FILES || !self.errors.is_empty() && depth > 1 {
            return if self.errors.is_empty() {
                Err("includes itself in the end. Remove one include.")
            } else {
                Ok(Vec::new())
            };
        }
        self.included.extend(if files.is_empty() { candidates } else { files.clone() });
        Ok(files)
    }

    fn note(&mut self, node: &AstNode, path: &str) {
        match node {
            AstNode::Object { fields, .. } => {
                for field in fields {
                    let mut path = path.to_owned();
                    for key in &field.key {
                        if SECTIONS.contains(&path.replace('-', "").to_lowercase().as_str()) {
                            self.note_id(&path, key, field.pos.line);
                        }
                        path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                        self.places.note(&path, field.pos.line);
                    }
                    self.note(&field.value, &path);
                    self.paths.insert(path);
                }
            }
            AstNode::Array { items, .. } => {
                for (index, item) in items.iter().enumerate() {
                    let path = format!("{path}[{index}]");
                    self.places.note(&path, position(item).line);
                    self.note(item, &path);
                }
            }
            AstNode::Concat { nodes, .. } => nodes.iter().for_each(|node| self.note(node, path)),
            AstNode::Substitution { segments, .. } => self.places.note_template(path, &joined(segments)),
            AstNode::Scalar { pos, .. } => self.places.note(path, pos.line),
            AstNode::Include { .. } => {}
        }
    }

    fn note_id(&mut self, section: &str, id: &str, line: usize) {
        let first = *self.ids.entry(format!("{}.{id}", sql_name(section).replace('_', ""))).or_insert(line);
        let path = format!("{section}.{id}");
        if self.places.file_of(first) != self.places.file_of(line)
            && self.clashes.iter().all(|known| known.path != path)
        {
            let (file, number) = (self.places.file_of(first), first % LINES_PER_FILE);
            let message = format!("It is also defined in {file}, line {number}. Keep each id in one file.");
            self.clashes.push(Finding { path, text: None, ..self.places.at_line(line, message) });
        }
    }

    /// After `a = 1` and `a = ${?UNSET}` the resolver has 1 for `a` itself, but nothing for `${a}`.
    fn drop_unset_overrides(&self, node: &mut AstNode) {
        let is_unset = |field: &AstField| match &field.value {
            AstNode::Substitution { segments, optional: true, list_suffix: false, .. } => {
                let path = joined(segments);
                let below = self
                    .paths
                    .range(format!("{path}.")..)
                    .next()
                    .is_some_and(|own| own.starts_with(&format!("{path}.")));
                let is_written = below || self.paths.contains(&path);
                !is_written
                    && !self.places.may_come_from_template(&path)
                    && !self.sources.variables().any(|(name, _)| name == path)
            }
            _ => false,
        };
        if let AstNode::Object { fields, .. } = node {
            fields.retain(|field| !is_unset(field));
        }
        children(node).into_iter().for_each(|child| self.drop_unset_overrides(child));
    }

    /// The resolver stops at the first fault, so each is blanked out in turn to find the next.
    fn resolve(&mut self, root: &mut AstNode) -> Option<HoconValue> {
        let options = InternalResolveOptions::new(self.sources.variables().collect());
        loop {
            let fault = match resolve(root.clone(), &options) {
                Ok(value) => return self.errors.is_empty().then_some(value),
                Err(fault) => fault,
            };
            let blanked = blank_out(root, fault.line, fault.col);
            let message = match blanked.as_deref().filter(|path| !self.paths.contains(*path)) {
                Some(path) => match closest(path, self.paths.iter().map(String::as_str)) {
                    Some(best) => format!("${{{path}}} has no value. Did you mean ${{{best}}}?"),
                    None if self.sources.is_confined() => format!(
                        "${{{path}}} has no value. Define it, or have the variable listed in allow.variables of hosting.conf."
                    ),
                    None => format!(
                        "${{{path}}} has no value. Define it, set it in the environment, or write ${{?{path}}}."
                    ),
                },
                None => format!("{}. Correct the substitution.", fault.message),
            };
            self.errors.push(self.places.at_line(fault.line, message));
            if blanked.is_none() || self.errors.len() >= MAX_UNRESOLVED {
                return None;
            }
        }
    }
}

fn parse(file: &Path, text: &str, first_line: usize) -> Result<Vec<AstField>, (usize, String)> {
    let broken = |fault: hocon::ParseError| {
        // `#` and `//` start a comment, so the parser only stumbles on a later line.
        let is_cut_off = |line: &&str| {
            line.split_once('=').is_some_and(|(_, value)| {
                ["://", "###"].iter().any(|mark| value.split('"').next().is_some_and(|bare| bare.contains(mark)))
            })
        };
        match text
            .lines()
            .take(fault.line % LINES_PER_FILE)
            .position(|line| is_cut_off(&line) && !line.trim_start().starts_with(['#', '/']))
        {
            Some(index) => {
                (index + 1, "A value with # or // in it needs double quotes, since those start a comment.".to_owned())
            }
            None => (fault.line, format!("{} (column {}). Correct the HOCON there.", fault.message, fault.col)),
        }
    };
    let tree = if file.extension().is_some_and(|ending| ending == "properties") {
        let config = hocon::adapters::properties::parse(text, None).map_err(|fault| (0, format!("{fault}.")))?;
        let entries = config.keys().into_iter().filter_map(|key| Some((key.to_owned(), config.get(key)?.clone())));
        to_tree(&HoconValue::Object(entries.collect()), &Pos { line: first_line, col: 0 })
    } else {
        let mut tokens = hocon::tokenize(text).map_err(broken)?;
        // The parser would end there, and drop the rest of the file without a word.
        if let Some(line) = stray_brace(&tokens) {
            return Err((line, "This } closes nothing. Remove it, or add the { that it belongs to.".to_owned()));
        }
        tokens.iter_mut().for_each(|token| token.line += first_line);
        parse_tokens(&tokens).map_err(broken)?
    };
    match tree {
        AstNode::Object { fields, .. } => Ok(fields),
        _ => Err((1, "The file is a list, where settings are expected. Keep data out of this folder.".to_owned())),
    }
}

fn stray_brace(tokens: &[hocon::Token]) -> Option<usize> {
    let mut depth = 0;
    let stray = tokens.iter().find(|token| {
        depth += i32::from(token.kind == hocon::TokenKind::LBrace) - i32::from(token.kind == hocon::TokenKind::RBrace);
        depth < 0
    });
    stray.map(|token| token.line)
}

fn to_tree(value: &HoconValue, pos: &Pos) -> AstNode {
    let field = |(key, value): (&String, &HoconValue)| AstField {
        key: vec![key.clone()],
        value: to_tree(value, pos),
        append: false,
        pos: pos.clone(),
    };
    match value {
        HoconValue::Object(entries) => {
            AstNode::Object { fields: entries.iter().map(field).collect(), pos: pos.clone() }
        }
        HoconValue::Scalar(value) => AstNode::Scalar { value: value.clone(), pos: pos.clone(), separator: false },
        _ => AstNode::Scalar { value: ScalarValue::null(), pos: pos.clone(), separator: false },
    }
}

fn position(node: &AstNode) -> &Pos {
    use AstNode::*;
    let (Object { pos, .. }
    | Array { pos, .. }
    | Scalar { pos, .. }
    | Concat { pos, .. }
    | Substitution { pos, .. }
    | Include { pos, .. }) = node;
    pos
}

fn joined(segments: &[hocon::Segment]) -> String {
    segments.iter().map(|segment| segment.text.as_str()).collect::<Vec<_>>().join(".")
}

fn children(node: &mut AstNode) -> Vec<&mut AstNode> {
    match node {
        AstNode::Object { fields, .. } => fields.iter_mut().map(|field| &mut field.value).collect(),
        AstNode::Array { items: nodes, .. } | AstNode::Concat { nodes, .. } => nodes.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// Makes one block of those with the same key. The resolver would copy all that it has so far for each of them.
fn join_blocks(node: &mut AstNode) {
    if let AstNode::Object { fields, .. } = node {
        // By key, the latest field if that is a plain block.
        let mut open: HashMap<String, usize> = HashMap::new();
        for mut field in std::mem::take(fields) {
            if field.key.len() > 1 {
                let (key, pos) = (field.key.remove(0), field.pos.clone());
                field = AstField {
                    key: vec![key],
                    value: AstNode::Object { fields: vec![field], pos: pos.clone() },
                    append: false,
                    pos,
                };
            }
            let key = field.key.concat();
            let earlier = open.get(&key).map(|&index| &mut fields[index].value);
            match (&mut field.value, earlier) {
                (AstNode::Object { fields: more, .. }, Some(AstNode::Object { fields: known, .. }))
                    if !field.append =>
                {
                    known.append(more);
                    continue;
                }
                (AstNode::Object { .. }, _) if !field.append => open.insert(key, fields.len()),
                _ => open.remove(&key),
            };
            fields.push(field);
        }
    }
    children(node).into_iter().for_each(join_blocks);
}

/// Visits the outermost blocks in a value.
fn each_block(node: &mut AstNode, visit: &mut impl FnMut(&mut Vec<AstField>)) {
    match node {
        AstNode::Object { fields, .. } => visit(fields),
        other => children(other).into_iter().for_each(|child| each_block(child, visit)),
    }
}

/// In an included file, a substitution of the file's own key means that key where the file is included.
fn start_at(node: &mut AstNode, prefix: &[String], own_keys: &[String]) {
    if let AstNode::Substitution { segments, .. } = node
        && let Some(first) = segments.first().filter(|first| own_keys.contains(&first.text)).cloned()
    {
        segments.splice(..0, prefix.iter().map(|key| hocon::Segment { text: key.clone(), ..first.clone() }));
    }
    children(node).into_iter().for_each(|child| start_at(child, prefix, own_keys));
}

/// Makes the substitution at a position optional, and gives its path.
fn blank_out(node: &mut AstNode, line: usize, column: usize) -> Option<String> {
    match node {
        AstNode::Substitution { segments, optional, pos, .. }
            if (pos.line, pos.col) == (line, column) && !*optional =>
        {
            *optional = true;
            Some(joined(segments))
        }
        other => children(other).into_iter().find_map(|child| blank_out(child, line, column)),
    }
}
