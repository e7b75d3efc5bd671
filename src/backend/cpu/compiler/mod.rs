//! A program to instructions, in time proportional to its size.
//!
//! Each block is put in a good order ([`schedule`]), examined for values that can share a row with
//! a variable ([`lifetimes`]), written as instructions on unlimited rows ([`translate`]), and fitted
//! into few rows ([`allocate`]), the busiest in registers ([`spares`]).

mod allocate;
mod emitter;
mod lifetimes;
mod schedule;
mod spares;
mod translate;

use std::ops::Range;
use std::sync::Arc;

use super::code::{Code, Instruction, flag, row};
use crate::ir::{Feed, Precision, Program, Search, Table, Type, VarId};

/// Past so many, the elements of a refillable table are looked up.
const MOST_REFILLABLE_ROWS: usize = 64;

/// A program as the machine runs it.
#[derive(Clone)]
pub struct Compiled {
    pub init: Vec<Instruction>,
    pub pass: Vec<Instruction>,
    pub finish: Vec<Instruction>,
    /// How many rows and flags the instructions use.
    pub size: Size,
    pub frame: Frame,
    pub feed: Option<Arc<dyn Feed>>,
    /// The bits of each table's elements. None is empty.
    pub tables: Vec<Vec<u64>>,
    /// The length of each array. None is zero.
    pub arrays: Vec<usize>,
    pub searches: Vec<Search>,
}

/// A number of rows and of flags.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub rows: u32,
    pub flags: u32,
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Nowhere,
    /// In the instruction: the bits of a number, or a place in the code.
    Constant(u64),
    Row(u32),
    Flag(u32),
}

/// The rows and flags that keep their contents between blocks. They come before all others.
#[derive(Clone)]
pub struct Frame {
    /// The place of each persistent variable.
    variables: Vec<Place>,
    /// The row of the feed's first column. The others follow it.
    pub first_given: u32,
    /// If the first table may be refilled, the rows that hold its first elements in every lane.
    pub refillable: Option<Range<u32>>,
    pub size: Size,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Init,
    Pass,
    Finish,
}

/// An [`Instruction`] whose rows and flags are still to be chosen.
#[derive(Clone, Copy)]
struct Draft {
    code: Code,
    a: Place,
    b: Place,
    c: Place,
    d: Place,
}

pub fn compile(program: &Program, has_spares: bool, is_refillable: bool) -> Compiled {
    let frame = Frame::of(program, is_refillable);
    let mut size = frame.size;
    let blocks = [(Stage::Init, &program.init), (Stage::Pass, &program.pass), (Stage::Finish, &program.finish)];
    let [init, pass, finish] = blocks.map(|(stage, block)| {
        let steps = schedule::schedule(program, block);
        let (drafts, unlimited) = translate::translate(program, &frame, stage, &steps);
        let (code, used) = allocate::allocate(&drafts, frame.size, unlimited, has_spares);
        size = Size { rows: size.rows.max(used.rows), flags: size.flags.max(used.flags) };
        code
    });
    let arrays = program.arrays.iter().map(|array| array.len.max(1) as usize);
    Compiled {
        init,
        pass,
        finish,
        size,
        frame,
        feed: program.feed.clone(),
        tables: tables(program),
        arrays: arrays.collect(),
        searches: program.searches().into_iter().collect(),
    }
}

pub fn tables(program: &Program) -> Vec<Vec<u64>> {
    let bits =
        |table: &Table| (0..table.len().max(1)).map(|index| table_bits(table, index, program.precision)).collect();
    program.tables.iter().map(bits).collect()
}

impl Frame {
    fn of(program: &Program, is_refillable: bool) -> Self {
        let mut size = Size { rows: row::FIRST_CELL + program.outputs + program.series, flags: flag::FIRST_VARIABLE };
        let variables = (program.variables.iter())
            .map(|variable| if variable.persistent { size.add(variable.ty) } else { Place::Nowhere })
            .collect();
        let first_given = size.rows;
        size.rows += program.feed.as_ref().map_or(0, |feed| feed.columns());
        let refillable = program.tables.first().filter(|table| is_refillable && matches!(table, Table::Reals(_)));
        let refillable = refillable.map(|table| size.rows..size.rows + table.len().min(MOST_REFILLABLE_ROWS) as u32);
        size.rows = refillable.as_ref().map_or(size.rows, |rows| rows.end);
        Self { variables, first_given, refillable, size }
    }

    pub fn place(&self, variable: VarId) -> Place {
        self.variables[variable.0 as usize]
    }

    /// The row of a persistent variable that holds a number.
    pub fn row(&self, variable: VarId) -> u32 {
        match self.place(variable) {
            Place::Row(row) => row,
            _ => panic!("{variable:?} is not a persistent number"),
        }
    }
}

impl Size {
    /// One more place, for a value of this type.
    fn add(&mut self, ty: Type) -> Place {
        if ty == Type::Bool {
            self.flags += 1;
            Place::Flag(self.flags - 1)
        } else {
            self.rows += 1;
            Place::Row(self.rows - 1)
        }
    }
}

impl Draft {
    fn new(code: Code) -> Self {
        let none = Place::Nowhere;
        Self { code, a: none, b: none, c: none, d: none }
    }

    fn with(code: Code, a: Place) -> Self {
        Self { a, ..Self::new(code) }
    }

    /// For the array, table, search or tally of this number.
    fn on(code: Code, number: u32) -> Self {
        Self { d: Place::Constant(number.into()), ..Self::new(code) }
    }
}

fn real_bits(value: f64, precision: Precision) -> u64 {
    match precision {
        Precision::F32 => (value as f32).to_bits().into(),
        Precision::F64 => value.to_bits(),
    }
}

/// The bits of an element, or of the last one past the end.
fn table_bits(table: &Table, index: usize, precision: Precision) -> u64 {
    match table {
        Table::Reals(reals) => reals.get(index).or(reals.last()).map_or(0, |&real| real_bits(real, precision)),
        Table::Ints(ints) => ints.get(index).or(ints.last()).map_or(0, |&int| int.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::probe::settings;
    use crate::lang::{Model, Overrides};

    #[test]
    fn a_long_chain_needs_few_rows_beside_its_state() {
        let text = "
            state q = [ran() for i in 0..100], p = [0 for i in 0..100]
            d/dt q = p
            d/dt p = [(if i == 0 then 0 else q[i - 1]) - 2 * q[i] + (if i == 99 then 0 else q[i + 1]) for i in 0..100]
            time 0 to 1
            method rk4 dt 0.01
            output middle = q[50]
        ";
        let model = Model::parse("chain.shot", text, &Overrides::default()).unwrap();
        let compiled = compile(&crate::lower::lower(&model, &settings(Precision::F32)).unwrap().program, false, false);
        let temporary = compiled.size.rows - compiled.frame.size.rows;
        assert!(temporary < 30, "{temporary}");
    }
}
