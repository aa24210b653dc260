//! Finds pages by their words. A word may be only begun, and one that nothing starts with may have a typo.

use std::collections::{BTreeMap, HashMap};

use limna_model::names::same_column;
use limna_model::wire::{Found, Hit, PageKind, PageLink, SearchRequest};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::book::{Book, Entry};

const NAME: f32 = 10.0;
const TITLE: f32 = 7.0;
const TAG: f32 = 5.0;
const COLUMN: f32 = 4.0;
const SUMMARY: f32 = 2.0;
const TEXT: f32 = 1.0;
/// What each further mention adds, up to `SUMMARY`.
const MENTION: f32 = 0.15;
/// What a word counts for of which little is typed.
const BEGUN: f32 = 0.7;

const USUAL_HITS: usize = 20;
const MOST_HITS: usize = 200;
const MOST_WORDS: usize = 12;
const LONGEST_WORD: usize = 40;
const EXCERPT_WORDS: usize = 24;

/// Lower case and without accents. `maxGap2` has three, and each Chinese or Japanese character is one.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for letter in text.nfkd().filter(|&letter| !is_combining_mark(letter)) {
        if letter.is_alphanumeric() {
            let is_new = !last.is_alphanumeric()
                || last.is_numeric() != letter.is_numeric()
                || (last.is_lowercase() && letter.is_uppercase())
                || letter.max(last) >= '\u{2e80}';
            words.extend(is_new.then(String::new));
            words
                .last_mut()
                .filter(|word| word.len() < LONGEST_WORD)
                .into_iter()
                .for_each(|word| word.extend(letter.to_lowercase()));
        }
        last = letter;
    }
    words
}

/// A bit for each letter, by which most words can be ruled out unread.
fn letters(word: &str) -> u64 {
    word.chars().fold(0, |set, letter| set | bit(letter))
}

fn bit(letter: char) -> u64 {
    1 << (u32::from(letter) % 64)
}

struct Word {
    text: String,
    letters: u64,
    /// Each page that has it, with the weight of where.
    pages: Vec<(u32, f32)>,
}

#[derive(Default)]
pub(crate) struct Index {
    /// In order.
    words: Vec<Word>,
    /// For each page: how much it is worth finding, and the number of words in its name.
    pages: Vec<(f32, usize)>,
}

impl Index {
    pub(crate) fn of(book: &Book) -> Self {
        let mut all: HashMap<String, Vec<(u32, f32)>> = HashMap::new();
        for (at, entry) in book.entries.iter().enumerate() {
            let mut add = |weight: f32, text: &str| {
                let joined =
                    text.contains(char::is_uppercase).then(|| words(&text.to_lowercase())).filter(|_| weight >= COLUMN);
                for word in words(text).into_iter().chain(joined.into_iter().flatten()) {
                    let pages = all.entry(word).or_default();
                    match pages.last_mut().filter(|(page, _)| *page as usize == at) {
                        Some((_, known)) => *known = known.max(weight).max((*known + MENTION).min(SUMMARY)),
                        None => pages.push((at as u32, weight)),
                    }
                }
            };
            let (subject, front) = (&entry.subject, &entry.document.front);
            add(NAME, &subject.link.name);
            front.title.iter().chain(&subject.title).chain(&front.aliases).for_each(|title| add(TITLE, title));
            subject.tags.iter().chain(&front.tags).for_each(|tag| add(TAG, tag));
            let labels = [&subject.summary, &subject.subject_area, &front.subject_area, &front.owner];
            labels.into_iter().flatten().for_each(|label| add(SUMMARY, label));
            add(TEXT, &entry.document.outline.plain);
            entry
                .document
                .columns
                .iter()
                .filter(|_| subject.columns.is_none() || subject.is_feeder)
                .for_each(|(_, plain)| add(TEXT, plain));
            for column in subject.columns.iter().flatten().filter(|_| !subject.is_feeder) {
                add(COLUMN, &column.name);
                add(COLUMN, &column.original_name);
                add(TEXT, book.plain_description(at, &column.name).unwrap_or_default());
            }
        }
        let mut sorted: Vec<Word> =
            all.into_iter().map(|(text, pages)| Word { letters: letters(&text), text, pages }).collect();
        sorted.sort_by(|a, b| a.text.cmp(&b.text));
        let worth = |entry: &Entry| match entry.link().kind {
            _ if entry.is_built_in => 0.45,
            PageKind::DataObject if !entry.subject.is_feeder => 1.0,
            PageKind::Action => 0.7,
            _ => 0.85,
        };
        Self {
            words: sorted,
            pages: book.entries.iter().map(|entry| (worth(entry), words(&entry.link().name).len())).collect(),
        }
    }

    /// The words that a typed one may stand for, and how likely each is.
    fn readings(&self, typed: &str) -> Vec<(&Word, f32)> {
        let begun = self.words[self.words.partition_point(|word| word.text.as_str() < typed)..].iter();
        let begun = begun
            .take_while(|word| word.text.starts_with(typed))
            .map(|word| (word, BEGUN + (1.0 - BEGUN) * (typed.len() as f32 / word.text.len() as f32).powi(2)));
        let (begun, length, own): (Vec<_>, _, _) = (begun.collect(), typed.chars().count(), letters(typed));
        if !begun.is_empty() || length < 4 || typed.starts_with(char::is_numeric) {
            return begun;
        }
        let allowed = if length < 8 { 1 } else { 2 };
        let misspelt = |word: &Word| {
            let as_whole = Some(strsim::osa_distance(typed, &word.text)).filter(|&edits| edits <= allowed);
            let starts = word.text.char_indices().skip(length - 1).take(3).map(|(end, _)| &word.text[..end]);
            let as_start =
                || starts.clone().any(|start| length > 4 && strsim::osa_distance(typed, start) == 1).then_some(BEGUN);
            as_whole.map(|edits| 1.0 / edits as f32).or_else(as_start)
        };
        let alike = self.words.iter().filter(|word| (own & !word.letters).count_ones() as usize <= allowed);
        // Each letter of its start that was not typed takes an edit too.
        let strange = |word: &Word| word.text.chars().take(length - 1).filter(|&letter| own & bit(letter) == 0).count();
        alike.filter(|word| strange(word) <= allowed).filter_map(|word| Some((word, misspelt(word)?))).collect()
    }
}

impl Book {
    /// `passes` applies the filters that a page alone cannot answer.
    pub fn search(&self, request: &SearchRequest, mut passes: impl FnMut(&PageLink) -> bool) -> Found {
        let (index, typed) = (&self.index, words(&request.q));
        let readings: Vec<_> = typed.iter().take(MOST_WORDS).map(|word| index.readings(word)).collect();
        // For each page that has all the words so far: its score, and how many of them are in its name.
        let mut scores: Vec<(usize, f32, usize)> = Vec::new();
        let mut best = vec![0.0_f32; index.pages.len()];
        for (turn, readings) in readings.iter().enumerate() {
            best.fill(0.0);
            let mut having = Vec::new();
            for (word, likeness) in readings {
                for &(page, weight) in &word.pages {
                    let own = &mut best[page as usize];
                    having.extend((*own == 0.0).then_some((page as usize, 0.0, 0)));
                    *own = own.max(weight * likeness);
                }
            }
            let rarity = (1.0 + index.pages.len() as f32 / having.len().max(1) as f32).ln();
            if turn == 0 {
                scores = having;
            }
            scores.retain_mut(|(page, score, in_name)| {
                (*score, *in_name) =
                    (*score + best[*page] * rarity, *in_name + usize::from(best[*page] >= NAME * BEGUN));
                best[*page] > 0.0
            });
        }
        if readings.is_empty() {
            scores = (0..index.pages.len())
                .filter(|&page| !self.entries[page].is_built_in)
                .map(|page| (page, 1.0, 0))
                .collect();
        }
        scores.retain_mut(|(page, score, in_name)| {
            let (entry, (worth, name_words)) = (&self.entries[*page], index.pages[*page]);
            *score *= worth * (1.0 + (*in_name as f32 / name_words.max(1) as f32).min(1.0));
            request.zone.is_none_or(|zone| entry.link().zone == Some(zone))
                && request.tag.as_ref().is_none_or(|tag| {
                    entry.subject.tags.iter().chain(&entry.document.front.tags).any(|own| same_column(own, tag))
                })
                && passes(entry.link())
        });
        let (total, limit) = (scores.len() as u64, request.limit.unwrap_or(USUAL_HITS).min(MOST_HITS));
        let order = |a: &(usize, f32, usize), b: &(usize, f32, usize)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if scores.len() > limit {
            scores.select_nth_unstable_by(limit, order);
            scores.truncate(limit);
        }
        scores.sort_by(order);
        let matched: BTreeMap<&str, usize> = readings
            .iter()
            .enumerate()
            .flat_map(|(turn, own)| own.iter().map(move |(word, _)| (word.text.as_str(), turn)))
            .collect();
        Found { hits: scores.into_iter().map(|(page, ..)| self.hit(page, &matched)).collect(), total, unprofiled: 0 }
    }

    /// `matched` has each word that was found, with the place of the typed one that it stands for.
    fn hit(&self, page: usize, matched: &BTreeMap<&str, usize>) -> Hit {
        let entry = &self.entries[page];
        let matches = |text: &str| {
            words(text).iter().filter_map(|word| matched.get(word.as_str())).fold(0_u32, |all, turn| all | 1 << turn)
        };
        let (in_name, columns) =
            (matches(&entry.link().name), entry.subject.columns.iter().flatten().filter(|_| !entry.subject.is_feeder));
        let adds = |text: &str| (matches(text) & !in_name).count_ones();
        let described = |name: &str| self.plain_description(page, name).unwrap_or_default();
        let texts = [entry.about(), &entry.document.outline.plain];
        let text = texts.into_iter().rev().max_by_key(|text| adds(text)).unwrap_or_default();
        let rated = columns.map(|own| (adds(&own.name).max(adds(&own.original_name)), adds(described(&own.name)), own));
        let column =
            rated.rev().max_by_key(|&(by_name, by_text, own)| (by_name, by_text, std::cmp::Reverse(own.name.len())));
        let column = column
            .filter(|&(by_name, by_text, _)| by_name > 0 || by_text > adds(text))
            .map(|(.., own)| own.name.clone());
        let parts: Vec<&str> = column.as_deref().map_or(text, described).split_whitespace().collect();
        let start = parts.iter().position(|part| adds(part) > 0).filter(|&at| at > 8).map_or(0, |at| at - 4);
        let end = parts.len().min(start + EXCERPT_WORDS);
        let excerpt =
            [if start > 0 { "…" } else { "" }, &parts[start..end].join(" "), if end < parts.len() { "…" } else { "" }]
                .concat();
        Hit {
            link: entry.link().clone(),
            column,
            excerpt: excerpt.chars().take(EXCERPT_WORDS * LONGEST_WORD / 4).collect(),
        }
    }
}
