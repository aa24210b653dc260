//! The fields of GTFS Realtime that become columns, by their numbers in its specification.

macro_rules! messages {
    ($($name:ident {$($tag:literal $how:ident $times:ident $field:ident: $kind:ty,)*})*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub(super) struct $name {$(#[prost($how, $times, tag = $tag)] pub(super) $field: $kind,)*}
    )*};
}

messages! {
    Feed {
        "1" message optional header: Option<Header>,
        // Each is decoded by itself, so that a small message of empty ones cannot fill the memory.
        "2" bytes repeated entities: Vec<Vec<u8>>,
    }
    Header {
        "3" uint64 optional time: Option<u64>,
    }
    Entity {
        "1" string optional id: Option<String>,
        "3" message optional update: Option<TripUpdate>,
        "4" message optional report: Option<Report>,
        "5" message optional alert: Option<Alert>,
    }
    Report {
        "1" message optional trip: Option<Trip>,
        "2" message optional position: Option<Position>,
        "3" uint32 optional stop_sequence: Option<u32>,
        "4" int32 optional status: Option<i32>,
        "5" uint64 optional time: Option<u64>,
        "6" int32 optional congestion: Option<i32>,
        "7" string optional stop_id: Option<String>,
        "8" message optional vehicle: Option<Vehicle>,
        "9" int32 optional occupancy: Option<i32>,
        "10" uint32 optional occupancy_percentage: Option<u32>,
    }
    Position {
        "1" float optional lat: Option<f32>,
        "2" float optional lon: Option<f32>,
        "3" float optional bearing: Option<f32>,
        "4" double optional odometer: Option<f64>,
        "5" float optional speed: Option<f32>,
    }
    Trip {
        "1" string optional id: Option<String>,
        "2" string optional start_time: Option<String>,
        "3" string optional start_date: Option<String>,
        "4" int32 optional relationship: Option<i32>,
        "5" string optional route_id: Option<String>,
        "6" uint32 optional direction_id: Option<u32>,
    }
    Vehicle {
        "1" string optional id: Option<String>,
        "2" string optional label: Option<String>,
        "3" string optional license_plate: Option<String>,
    }
    TripUpdate {
        "1" message optional trip: Option<Trip>,
        "2" message repeated stops: Vec<StopUpdate>,
        "3" message optional vehicle: Option<Vehicle>,
        "4" uint64 optional time: Option<u64>,
        "5" int32 optional delay: Option<i32>,
    }
    StopUpdate {
        "1" uint32 optional sequence: Option<u32>,
        "2" message optional arrival: Option<StopEvent>,
        "3" message optional departure: Option<StopEvent>,
        "4" string optional id: Option<String>,
        "5" int32 optional relationship: Option<i32>,
    }
    StopEvent {
        "1" int32 optional delay: Option<i32>,
        "2" uint64 optional time: Option<u64>,
    }
    Alert {
        "1" message repeated periods: Vec<Period>,
        "5" message repeated subjects: Vec<Subject>,
        "6" int32 optional cause: Option<i32>,
        "7" int32 optional effect: Option<i32>,
        "8" message optional url: Option<Translated>,
        "10" message optional header: Option<Translated>,
        "11" message optional description: Option<Translated>,
    }
    Period {
        "1" uint64 optional start: Option<u64>,
        "2" uint64 optional end: Option<u64>,
    }
    Subject {
        "1" string optional agency_id: Option<String>,
        "2" string optional route_id: Option<String>,
        "4" message optional trip: Option<Trip>,
        "5" string optional stop_id: Option<String>,
    }
    Translated {
        "1" message repeated translations: Vec<Translation>,
    }
    Translation {
        "1" string optional text: Option<String>,
    }
}
