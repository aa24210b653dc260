//! The application zone, for other programs to page through.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use futures::TryStreamExt;
use limna_model::names::suggest;
use limna_model::wire::{ObjectSummary, Role, RowFilter, RowsRequest, Test};
use limna_model::{Context, DataObject, Error, MovingPoint, Project, Result, Zone};

use crate::access::Need;
use crate::{Caller, Lake};

const USUAL_ROWS: u64 = 100;
const MOST_ROWS: u64 = 10_000;
const TESTS: [(&str, Test); 7] = [
    ("ne", Test::IsNot),
    ("gt", Test::Above),
    ("gte", Test::AtLeast),
    ("lt", Test::Below),
    ("lte", Test::AtMost),
    ("contains", Test::Contains),
    ("eq", Test::Is),
];

pub struct ServedPage {
    pub rows: RecordBatch,
    pub roles: Option<MovingPoint>,
    /// The parameters that give the next page, of the same version. None on the last.
    pub next: Option<Vec<(String, String)>>,
}

fn whole_number(name: &str, text: &str, range: std::ops::RangeInclusive<u64>) -> Result<u64> {
    let unfit = || {
        Error::invalid(format!("{name} must be a whole number from {} to {}. Correct it.", range.start(), range.end()))
    };
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(unfit)
}

fn within_box(object: &DataObject, text: &str) -> Result<Vec<RowFilter>> {
    let roles = object
        .moving_point()
        .ok_or_else(|| Error::invalid(format!("{} has no movingPoint, so bbox cannot apply.", object.id)))?;
    let [west, south, east, north] = crate::catalog::area(text)?;
    if west > east {
        return Err(Error::invalid("The bbox spans 180°. Ask for each side by itself."));
    }
    let sides = [
        (&roles.lon, Test::AtLeast, west),
        (&roles.lon, Test::AtMost, east),
        (&roles.lat, Test::AtLeast, south),
        (&roles.lat, Test::AtMost, north),
    ];
    Ok(sides
        .map(|(column, test, degrees)| RowFilter { column: column.clone(), test, value: degrees.to_string() })
        .into())
}

fn filter_on(name: &str, value: &str) -> Result<RowFilter> {
    let filter = |column: &str, test| Ok(RowFilter { column: column.to_owned(), test, value: value.to_owned() });
    match name.rsplit_once('.') {
        None => filter(name, Test::Is),
        Some((column, "null")) if let Ok(is_null) = value.parse() => {
            filter(column, if is_null { Test::IsNull } else { Test::IsNotNull })
        }
        Some((column, word)) if let Some((_, test)) = TESTS.iter().find(|(own, _)| *own == word) => {
            filter(column, *test)
        }
        Some((_, word)) => {
            let advice = suggest(word, TESTS.iter().map(|(own, _)| *own).chain(["null=true", "null=false"]));
            Err(Error::invalid(format!("{name}={value} is not a filter. {advice}")))
        }
    }
}

fn request_of(
    project: &Project,
    object: &DataObject,
    parameters: &[(String, String)],
) -> Result<(RowsRequest, Vec<RowFilter>)> {
    let (mut request, mut filters) = (RowsRequest { limit: Some(USUAL_ROWS), ..RowsRequest::default() }, Vec::new());
    for (name, value) in parameters {
        match name.as_str() {
            "format" => {}
            "limit" => request.limit = Some(whole_number(name, value, 1..=MOST_ROWS)?),
            "offset" => request.offset = whole_number(name, value, 0..=1 << 53)?,
            "version" => request.version = Some(whole_number(name, value, 0..=1 << 53)?.cast_signed()),
            "sort" => {
                (request.sort, request.descending) =
                    (Some(value.trim_start_matches('-').to_owned()), value.starts_with('-'))
            }
            "bbox" => filters.extend(within_box(object, value)?),
            "from" | "until" => {
                let timeless = || Error::invalid(format!("{} has no time, so {name} cannot apply.", object.id));
                let (column, test) = (
                    project.event_time(object).ok_or_else(timeless)?.column,
                    if name == "from" { Test::AtLeast } else { Test::Below },
                );
                filters.push(RowFilter { column, test, value: value.clone() });
            }
            _ => filters.push(filter_on(name, value)?),
        }
    }
    Ok((request, filters))
}

impl Lake {
    pub async fn served(&self, caller: &Caller) -> Result<Vec<ObjectSummary>> {
        Ok(self.summary(caller).await?.objects.into_iter().filter(|object| object.zone == Zone::Application).collect())
    }

    /// `parameters` are those after a URL's `?`.
    pub async fn served_page(
        &self,
        caller: &Caller,
        id: &str,
        mut parameters: Vec<(String, String)>,
    ) -> Result<ServedPage> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let loaded = acting.loaded().await?;
        let object = loaded.project.data_object(id).filter(|object| object.zone == Zone::Application);
        let missing =
            || Error::not_found(format!("The application zone has no {id}. /api/v1/application lists what it has."));
        let (request, filters) = request_of(&loaded.project, object.ok_or_else(missing)?, &parameters)?;
        acting.audit(
            "export",
            &parameters.iter().fold(id.to_owned(), |text, (name, value)| format!("{text} {name}={value}")),
        );
        let limit = request.limit.unwrap_or(USUAL_ROWS);
        // One more tells whether there is a next page.
        let (offset, request) = (request.offset, RowsRequest { limit: Some(limit + 1), ..request });
        let found = acting.rows_where(id, &request, &filters, acting.allowance()?).await?;
        let rows =
            concat_batches(&found.result.schema, &found.result.batches.try_collect::<Vec<_>>().await?).or_bug()?;
        parameters.retain(|(name, _)| name != "offset" && name != "version");
        parameters.extend(found.version.map(|version| ("version".to_owned(), version.to_string())));
        parameters.push(("offset".to_owned(), (offset + limit).to_string()));
        let next = (rows.num_rows() as u64 > limit).then_some(parameters);
        Ok(ServedPage { rows: rows.slice(0, rows.num_rows().min(limit as usize)), roles: found.roles, next })
    }
}
