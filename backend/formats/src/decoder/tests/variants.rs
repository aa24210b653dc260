//! One track, saved in every way that differs from the plain one in one thing, and in seeded mixtures of those.

use chrono::{DateTime, FixedOffset};
use rust_xlsxwriter::{ExcelDateTime, Workbook};
use serde_json::{Value, json};

use super::read;

const TRACK: [(&str, &str, f64, f64); 3] = [
    ("Ærø", "2020-06-04T09:05:07Z", -76.5, 36.125),
    ("Ærø", "2020-06-13T12:00:00Z", -76.25, 36.5),
    ("Müritz", "2020-11-24T23:59:59Z", 110.0625, -0.75),
];
const HEADER: [&str; 4] = ["vessel_id", "timestamp", "longitude", "latitude"];
/// As `strftime` has them. `%z` is written two hours east.
const DATES: [&str; 19] = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dt%H:%M:%S.000z",
    "%Y-%m-%d %H:%M:%S %z",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%dT%H%M%S",
    "%d/%m/%Y %H:%M:%S",
    "%-m/%-d/%Y %-I:%M:%S %p",
    "%m/%d/%y %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d-%m-%Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S",
    "%-d %B %Y, %H:%M:%S",
    "%b %-d, %Y %-I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S %z",
    "%s",
    "%s000",
    "%s000000000",
];

#[derive(Clone, Copy, Debug)]
enum Kind {
    Delimited,
    Lines,
    Json,
    GeoJson,
    Xml,
    Gpx,
    Kml,
    Tcx,
    Excel,
}

/// The place of each choice among its kind. 0 is the plain one.
#[derive(Clone, Copy, Debug, Default)]
struct Saving {
    separator: usize,
    encoding: usize,
    date: usize,
    line_end: usize,
    case: usize,
    title: usize,
    empty_rows: usize,
}

const CHOICES: [usize; 7] = [5, 6, DATES.len(), 3, 3, 3, 2];

impl Saving {
    fn of([separator, encoding, date, line_end, case, title, empty_rows]: [usize; 7]) -> Self {
        Self { separator, encoding, date, line_end, case, title, empty_rows }
    }

    fn name(self, name: &str) -> String {
        [name.to_owned(), name.to_uppercase(), name[..1].to_uppercase() + &name[1..]][self.case].clone()
    }

    fn time(self, time: &str) -> String {
        let east = FixedOffset::east_opt(if DATES[self.date].contains("%z") { 7_200 } else { 0 }).unwrap();
        DateTime::parse_from_rfc3339(time).unwrap().with_timezone(&east).format(DATES[self.date]).to_string()
    }

    fn titles(self) -> &'static [&'static str] {
        [&[][..], &["Fleet report"], &["# Exported on 2020-12-01, all ships", "", "# Source: AIS"]][self.title]
    }

    fn delimited(self) -> Vec<String> {
        let (separator, mark) = [(",", "."), (";", "."), (";", ","), ("\t", "."), ("|", ".")][self.separator];
        let field = |text: String| if text.contains(separator) { format!("\"{text}\"") } else { text };
        let number = |number: f64| number.to_string().replace('.', mark);
        let rows = TRACK.map(|(id, time, lon, lat)| [id.to_owned(), self.time(time), number(lon), number(lat)]);
        let table =
            [HEADER.map(|name| self.name(name))].into_iter().chain(rows).map(|row| row.map(field).join(separator));
        self.titles().iter().map(|&title| title.to_owned()).chain(table).collect()
    }

    fn lines(self, kind: Kind) -> Vec<String> {
        let [id, time, lon, lat] = HEADER.map(|name| self.name(name));
        let record = |(index, (own, at, x, y)): (usize, (&str, &str, f64, f64))| {
            let (at, comma) = (self.time(at), if index + 1 < TRACK.len() { "," } else { "" });
            match kind {
                Kind::Lines => json!({ &id: own, &time: at, &lon: x, &lat: y }).to_string(),
                Kind::Json => json!({ &id: own, &time: at, &lon: x, &lat: y }).to_string() + comma,
                Kind::GeoJson => {
                    let point = json!({ "type": "Point", "coordinates": [x, y] });
                    json!({ "type": "Feature", "properties": { &id: own, &time: at }, "geometry": point }).to_string()
                        + comma
                }
                Kind::Xml => {
                    format!("<fix {id}='{own}'><{time}>{at}</{time}><{lon}>{x}</{lon}><{lat}>{y}</{lat}></fix>")
                }
                Kind::Gpx => format!("<trkpt lon='{x}' lat='{y}'><time>{at}</time><{id}>{own}</{id}></trkpt>"),
                Kind::Kml => format!(
                    "<Placemark><name>{own}</name><TimeStamp><when>{at}</when></TimeStamp><Point><coordinates>{x},{y}</coordinates></Point></Placemark>"
                ),
                _ => format!(
                    "<Trackpoint><Time>{at}</Time><Position><LongitudeDegrees>{x}</LongitudeDegrees><LatitudeDegrees>{y}</LatitudeDegrees></Position><{id}>{own}</{id}></Trackpoint>"
                ),
            }
        };
        let (start, end) = match kind {
            Kind::Delimited | Kind::Excel => return self.delimited(),
            Kind::Lines => ("", ""),
            Kind::Json if self.title > 0 => (r#"{"title": "Fleet report", "result": {"count": 3, "data": ["#, "]}}"),
            Kind::Json => ("[", "]"),
            Kind::GeoJson => (r#"{"type": "FeatureCollection", "features": ["#, "]}"),
            Kind::Xml if self.title > 0 => {
                ("<!-- Fleet report --><report><title>All ships</title><fixes>", "</fixes></report>")
            }
            Kind::Xml => ("<fixes>", "</fixes>"),
            Kind::Gpx => ("<gpx><trk><trkseg>", "</trkseg></trk></gpx>"),
            Kind::Kml => ("<kml><Document>", "</Document></kml>"),
            Kind::Tcx => {
                ("<TrainingCenterDatabase><Activity><Lap><Track>", "</Track></Lap></Activity></TrainingCenterDatabase>")
            }
        };
        [start.to_owned()]
            .into_iter()
            .chain(TRACK.into_iter().enumerate().map(record))
            .chain([end.to_owned()])
            .collect()
    }

    fn text(self, kind: Kind) -> Vec<u8> {
        let line_end = ["\n", "\r\n", "\r"][self.line_end].repeat(1 + self.empty_rows);
        let text = self.lines(kind).join(&line_end) + &line_end;
        let wide = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        match self.encoding {
            0 => text.into_bytes(),
            1 => format!("\u{feff}{text}").into_bytes(),
            2 => wide(&format!("\u{feff}{text}"), u16::to_le_bytes),
            3 => wide(&format!("\u{feff}{text}"), u16::to_be_bytes),
            4 => wide(&text, u16::to_le_bytes),
            // The track's letters have the same numbers in Windows-1252 as in Unicode.
            _ => text.chars().map(|letter| letter as u8).collect(),
        }
    }

    /// The plain date is a true one, and the others are text. With a decimal comma the numbers are text too.
    fn workbook(self) -> Vec<u8> {
        let (mut book, as_time) = (Workbook::new(), rust_xlsxwriter::Format::new().set_num_format("d/m/yy h:mm"));
        let (sheet, left) = (book.add_worksheet(), self.line_end as u16);
        let mut rows = (0..).step_by(1 + self.empty_rows);
        for (title, row) in self.titles().iter().zip(&mut rows) {
            sheet.write(row, 0, *title).unwrap();
        }
        sheet.write_row(rows.next().unwrap(), left, HEADER.map(|name| self.name(name))).unwrap();
        for ((id, time, lon, lat), row) in TRACK.into_iter().zip(rows) {
            sheet.write(row, left, id).unwrap();
            match self.date {
                0 => sheet.write_with_format(row, left + 1, ExcelDateTime::parse_from_str(time).unwrap(), &as_time),
                _ => sheet.write(row, left + 1, self.time(time)),
            }
            .unwrap();
            match self.separator {
                2 => sheet.write_row(row, left + 2, [lon, lat].map(|own| own.to_string().replace('.', ","))),
                _ => sheet.write_row(row, left + 2, [lon, lat]),
            }
            .unwrap();
        }
        book.save_to_buffer().unwrap()
    }
}

#[test]
fn each_way_to_save_a_track_gives_the_same_fixes() {
    let mut random = fastrand::Rng::with_seed(9);
    let single = (0..7)
        .flat_map(|way| (0..CHOICES[way]).map(move |own| std::array::from_fn(|at| if at == way { own } else { 0 })));
    let savings: Vec<Saving> =
        single.chain((0..60).map(|_| CHOICES.map(|count| random.usize(..count)))).map(Saving::of).collect();
    let (expected, ids): (Vec<Value>, Vec<&str>) =
        TRACK.map(|(id, time, lon, lat)| (json!([time, lon, lat]), id)).into_iter().unzip();
    let mut misses = Vec::new();
    for (kind, name, id) in [
        (Kind::Delimited, "a.csv", None),
        (Kind::Lines, "a.jsonl", None),
        (Kind::Json, "a.json", None),
        (Kind::GeoJson, "a.geojson", None),
        (Kind::Xml, "a.xml", None),
        (Kind::Excel, "a.xlsx", None),
        (Kind::Gpx, "a.gpx", Some("vessel_id")),
        (Kind::Tcx, "a.tcx", Some("vessel_id")),
        (Kind::Kml, "a.kml", Some("name")),
    ] {
        for saving in &savings {
            let content = if let Kind::Excel = kind { saving.workbook() } else { saving.text(kind) };
            let found = read(name, content).map(|own| {
                let id = id.or(own.roles.as_ref().map(|roles| roles.id.as_str())).unwrap_or_default();
                json!([own.places(), own.column(id), own.rejects, own.question])
            });
            if found.as_ref().ok() != Some(&json!([expected, ids, [], null])) {
                misses.push(format!(
                    "{kind:?} {saving:?}: {}",
                    found.map_or_else(|error| error.message, |own| own.to_string())
                ));
            }
        }
    }
    assert!(misses.is_empty(), "{} ways, such as:\n{}", misses.len(), misses[..misses.len().min(40)].join("\n"));
}

#[test]
fn a_receivers_log_reads_the_same_with_each_line_end_encoding_and_way_to_tell_the_time() {
    // From the AIVDM notes of the GPSD project, which give its position.
    const SENTENCE: &str = "!AIVDM,1,1,,B,177KQJ5000G?tO`K>RA1wUbN0TKH,0*5C";
    let lines = [
        format!("\\s:rx,c:1591261507*{:02X}\\{SENTENCE}", "s:rx,c:1591261507".bytes().fold(0, |sum, byte| sum ^ byte)),
        format!("{SENTENCE},r003669946,1591261507"),
        format!("1591261507000 {SENTENCE}"),
        format!("2020-06-04 09:05:07\t{SENTENCE}"),
        format!("[2020-06-04T11:05:07+02:00] {SENTENCE}"),
    ];
    let expected = json!(["2020-06-04T09:05:07Z", -122.345833, 47.582833]);
    for line_end in ["\n", "\r\n", "\r", "\r\n\r\n"] {
        let text = format!("# Receiver on the pier{line_end}{}", lines.join(line_end));
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [wide, format!("\u{feff}{text}").into_bytes(), text.into_bytes()] {
            let log = read("log.txt", content).unwrap();
            assert_eq!((log.places(), log.rejects), (json!(vec![&expected; lines.len()]), Vec::new()), "{line_end:?}");
        }
    }
}
