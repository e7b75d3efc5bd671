//! Steps to instructions: variables, and control flow under masks.

use indexmap::IndexSet;

use super::emitter::{Address, Emitter, FALSE, TRUE};
use super::lifetimes::{Birth, Lifetimes};
use super::schedule::{Step, Twist};
use super::{Draft, Frame, Place, Size, Stage, real_bits, table_bits};
use crate::backend::cpu::code::{Code, flag, row};
use crate::ir::{ArrayId, Binary, Constant, Op, Precision, Program, Search, Type, Unary, Value, VarId, status};

/// Also returns how many rows and flags the drafts name.
pub fn translate(program: &Program, frame: &Frame, stage: Stage, steps: &[Step]) -> (Vec<Draft>, Size) {
    let mut translator = Translator {
        program,
        searches: program.searches(),
        lifetimes: Lifetimes::of(program, steps),
        out: Emitter::new(frame.size, program.precision),
        values: vec![Binding::default(); program.types.len()],
        variables: frame.variables.clone(),
        first_given: frame.first_given,
        refillable: frame.refillable.clone(),
        mask: Place::Flag(flag::ACTIVE),
        open: Vec::new(),
    };
    let mut zeroings = translator.begin(stage);
    for (now, &step) in steps.iter().enumerate() {
        while let Some((_, variable)) = zeroings.pop_if(|(moment, _)| *moment == now) {
            let place = translator.variables[variable.0 as usize];
            translator.out.copy(zero_like(place), place);
        }
        translator.step(step, now);
    }
    translator.end(stage);
    translator.out.finish()
}

struct Translator<'a> {
    program: &'a Program,
    searches: IndexSet<Search>,
    lifetimes: Lifetimes,
    out: Emitter,
    values: Vec<Binding>,
    variables: Vec<Place>,
    first_given: u32,
    refillable: Option<std::ops::Range<u32>>,
    /// The flag of the lanes that run the current block.
    mask: Place,
    open: Vec<Open>,
}

#[derive(Clone, Copy, Default)]
struct Binding {
    place: Place,
    /// The place is a variable's, and will change once this value is no longer needed.
    is_borrowed: bool,
}

/// A block whose end is still to come.
struct Open {
    outer_mask: Place,
    /// The instruction that jumps to the end.
    jump: usize,
    /// For a loop, the instruction that ends each turn.
    test: Option<Draft>,
}

impl Translator<'_> {
    /// Returns the local variables that must be made zero, and when, the earliest last.
    fn begin(&mut self, stage: Stage) -> Vec<(usize, VarId)> {
        let mut zeroings = Vec::new();
        for (index, variable) in self.program.variables.iter().enumerate() {
            let (id, place) = (VarId(index as u32), self.variables[index]);
            let birth = self.lifetimes.birth(id);
            if variable.persistent {
                let is_set = matches!(birth, Birth::Set(moment) if self.lifetimes.is_outermost(moment));
                if stage == Stage::Init && !is_set {
                    self.out.assign(self.mask, zero_like(place), place);
                }
            } else if birth != Birth::Unused {
                self.variables[index] = self.out.fresh(variable.ty);
                zeroings.extend(if let Birth::Zero(moment) = birth { Some((moment, id)) } else { None });
            }
        }
        if stage == Stage::Pass && self.program.rows > 0 {
            self.out.copy(self.variables[self.program.control.row.0 as usize], Place::Row(row::RECORDED_AT));
            self.out.copy(FALSE, Place::Flag(flag::RECORDED));
        }
        zeroings.sort_by_key(|&zeroing| std::cmp::Reverse(zeroing));
        zeroings
    }

    fn end(&mut self, stage: Stage) {
        if stage != Stage::Finish {
            let status = self.variables[self.program.control.status.0 as usize];
            self.out.test_into(
                Code::IntEqual,
                status,
                Place::Constant(status::RUNNING.into()),
                Place::Flag(flag::RUNNING),
            );
        }
    }

    fn place(&self, value: Value) -> Place {
        self.values[value.0 as usize].place
    }

    fn element(&self, array: ArrayId, index: Value) -> Address {
        let len = self.program.arrays[array.0 as usize].len.max(1);
        Address { code: Code::Address, mask: self.mask, index: self.place(index), len }
    }

    fn step(&mut self, step: Step, now: usize) {
        match step {
            Step::Let(value, op, twist) => self.values[value.0 as usize] = self.bind(value, op, twist, now),
            Step::Set(variable, value) => self.set(variable, value, now),
            Step::Store { array, index, value } => {
                self.out.scatter(array.0, self.element(array, index), self.place(value));
            }
            Step::Output(index, value) => self.record(index, value),
            Step::Record(series, value) => {
                self.record(self.program.outputs + series, value);
                if series == 0 {
                    self.out.assign(self.mask, TRUE, Place::Flag(flag::RECORDED));
                }
            }
            Step::Tally(tally, value) => self.out.tally(self.mask, tally, self.place(value)),
            Step::If(condition) => self.branch(Code::If, self.place(condition)),
            Step::Else => {
                let taken = self.mask;
                self.close();
                self.branch(Code::Else, taken);
            }
            Step::Repeat(count) => match self.place(count) {
                Place::Constant(turns) => self.enter_while(TRUE, turns),
                row => {
                    self.out.load(row);
                    self.enter(Draft::with(Code::Count, row), Code::Repeat, row);
                }
            },
            Step::While(condition, most) => self.enter_while(self.variables[condition.0 as usize], most.into()),
            Step::End => self.close(),
        }
    }

    fn bind(&mut self, value: Value, op: Op, twist: Twist, now: usize) -> Binding {
        let precision = self.program.precision;
        let type_of = |value: Value| self.program.types[value.0 as usize];
        let place = match (op, precision) {
            (Op::Constant(Constant::Real(bits)), _) => Place::Constant(real_bits(f64::from_bits(bits), precision)),
            (Op::Constant(Constant::Int(int)), _) => Place::Constant(int.into()),
            (Op::Constant(Constant::Bool(truth)), _) => [FALSE, TRUE][usize::from(truth)],
            (Op::ReplicaLow, _) => Place::Row(row::REPLICA_LOW),
            (Op::ReplicaHigh, _) => Place::Row(row::REPLICA_HIGH),
            (Op::Given(column), _) => Place::Row(self.first_given + column),
            (Op::Get(variable), _) => {
                let place = self.variables[variable.0 as usize];
                if self.lifetimes.outlasts(variable, value, now) {
                    return Binding { place, is_borrowed: true };
                }
                self.out.duplicate(place)
            }
            // These change no bit.
            (Op::Unary(Unary::Opaque, a) | Op::Binary(Binary::Rough(_), _, a), _)
            | (Op::Unary(Unary::HighBits, a) | Op::Binary(Binary::FromBits, a, _), Precision::F32) => {
                let Binding { place, is_borrowed } = self.values[a.0 as usize];
                if is_borrowed { self.out.duplicate(place) } else { place }
            }
            (Op::Load(array, index), _) => {
                self.out.gather(Code::Gather, array.0, self.element(array, index), type_of(value))
            }
            (Op::Least(search, first, count), _) => {
                let number = self.searches.get_index_of(&search).expect("the program has it") as u32;
                self.out.least(number, self.element(search.keys[0], first), self.place(count))
            }
            (Op::Lookup(table, index), _) => {
                match (self.place(index), self.refillable.as_ref().filter(|_| table.0 == 0)) {
                    (Place::Constant(index), None) => {
                        Place::Constant(table_bits(&self.program.tables[table.0 as usize], index as usize, precision))
                    }
                    (Place::Constant(index), Some(rows)) if index < rows.len() as u64 => {
                        Place::Row(rows.start + index as u32)
                    }
                    (index, _) => {
                        let len = self.program.tables[table.0 as usize].len().max(1) as u32;
                        let address = Address { code: Code::AddressTable, mask: self.mask, index, len };
                        self.out.gather(Code::Lookup, table.0, address, type_of(value))
                    }
                }
            }
            (Op::Unary(op, a), _) => self.out.unary(op, self.place(a)),
            (Op::Binary(_, a, b), _) if twist == Twist::Rotation => {
                self.out.shift(Code::RotateLeft, self.place(a), self.place(b))
            }
            (Op::Binary(_, a, b), _) if twist == Twist::Xorshift => {
                self.out.shift(Code::Xorshift, self.place(a), self.place(b))
            }
            (Op::Binary(_, a, b), _) if twist == Twist::Aside => self.out.mul_aside(self.place(a), self.place(b)),
            (Op::Binary(op, a, b), _) => self.out.binary(op, type_of(a), self.place(a), self.place(b)),
            (Op::MulAdd(a, b, c), _) => self.out.mul_add(twist, self.place(a), self.place(b), self.place(c)),
            (Op::Select(a, b, c), _) => self.out.select(self.place(a), self.place(b), self.place(c)),
        };
        Binding { place, is_borrowed: false }
    }

    fn set(&mut self, variable: VarId, value: Value, now: usize) {
        let (from, to) = (self.place(value), self.variables[variable.0 as usize]);
        let is_local = !self.program.variables[variable.0 as usize].persistent;
        if is_local && self.lifetimes.birth(variable) == Birth::Set(now) {
            self.out.copy(from, to);
        } else {
            self.out.assign(self.mask, from, to);
        }
        // From here on the value is read from the variable, and may need no row of its own.
        if matches!(from, Place::Row(_)) && self.lifetimes.outlasts(variable, value, now) {
            self.values[value.0 as usize] = Binding { place: to, is_borrowed: true };
        } else {
            self.out.note_held(from);
        }
    }

    fn record(&mut self, cell: u32, value: Value) {
        self.out.assign(self.mask, self.place(value), Place::Row(row::FIRST_CELL + cell));
    }

    fn branch(&mut self, code: Code, condition: Place) {
        let mask = self.out.fresh(Type::Bool);
        let jump = self.out.control(Draft { a: self.mask, b: condition, c: mask, ..Draft::new(code) });
        self.open.push(Open { outer_mask: std::mem::replace(&mut self.mask, mask), jump, test: None });
    }

    fn enter_while(&mut self, condition: Place, most: u64) {
        self.enter(Draft::with(Code::Enter, Place::Constant(most)), Code::While, condition);
    }

    /// Opens a loop, each turn of which begins with a test of `a`.
    fn enter(&mut self, entry: Draft, test: Code, a: Place) {
        let (mask, counter) = (self.out.duplicate(self.mask), self.out.fresh(Type::Bool));
        let jump = self.out.control(Draft { b: counter, c: mask, ..entry });
        let test = Some(Draft { a, b: counter, c: mask, d: Place::Constant(jump as u64 + 1), ..Draft::new(test) });
        self.open.push(Open { outer_mask: std::mem::replace(&mut self.mask, mask), jump, test });
    }

    fn close(&mut self) {
        let Open { outer_mask, jump, test } = self.open.pop().expect("every end has its beginning");
        self.out.land(jump);
        if let Some(test) = test {
            self.out.control(test);
        }
        self.mask = outer_mask;
    }
}

fn zero_like(place: Place) -> Place {
    if let Place::Flag(_) = place { FALSE } else { Place::Constant(0) }
}
