//! Turns the long straight-line code of a large system back into loops.
//!
//! A driver's compile time grows faster than the code, and no device has registers for thousands of values. So in a
//! rolled shader the real variables stay in their columns of the state, and what one loop leaves for another gets
//! columns too. The operations are the same, and code that does not repeat is written as usual.

mod forest;
mod turn;

use rustc_hash::FxHashSet;

use super::ops::{Values, offset};
use super::symbols::{load, store};
use super::{Lines, Symbols, braced, pack_reals};
use crate::backend::gpu::columns::words;
use crate::ir::{Op, Precision, Stmt, Type, Value, VarId};
pub use forest::Piece;
use forest::{Forest, Role};
use turn::Turn;

/// What the loops of a shader take.
pub struct Room {
    /// The program's tables, and then the loops' own.
    pub tables: Vec<u32>,
    /// Of the state, in all.
    pub columns: u32,
    /// Of the loops, since this was last taken.
    pub turns: u64,
    /// A loop that would turn more often has its body written out several times.
    pub most_turns: u64,
    /// How often the current block may run in one call of its function.
    pub runs: u64,
}

impl Room {
    /// An expression for number `i` of these. A rule with a few exceptions saves a trip to memory.
    fn sequence(&mut self, numbers: &[u32]) -> String {
        const MOST_EXCEPTIONS: usize = 4;
        let middle = numbers.len() / 2;
        let stride = numbers[middle].wrapping_sub(numbers[middle.saturating_sub(1)]);
        let start = numbers[middle].wrapping_sub(stride.wrapping_mul(middle as u32));
        let exceptions =
            (0..).zip(numbers).filter(|&(i, &number)| number != start.wrapping_add(stride.wrapping_mul(i)));
        if exceptions.clone().count() <= MOST_EXCEPTIONS {
            let except = |rule, (i, number): (u32, _)| format!("select({rule}, {number}u, i == {i}u)");
            return exceptions.fold(offset(start, "i", stride), except);
        }
        let start = self.tables.len();
        self.tables.extend(numbers);
        format!("tables[{start}u + i]")
    }

    /// An expression for number `i` of these.
    fn reals(&mut self, reals: &[f64], precision: Precision) -> String {
        let start = self.tables.len() as u32;
        pack_reals(reals, precision, &mut self.tables);
        format!("table_real({})", offset(start, "i", words(Type::Real, precision)))
    }

    fn repeat(&mut self, turns: usize, body: Lines) -> Lines {
        let turns = turns as u64;
        let copies = turns.saturating_mul(self.runs).div_ceil(self.most_turns).min(turns);
        self.turns = self.turns.saturating_add(self.runs.saturating_mul(turns.div_ceil(copies) + 1));
        if copies == 1 {
            return braced(format!("for (var i = 0u; i < {turns}u; i++)"), body);
        }
        let guarded = braced(format!("if i < {turns}u"), body);
        let copies = (0..copies).flat_map(|_| guarded.iter().cloned().chain(["i++;".to_owned()]));
        braced(format!("for (var i = 0u; i < {turns}u;)"), copies.collect())
    }
}

/// Rolls one function. A value has a name, or a column, or both.
pub struct Roller<'a> {
    symbols: &'a Symbols<'a>,
    pub room: &'a mut Room,
    forest: Forest<'a>,
    columns: Vec<Option<u32>>,
    next_column: u32,
    /// For each open block, the copies that hold only until it ends.
    copies: Vec<Vec<Copied>>,
}

enum Copied {
    Fetched(Value),
    Spilled(Value),
}

impl<'a> Roller<'a> {
    pub fn new(symbols: &'a Symbols<'a>, room: &'a mut Room, function: &[Stmt]) -> Self {
        let (forest, columns) = (Forest::new(symbols, function), vec![None; symbols.program.types.len()]);
        Self { symbols, room, forest, columns, next_column: symbols.first_free_column, copies: Vec::new() }
    }

    /// Zeroes the variables in the state that begin their life with the function.
    pub fn clear(&mut self, is_init: bool) -> Lines {
        let (symbols, program) = (self.symbols, self.symbols.program);
        let drawn: FxHashSet<_> = symbols.columns.drawn.iter().map(|drawn| drawn.variable).collect();
        let is_new = |id: &VarId| match program.variables[id.0 as usize].persistent {
            true => is_init && !drawn.contains(id),
            false => self.forest.read.contains(id),
        };
        let variables = (0..program.variables.len() as u32).map(VarId).filter(is_new);
        let columns: Vec<_> = variables.filter_map(|id| symbols.residence(id)).collect();
        if columns.is_empty() {
            return Lines::new();
        }
        let column = self.room.sequence(&columns);
        self.room.repeat(columns.len(), vec![store(Type::Real, &column, "Real()")])
    }

    pub fn open<'b>(&mut self, block: &'b [Stmt]) -> Vec<Piece<'b>> {
        self.copies.push(Vec::new());
        self.forest.pieces(block)
    }

    pub fn close(&mut self, values: &mut Values) {
        for copied in self.copies.pop().into_iter().flatten() {
            match copied {
                Copied::Fetched(value) => values.forget(value),
                Copied::Spilled(value) => self.columns[value.0 as usize] = None,
            }
        }
    }

    pub fn write_loop(&mut self, values: &mut Values<'a>, statements: &[&Stmt], period: usize) -> Lines {
        let [mut lines, body] = Turn::write(self, values, statements, period);
        lines.extend(self.room.repeat(statements.len() / period, body));
        lines
    }

    /// Whether the statement only reads a variable that can be read later just as well, and so needs no line.
    pub fn postpones(&mut self, stmt: &Stmt) -> bool {
        let Stmt::Let(value, Op::Get(variable)) = *stmt else { return false };
        let column = self.symbols.residence(variable).filter(|_| self.forest.node(value).role == Role::Free);
        self.columns[value.0 as usize] = column;
        column.is_some()
    }

    /// The lines that give the value a name, if it has none.
    pub fn fetch(&mut self, values: &mut Values, value: Value) -> Lines {
        if values.is_known(value) {
            return Lines::new();
        }
        if let Some(column) = self.columns[value.0 as usize] {
            self.note(Copied::Fetched(value));
            return vec![values.name(value, &load(values.ty(value), &format!("{column}u")))];
        }
        let op = self.forest.node(value).op.expect("it is an inner part of a tree");
        let mut lines: Lines = op.operands().flat_map(|operand| self.fetch(values, operand)).collect();
        lines.extend(values.define(value, op));
        lines
    }

    /// The line that gives the value a column, if it has none.
    fn spill(&mut self, values: &Values, value: Value) -> Option<String> {
        if self.columns[value.0 as usize].is_some() {
            return None;
        }
        self.give_columns(&[value]);
        self.note(Copied::Spilled(value));
        Some(store(values.ty(value), &format!("{}u", self.columns[value.0 as usize]?), values.text(value)))
    }

    fn note(&mut self, copied: Copied) {
        self.copies.last_mut().expect("a block is open").push(copied);
    }

    /// The values all get their columns together, or have them already.
    fn give_columns(&mut self, values: &[Value]) {
        if self.columns[values[0].0 as usize].is_some() {
            return;
        }
        let program = self.symbols.program;
        for value in values {
            self.columns[value.0 as usize] = Some(self.next_column);
            self.next_column =
                self.next_column.saturating_add(words(program.types[value.0 as usize], program.precision));
        }
        self.room.columns = self.room.columns.max(self.next_column);
    }

    fn column_sequence(&mut self, values: &[Value]) -> String {
        let column = |value: &Value| self.columns[value.0 as usize].expect("it has been given one");
        self.room.sequence(&Vec::from_iter(values.iter().map(column)))
    }
}
