//! Gives a row or a flag to the next value as soon as the last is done with it, so that few are
//! used and they stay in the cache.

use std::num::NonZeroU32;

use super::spares::{Merits, Span};
use super::{Draft, Place, Size};
use crate::backend::cpu::code::{Code, Instruction, source};

/// The first `fixed` rows and flags keep their numbers. Also returns how many the code uses.
pub fn allocate(drafts: &[Draft], fixed: Size, unlimited: Size, has_spares: bool) -> (Vec<Instruction>, Size) {
    let mut banks =
        Banks { rows: Bank::new(fixed.rows, unlimited.rows), flags: Bank::new(fixed.flags, unlimited.flags) };
    banks.survey(drafts);
    if has_spares {
        banks.rows.fill_spares(&Merits::of(drafts, unlimited.rows));
    }
    let mut code = Vec::new();
    // Where each draft, and the end, comes to be in the code.
    let mut places = vec![0];
    for (now, draft) in drafts.iter().enumerate() {
        if !banks.is_dead_store(draft, now) {
            append(&mut code, banks.settle(draft, now), draft.code.is_comparison());
        }
        places.push(code.len());
    }
    for (_, &place) in drafts.iter().zip(&places).filter(|(draft, _)| draft.code.may_jump()) {
        code[place].d = places[code[place].d as usize] as u32;
    }
    (code, Size { rows: banks.rows.used, flags: banks.flags.used })
}

/// A store joins the instruction that made its value. No jump lands between the two. Nor does one between a
/// comparison and the load that it has asked for, which joins it.
fn append(code: &mut Vec<Instruction>, next: Instruction, is_comparison: bool) {
    let is_load = |last: &Instruction| last.key == Code::Load.key(source::ROW, source::ROW) && last.store.is_none();
    match code.last_mut() {
        Some(last @ Instruction { store: None, .. }) if next.key == Code::Store.key(source::ROW, source::ROW) => {
            last.store = NonZeroU32::new(next.a as u32);
        }
        Some(last) if is_comparison && is_load(last) => *last = Instruction { b: last.a, ..next },
        _ => code.push(next),
    }
}

struct Banks {
    rows: Bank,
    flags: Bank,
}

/// The rows, or the flags.
struct Bank {
    fixed: u32,
    used: u32,
    tenants: Vec<Tenant>,
    /// The tenants by their last moment, the earliest at the end.
    leaving: Vec<u32>,
    free: Vec<u32>,
}

/// A row or flag of the drafts.
#[derive(Clone, Copy, Default)]
struct Tenant {
    first: Option<usize>,
    last: usize,
    is_read: bool,
    home: Option<u32>,
    /// The source, if it lives in a spare row.
    spare: Option<u16>,
}

impl Banks {
    fn survey(&mut self, drafts: &[Draft]) {
        // The first and last moments of the loops around this one, the outermost first.
        let mut loops: Vec<(usize, usize)> = Vec::new();
        for (now, draft) in drafts.iter().enumerate() {
            for place in [draft.a, draft.b, draft.c, draft.d] {
                let tenant = match place {
                    Place::Row(row) => &mut self.rows.tenants[row as usize],
                    Place::Flag(flag) => &mut self.flags.tenants[flag as usize],
                    Place::Nowhere | Place::Constant(_) => continue,
                };
                let first = *tenant.first.get_or_insert(now);
                let entered = loops.get(loops.partition_point(|&(start, _)| start < first));
                tenant.last = entered.map_or(now, |&(_, end)| end).max(tenant.last);
                tenant.is_read |= draft.code != Code::Store;
            }
            match (draft.code, draft.d) {
                (code, Place::Constant(end)) if code.opens_loop() => loops.push((now, end as usize)),
                (code, _) if code.closes_loop() => drop(loops.pop()),
                _ => {}
            }
        }
        self.rows.sort();
        self.flags.sort();
    }

    fn is_dead_store(&self, draft: &Draft, now: usize) -> bool {
        matches!((draft.code, draft.a), (Code::Store, Place::Row(row)) if !self.rows.is_wanted(row, now))
    }

    fn settle(&mut self, draft: &Draft, now: usize) -> Instruction {
        let [(a_source, a), (b_source, b), (_, c), (_, d)] =
            [draft.a, draft.b, draft.c, draft.d].map(|place| match place {
                Place::Nowhere => (source::ROW, 0),
                Place::Constant(bits) => (source::CONSTANT, bits),
                Place::Row(row) => match self.rows.tenants[row as usize].spare {
                    Some(spare) => (spare, 0),
                    None => (source::ROW, self.rows.home(row).into()),
                },
                Place::Flag(flag) => (source::ROW, self.flags.home(flag).into()),
            });
        self.rows.release(now);
        self.flags.release(now);
        Instruction { key: draft.code.key(a_source, b_source), store: None, a, b, c: c as u32, d: d as u32 }
    }
}

impl Bank {
    fn new(fixed: u32, tenants: u32) -> Self {
        let tenant = |number| Tenant { home: (number < fixed).then_some(number), ..Tenant::default() };
        Self { fixed, used: fixed, tenants: (0..tenants).map(tenant).collect(), leaving: Vec::new(), free: Vec::new() }
    }

    fn sort(&mut self) {
        self.leaving = (self.fixed..self.tenants.len() as u32).collect();
        self.leaving.sort_by_key(|&tenant| std::cmp::Reverse(self.tenants[tenant as usize].last));
    }

    fn fill_spares(&mut self, merits: &Merits) {
        for spare in source::SPARES {
            let span = |&row: &u32| {
                let Tenant { first, last, is_read, .. } = self.tenants[row as usize];
                first.filter(|_| is_read).map(|first| Span { row, first, last })
            };
            let spans: Vec<_> = self.leaving.iter().rev().filter_map(span).collect();
            merits.best(&spans).into_iter().for_each(|row| self.tenants[row as usize].spare = Some(spare));
            self.leaving.retain(|&row| self.tenants[row as usize].spare.is_none());
        }
    }

    /// Whether anything may read what is stored now.
    fn is_wanted(&self, tenant: u32, now: usize) -> bool {
        let Tenant { is_read, last, .. } = self.tenants[tenant as usize];
        tenant < self.fixed || (is_read && last > now)
    }

    fn home(&mut self, tenant: u32) -> u32 {
        *self.tenants[tenant as usize].home.get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.used += 1;
                self.used - 1
            })
        })
    }

    fn release(&mut self, now: usize) {
        while let Some(tenant) = self.leaving.pop_if(|tenant| self.tenants[*tenant as usize].last <= now) {
            self.free.extend(self.tenants[tenant as usize].home);
        }
    }
}
