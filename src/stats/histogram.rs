//! Reads the counters of one ruler: bins and quantiles.

use super::ruler::Ruler;

/// The values of one counter. Those on a tick have `low == high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    pub low: f64,
    pub high: f64,
    pub count: f64,
}

impl Bin {
    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    pub fn middle(&self) -> f64 {
        self.low.midpoint(self.high)
    }
}

pub struct Histogram<'a> {
    pub ruler: &'a Ruler,
    counts: &'a [u64],
    /// The number of values in each counter and all before it.
    through: Vec<u64>,
    pub min: f64,
    pub max: f64,
}

impl<'a> Histogram<'a> {
    /// `None` without values.
    pub fn new(ruler: &'a Ruler, counts: &'a [u64], (min, max): (f64, f64)) -> Option<Self> {
        let mut total = 0;
        let through = counts.iter().map(|count| {
            total += count;
            total
        });
        let through = through.collect();
        (total > 0).then_some(Self { ruler, counts, through, min, max })
    }

    pub fn n(&self) -> u64 {
        self.through[self.through.len() - 1]
    }

    /// Cut to the values that occurred.
    pub fn bin(&self, counter: usize) -> Bin {
        let (low, high) = self.ruler.bounds(counter);
        let [low, high] = [low, high].map(|bound| bound.clamp(self.min, self.max));
        Bin { low, high, count: self.counts[counter] as f64 }
    }

    /// The counters that hold something.
    pub fn occupied(&self) -> impl Iterator<Item = usize> {
        (0..self.counts.len()).filter(|&counter| self.counts[counter] > 0)
    }

    pub fn bins(&self) -> Vec<Bin> {
        self.occupied().map(|counter| self.bin(counter)).collect()
    }

    /// A point near `x` and how many values are at most that, which is known exactly.
    pub fn boundary_near(&self, x: f64) -> (f64, u64) {
        if x < self.min || x >= self.max {
            return (x, if x < self.min { 0 } else { self.n() });
        }
        let mut counter = self.ruler.counter(x);
        let high = self.ruler.bounds(counter).1;
        while counter + 1 < self.counts.len() && self.ruler.bounds(counter + 1).1 <= high {
            counter += 1;
        }
        (high, self.through[counter])
    }

    /// Between the two nearest order statistics, as NumPy and R do by default.
    pub fn quantiles(&self, probabilities: &[f64]) -> Vec<f64> {
        let quantile = |p: &f64| {
            let rank = p.clamp(0.0, 1.0) * (self.n() - 1) as f64;
            let (below, above) = (self.ranked(rank as u64), self.ranked(rank.ceil() as u64));
            if below == above { below } else { below * (1.0 - rank.fract()) + above * rank.fract() }
        };
        probabilities.iter().map(quantile).collect()
    }

    /// The value that has so many below it.
    fn ranked(&self, rank: u64) -> f64 {
        let counter = self.through.partition_point(|&count| count <= rank).min(self.counts.len() - 1);
        let bin = self.bin(counter);
        if bin.width() == 0.0 {
            return bin.low;
        }
        if rank == 0 || rank + 1 >= self.n() {
            return if rank == 0 { self.min } else { self.max };
        }
        let share = 1.0 - ((self.through[counter] - rank) as f64 - 0.5) / bin.count;
        // A monotone cubic through the bin, whose slopes at the ends come from the densities of its neighbours.
        let (enter, leave) = match (self.slope_towards(counter, -1), self.slope_towards(counter, 1)) {
            (Some(enter), Some(leave)) => (enter, leave),
            (Some(enter), None) => (enter, (2.0 - enter).max(0.0)),
            (None, Some(leave)) => ((2.0 - leave).max(0.0), leave),
            (None, None) => (1.0, 1.0),
        };
        let bend = share * (1.0 - share) * ((enter - 1.0) * (1.0 - share) - (leave - 1.0) * share);
        let value = bin.low + (share + bend) * bin.width();
        if self.ruler.whole && bin.width() > 1.5 { value.round().clamp(bin.low, bin.high) } else { value }
    }

    /// A bin's mean density over the density at one of its ends, if the bin beyond says anything about that.
    fn slope_towards(&self, counter: usize, side: isize) -> Option<f64> {
        let beyond = (1..=3).filter_map(|steps| counter.checked_add_signed(side * steps));
        let next = beyond
            .filter(|&other| other < self.counts.len())
            .map(|other| self.bin(other))
            .find(|bin| bin.width() > 0.0)?;
        let bin = self.bin(counter);
        let ratio = bin.count / next.count * (next.width() / bin.width());
        (next.count.min(bin.count) >= 16.0).then(|| ratio.powf(bin.width() / (bin.width() + next.width())).min(3.0))
    }
}
