//! When values and variables are needed. A moment is the position of a step.

use super::schedule::Step;
use crate::ir::{Op, Program, Value, VarId};

pub struct Lifetimes {
    scopes: Vec<Scope>,
    /// The scope of each step. One that opens a scope is inside it.
    scope_at: Vec<usize>,
    /// For each value, the last moment that needs it, be it for another turn of a loop.
    last_needed: Vec<usize>,
    variables: Vec<Accesses>,
}

/// The steps of one block.
#[derive(Clone, Copy)]
struct Scope {
    parent: Option<usize>,
    /// The first step of the statement that the block belongs to.
    opening: usize,
    end: usize,
    is_loop: bool,
}

#[derive(Clone, Default)]
struct Accesses {
    first: Option<usize>,
    last: usize,
    sets: Vec<usize>,
}

/// How a variable gets its first value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Birth {
    Unused,
    /// By the `Set` at this moment, which every lane passes before it touches the variable again.
    Set(usize),
    /// It must be made zero before this moment.
    Zero(usize),
}

impl Lifetimes {
    pub fn of(program: &Program, steps: &[Step]) -> Self {
        let (scopes, scope_at) = find_scopes(steps);
        let mut lifetimes = Self {
            scopes,
            scope_at,
            last_needed: vec![0; program.types.len()],
            variables: vec![Accesses::default(); program.variables.len()],
        };
        let mut born = vec![0; program.types.len()];
        for (now, &step) in steps.iter().enumerate() {
            let mut need = |value: Value| lifetimes.need(value, born[value.0 as usize], now);
            match step {
                Step::Let(_, op, _) => op.operands().for_each(need),
                Step::Store { index, value, .. } => [index, value].into_iter().for_each(need),
                Step::Set(_, value) | Step::Output(_, value) | Step::Record(_, value) | Step::Tally(_, value) => {
                    need(value)
                }
                Step::If(value) | Step::Repeat(value) => need(value),
                Step::While(..) | Step::Else | Step::End => {}
            }
            if let Step::Let(value, ..) = step {
                born[value.0 as usize] = now;
            }
            if let Step::Let(_, Op::Get(variable), _) | Step::Set(variable, _) | Step::While(variable, _) = step {
                let accesses = &mut lifetimes.variables[variable.0 as usize];
                accesses.first.get_or_insert(now);
                accesses.last = now;
                accesses.sets.extend(matches!(step, Step::Set(..)).then_some(now));
            }
        }
        lifetimes
    }

    /// Whether a variable that holds a value now will hold it for every lane that ever needs it.
    pub fn outlasts(&self, variable: VarId, value: Value, now: usize) -> bool {
        let (sets, last) = (&self.variables[variable.0 as usize].sets, self.last_needed[value.0 as usize]);
        let next_set = sets.get(sets.partition_point(|&set| set <= now));
        last <= self.scopes[self.scope_at[now]].end && next_set.is_none_or(|&set| set >= last)
    }

    pub fn birth(&self, variable: VarId) -> Birth {
        let Accesses { first: Some(first), last, ref sets } = self.variables[variable.0 as usize] else {
            return Birth::Unused;
        };
        if sets.first() == Some(&first) && last < self.scopes[self.scope_at[first]].end {
            return Birth::Set(first);
        }
        let left = self.nested(first).filter(|scope| scope.is_loop || scope.end < last).last();
        Birth::Zero(left.map_or(first, |scope| scope.opening))
    }

    pub fn is_outermost(&self, moment: usize) -> bool {
        self.scope_at[moment] == 0
    }

    fn need(&mut self, value: Value, born: usize, now: usize) {
        let entered = self.nested(now).take_while(|scope| scope.opening > born);
        let until = entered.filter(|scope| scope.is_loop).last().map_or(now, |scope| scope.end);
        let last = &mut self.last_needed[value.0 as usize];
        *last = until.max(*last);
    }

    /// The scopes around a moment, from the inside out.
    fn nested(&self, moment: usize) -> impl Iterator<Item = Scope> {
        let innermost = self.scopes[self.scope_at[moment]];
        std::iter::successors(Some(innermost), |scope| scope.parent.map(|parent| self.scopes[parent]))
    }
}

fn find_scopes(steps: &[Step]) -> (Vec<Scope>, Vec<usize>) {
    let mut scopes = vec![Scope { parent: None, opening: 0, end: steps.len(), is_loop: false }];
    let mut current = 0;
    let scope_at = steps.iter().enumerate().map(|(now, step)| {
        let mut opening = now;
        if let Step::Else | Step::End = step {
            scopes[current].end = now;
            opening = scopes[current].opening;
            current = scopes[current].parent.expect("every end has its beginning");
        }
        if let Step::If(_) | Step::Else | Step::Repeat(_) | Step::While(..) = step {
            let is_loop = matches!(step, Step::Repeat(_) | Step::While(..));
            scopes.push(Scope { parent: Some(current), opening, end: now, is_loop });
            current = scopes.len() - 1;
        }
        current
    });
    let scope_at = scope_at.collect();
    (scopes, scope_at)
}
