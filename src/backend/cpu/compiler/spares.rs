//! Chooses the values that live in the spare rows. Reading or writing any other row takes longer than the arithmetic.

use super::{Draft, Place};
use crate::backend::cpu::code::Code;

/// How often a loop is taken to turn.
const TURNS: f64 = 8.0;

/// A row of the drafts that could be a spare one, from the moment of its first store to that of its last use.
#[derive(Clone, Copy)]
pub struct Span {
    pub row: u32,
    pub first: usize,
    pub last: usize,
}

/// How much each row would gain as a spare one, and what keeps it from being one.
pub struct Merits {
    /// Accesses, weighted by their loops. Negative infinity for a row that must be in memory.
    gains: Vec<f64>,
    /// The moments of the instructions that no spare row outlasts.
    barriers: Vec<usize>,
}

impl Merits {
    pub fn of(drafts: &[Draft], rows: u32) -> Self {
        let (mut gains, mut barriers, mut weight) = (vec![0.0; rows as usize], Vec::new(), 1.0);
        for (now, draft) in drafts.iter().enumerate() {
            let mut add = |places: &[Place], gain: f64| {
                for place in places {
                    if let Place::Row(row) = place {
                        gains[*row as usize] += gain;
                    }
                }
            };
            let takes_spares =
                !matches!(draft.code, Code::Address | Code::AddressTable | Code::Scatter | Code::Assign | Code::Count);
            add(&[draft.a, draft.b], if takes_spares { weight } else { f64::NEG_INFINITY });
            add(&[draft.c, draft.d], f64::NEG_INFINITY);
            match draft.code {
                code if code.opens_loop() => weight *= TURNS,
                code if code.closes_loop() => weight /= TURNS,
                code if code.uses_memory() => barriers.push(now),
                _ => {}
            }
        }
        Self { gains, barriers }
    }

    fn gain(&self, span: Span) -> f64 {
        let next_barrier = self.barriers.get(self.barriers.partition_point(|&barrier| barrier <= span.first));
        if next_barrier.is_some_and(|&barrier| barrier < span.last) { 0.0 } else { self.gains[span.row as usize] }
    }

    /// The rows that gain the most by taking turns in one spare row. The spans are sorted by their ends.
    pub fn best(&self, spans: &[Span]) -> Vec<u32> {
        let ended_before = |index: usize| spans[..index].partition_point(|span| span.last <= spans[index].first);
        // The most that the first so many spans can gain.
        let mut most = vec![0.0_f64];
        for (index, &span) in spans.iter().enumerate() {
            most.push(most[index].max(most[ended_before(index)] + self.gain(span)));
        }
        let (mut chosen, mut count) = (Vec::new(), spans.len());
        while let Some(index) = count.checked_sub(1) {
            count = if most[count] > most[index] {
                chosen.push(spans[index].row);
                ended_before(index)
            } else {
                index
            };
        }
        chosen
    }
}
