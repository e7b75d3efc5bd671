//! Sizes dispatches by the time that earlier ones took. No result depends on it.

use std::time::Duration;

use super::profile::Profile;

/// Well below the shortest watchdog, and long enough that pausing costs little.
const TARGET: Duration = Duration::from_millis(40);
/// A dispatch that overruns the target by more than this factor lowers the limits.
const TOLERANCE: f64 = 1.25;
/// One quick dispatch may have had cheap passes, so it raises a limit only by this factor.
const GROWTH: f64 = 4.0;
/// No limit falls below this share of its first guess. On a busy machine a pause alone can overrun the target,
/// and ever shorter dispatches would only add pauses.
const LEAST_SHARE: f64 = 1.0 / 16.0;
/// So many passes pay for the state's trip through memory. Rather than go below, a dispatch takes fewer replicas.
const WORTHWHILE_PASSES: f64 = 64.0;

/// How much of one shader a device gets through in the target time.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Passes of all threads together.
    work: f64,
    /// Passes of one thread.
    depth: f64,
    /// Replicas started and finished.
    width: f64,
    /// The least that `work` and `depth` may become.
    floors: [f64; 2],
    fewest_threads: u32,
    /// The passes that the slowest replica lately needed for a window of rows, or for its whole run. 0 if unknown.
    pub longest: u64,
}

/// So many replicas take at most so many passes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stint {
    pub replicas: u32,
    pub passes: u32,
}

/// What a dispatch did.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub started: u32,
    pub work: u64,
    pub depth: u32,
    /// From its submission until it was seen to be done: at least the time that the device took.
    pub elapsed: Duration,
    /// The part of that in which the host did nothing but wait.
    pub waited: Duration,
}

impl Pace {
    /// From the operations of a pass, and of starting and finishing a replica.
    pub fn guess(profile: &Profile, pass: u64, overhead: u64) -> Self {
        let allowed = |rate: f64, operations: u64| rate * TARGET.as_secs_f64() / operations.max(1) as f64;
        let (work, depth) = (allowed(profile.throughput, pass), allowed(profile.thread_speed, pass));
        Self {
            work,
            depth,
            floors: [work * LEAST_SHARE, depth * LEAST_SHARE],
            width: allowed(profile.throughput, overhead),
            fewest_threads: profile.fewest_threads,
            longest: 0,
        }
    }

    /// The next dispatch, for so many waiting replicas.
    pub fn stint(&self, waiting: u32, most_passes: u32) -> Stint {
        let wanted = ((self.longest + self.longest / 4) as f64).min(WORTHWHILE_PASSES);
        let shared_by = |threads: u32| self.work / f64::from(threads.max(1));
        let passes = wanted.min(shared_by(self.fewest_threads)).max(shared_by(waiting)).min(self.depth);
        let passes = (passes as u32).clamp(1, most_passes);
        let replicas = (self.work / f64::from(passes)).min(self.width).ceil() as u32;
        // Equal slices, for a small last one would leave most of the device idle.
        let slices = waiting.div_ceil(replicas.max(self.fewest_threads));
        Stint { replicas: waiting.div_ceil(slices.max(1)), passes }
    }

    pub fn learn(&mut self, measured: Measurement) {
        let overrun = measured.waited.div_duration_f64(TARGET);
        let cut = if overrun > TOLERANCE { overrun.min(GROWTH * GROWTH) } else { 1.0 };
        let headroom = TARGET.div_duration_f64(measured.elapsed.max(Duration::from_micros(1)));
        // The device has shown that it can do this much, whatever else held the dispatch up.
        let revise =
            |limit: &mut f64, done: f64| *limit = (done * headroom).clamp(*limit / cut, *limit * GROWTH).max(1.0);
        revise(&mut self.work, measured.work as f64);
        revise(&mut self.depth, f64::from(measured.depth));
        (self.work, self.depth) = (self.work.max(self.floors[0]), self.depth.max(self.floors[1]));
        if measured.started > 0 {
            revise(&mut self.width, f64::from(measured.started));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that does so many operations a second, and so many in one thread.
    struct Simulated {
        throughput: f64,
        thread_speed: f64,
    }

    const H100: Simulated = Simulated { throughput: 3.2e13, thread_speed: 4e8 };
    const LAPTOP: Simulated = Simulated { throughput: 2e11, thread_speed: 3e7 };

    impl Simulated {
        /// The milliseconds of each dispatch, for replicas that all need the same passes.
        fn run(&self, pace: &mut Pace, replicas: u32, passes: u32, operations: u64) -> Vec<f64> {
            let (mut left, mut times) = (vec![passes; replicas as usize], Vec::new());
            while !left.is_empty() {
                let mut swept = 0;
                while swept < left.len() {
                    let stint = pace.stint((left.len() - swept) as u32, 1 << 16);
                    let slice = &mut left[swept..][..stint.replicas as usize];
                    let depth = stint.passes.min(*slice.iter().max().unwrap());
                    slice.iter_mut().for_each(|left| *left = left.saturating_sub(depth));
                    let work = u64::from(depth) * u64::from(stint.replicas);
                    let busy = (work as f64 / self.throughput).max(f64::from(depth) / self.thread_speed);
                    let elapsed = Duration::from_secs_f64(1e-4 + busy * operations as f64);
                    pace.learn(Measurement { started: stint.replicas, work, depth, elapsed, waited: elapsed });
                    times.push(elapsed.as_secs_f64() * 1e3);
                    swept += slice.len();
                }
                left.retain(|&left| left > 0);
            }
            pace.longest = passes.into();
            times
        }
    }

    fn guess(operations: u64) -> Pace {
        Pace::guess(&Profile::DISCRETE, operations, 100)
    }

    #[test]
    fn a_short_job_is_one_dispatch_once_the_device_is_known() {
        let (passes, operations) = (25, 12_000);
        let mut pace = guess(operations);
        assert!(H100.run(&mut pace, 1 << 20, passes, operations).len() <= 4);
        assert_eq!(H100.run(&mut pace, 1 << 20, passes, operations).len(), 1);
        assert_eq!(H100.run(&mut guess(200), 1 << 20, 40, 200).len(), 1);
    }

    #[test]
    fn long_jobs_settle_on_the_target_for_many_replicas_or_few() {
        for (device, replicas, passes) in [(H100, 1 << 18, 3_000), (LAPTOP, 1 << 18, 20), (H100, 3, 20_000)] {
            let times = device.run(&mut guess(20_000), replicas, passes, 20_000);
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            assert!((20.0..50.0).contains(&mean) && times.iter().all(|&time| time < 120.0), "{times:?}");
        }
    }

    #[test]
    fn dispatches_shrink_when_passes_become_dearer() {
        let mut pace = guess(1_000);
        LAPTOP.run(&mut pace, 1 << 16, 500, 1_000);
        let times = LAPTOP.run(&mut pace, 1 << 16, 100, 10_000);
        assert!(times[1..].iter().all(|&time| time < 80.0), "{times:?}");
    }
}
