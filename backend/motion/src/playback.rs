//! The one time cursor, changed by commands and by the passing of real time.

/// In Live the cursor glides to the newest fix in about this time, so that objects move instead of jumping.
const GLIDE_SECS: f64 = 0.25;
const CAUGHT_UP_MICROS: i64 = 5_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Paused,
    Playing,
    /// Has played to the end, and goes on live if more comes.
    Ended,
    /// Follows the newest fix.
    Live,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Playback {
    pub cursor: i64,
    pub mode: Mode,
    /// Seconds of data for each real second.
    pub speed: f64,
    /// The first and the newest time of the data.
    pub span: (i64, i64),
    pub is_backwards: bool,
    /// Playing stays within it, and starts over at its end.
    pub looped: Option<(i64, i64)>,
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
                let way = (elapsed_secs * self.speed * 1e6) as i64;
                let wanted = self.cursor.saturating_add(if self.is_backwards { -way } else { way });
                self.cursor = match self.looped {
                    Some((from, to)) if !(from..=to).contains(&wanted) => [from, to][usize::from(self.is_backwards)],
                    Some(_) => wanted,
                    None => wanted.clamp(self.span.0, newest),
                };
                match (self.looped, self.is_backwards) {
                    (None, false) if self.cursor == newest => self.mode = Mode::Ended,
                    (None, true) if self.cursor == self.span.0 => self.mode = Mode::Paused,
                    _ => {}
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
    pub fn play(&mut self, is_backwards: bool) {
        (self.mode, self.is_backwards) = (Mode::Playing, is_backwards);
        match is_backwards {
            false if self.cursor >= self.span.1 => self.cursor = self.span.0,
            true if self.cursor <= self.span.0 => self.cursor = self.span.1,
            _ => {}
        }
    }

    pub fn toggle(&mut self) {
        if self.is_running() { self.mode = Mode::Paused } else { self.play(false) }
    }

    pub fn go_live(&mut self) {
        (self.mode, self.cursor, self.is_backwards) = (Mode::Live, self.span.1, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn playing() -> Playback {
        Playback { cursor: 0, mode: Mode::Playing, speed: 60.0, span: (0, 100_000_000), ..Playback::default() }
    }

    #[test]
    fn playing_backwards_stops_at_the_start_and_a_loop_never_does() {
        let mut playback = playing();
        playback.play(true);
        playback.advance(1.0);
        assert_eq!((playback.cursor, playback.mode), (40_000_000, Mode::Playing));
        playback.advance(1.0);
        assert_eq!((playback.cursor, playback.mode), (0, Mode::Paused));

        playback.looped = Some((10_000_000, 80_000_000));
        playback.play(false);
        let cursors = [0.1, 1.0, 1.0, 0.5].map(|secs| {
            playback.advance(secs);
            playback.cursor / 1_000_000
        });
        assert_eq!((cursors, playback.mode), ([10, 70, 10, 40], Mode::Playing));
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
