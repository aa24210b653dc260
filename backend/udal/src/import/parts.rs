//! A file with several tables is imported once for each, under names that start alike.

use limna_formats::{Part, Sample};
use limna_model::names::{column_name, free_name, id_for_file, same_id, suggest};
use limna_model::wire::{ImportPart, ImportReport, ImportRequest};
use limna_model::{Decoding, Error, Overrides, Result};
use limna_storage::blocking;

use super::{Job, Outcome};

const MAX_NAME_LENGTH: usize = 90;

pub(super) struct Plan {
    /// At least one. The first is the one that the options are mainly for.
    pub(super) jobs: Vec<Job>,
    /// Empty unless there are several.
    pub(super) all: Vec<ImportPart>,
}

/// `taken` are the names of the parts before it.
fn table_of(base: &str, part: &Part, taken: &[ImportPart]) -> String {
    if part.is_main {
        return base.to_owned();
    }
    let words = column_name(&part.name.replace(|letter: char| !letter.is_ascii(), " "));
    let mut name = format!("{base}_{}", if words.is_empty() { (taken.len() + 1).to_string() } else { words });
    name.truncate(MAX_NAME_LENGTH);
    free_name(&name, |name| taken.iter().any(|own| same_id(&own.table, name)))
}

impl Job {
    fn with(&self, name: &str, overrides: Overrides) -> Self {
        Self {
            request: ImportRequest { name: Some(name.to_owned()), overrides, ..self.request.clone() },
            ..self.clone()
        }
    }

    /// A file that cannot be read has a plan of one job, which then fails in the usual way.
    pub(super) async fn plan(&self) -> Result<Plan> {
        let (input, given) = (self.input.clone(), self.request.overrides.clone());
        let media_type = blocking(move || Ok(limna_formats::media_type(&input))).await?;
        // Photos come by the hundred, and each is one row.
        let usual_name = || {
            if media_type.starts_with("image/") && media_type != "image/svg+xml" {
                "photos".to_owned()
            } else {
                id_for_file(&self.received.file_name)
            }
        };
        let whole =
            Self { media_type, ..self.with(&self.request.name.clone().unwrap_or_else(usual_name), given.clone()) };
        let base = whole.target().await?;
        let declared = base.settings.map(|own| own.decoding).unwrap_or_default();
        let (input, decoding) = (self.input.clone(), declared.clone().with(&given));
        let mut parts = blocking(move || Ok(limna_formats::parts(&input, &decoding).unwrap_or_default())).await?;
        let find =
            |parts: &[Part], wanted: &str| parts.iter().find(|part| part.name.eq_ignore_ascii_case(wanted)).cloned();
        let declared_part = declared.part.as_deref().map(|own| find(&parts, own));
        // A table of tracks is not for the waypoints of a file that has nothing else.
        if declared_part == Some(None)
            && parts
                .first()
                .is_some_and(|first| declared.part.as_deref().is_some_and(|own| first.is_of_a_kind_with(own)))
        {
            parts[0].is_main = false;
        }
        let mut all = Vec::new();
        for part in &parts {
            all.push(ImportPart { name: part.name.clone(), table: table_of(&base.id, part, &all) });
        }
        let of_part = |name: &str| Overrides { part: Some(name.to_owned()), ..given.clone() };
        let only = match &given.part {
            Some(wanted) if !parts.is_empty() => Some(find(&parts, wanted).ok_or_else(|| {
                let choices = suggest(wanted, parts.iter().map(|part| part.name.as_str()));
                Error::invalid(format!(
                    "{}: it has no table {wanted} with any records. {choices}",
                    self.received.file_name
                ))
            })?),
            _ => declared_part.flatten().filter(|part| !part.is_main),
        };
        let mut jobs = Vec::new();
        for (part, ImportPart { table, .. }) in parts.iter().zip(&all).filter(|_| only.is_none()) {
            let mut overrides = of_part(&part.name);
            if !part.is_main && (parts[0].is_main || !whole.suits(&overrides).await?) {
                overrides = Overrides { id: None, time: None, lon: None, lat: None, time_format: None, ..overrides };
            }
            jobs.push(whole.with(table, overrides));
        }
        if jobs.is_empty() {
            let name = whole.request.name.as_deref().unwrap_or_default();
            jobs.push(only.map_or_else(|| whole.clone(), |part| whole.with(name, of_part(&part.name))));
        }
        Ok(Plan { jobs, all: if all.len() > 1 { all } else { Vec::new() } })
    }

    /// Whether the part has the columns that the options name.
    async fn suits(&self, overrides: &Overrides) -> Result<bool> {
        let (input, overrides) = (self.input.clone(), overrides.clone());
        let detect = move || Sample::read(&input, &Decoding::default().with(&overrides))?.detect(&overrides);
        blocking(move || Ok(detect().is_ok_and(|detection| detection.question.is_none()))).await
    }

    /// Each table commits by itself. One that fails does not keep the others out, unless it is the first.
    pub(crate) async fn run(&self) -> Result<Outcome> {
        let (mut reports, mut failures): (Vec<ImportReport>, Vec<String>) = Default::default();
        for job in self.plan().await?.jobs {
            match job.run_alone().await {
                Ok(Outcome::Imported(report)) => reports.push(*report),
                outcome if reports.is_empty() => return outcome,
                Ok(Outcome::OnlyKept(error)) => failures.push(error.message),
                Err(error) if error.kind == limna_model::ErrorKind::Invalid => failures.push(error.message),
                Err(error) => return Err(error),
            }
        }
        if !failures.is_empty() {
            let names: Vec<&str> = reports.iter().map(|report| report.name.as_str()).collect();
            let rest = format!("Its other tables are in {}. --part takes one table by itself.", names.join(", "));
            return Ok(Outcome::OnlyKept(Error::invalid(format!("{} {rest}", failures.join(" ")))));
        }
        let first = reports.remove(0);
        Ok(Outcome::Imported(Box::new(ImportReport { others: reports, ..first })))
    }
}
