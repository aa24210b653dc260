//! The one time cursor, changed by commands and by the passing of real time.

/// In Live the cursor glides to the newest fix in about this time, so that objects move instead of jumping.
const GLIDE_SECS: f64 = 0.25;
const CAUGHT_UP_MICROS: i64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Paused,
    Playing,
    /// Has played to the end, and goes on live if more comes.
    Ended,
    /// Follows the newest fix.
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Playback {
    pub cursor: i64,
    pub mode: Mode,
    /// Seconds of data for each real second.
    pub speed: f64,
    /// The first and the newest time of the data.
    pub span: (i64, i64),
}

impl Playback {
    pub fn is_running(&self) -> bool {
        matches!(self.mode, Mode::Playing | Mode::Live)
    }

    /// Lets real time pass.
    pub fn advance(&mut self, elapsed_secs: f64) {
        let newest = self.span.1;
        match self.mode {
            Mode::Ended if self.cursor < newest => self.mode = Mode::Live,
            Mode::Paused | Mode::Ended => {}
            Mode::Playing => {
                self.cursor = self.cursor.saturating_add((elapsed_secs * self.speed * 1e6) as i64).min(newest);
                if self.cursor == newest {
                    self.mode = Mode::Ended;
                }
            }
            Mode::Live => {
                let behind = ((newest - self.cursor) as f64 * (-elapsed_secs / GLIDE_SECS).exp()) as i64;
                self.cursor = if behind < CAUGHT_UP_MICROS { newest } else { newest - behind };
            }
        }
    }

    /// Moving the cursor by hand leaves Live.
    pub fn seek(&mut self, t: i64) {
        self.cursor = t.clamp(self.span.0, self.span.1);
        if self.mode != Mode::Playing {
            self.mode = Mode::Paused;
        }
    }

    /// Pauses, and moves by the data that `real_secs` of playing would cover.
    pub fn step(&mut self, real_secs: f64) {
        self.mode = Mode::Paused;
        self.seek(self.cursor.saturating_add((real_secs * self.speed * 1e6) as i64));
    }

    /// Playing from the very end starts over.
    pub fn toggle(&mut self) {
        self.mode = if self.is_running() { Mode::Paused } else { Mode::Playing };
        if self.mode == Mode::Playing && self.cursor >= self.span.1 {
            self.cursor = self.span.0;
        }
    }

    pub fn go_live(&mut self) {
        self.mode = Mode::Live;
        self.cursor = self.span.1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn playing() -> Playback {
        Playback { cursor: 0, mode: Mode::Playing, speed: 60.0, span: (0, 100_000_000) }
    }

    #[test]
    fn playing_stops_at_the_end_and_starts_over() {
        let mut playback = playing();
        playback.advance(1.0);
        assert_eq!((playback.cursor, playback.mode), (60_000_000, Mode::Playing));
        playback.advance(1.0);
        assert_eq!((playback.cursor, playback.mode), (100_000_000, Mode::Ended));
        playback.toggle();
        assert_eq!((playback.cursor, playback.mode), (0, Mode::Playing));
    }

    #[test]
    fn history_plays_into_live_and_seeking_leaves_it() {
        let mut playback = playing();
        playback.advance(2.0);
        playback.span.1 = 110_000_000;
        playback.advance(0.0);
        assert_eq!(playback.mode, Mode::Live);

        playback.advance(0.1);
        assert!((100_000_001..110_000_000).contains(&playback.cursor));
        playback.advance(5.0);
        assert_eq!(playback.cursor, 110_000_000);

        playback.seek(-5);
        assert_eq!((playback.cursor, playback.mode), (0, Mode::Paused));
        playback.go_live();
        assert_eq!((playback.cursor, playback.mode), (110_000_000, Mode::Live));
    }
}
