//! An axis laid out: where values fall, and round ticks with short labels.

use super::figure::{Axis, Extent, Margin};
use crate::report::table::printable;

/// The share of its length that an axis adds past the values.
const MARGIN: f64 = 0.05;
/// Values closer than this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-13;
/// Labels of more digits than this count from an origin.
const MOST_DIGITS: u32 = 6;

pub(super) struct Scale {
    /// The values at the two ends.
    ends: [f64; 2],
    /// From the start of the axis to its end: each one's place, as from [`Scale::place`], and its label.
    pub ticks: Vec<(f64, String)>,
    /// The name, with the origin, the power of ten and the unit that the ticks leave out.
    pub label: String,
}

impl Scale {
    pub fn new(axis: &Axis, extent: Extent, most_intervals: usize) -> Self {
        let [lo, hi] = ends(extent, axis.margin);
        let length = (hi / 2.0 - lo / 2.0) / most_intervals.max(2) as f64 * 2.0;
        let step = Step::at_least(if axis.whole { length.max(1.0) } else { length });
        let in_steps = |x: f64, side: f64| x / step.times(1) * (1.0 + side * x.signum() * 4.0 * f64::EPSILON);
        let multiples = in_steps(lo, -1.0).ceil() as i64..=in_steps(hi, 1.0).floor() as i64;

        // From here on numbers are whole, in units of the step's power of ten.
        let [first, last] = [multiples.start(), multiples.end()].map(|k| k * step.digit);
        let round = 10i64.pow(digits(last - first));
        let origin = if digits(first).max(digits(last)) > MOST_DIGITS { last.div_euclid(round) * round } else { 0 };
        let magnitude = digits(first - origin).max(digits(last - origin)) as i32 - 1 + step.power;
        let power = if (-3..6).contains(&magnitude) { 0 } else { magnitude.div_euclid(3) * 3 };

        let label = label(axis, decimal(origin, step.power), power);
        let mut scale = Self { ends: if axis.falling { [hi, lo] } else { [lo, hi] }, ticks: Vec::new(), label };
        let tick = |k: i64| {
            let (value, places) = (decimal(k * step.digit - origin, step.power - power), (power - step.power).max(0));
            (scale.place(step.times(k)), format!("{value:.*}", places as usize).replace('-', "−"))
        };
        let named = |(name, k): (&String, i32)| (scale.place(k.into()), abridged(name));
        scale.ticks = match axis.names.is_empty() {
            true => multiples.map(tick).collect(),
            false => axis.names.iter().zip(0..).map(named).collect(),
        };
        scale.ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        scale
    }

    /// From 0 at the start of the axis to 1 at its end.
    pub fn place(&self, x: f64) -> f64 {
        let [start, end] = self.ends;
        ((x / 2.0 - start / 2.0) / (end / 2.0 - start / 2.0)).clamp(0.0, 1.0)
    }
}

/// A round distance: 1, 2 or 5 times a power of ten.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    digit: i64,
    power: i32,
}

impl Step {
    pub fn at_least(length: f64) -> Self {
        let length = length.clamp(1e-305, 1e308);
        let power = length.log10().floor() as i32;
        let steps = [1, 2, 5].map(|digit| Self { digit, power });
        steps
            .into_iter()
            .find(|step| step.times(1) >= length * (1.0 - 1e-9))
            .unwrap_or(Self { digit: 1, power: power + 1 })
    }

    /// A multiple, as it would be read from its decimal digits.
    pub fn times(self, k: i64) -> f64 {
        decimal(k.saturating_mul(self.digit), self.power)
    }
}

/// Two ends that are finite and well apart, whatever the values.
fn ends(extent: Extent, margin: Margin) -> [f64; 2] {
    let extent = if margin == Margin::Above { extent.with(0.0) } else { extent };
    let [lo, hi] = extent.0.unwrap_or([0.0, 0.0]);
    let size = lo.abs().max(hi.abs());
    let room = match margin {
        _ if size < 1e-290 => 1.0,
        _ if extent.radius() <= size * ROUNDING => size / 10.0,
        Margin::None => 0.0,
        Margin::Both | Margin::Above => extent.radius() * (2.0 * MARGIN),
    };
    [if margin == Margin::Above { lo } else { lo - room }, hi + room].map(|end| end.clamp(f64::MIN, f64::MAX))
}

fn label(axis: &Axis, origin: f64, power: i32) -> String {
    let mut label = axis.name.clone();
    if origin != 0.0 {
        let (sign, size) = (if origin > 0.0 { '−' } else { '+' }, origin.abs());
        let [plain, scientific] = [format!("{size}"), format!("{size:e}")];
        label += &format!(" {sign} {}", if plain.len() <= scientific.len() + 4 { plain } else { scientific });
    }
    let factor = (power != 0).then(|| format!("×10{}", superscript(power)));
    let unit: Vec<_> = factor.into_iter().chain(axis.unit.clone()).collect();
    printable(&if unit.is_empty() { label } else { format!("{label} ({})", unit.join(" ")) })
}

fn abridged(name: &str) -> String {
    const LONGEST: usize = 20;
    printable(&name.char_indices().nth(LONGEST).map_or(name.to_owned(), |(end, _)| format!("{}…", &name[..end])))
}

fn superscript(power: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    power.to_string().chars().map(|c| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize])).collect()
}

fn digits(n: i64) -> u32 {
    n.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1)
}

/// n × 10^power, rounded once.
fn decimal(n: i64, power: i32) -> f64 {
    format!("{n}e{power}").parse().expect("this is a number")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn described(lo: f64, hi: f64) -> String {
        let axis = Axis { unit: Some("s".into()), ..Axis::new("t", Margin::None) };
        let scale = Scale::new(&axis, Extent::of(&[lo, hi]), 5);
        scale.ticks.iter().fold(scale.label.clone() + ":", |text, (_, label)| format!("{text} {label}"))
    }

    #[test]
    fn labels_stay_short() {
        assert_eq!(described(0.0, 50.0), "t (s): 0 10 20 30 40 50");
        assert_eq!(described(-0.3, 0.45), "t (s): −0.2 0.0 0.2 0.4");
        assert_eq!(described(1990.0, 2025.0), "t (s): 1990 2000 2010 2020");
        assert_eq!(described(0.0, 4e13), "t (×10¹² s): 0 10 20 30 40");
        assert_eq!(described(1e-9, 3e-9), "t (×10⁻⁹ s): 1.0 1.5 2.0 2.5 3.0");
        assert_eq!(described(1e9, 1e9 + 2.0), "t − 1e9 (s): 0.0 0.5 1.0 1.5 2.0");
        assert_eq!(described(-1e6 - 2e-4, -1e6), "t + 1000000 (×10⁻⁶ s): −200 −150 −100 −50 0");
        assert_eq!(described(5.0, 5.0), "t (s): 4.6 4.8 5.0 5.2 5.4");
    }

    #[test]
    fn a_falling_axis_starts_at_its_largest_value() {
        let scale = Scale::new(&Axis { falling: true, ..Axis::new("p", Margin::None) }, Extent::of(&[80.0, 100.0]), 4);
        assert_eq!([100.0, 95.0, 80.0].map(|x| scale.place(x)), [0.0, 0.25, 1.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn any_range_has_a_few_distinct_ticks(a in prop::num::f64::ANY, b in prop::num::f64::ANY, near in 0..20) {
            let b = if near == 0 { b } else { a * (1.0 + 0.1f64.powi(near)) };
            for margin in [Margin::Both, Margin::None, Margin::Above] {
                let scale = Scale::new(&Axis::new("x", margin), Extent::of(&[a, b]), 6);
                prop_assert!((2..=7).contains(&scale.ticks.len()));
                prop_assert!(scale.ticks.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 != pair[1].1));
                prop_assert!(scale.ticks.iter().all(|(_, label)| label.chars().count() <= 11));
            }
        }
    }
}
