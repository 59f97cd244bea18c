//! Keeps a flood of connections from becoming a flood of log lines.

use std::{sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::lock;

const MINUTE: Duration = Duration::from_secs(60);

/// Lets so many lines of one kind through each minute.
pub(super) struct Throttle {
    lines_a_minute: u32,
    window: Mutex<Window>,
}

struct Window {
    start: Instant,
    written: u32,
    suppressed: u64,
}

impl Throttle {
    pub(super) fn new(lines_a_minute: u32) -> Self {
        let window = Window { start: Instant::now(), written: 0, suppressed: 0 };
        Self { lines_a_minute, window: window.into() }
    }

    /// If the line may be written, gives the field that says how many before it were not.
    pub(super) fn admit(&self) -> Option<Option<u64>> {
        let mut window = lock(&self.window);
        if window.start.elapsed() >= MINUTE {
            (window.start, window.written) = (Instant::now(), 0);
        }
        if window.written == self.lines_a_minute {
            window.suppressed += 1;
            return None;
        }
        window.written += 1;
        Some(Some(std::mem::take(&mut window.suppressed)).filter(|&lines| lines > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_counted_rather_than_written() {
        let throttle = Throttle::new(2);
        assert_eq!((0..100).filter_map(|_| throttle.admit()).count(), 2);
        tokio::time::advance(MINUTE).await;
        assert_eq!([throttle.admit(), throttle.admit()], [Some(Some(98)), Some(None)]);
    }
}
