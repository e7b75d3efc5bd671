//! The model time that the screen has reached.

use std::time::Duration;

use crate::report::plot::Step;

/// At first, the whole run is shown in so many seconds.
const SECONDS: f64 = 20.0;
/// The clock ticks at round times, at most so often in a run.
const TICKS: f64 = 500.0;

pub struct Clock {
    start: f64,
    end: f64,
    /// From 0 at the start to 1 at the end.
    share: f64,
    /// As a multiple of the first pace.
    pub speed: f64,
    pub paused: bool,
}

impl Clock {
    pub fn new(start: f64, end: f64) -> Self {
        Self { start, end, share: 0.0, speed: 1.0, paused: false }
    }

    pub fn now(&self) -> f64 {
        let Self { start, end, share, .. } = *self;
        if share == 0.0 || self.has_ended() {
            return if share == 0.0 { start } else { end };
        }
        let step = Step::at_least((end - start).abs() / TICKS);
        let ticks = ((start + share * (end - start)) / step.times(1)).round();
        step.times(ticks as i64).clamp(start.min(end), start.max(end))
    }

    pub fn end(&self) -> f64 {
        self.end
    }

    pub fn share(&self) -> f64 {
        self.share
    }

    pub fn has_ended(&self) -> bool {
        self.share == 1.0
    }

    pub fn is_running(&self) -> bool {
        !self.paused && !self.has_ended()
    }

    pub fn run_for(&mut self, elapsed: Duration) {
        self.skip(elapsed.as_secs_f64() * self.speed / SECONDS);
    }

    /// Moves by this share of the run, forwards or back.
    pub fn skip(&mut self, share: f64) {
        self.share = (self.share + share).clamp(0.0, 1.0);
    }

    pub fn hasten(&mut self, factor: f64) {
        self.speed = (self.speed * factor).clamp(0.125, 16.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_round_and_reach_the_end() {
        for (start, end, after_a_third) in [(0.0, 50.0, 16.7), (100.0, 80.0, 93.35), (1e9, 1e9 + 1.0, 1e9 + 0.334)] {
            let mut clock = Clock::new(start, end);
            assert_eq!(clock.now(), start);
            clock.run_for(Duration::from_secs_f64(SECONDS / 3.0));
            assert_eq!(clock.now(), after_a_third);
            clock.run_for(Duration::from_secs_f64(SECONDS));
            assert_eq!((clock.now(), clock.is_running()), (end, false));
        }
    }
}
