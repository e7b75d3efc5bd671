//! Which of two records comes first.

use super::records::Record;
use crate::ir::{Bool, Int, Real, Var};
use crate::lower::time::Time;

/// A calendar's records start with these fields, and the model's follow.
pub const HEADING: [&str; 4] = ["time", "time_low", "residue", "ticket"];
pub const RESIDUE: usize = 2;
const TICKET: usize = 3;
/// Arrivals are numbered modulo this, which an f32 holds exactly.
const TICKETS: u32 = 1 << 24;

pub fn time_of<'p>(record: &[Real<'p>]) -> Time<'p> {
    Time { high: record[0], low: record[1] }
}

#[derive(Clone, Copy)]
pub enum Rank<'p> {
    /// By these fields in turn.
    Keys(&'p [usize]),
    /// By time, and at the same time by arrival if arrivals are counted.
    Time { origin: f64, arrivals: Option<Var<'p, u32>> },
}

impl<'p> Rank<'p> {
    /// The next number in the order of arrival.
    pub fn ticket(self) -> Option<Real<'p>> {
        let Self::Time { arrivals: Some(arrivals), .. } = self else { return None };
        let ticket = arrivals.get();
        arrivals.set((ticket + 1) & (TICKETS - 1));
        Some(ticket.to_real())
    }

    /// Two fields that give the order, the second among equals of the first, if there are such.
    pub fn keys(self) -> Option<[usize; 2]> {
        match self {
            Self::Keys(&[key]) => Some([key, key]),
            Self::Keys(keys) => keys.try_into().ok(),
            Self::Time { arrivals, .. } => arrivals.is_none().then_some([0, 1]),
        }
    }

    pub fn precedes(self, a: &[Real<'p>], b: &[Real<'p>]) -> Bool<'p> {
        match self {
            Self::Keys(keys) => {
                let (&last, others) = keys.split_last().expect("there is a key");
                others
                    .iter()
                    .rfold(a[last].lt(b[last]), |by_later, &key| a[key].eq(b[key]).select(by_later, a[key].lt(b[key])))
            }
            Self::Time { arrivals: None, .. } => time_of(a).is_before(time_of(b)),
            Self::Time { origin, .. } => {
                let (first, second) = (time_of(a), time_of(b));
                let came_first = ((b[TICKET].to_int() - a[TICKET].to_int()) & (TICKETS - 1)).lt(TICKETS / 2);
                !first.has_reached(second, origin) | second.has_reached(first, origin) & came_first
            }
        }
    }

    /// Of the record at this place and the next. One number of each often decides, and spares the other reads.
    pub fn earlier_of_two(self, place: Int<'p>, read: impl Fn(Int<'p>) -> Record<'p>) -> (Int<'p>, Record<'p>) {
        let (both, builder) = (|| [place, place + 1].map(&read), place.builder());
        let [left, right] = both();
        let (is_right, known) = match self {
            Self::Keys(keys) => (self.precedes(&right, &left), keys),
            Self::Time { origin, .. } => {
                let is_right = builder.local("is_right", right[0].lt(left[0]));
                builder.when(Time::may_tie(left[0], right[0], origin), || {
                    let [left, right] = both();
                    is_right.set(self.precedes(&right, &left));
                });
                (is_right.get(), &[0][..])
            }
        };
        let place = is_right.select(place + 1, place);
        let mut record = read(place);
        known.iter().for_each(|&field| record[field] = is_right.select(right[field], left[field]));
        (place, record)
    }
}
