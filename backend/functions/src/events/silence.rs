//! Objects that stop reporting, and start again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use limna_motion::trips::seconds;

use super::{Event, Fix, Tail};

pub(super) struct Silence {
    after: i64,
    /// One for each object that is not silent. It may be too early, and is set anew when it comes up.
    alarms: BinaryHeap<Reverse<(i64, u32)>>,
    has_alarm: Vec<bool>,
}

impl Silence {
    pub(super) fn new(after: i64) -> Self {
        Self { after, alarms: BinaryHeap::new(), has_alarm: Vec::new() }
    }

    fn silent(&self, object: u32, last: Fix) -> Event {
        let at = Fix { t: last.t.saturating_add(self.after), ..last };
        Event { object, at, kind: "silent", measure: Some(seconds([last.t, at.t])), partner: 0 }
    }

    /// Takes back the silence after the object's last fix. If that holds, the step or the alarm tells it again.
    pub(super) fn hear(&mut self, object: u32, last: Option<Fix>, fix: Fix, taken_back: &mut Vec<Event>) {
        self.has_alarm.resize(self.has_alarm.len().max(object as usize + 1), false);
        if !std::mem::replace(&mut self.has_alarm[object as usize], true) {
            taken_back.extend(last.map(|last| self.silent(object, last)));
            self.alarms.push(Reverse((fix.t.saturating_add(self.after), object)));
        }
    }

    pub(super) fn step(&self, object: u32, from: Fix, to: Fix, events: &mut Vec<Event>) {
        if to.t.saturating_sub(from.t) > self.after {
            let back = Event { object, at: to, kind: "back", measure: Some(seconds([from.t, to.t])), partner: 0 };
            events.extend([self.silent(object, from), back]);
        }
    }

    pub(super) fn pass(&mut self, now: i64, tails: &[Tail], events: &mut Vec<Event>) {
        while let Some(&Reverse((_, object))) = self.alarms.peek().filter(|alarm| alarm.0.0 < now) {
            self.alarms.pop();
            let Some(event) = tails[object as usize].back().map(|(last, _)| self.silent(object, *last)) else {
                continue;
            };
            if event.at.t < now {
                self.has_alarm[object as usize] = false;
                events.push(event);
            } else {
                self.alarms.push(Reverse((event.at.t, object)));
            }
        }
    }
}
