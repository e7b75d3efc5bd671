//! The estimators of one output's indices. They use only differences, so a large mean costs them nothing.
//!
//! With the values a and b of the two samples, and m where one factor alone is b's, the variance is the mean of
//! (b − a)² / 2. The factor's total part is that of (m − a)² / 2 (Jansen, 1999). Its first-order part is that of
//! (m − a)(b − (a + m) / 2): Saltelli's (2010) product, with b measured from a centre that leaves it unbiased.

use std::iter::zip;

use super::Indices;
use crate::ir::Precision;
use crate::lower::{SCRAMBLES, scramble_of};
use crate::stats::ratio;

#[derive(Clone)]
pub struct Shares {
    /// Whether some replica had no value.
    pub has_gaps: bool,
    /// Independent of each other under either sampling, so that their scatter gives the standard errors.
    groups: Vec<Group>,
    /// The largest difference so far. The sums are kept in its square, so that they neither overflow nor vanish.
    unit: f64,
}

#[derive(Clone)]
struct Group {
    is_used: bool,
    variance: f64,
    /// The first-order and the total part of each factor.
    parts: Vec<[f64; 2]>,
}

impl Shares {
    pub fn new(factors: usize) -> Self {
        let group = Group { is_used: false, variance: 0.0, parts: vec![[0.0; 2]; factors] };
        Self { has_gaps: false, groups: vec![group; SCRAMBLES as usize], unit: f64::MIN_POSITIVE }
    }

    /// The values at one place of the base sample: a, b, and each factor's m.
    pub fn add(&mut self, place: u64, values: &[f64]) {
        self.has_gaps |= values.iter().any(|value| value.is_nan());
        let a = values[0];
        self.reach(values.iter().map(|value| (value - a).abs()).fold(0.0, f64::max));
        let (group, whole) = (&mut self.groups[scramble_of(place) as usize], (values[1] - a) / self.unit);
        group.is_used = true;
        group.variance += whole * whole / 2.0;
        for ([first, total], m) in zip(&mut group.parts, &values[2..]) {
            let own = (m - a) / self.unit;
            *first += own * (whole - own / 2.0);
            *total += own * own / 2.0;
        }
    }

    fn reach(&mut self, difference: f64) {
        if difference > self.unit {
            let shrink = (std::mem::replace(&mut self.unit, difference) / difference).powi(2);
            for Group { variance, parts, .. } in &mut self.groups {
                parts.iter_mut().flatten().chain([variance]).for_each(|sum| *sum *= shrink);
            }
        }
    }

    /// Whether the output varies by more than rounding, given its values in the pilot on the reference.
    pub fn varies(&self, pilot: impl Iterator<Item = f64>, precision: Precision) -> bool {
        let (least, most) = pilot.fold((f64::MAX, f64::MIN), |(least, most), x| (x.min(least), x.max(most)));
        let rounding = |precision: Precision| precision.pick(1e-5, 1e-13) * most.abs();
        let is_rounding = least <= most && most - least <= rounding(Precision::F64) && self.unit <= rounding(precision);
        self.groups.iter().any(|group| group.variance > 0.0) && !is_rounding
    }

    pub fn indices(&self) -> Vec<Indices> {
        let groups = || self.groups.iter().filter(|group| group.is_used);
        let of_factor = |factor: usize| {
            let [(first, first_se), (total, total_se)] = [0, 1]
                .map(|kind| ratio(&Vec::from_iter(groups().map(|group| [group.parts[factor][kind], group.variance]))));
            Indices { first, first_se: first_se.unwrap_or(f64::NAN), total, total_se: total_se.unwrap_or(f64::NAN) }
        };
        (0..self.groups[0].parts.len()).map(of_factor).collect()
    }
}
