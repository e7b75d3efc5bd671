//! The plainest reading of a program without reals: one replica, one statement at a time.

use crate::ir::{Binary, Constant, Op, Program, Stmt, Table, Unary, Value, status};

/// The outputs of one replica. A real may only be made from a small integer, to be an output.
pub fn outputs(program: &Program, replica: u32) -> Vec<f64> {
    let mut state = State {
        program,
        replica,
        values: vec![0; program.types.len()],
        variables: vec![0; program.variables.len()],
        arrays: program.arrays.iter().map(|array| vec![0; array.len as usize]).collect(),
        outputs: vec![f64::NAN; program.outputs as usize],
    };
    state.stage(&program.init);
    while state.variables[program.control.status.0 as usize] == status::RUNNING {
        state.stage(&program.pass);
    }
    state.stage(&program.finish);
    state.outputs
}

struct State<'a> {
    program: &'a Program,
    replica: u32,
    values: Vec<u32>,
    variables: Vec<u32>,
    arrays: Vec<Vec<u32>>,
    outputs: Vec<f64>,
}

impl State<'_> {
    fn stage(&mut self, block: &[Stmt]) {
        for (value, variable) in self.variables.iter_mut().zip(&self.program.variables) {
            *value *= u32::from(variable.persistent);
        }
        self.block(block);
    }

    fn value(&self, value: Value) -> u32 {
        self.values[value.0 as usize]
    }

    fn index(&self, index: Value, elements: &[u32]) -> usize {
        (self.value(index) as usize).min(elements.len() - 1)
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(value, op) => self.values[value.0 as usize] = self.compute(op),
                Stmt::Set(variable, value) => self.variables[variable.0 as usize] = self.value(value),
                Stmt::Store { array, index, value } => {
                    let index = self.index(index, &self.arrays[array.0 as usize]);
                    self.arrays[array.0 as usize][index] = self.value(value);
                }
                Stmt::If { condition, ref then, ref otherwise } => {
                    self.block(if self.value(condition) == 1 { then } else { otherwise });
                }
                Stmt::Repeat { count, ref body, .. } => (0..self.value(count)).for_each(|_| self.block(body)),
                Stmt::While { condition, most, ref body } => {
                    for _ in 0..most {
                        if self.variables[condition.0 as usize] == 1 {
                            self.block(body);
                        }
                    }
                }
                Stmt::Output { index, value } => self.outputs[index as usize] = self.value(value).into(),
                Stmt::Record { .. } | Stmt::Tally { .. } => unreachable!("no random program has rows or tallies"),
            }
        }
    }

    fn compute(&self, op: Op) -> u32 {
        match op {
            Op::Constant(Constant::Int(int)) => int,
            Op::Constant(Constant::Bool(truth)) => truth.into(),
            Op::Constant(Constant::Real(bits)) => f64::from_bits(bits) as u32,
            Op::ReplicaLow => self.replica,
            Op::Get(variable) => self.variables[variable.0 as usize],
            Op::Load(array, index) => self.arrays[array.0 as usize][self.index(index, &self.arrays[array.0 as usize])],
            Op::Lookup(table, index) => match &self.program.tables[table.0 as usize] {
                Table::Ints(ints) => ints[self.index(index, ints)],
                Table::Reals(_) => unreachable!("no random program has a table of reals"),
            },
            Op::Unary(Unary::Not, a) => self.value(a) ^ 1,
            Op::Unary(Unary::ToReal, a) => self.value(a),
            Op::Binary(op, a, b) => binary(op, self.value(a), self.value(b)),
            Op::Select(condition, yes, no) => self.value(if self.value(condition) == 1 { yes } else { no }),
            _ => unreachable!("no random program has {op:?}"),
        }
    }
}

fn binary(op: Binary, a: u32, b: u32) -> u32 {
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Less => (a < b).into(),
        Binary::LessOrEqual => (a <= b).into(),
        Binary::Equal => (a == b).into(),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << b,
        Binary::ShiftRight => a >> b,
        Binary::Div | Binary::FromBits | Binary::Rough(_) => unreachable!("no random program has {op:?}"),
    }
}
