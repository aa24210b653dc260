use limna_model::settings::StandardizeNamesStep;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Letters that are more than a plain one with a mark on it.
const SPELLED_OUT: [(char, &str); 8] =
    [('ä', "ae"), ('ö', "oe"), ('ü', "ue"), ('ß', "ss"), ('æ', "ae"), ('ø', "o"), ('ł', "l"), ('đ', "d")];

pub(super) fn standardize(name: &str, step: &StandardizeNamesStep) -> String {
    let letters: Vec<char> = name.nfc().collect();
    let mut lower = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|before| letters[before]), letters.get(index + 1));
        let ends_capitals = before.is_some_and(char::is_uppercase) && after.is_some_and(|after| after.is_lowercase());
        let starts_word = letter.is_uppercase()
            && (before.is_some_and(|before| before.is_lowercase() || before.is_numeric()) || ends_capitals);
        lower.extend((step.camel_case_to_lower && starts_word).then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    if step.normalize_to_ascii {
        lower = SPELLED_OUT.iter().fold(lower, |name, (letter, spelled)| name.replace(*letter, spelled));
        lower = lower.nfd().filter(|&c| !is_combining_mark(c)).collect();
    }
    let plain = |c: char| match c {
        'a'..='z' | '0'..='9' | '_' => Some(c),
        _ if step.replace_non_standard_sql_name_chars_with_underscores => Some('_'),
        _ => (!step.remove_non_standard_sql_name_chars).then_some(c),
    };
    // A name in another script would else be lost altogether.
    Some(lower.chars().filter_map(plain).collect::<String>()).filter(|plain| !plain.is_empty()).unwrap_or(lower)
}
