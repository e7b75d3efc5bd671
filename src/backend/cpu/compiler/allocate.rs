//! Gives a row or a flag to the next value as soon as the last is done with it, so that few are
//! used and they stay in the cache.

use super::{Draft, Place, Size};
use crate::backend::cpu::code::{Code, Instruction, row};

/// The first `fixed` rows and flags keep their numbers. Also returns how many the code uses.
pub fn allocate(drafts: &[Draft], fixed: Size, unlimited: Size) -> (Vec<Instruction>, Size) {
    let mut banks =
        Banks { rows: Bank::new(fixed.rows, unlimited.rows), flags: Bank::new(fixed.flags, unlimited.flags) };
    banks.survey(drafts);
    let code = drafts.iter().enumerate().map(|(now, draft)| banks.settle(draft, now)).collect();
    (code, Size { rows: banks.rows.used, flags: banks.flags.used })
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
}

impl Banks {
    fn survey(&mut self, drafts: &[Draft]) {
        // The first and last moments of the loops around this one, the outermost first.
        let mut loops: Vec<(usize, usize)> = Vec::new();
        for (now, draft) in drafts.iter().enumerate() {
            let operands = [draft.load, draft.a, draft.b, draft.c, draft.d].map(|place| (place, true));
            for (place, is_read) in operands.into_iter().chain([(draft.store, false)]) {
                let tenant = match place {
                    Place::Row(row) => &mut self.rows.tenants[row as usize],
                    Place::Flag(flag) => &mut self.flags.tenants[flag as usize],
                    Place::Nowhere | Place::Constant(_) => continue,
                };
                let first = *tenant.first.get_or_insert(now);
                let entered = loops.get(loops.partition_point(|&(start, _)| start < first));
                tenant.last = entered.map_or(now, |&(_, end)| end).max(tenant.last);
                tenant.is_read |= is_read;
            }
            match (draft.code, draft.d) {
                (Code::Enter, Place::Constant(end)) => loops.push((now, end as usize)),
                (Code::While | Code::Repeat, _) => drop(loops.pop()),
                _ => {}
            }
        }
        self.rows.sort();
        self.flags.sort();
    }

    fn settle(&mut self, draft: &Draft, now: usize) -> Instruction {
        let [load, a, b, c, d] = [draft.load, draft.a, draft.b, draft.c, draft.d].map(|place| match place {
            Place::Nowhere => row::NONE.into(),
            Place::Constant(bits) => bits,
            Place::Row(row) => self.rows.home(row).into(),
            Place::Flag(flag) => self.flags.home(flag).into(),
        });
        // The store comes last, so it may take the row of an operand.
        self.rows.release(now);
        self.flags.release(now);
        let store = match draft.store {
            Place::Row(row) if self.rows.is_wanted(row, now) => self.rows.home(row),
            _ => row::NONE,
        };
        let [a_is_constant, b_is_constant] = [draft.a, draft.b].map(|place| matches!(place, Place::Constant(_)));
        let [load, c, d] = [load, c, d].map(|number| number as u32);
        Instruction { code: draft.code, a_is_constant, b_is_constant, load, store, a, b, c, d }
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
