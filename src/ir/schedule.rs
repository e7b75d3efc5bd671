//! Turns a draft, whose statements point into the graph, into a program that computes each value once.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::liveness::Liveness;
use super::order::Locality;
use super::{ArrayId, Block, Control, Op, Program, Search, Stmt, TableId, Value, VarId, placement};

pub fn schedule(graph: &Graph, mut program: Program) -> Program {
    let live = Liveness::of(graph, &program);
    let numbers = Numbers {
        variables: keep(&mut program.variables, &live.variables),
        arrays: keep(&mut program.arrays, &live.arrays),
        tables: keep(&mut program.tables, &live.tables),
    };
    program.types = graph.values().map(|value| graph.ty(value)).collect();
    for block in [&mut program.init, &mut program.pass, &mut program.finish] {
        live.prune(block);
        let mut writer = Writer {
            graph,
            numbers: &numbers,
            depths: placement::depths(graph, block),
            written: vec![false; graph.len()],
            locality: Locality::new(graph),
            open: Vec::new(),
        };
        *block = writer.block(block);
    }
    let Control { status, row, steps, position } = &mut program.control;
    for variable in [status, row, steps, position] {
        *variable = numbers.variable(*variable);
    }
    forget_after_init(&mut program);
    program
}

/// State that only `init` reads need not outlast it.
fn forget_after_init(program: &mut Program) {
    let Control { status, row, steps, position } = program.control;
    let mut read = FxHashSet::from_iter([status, row, steps, position]);
    let mut blocks = vec![&program.pass, &program.finish];
    while let Some(block) = blocks.pop() {
        for stmt in block {
            if let Stmt::Let(_, Op::Get(variable)) = stmt {
                read.insert(*variable);
            }
            blocks.extend(stmt.blocks());
        }
    }
    for (variable, id) in program.variables.iter_mut().zip(0..) {
        variable.persistent &= read.contains(&VarId(id));
    }
}

/// Keeps the live items, and returns the new number of each old one.
fn keep<T>(items: &mut Vec<T>, live: &[bool]) -> Vec<u32> {
    let mut flags = live.iter();
    items.retain(|_| flags.next() == Some(&true));
    live.iter().scan(0, |next, &live| Some(std::mem::replace(next, *next + u32::from(live)))).collect()
}

struct Numbers {
    variables: Vec<u32>,
    arrays: Vec<u32>,
    tables: Vec<u32>,
}

impl Numbers {
    fn variable(&self, old: VarId) -> VarId {
        VarId(self.variables[old.0 as usize])
    }

    fn array(&self, old: ArrayId) -> ArrayId {
        ArrayId(self.arrays[old.0 as usize])
    }

    fn op(&self, op: Op) -> Op {
        match op {
            Op::Get(variable) => Op::Get(self.variable(variable)),
            Op::Load(array, index) => Op::Load(self.array(array), index),
            Op::Least(search, first, count) => {
                Op::Least(Search { keys: search.keys.map(|array| self.array(array)), ..search }, first, count)
            }
            Op::Lookup(table, index) => Op::Lookup(TableId(self.tables[table.0 as usize]), index),
            _ => op,
        }
    }
}

struct Writer<'a> {
    graph: &'a Graph,
    numbers: &'a Numbers,
    depths: Vec<usize>,
    written: Vec<bool>,
    locality: Locality<'a>,
    /// A branch or loop joins its block when it is whole, so what is hoisted from it lands before it.
    open: Vec<Block>,
}

impl Writer<'_> {
    fn block(&mut self, draft: &[Stmt]) -> Block {
        self.open.push(Block::new());
        for run in draft.chunk_by(|a, b| matches!((a, b), (Stmt::Set(..), Stmt::Set(..)))) {
            if let [stmt] = run {
                self.write(stmt);
            } else {
                self.locality.order(run, &self.written).into_iter().for_each(|stmt| self.write(stmt));
            }
        }
        self.open.pop().expect("pushed above")
    }

    fn write(&mut self, stmt: &Stmt) {
        let stmt = match *stmt {
            Stmt::Let(read, _) => {
                self.compute(read);
                return;
            }
            Stmt::Set(variable, value) => Stmt::Set(self.numbers.variable(variable), self.compute(value)),
            Stmt::Store { array, index, value } => {
                Stmt::Store { array: self.numbers.array(array), index: self.compute(index), value: self.compute(value) }
            }
            Stmt::If { condition, ref then, ref otherwise } => Stmt::If {
                condition: self.compute(condition),
                then: self.block(then),
                otherwise: self.block(otherwise),
            },
            Stmt::Repeat { count, most, ref body } => {
                Stmt::Repeat { count: self.compute(count), most, body: self.block(body) }
            }
            Stmt::While { condition, most, ref body } => {
                Stmt::While { condition: self.numbers.variable(condition), most, body: self.block(body) }
            }
            Stmt::Output { index, value } => Stmt::Output { index, value: self.compute(value) },
            Stmt::Tally { tally, value } => Stmt::Tally { tally, value: self.compute(value) },
            Stmt::Record { series, value } => Stmt::Record { series, value: self.compute(value) },
        };
        self.open.last_mut().expect("a block is open").push(stmt);
    }

    /// Writes the value after its operands, depth first, which keeps few values live. A work list
    /// stands in for recursion, so depth costs no stack.
    fn compute(&mut self, wanted: Value) -> Value {
        let mut work = vec![wanted];
        while let Some(&value) = work.last() {
            let op = self.graph.op(value);
            if self.written[value.index()] {
                work.pop();
            } else if let Some(operand) = op.operands().filter(|operand| !self.written[operand.index()]).min() {
                work.push(operand);
            } else {
                self.open[self.depths[value.index()]].push(Stmt::Let(value, self.numbers.op(op)));
                self.written[value.index()] = true;
            }
        }
        wanted
    }
}
