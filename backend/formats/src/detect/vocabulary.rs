//! The usual names of each role's column, as Limna spells them. A lower rank is a surer sign.

const ID_NAMES: [&str; 30] = [
    "mmsi",
    "individual_local_identifier",
    "icao24",
    "icao",
    "icao_address",
    "hex",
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
    "callsign",
    "call_sign",
    "imo",
    "vehicle",
    "vehicle_ref",
    "vessel",
    "ship",
    "individual",
    "device",
];
/// These may as well name the row as the object, so the values have to bear them out.
const VAGUE_ID_NAMES: [&str; 6] = ["id", "uid", "object", "name", "user_id", "trip_id"];

const TIME_NAMES: [&str; 12] = [
    "timestamp",
    "base_date_time",
    "date_time",
    "time_utc",
    "timestamp_utc",
    "event_time",
    "recorded_at",
    "recorded_at_time",
    "time",
    "t",
    "ts",
    "epoch",
];
/// A time of something other than the fix.
const OTHER_TIME_WORDS: [&str; 9] =
    ["eta", "etd", "scheduled", "arrival", "departure", "created", "until", "deploy", "expected"];

pub(super) const LON_WORDS: [&str; 5] = ["longitude", "lon", "lng", "long", "x"];
pub(super) const LAT_WORDS: [&str; 3] = ["latitude", "lat", "y"];
/// Words that may stand beside a coordinate's name. Any other, as in `origin_longitude`, makes it another place.
const POSITION_WORDS: [&str; 14] = [
    "location", "position", "pos", "gps", "deg", "degrees", "decimal", "dd", "wgs84", "vehicle", "coord", "coords",
    "e", "n",
];

pub(super) const ALTITUDE_NAMES: [&str; 7] =
    ["altitude", "alt", "height_above_msl", "height_above_ellipsoid", "elevation", "ele", "geoaltitude"];

/// `vehicleId` and `vehicle_id` are one name.
fn rank_in(names: &[&str], name: &str) -> Option<usize> {
    names.iter().position(|known| known.replace('_', "") == name.replace('_', ""))
}

pub(super) fn id_rank(name: &str) -> Option<usize> {
    rank_in(&ID_NAMES, name)
}

pub(super) fn vague_id_rank(name: &str) -> Option<usize> {
    rank_in(&VAGUE_ID_NAMES, name)
}

/// The rank of a column that nothing in its name marks as a time.
pub(super) const UNNAMED_TIME_RANK: usize = 100;

pub(super) fn is_usual_time_name(name: &str) -> bool {
    rank_in(&TIME_NAMES, name).is_some()
}

pub(super) fn time_rank(name: &str) -> Option<usize> {
    if name.split('_').any(|word| OTHER_TIME_WORDS.contains(&word)) {
        return None;
    }
    let hint = ["time", "date", "utc", "epoch", "_at"].iter().position(|word| name.contains(word));
    Some(rank_in(&TIME_NAMES, name).or(hint.map(|rank| TIME_NAMES.len() + rank)).unwrap_or(UNNAMED_TIME_RANK))
}

pub(super) fn coordinate_rank(words: &[&str], name: &str) -> Option<usize> {
    let own: Vec<&str> = name.split('_').filter(|word| !POSITION_WORDS.contains(word)).collect();
    let [word] = own[..] else { return None };
    let bare = POSITION_WORDS.iter().filter(|prefix| prefix.len() > 2).find_map(|prefix| word.strip_prefix(prefix));
    rank_in(words, word).or_else(|| rank_in(words, bare?))
}
