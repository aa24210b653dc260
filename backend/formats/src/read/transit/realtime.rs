//! GTFS Realtime: a row for each vehicle's position, each stop of a trip's update, and each alert.

use std::io::Read;

use limna_model::{Format, Result};
use prost::Message;
use serde_json::{Value, json};

use super::messages::{Alert, Entity, Feed, Report, StopUpdate, Translated, Trip, Vehicle};
use crate::chunk::Tag;
use crate::input::{damaged, read_error};
use crate::limits::MAX_RECORD_BYTES;
use crate::read::rows::{Rows, Sink};
use crate::read::{Task, Text, record_too_large};
use crate::rfc3339;
use crate::{Original, Records};

pub(crate) const PARTS: [&str; 3] = ["vehicles", "trip_updates", "alerts"];
const MAX_ENTITY_BYTES: usize = 1 << 20;

const STATUS: &str = "INCOMING_AT STOPPED_AT IN_TRANSIT_TO";
const CONGESTION: &str = "UNKNOWN_CONGESTION_LEVEL RUNNING_SMOOTHLY STOP_AND_GO CONGESTION SEVERE_CONGESTION";
const OCCUPANCY: &str = "EMPTY MANY_SEATS_AVAILABLE FEW_SEATS_AVAILABLE STANDING_ROOM_ONLY CRUSHED_STANDING_ROOM_ONLY FULL \
                         NOT_ACCEPTING_PASSENGERS NO_DATA_AVAILABLE NOT_BOARDABLE";
const OF_TRIPS: &str = "SCHEDULED ADDED UNSCHEDULED CANCELED 4 REPLACEMENT DUPLICATED DELETED NEW";
const OF_STOPS: &str = "SCHEDULED SKIPPED NO_DATA UNSCHEDULED";
const CAUSE: &str = "0 UNKNOWN_CAUSE OTHER_CAUSE TECHNICAL_PROBLEM STRIKE DEMONSTRATION ACCIDENT HOLIDAY WEATHER MAINTENANCE \
                     CONSTRUCTION POLICE_ACTIVITY MEDICAL_EMERGENCY";
const EFFECT: &str = "0 NO_SERVICE REDUCED_SERVICE SIGNIFICANT_DELAYS DETOUR ADDITIONAL_SERVICE MODIFIED_SERVICE OTHER_EFFECT \
                      UNKNOWN_EFFECT STOP_MOVED NO_EFFECT ACCESSIBILITY_ISSUE";

pub(crate) struct Realtime;

impl crate::Format for Realtime {
    /// It starts with a header, whose first field is the version.
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        matches!(start, [0x0a, ..=0x7f, 0x0a, 1..=5, b'1' | b'2', ..])
    }

    fn tables(&self, _: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(PARTS.map(String::from).into())
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, original.content()?, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, content: Text, sink: &mut Sink) -> Result<()> {
    let mut bytes = Vec::new();
    content.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|cause| read_error(1, &cause))?;
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(record_too_large(1, "Keep one message in each file."));
    }
    let feed = Feed::decode(bytes.as_slice()).map_err(|cause| damaged(Format::GtfsRealtime, "the message", cause))?;
    let (sent, [vehicles, updates, alerts]) =
        (feed.header.and_then(|own| own.time), PARTS.map(|part| task.wants(part, &PARTS, &PARTS)));
    if vehicles {
        sink.declare(["vehicle_id", "time", "lon", "lat"]);
    }
    for entity in feed.entities {
        let decoded = if entity.len() > MAX_ENTITY_BYTES {
            Err("it is over the limit of 1 MiB".to_owned())
        } else {
            Entity::decode(entity.as_slice()).map_err(|cause| cause.to_string())
        };
        let Entity { id, update, report, alert } = match decoded {
            Ok(entity) => entity,
            Err(cause) => {
                sink.reject(0, format!("it is not a valid entity: {cause}"), b"")?;
                continue;
            }
        };
        if let Some(report) = report.filter(|_| vehicles) {
            put_report(sink, &report, id.as_ref(), sent);
            sink.end(0, b"")?;
        }
        if let Some(update) = update.filter(|_| updates) {
            let none = [StopUpdate::default()];
            for stop in if update.stops.is_empty() { &none[..] } else { &update.stops } {
                put_vehicle(sink, update.vehicle.as_ref(), None);
                sink.time("time", micros(update.time).or(micros(sent)));
                put_trip(sink, update.trip.as_ref());
                sink.maybe("delay", update.delay, Tag::Literal);
                put_stop(sink, stop);
                sink.end(0, b"")?;
            }
        }
        if let Some(alert) = alert.filter(|_| alerts) {
            sink.time("time", micros(sent));
            sink.maybe("alert_id", id, Tag::Text);
            put_alert(sink, &alert);
            sink.end(0, b"")?;
        }
    }
    Ok(())
}

/// Some feeds send 0 for none, and some send milliseconds.
fn micros(time: Option<u64>) -> Option<i64> {
    let time = i64::try_from(time?).ok()?;
    [(1, 1_000_000), (1_000, 1_000)]
        .into_iter()
        .find(|(unit, _)| (1..10_000_000_000).contains(&(time / unit)))
        .map(|(_, factor)| time * factor)
}

fn choice(rows: &mut Rows, column: &str, number: Option<i32>, words: &str) {
    let word = |number: i32| {
        usize::try_from(number)
            .ok()
            .and_then(|own| words.split_whitespace().nth(own))
            .map_or_else(|| number.to_string(), str::to_owned)
    };
    rows.maybe(column, number.map(word), Tag::Text);
}

fn put_vehicle(rows: &mut Rows, vehicle: Option<&Vehicle>, entity: Option<&String>) {
    let Vehicle { id, label, license_plate } = vehicle.cloned().unwrap_or_default();
    rows.maybe("vehicle_id", [&id, &label].into_iter().flatten().find(|own| !own.is_empty()).or(entity), Tag::Text);
    rows.maybe("label", label, Tag::Text);
    rows.maybe("license_plate", license_plate, Tag::Text);
}

fn put_trip(rows: &mut Rows, trip: Option<&Trip>) {
    let Some(trip) = trip else { return };
    rows.maybe("trip_id", trip.id.as_ref(), Tag::Text);
    rows.maybe("route_id", trip.route_id.as_ref(), Tag::Text);
    rows.maybe("direction_id", trip.direction_id, Tag::Text);
    let date = trip
        .start_date
        .as_ref()
        .map(|own| super::iso_date(own.as_bytes()).and_then(|own| String::from_utf8(own).ok()).unwrap_or(own.clone()));
    rows.maybe("start_date", date, Tag::Text);
    rows.maybe("start_time", trip.start_time.as_ref(), Tag::Text);
    choice(rows, "schedule_relationship", trip.relationship, OF_TRIPS);
}

fn put_report(rows: &mut Rows, report: &Report, entity: Option<&String>, sent: Option<u64>) {
    put_vehicle(rows, report.vehicle.as_ref(), entity);
    rows.time("time", micros(report.time).or(micros(sent)));
    let position = report.position.clone().unwrap_or_default();
    for (name, value) in
        [("lon", position.lon), ("lat", position.lat), ("bearing", position.bearing), ("speed", position.speed)]
    {
        rows.maybe(name, value.map(|own| format!("{own:?}")), Tag::Literal);
    }
    rows.maybe("odometer", position.odometer.map(|own| format!("{own:?}")), Tag::Literal);
    put_trip(rows, report.trip.as_ref());
    rows.maybe("stop_id", report.stop_id.as_ref(), Tag::Text);
    rows.maybe("stop_sequence", report.stop_sequence, Tag::Literal);
    choice(rows, "current_status", report.status, STATUS);
    choice(rows, "congestion_level", report.congestion, CONGESTION);
    choice(rows, "occupancy_status", report.occupancy, OCCUPANCY);
    rows.maybe("occupancy_percentage", report.occupancy_percentage, Tag::Literal);
}

fn put_stop(rows: &mut Rows, stop: &StopUpdate) {
    rows.maybe("stop_id", stop.id.as_ref(), Tag::Text);
    rows.maybe("stop_sequence", stop.sequence, Tag::Literal);
    for ([time, delay], event) in
        [(["arrival_time", "arrival_delay"], &stop.arrival), (["departure_time", "departure_delay"], &stop.departure)]
    {
        rows.time(time, event.as_ref().and_then(|own| micros(own.time)));
        rows.maybe(delay, event.as_ref().and_then(|own| own.delay), Tag::Literal);
    }
    choice(rows, "stop_relationship", stop.relationship, OF_STOPS);
}

fn put_alert(rows: &mut Rows, alert: &Alert) {
    let first = |own: &Option<Translated>| own.as_ref()?.translations.first()?.text.clone();
    for (name, text) in [("header", &alert.header), ("description", &alert.description), ("url", &alert.url)] {
        rows.maybe(name, first(text), Tag::Text);
    }
    choice(rows, "cause", alert.cause, CAUSE);
    choice(rows, "effect", alert.effect, EFFECT);
    let periods = alert
        .periods
        .iter()
        .map(|own| json!({ "start": micros(own.start).map(rfc3339), "end": micros(own.end).map(rfc3339) }));
    rows.set("active_periods", periods.collect::<Value>(), Tag::Text);
    let subjects = alert.subjects.iter().map(|own| {
        json!({ "agency_id": own.agency_id, "route_id": own.route_id, "trip_id": own.trip.as_ref().map(|trip| &trip.id), "stop_id": own.stop_id })
    });
    rows.set("informed_entities", subjects.collect::<Value>(), Tag::Text);
}
