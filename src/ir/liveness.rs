//! Finds what can affect a program's results.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::{Control, Op, Program, Stmt, Value};

/// Which values and which storage are needed.
pub struct Liveness {
    pub values: Vec<bool>,
    pub variables: Vec<bool>,
    pub arrays: Vec<bool>,
    pub tables: Vec<bool>,
}

/// Something that is needed once anything that needs it is.
#[derive(Clone, Copy)]
enum Item {
    Value(Value),
    Variable(usize),
    Array(usize),
    /// A branch or a loop, which is needed if a statement in it is.
    Construct(usize),
}

#[derive(Default)]
struct Needs {
    of_results: Vec<Item>,
    of_variables: Vec<Vec<Item>>,
    of_arrays: Vec<Vec<Item>>,
    of_constructs: Vec<Vec<Item>>,
}

impl Needs {
    fn collect(&mut self, block: &[Stmt], within: Option<Item>) {
        for stmt in block {
            match *stmt {
                Stmt::Let(..) => {}
                Stmt::Set(variable, value) => {
                    self.of_variables[variable.0 as usize].extend(within.into_iter().chain([Item::Value(value)]));
                }
                Stmt::Store { array, index, value } => {
                    self.of_arrays[array.0 as usize].extend(within.into_iter().chain([index, value].map(Item::Value)));
                }
                Stmt::Output { value, .. } | Stmt::Record { value, .. } | Stmt::Tally { value, .. } => {
                    self.of_results.extend(within.into_iter().chain([Item::Value(value)]));
                }
                Stmt::If { condition, ref then, ref otherwise } => {
                    self.construct(Item::Value(condition), within, &[then, otherwise]);
                }
                Stmt::Repeat { count, ref body, .. } => self.construct(Item::Value(count), within, &[body]),
                Stmt::While { condition, ref body, .. } => {
                    self.construct(Item::Variable(condition.0 as usize), within, &[body]);
                }
            }
        }
    }

    fn construct(&mut self, control: Item, within: Option<Item>, bodies: &[&[Stmt]]) {
        let construct = Item::Construct(self.of_constructs.len());
        self.of_constructs.push(within.into_iter().chain([control]).collect());
        for body in bodies {
            self.collect(body, Some(construct));
        }
    }
}

impl Liveness {
    pub fn of(graph: &Graph, draft: &Program) -> Self {
        let mut needs = Needs {
            of_variables: vec![Vec::new(); draft.variables.len()],
            of_arrays: vec![Vec::new(); draft.arrays.len()],
            ..Needs::default()
        };
        for block in [&draft.init, &draft.pass, &draft.finish] {
            needs.collect(block, None);
        }
        let mut live = Self {
            values: vec![false; graph.len()],
            variables: vec![false; draft.variables.len()],
            arrays: vec![false; draft.arrays.len()],
            tables: vec![false; draft.tables.len()],
        };
        let Control { status, row, steps, position } = draft.control;
        let mut work = needs.of_results;
        work.extend([status, row, steps, position].map(|variable| Item::Variable(variable.0 as usize)));
        while let Some(item) = work.pop() {
            match item {
                Item::Value(value) => live.mark(value, graph.op(value), &mut work),
                Item::Variable(variable) => {
                    live.variables[variable] = true;
                    work.append(&mut needs.of_variables[variable]);
                }
                Item::Array(array) => {
                    live.arrays[array] = true;
                    work.append(&mut needs.of_arrays[array]);
                }
                Item::Construct(construct) => work.append(&mut needs.of_constructs[construct]),
            }
        }
        live
    }

    fn mark(&mut self, value: Value, op: Op, work: &mut Vec<Item>) {
        if std::mem::replace(&mut self.values[value.index()], true) {
            return;
        }
        work.extend(op.operands().map(Item::Value));
        match op {
            Op::Get(variable) => work.push(Item::Variable(variable.0 as usize)),
            Op::Load(array, _) => work.push(Item::Array(array.0 as usize)),
            Op::Least(search, ..) => work.extend(search.keys.map(|array| Item::Array(array.0 as usize))),
            Op::Lookup(table, _) => self.tables[table.0 as usize] = true,
            _ => {}
        }
    }

    /// Removes the statements that are not needed. Returns whether any that remains has an effect.
    pub fn prune(&self, block: &mut Vec<Stmt>) -> bool {
        block.retain_mut(|stmt| match stmt {
            Stmt::Let(value, _) => self.values[value.index()],
            Stmt::Set(variable, _) => self.variables[variable.0 as usize],
            Stmt::Store { array, .. } => self.arrays[array.0 as usize],
            Stmt::Output { .. } | Stmt::Record { .. } | Stmt::Tally { .. } => true,
            Stmt::If { then, otherwise, .. } => self.prune(then) | self.prune(otherwise),
            Stmt::Repeat { body, .. } | Stmt::While { body, .. } => self.prune(body),
        });
        drop_overwritten(block);
        block.iter().any(|stmt| !matches!(stmt, Stmt::Let(..)))
    }
}

/// Drops each `Set` that another follows before anything can read the variable.
fn drop_overwritten(block: &mut Vec<Stmt>) {
    let mut set_later = FxHashSet::default();
    block.reverse();
    block.retain(|stmt| {
        match stmt {
            Stmt::Set(variable, _) => return set_later.insert(*variable),
            Stmt::Let(_, Op::Get(variable)) => drop(set_later.remove(variable)),
            Stmt::If { .. } | Stmt::Repeat { .. } | Stmt::While { .. } => set_later = FxHashSet::default(),
            _ => {}
        }
        true
    });
    block.reverse();
}
