//! The usual names of each role's column, as Limna spells them. A lower rank is a surer sign.

const ID_NAMES: &[&str] = &[
    "mmsi",
    "individual_local_identifier",
    "icao24",
    "icao",
    "icao_address",
    "hex",
    "hex_ident",
    "mode_s",
    "ssvid",
    "vehicle_id",
    "vessel_id",
    "ship_id",
    "object_id",
    "individual_id",
    "animal_id",
    "aircraft_id",
    "flight_id",
    "device_id",
    "tracker_id",
    "track_id",
    "trajectory_id",
    "traj_id",
    "tag_local_identifier",
    "tag_id",
    "collar_id",
    "bird_id",
    "buoy_id",
    "drifter_id",
    "storm_id",
    "bus_id",
    "train_id",
    "asset_id",
    "unit_id",
    "platform_id",
    "vehicle_number",
    "imei",
    "ptt",
    "registration",
    "tail_number",
    "callsign",
    "call_sign",
    "imo",
    "vehicle",
    "vehicle_ref",
    "vessel",
    "ship",
    "individual",
    "device",
    "animal",
    "collar",
    "platform_id_no",
    "fahrzeug",
    "kennzeichen",
    "véhicule",
];
/// These may as well name the row as the object, so the values have to bear them out.
const VAGUE_ID_NAMES: [&str; 9] = ["id", "uid", "sid", "object", "name", "user_id", "tag", "flight", "trip_id"];

const TIME_NAMES: [&str; 22] = [
    "time_position",
    "position_time",
    "last_pos_update",
    "timestamp",
    "base_date_time",
    "date_time_utc",
    "utc_date_time",
    "date_time",
    "time_utc",
    "timestamp_utc",
    "event_time",
    "fix_time",
    "gps_time",
    "msg_time",
    "acquisition_time",
    "recorded_at",
    "recorded_at_time",
    "time",
    "t",
    "ts",
    "epoch",
    "now",
];
/// A time in a column for each of its parts, from the year to the second.
pub(super) const DATE_PARTS: [&[&str]; 6] = [
    &["year", "yyyy", "yr"],
    &["month", "mon", "mo"],
    &["day", "dd", "dy"],
    &["hour", "hh", "hr"],
    &["minute", "min", "mn"],
    &["second", "sec", "ss"],
];
const ZONE_NAMES: [&str; 9] = [
    "utc_offset",
    "utc_offset_hours",
    "utc_offset_minutes",
    "gmt_offset",
    "tz_offset",
    "time_offset",
    "time_zone_offset",
    "time_zone",
    "tz",
];
pub(super) const DATE_WORDS: [&str; 4] = ["date", "datum", "dato", "fecha"];
const CLOCK_WORDS: [&str; 12] =
    ["time", "zeit", "uhrzeit", "heure", "hora", "ora", "tid", "tijd", "hour", "hr", "hhmm", "utc"];
/// A time of something other than the fix.
const OTHER_TIME_WORDS: [&str; 9] =
    ["eta", "etd", "scheduled", "arrival", "departure", "created", "until", "deploy", "expected"];

pub(crate) const LON_WORDS: [&str; 10] =
    ["longitude", "lon", "lng", "long", "longitud", "längengrad", "laengengrad", "lengdegrad", "länge", "x"];
pub(crate) const LAT_WORDS: [&str; 7] = ["latitude", "lat", "latitud", "breitengrad", "breddegrad", "breite", "y"];
pub(super) const EASTING_WORDS: [&str; 6] = ["easting", "east", "rechtswert", "longitude", "x", "e"];
pub(super) const NORTHING_WORDS: [&str; 6] = ["northing", "north", "hochwert", "latitude", "y", "n"];
/// Words that may stand beside a coordinate's name. Any other, as in `origin_longitude`, makes it another place.
const POSITION_WORDS: [&str; 29] = [
    "location",
    "position",
    "pos",
    "gps",
    "deg",
    "degrees",
    "decimal",
    "dd",
    "wgs84",
    "wgs",
    "84",
    "vehicle",
    "coord",
    "coords",
    "coordinates",
    "geo",
    "point",
    "current",
    "fix",
    "east",
    "north",
    "west",
    "south",
    "dms",
    "e7",
    "e",
    "n",
    "s",
    "w",
];
/// A place that is so named is not where the row is, even if it is the only one.
const OTHER_PLACE_WORDS: [&str; 14] = [
    "origin",
    "destination",
    "dest",
    "start",
    "end",
    "from",
    "to",
    "home",
    "stop",
    "deploy",
    "release",
    "min",
    "max",
    "shape",
];
/// Of a column with both angles.
const PAIR_NAMES: [&str; 21] = [
    "lat_lon",
    "lat_lng",
    "lat_long",
    "latitude_longitude",
    "lon_lat",
    "lng_lat",
    "long_lat",
    "longitude_latitude",
    "position",
    "location",
    "coordinates",
    "coordinate",
    "coords",
    "coordonnées",
    "coordonnees",
    "koordinaten",
    "geo_point_2d",
    "geolocation",
    "gps",
    "point",
    "pos",
];

pub(super) const ALTITUDE_NAMES: [&str; 8] = [
    "altitude",
    "baroaltitude",
    "alt",
    "height_above_msl",
    "height_above_ellipsoid",
    "elevation",
    "ele",
    "geoaltitude",
];

/// `vehicleId` and `vehicle_id` are one name.
fn rank_in(names: &[&str], name: &str) -> Option<usize> {
    let letters = |text: &'_ str| text.bytes().filter(|&byte| byte != b'_').collect::<Vec<u8>>();
    let name = letters(name);
    names.iter().position(|known| known.bytes().filter(|&byte| byte != b'_').eq(name.iter().copied()))
}

pub(crate) fn id_rank(name: &str) -> Option<usize> {
    rank_in(ID_NAMES, name)
}

pub(super) fn vague_id_rank(name: &str) -> Option<usize> {
    rank_in(&VAGUE_ID_NAMES, name)
}

/// The rank of a column that nothing in its name marks as a time.
pub(super) const UNNAMED_TIME_RANK: usize = 100;

pub(crate) fn is_usual_time_name(name: &str) -> bool {
    rank_in(&TIME_NAMES, name).is_some()
}

pub(super) fn time_rank(name: &str) -> Option<usize> {
    if name.split('_').any(|word| OTHER_TIME_WORDS.contains(&word)) {
        return None;
    }
    let hint = ["time", "date", "utc", "epoch", "_at", "zeit", "datum", "dato", "fecha", "horodatage"]
        .iter()
        .position(|word| name.contains(word));
    let hint = hint.or(DATE_PARTS[0].contains(&name).then_some(10)).filter(|_| !is_zone_name(name));
    // Of two that are alike, the one in UTC needs no zone, and a receiver's clock may be off where its fix's is not.
    let doubt =
        if name.contains("local") { 40 } else { usize::from(!name.starts_with("fix") && !name.starts_with("gps")) };
    Some(
        rank_in(&TIME_NAMES, name)
            .or(hint.map(|rank| TIME_NAMES.len() + 2 * rank + doubt))
            .unwrap_or(UNNAMED_TIME_RANK),
    )
}

/// Such as `acq_time`, but not `travel_time`.
pub(super) fn is_clock_name(name: &str) -> bool {
    let is_of_the_fix = |word: &str| {
        CLOCK_WORDS.contains(&word)
            || ["acq", "obs", "fix", "gps", "rtc", "gmt", "local", "lmt", "of", "day"].contains(&word)
    };
    name.split('_').any(|word| CLOCK_WORDS.contains(&word)) && name.split('_').all(is_of_the_fix)
}

pub(super) fn is_zone_name(name: &str) -> bool {
    rank_in(&ZONE_NAMES, name).is_some()
}

pub(crate) fn coordinate_rank(words: &[&str], name: &str) -> Option<usize> {
    let mut own = name.split('_').filter(|word| !POSITION_WORDS.contains(word));
    let word = own.next().filter(|_| own.next().is_none())?;
    let affixes = || POSITION_WORDS.iter().filter(|affix| affix.len() > 1);
    let bare = affixes()
        .filter_map(|affix| word.strip_prefix(affix))
        .chain(affixes().filter_map(|affix| word.strip_suffix(affix)));
    [word].into_iter().chain(bare).find_map(|word| words.iter().position(|known| *known == word))
}

/// By its name in the input. An `x` or a `y` may have thousands.
pub(crate) fn is_in_degrees(original: &str) -> bool {
    let name = limna_model::names::column_name(original);
    [&LON_WORDS[..4], &LAT_WORDS[..2]].iter().any(|words| coordinate_rank(words, &name).is_some())
}

/// The `buoy` of `buoy_lon`.
pub(super) fn owner_of_coordinate(words: &[&str], name: &str) -> Option<String> {
    let (own, others): (Vec<&str>, Vec<&str>) =
        name.split('_').partition(|word| word.len() > 1 && words.contains(word));
    (own.len() == 1 && !others.iter().any(|word| OTHER_PLACE_WORDS.contains(word))).then(|| others.join("_"))
}

/// Such as `utm_easting` or `x_coord`.
pub(super) fn grid_rank(words: &[&str], name: &str) -> Option<usize> {
    let is_filler = |word: &&str| {
        ["m", "rd", "coord", "coordinate", "pos", "grid", "os", "point", "location"].contains(word)
            || word.starts_with("utm")
    };
    rank_in(words, &name.split('_').filter(|word| !is_filler(word)).collect::<String>())
}

pub(crate) fn pair_rank(name: &str) -> Option<usize> {
    rank_in(&PAIR_NAMES, name)
        .or_else(|| rank_in(&PAIR_NAMES, name.strip_prefix("gps_").or(name.strip_prefix("geo_"))?))
}

/// Of a column with the N or S of the latitude beside it, and not with a heading's or a wind's.
pub(super) fn may_be_a_side(name: &str) -> bool {
    ["ns", "ew", "we", "sn"].contains(&name.replace('_', "").as_str())
        || ["lat", "lon", "hemi", "column_"].iter().any(|word| name.contains(word))
}

/// The name by which a nested member could have a role.
pub(super) fn nested_meaning(parent: &str, name: &str) -> Option<String> {
    let joined = format!("{parent}_{name}");
    let is_coordinate =
        |name: &str| [&LON_WORDS[..], &LAT_WORDS].iter().any(|words| coordinate_rank(words, name).is_some());
    let is_at_top = parent == crate::read::json::DOCUMENT;
    if is_coordinate(name) {
        return Some(if is_at_top || is_coordinate(&joined) || parent.contains("position") {
            name.to_owned()
        } else {
            joined
        });
    }
    let is_elsewhere =
        parent.split('_').any(|word| OTHER_PLACE_WORDS.contains(&word) || OTHER_TIME_WORDS.contains(&word));
    let is_own = id_rank(name).is_some()
        || is_usual_time_name(name)
        || pair_rank(name).is_some()
        || (is_at_top && vague_id_rank(name).is_some());
    if is_own && !is_elsewhere { Some(name.to_owned()) } else { id_rank(&joined).map(|_| joined) }
}
