//! The rows of a layer, and which of their columns give a place and a time.

use limna_model::names::{quote_text, sql_identifier, sql_name, suggest};

use crate::{Fixes, Kind, LayerSettings};

const LONGITUDES: [&str; 4] = ["longitude", "lon", "lng", "long"];
const TIMES: [&str; 4] = ["t", "time", "timestamp", "datetime"];
const IDS: [&str; 3] = ["id", "mmsi", "object_id"];
const CELLS: [&str; 4] = ["cell", "h3", "h3_cell", "h3_index"];
/// The column with a small picture of each row.
pub const THUMBNAIL: &str = "thumbnail";
const DESTINATIONS: [&str; 6] = ["dest", "to_", "end", "dropoff", "arr", "target"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub type_name: String,
}

impl Column {
    pub fn is_numeric(&self) -> bool {
        ["bigint", "double", "decimal"].iter().any(|name| self.type_name.starts_with(name))
    }

    /// Whether a layer can be coloured or labelled by it.
    pub fn is_plain(&self) -> bool {
        self.is_numeric() || ["string", "boolean", "date"].contains(&self.type_name.as_str())
    }
}

/// Columns go by their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// A query for its rows, with its filters.
    pub sql: String,
    pub columns: Vec<Column>,
    pub id: Option<String>,
    pub time: Option<String>,
    /// Each pair of a longitude and a latitude. Of two, the first is an origin and the second a destination.
    pub points: Vec<[String; 2]>,
    pub geometry: Option<String>,
    pub trip: Option<String>,
    pub cell: Option<String>,
    /// It has a column [`THUMBNAIL`].
    pub has_photos: bool,
}

/// Whether it is a picture that can be shown as it stands: one that holds no script, and is fetched from nowhere.
pub fn is_picture(text: &str) -> bool {
    ["data:image/jpeg;base64,", "data:image/png;base64,"].iter().any(|start| text.starts_with(start))
}

fn points(columns: &[Column]) -> Vec<[String; 2]> {
    let numbers = || columns.iter().filter(|own| own.is_numeric());
    let pair = |lon: &Column| {
        let name = lon.name.to_lowercase();
        let spelling =
            LONGITUDES.into_iter().find(|word| name.split(|c: char| !c.is_alphabetic()).any(|own| own == *word))?;
        let wanted = name.replacen(spelling, if spelling == "longitude" { "latitude" } else { "lat" }, 1);
        Some([lon.name.clone(), numbers().find(|own| own.name.to_lowercase() == wanted)?.name.clone()])
    };
    let mut pairs: Vec<[String; 2]> = numbers().filter_map(pair).collect();
    pairs.sort_by_key(|[lon, _]| {
        let lon = lon.to_lowercase();
        (!LONGITUDES.contains(&lon.as_str()), DESTINATIONS.iter().any(|word| lon.starts_with(word)))
    });
    pairs
}

impl Source {
    /// Its rows before any filter. Of a table with roles those are its valid fixes.
    pub fn unfiltered(settings: &LayerSettings, has_roles: bool) -> String {
        match &settings.table {
            Some(table) if has_roles => format!("SELECT *\nFROM valid_fixes({})", quote_text(table)),
            Some(table) => format!("SELECT *\nFROM {}", sql_identifier(&sql_name(table))),
            None => settings.sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).to_owned(),
        }
    }

    pub fn new(sql: String, columns: Vec<Column>) -> Self {
        let typed = |type_name: &str| columns.iter().find(|own| own.type_name == type_name).map(|own| own.name.clone());
        let named = |names: &[&str], fits: fn(&Column) -> bool| {
            let find = |name: &&str| columns.iter().find(|own| fits(own) && own.name.eq_ignore_ascii_case(name));
            names.iter().find_map(find).map(|own| own.name.clone())
        };
        Self {
            sql,
            id: named(&IDS, Column::is_plain),
            time: named(&TIMES, |own| own.type_name == "timestamp").or_else(|| typed("timestamp")),
            points: points(&columns),
            geometry: named(&["geometry", "geom"], |own| own.type_name == "binary").or_else(|| typed("binary")),
            trip: typed("moving point"),
            has_photos: named(&[THUMBNAIL], |own| own.type_name == "string").is_some(),
            cell: named(&CELLS, |own| own.type_name == "string"),
            columns,
        }
    }

    pub fn column(&self, name: &str) -> Result<&Column, String> {
        let missing = || {
            format!("There is no column {name}. {}", suggest(name, self.columns.iter().map(|own| own.name.as_str())))
        };
        self.columns.iter().find(|own| own.name == name).ok_or_else(missing)
    }

    pub fn filtered(self, settings: &LayerSettings) -> Result<Self, String> {
        let conditions = settings
            .filters
            .iter()
            .map(|own| own.sql(&self.column(&own.column)?.type_name).map_err(|error| error.message));
        let conditions = conditions.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { sql: self.narrowed(&conditions), ..self })
    }

    /// Without conditions it is the query itself, which keeps its order.
    pub(crate) fn narrowed(&self, conditions: &[String]) -> String {
        if conditions.is_empty() {
            self.sql.clone()
        } else {
            format!("SELECT *\nFROM (\n{}\n)\nWHERE {}", self.sql, conditions.join(" AND "))
        }
    }

    /// How it can be drawn, the likeliest first.
    pub fn kinds(&self, settings: &LayerSettings) -> Vec<Kind> {
        let has_place = !self.points.is_empty() || self.geometry.is_some() || self.trip.is_some();
        let is_possible = |kind: &Kind| match kind {
            Kind::Shapes => has_place,
            _ if settings.live => false,
            Kind::Moving | Kind::Tracks => self.fixes().is_some(),
            Kind::Heat => has_place,
            Kind::Cells => has_place || self.cell.is_some(),
            Kind::Flows => self.points.len() > 1 || self.fixes().is_some(),
        };
        let mut kinds: Vec<Kind> = Kind::ALL.into_iter().filter(is_possible).collect();
        let moves = self.id.is_some()
            && self.trip.is_none()
            && self.time.as_ref().is_some_and(|own| TIMES.contains(&own.as_str()));
        let first = match &self.points[..] {
            _ if self.has_photos => Kind::Shapes,
            [[lon, _], _, ..] if self.geometry.is_none() && !LONGITUDES.contains(&lon.as_str()) => Kind::Flows,
            _ if self.cell.is_some() && self.geometry.is_none() && !moves => Kind::Cells,
            _ if moves => Kind::Moving,
            _ => Kind::Shapes,
        };
        kinds.sort_by_key(|&kind| kind != first);
        kinds
    }

    pub fn fixes(&self) -> Option<Fixes> {
        let id = self.id.as_deref().map_or_else(|| "'track'".to_owned(), sql_identifier);
        let (from, place) = match (&self.trip, &self.time, self.points.first()) {
            (Some(trip), ..) => {
                let others: String = self
                    .columns
                    .iter()
                    .filter(|own| own.is_plain())
                    .map(|own| sql_identifier(&own.name) + ", ")
                    .collect();
                let from = format!(
                    "SELECT {others}unnest(instants({})) AS fix_of_trip FROM (\n{}\n)",
                    sql_identifier(trip),
                    self.sql
                );
                (from, ["t", "lon", "lat"].map(|member| format!("fix_of_trip.{member}")))
            }
            (None, Some(time), Some([lon, lat])) => {
                (self.sql.clone(), [time, lon, lat].map(|name| sql_identifier(name)))
            }
            _ => return None,
        };
        Some(Fixes { from, id, place })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(columns: &str) -> Source {
        let column = |own: &str| {
            own.split_once(':').map(|(name, type_name)| Column { name: name.into(), type_name: type_name.into() })
        };
        Source::new("SELECT 1".into(), columns.split(',').filter_map(column).collect())
    }

    #[test]
    fn columns_tell_how_rows_are_drawn() {
        let first = |columns| source(columns).kinds(&LayerSettings::default()).first().copied();
        assert_eq!(first("id:string,t:timestamp,lon:double,lat:double"), Some(Kind::Moving));
        assert_eq!(first("id:string,start_time:timestamp,lon:double,lat:double"), Some(Kind::Shapes));
        assert_eq!(first("id:string,trip:moving point"), Some(Kind::Shapes));
        assert_eq!(first("cell:string,n:bigint"), Some(Kind::Cells));
        assert_eq!(
            first("pickup_longitude:double,pickup_latitude:double,dropoff_lng:double,dropoff_lat:double"),
            Some(Kind::Flows)
        );
        assert_eq!(first("salon:double,salat:double,lon:string,lat:string"), None);
    }

    #[test]
    fn an_origin_comes_before_its_destination() {
        let points = source("to_lon:double,to_lat:double,from_lat:double,from_lon:double").points;
        assert_eq!(points, [["from_lon", "from_lat"], ["to_lon", "to_lat"]]);
    }
}
