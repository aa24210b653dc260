//! A child process that does not outlive its work.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use limna_extensions::Context;

const LOOK_EVERY: Duration = Duration::from_millis(5);
const SHOWN_BYTES: u64 = 8 << 10;

/// Killed when dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    /// None if it has not ended within that time.
    pub(crate) fn wait(
        &mut self,
        context: &Context,
        longest: Duration,
    ) -> limna_extensions::Result<Option<ExitStatus>> {
        let started = Instant::now();
        loop {
            let status = self.0.try_wait()?;
            if status.is_some() || started.elapsed() > longest {
                return Ok(status);
            }
            context.check_wanted()?;
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// The end of what it has printed to a file.
pub(crate) fn last_words(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    file.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}
