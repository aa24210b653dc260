//! Brings a draft up to date with what has been saved since it was begun.

use diffy::{ConflictStyle, MergeOptions};
use limna_model::wire::{Conflict, DraftFile};

/// Longer than git's, which a file may itself have in it.
const MARKER_LENGTH: usize = 41;

/// The draft's text with the saved changes in it.
pub fn merge(file: &DraftFile, saved: Option<&str>) -> Result<String, Box<Conflict>> {
    if file.base.as_deref() == saved {
        return Ok(file.text.clone());
    }
    let mut options = MergeOptions::new();
    options.set_conflict_marker_length(MARKER_LENGTH).set_conflict_style(ConflictStyle::Merge);
    let marked = match options.merge(file.base.as_deref().unwrap_or_default(), &file.text, saved.unwrap_or_default()) {
        Ok(merged) => return Ok(merged),
        Err(marked) => marked,
    };
    let (mut texts, mut places, mut side) = ([String::new(), String::new()], Vec::<[String; 2]>::new(), None);
    for line in marked.split_inclusive('\n') {
        let is_marker = |mark: u8| line.bytes().take_while(|&byte| byte == mark).count() == MARKER_LENGTH;
        match (side, places.last_mut()) {
            (None, _) if is_marker(b'<') => {
                places.push(Default::default());
                side = Some(0);
            }
            (Some(0), _) if is_marker(b'=') => side = Some(1),
            (Some(1), _) if is_marker(b'>') => side = None,
            (Some(side), Some(place)) => {
                texts[side].push_str(line);
                place[side].push_str(line);
            }
            _ => texts.iter_mut().for_each(|text| text.push_str(line)),
        }
    }
    let [keeping_draft, keeping_saved] =
        texts.map(|text| DraftFile { name: file.name.clone(), base: saved.map(str::to_owned), text });
    Err(Box::new(Conflict { places: places.into_iter().map(Into::into).collect(), keeping_draft, keeping_saved }))
}
