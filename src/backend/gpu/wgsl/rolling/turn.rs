//! Writes one turn of a loop, which stands for all of them.

use rustc_hash::FxHashMap;

use super::Roller;
use super::forest::Role;
use crate::backend::gpu::wgsl::Lines;
use crate::backend::gpu::wgsl::ops::Values;
use crate::backend::gpu::wgsl::symbols::{load, store};
use crate::ir::{Constant, Op, Stmt, Type, Value};

/// What takes the same part in every turn.
type Across = Vec<Value>;

/// One statement of the turn.
#[derive(Default)]
struct Member {
    lines: Lines,
    /// What it computes, and what that is called in the turn.
    roots: Across,
    result: Option<Value>,
    /// How often the turn has used the result by that name.
    named_uses: u32,
}

pub struct Turn<'t, 'a> {
    roller: &'t mut Roller<'a>,
    values: &'t mut Values<'a>,
    /// What must precede the loop.
    before: Lines,
    members: Vec<Member>,
    current: usize,
    makers: FxHashMap<Value, usize>,
    known: FxHashMap<Across, Value>,
}

impl<'t, 'a> Turn<'t, 'a> {
    /// The lines before the loop, and those of its body, in which `i` counts the turns.
    pub fn write(roller: &'t mut Roller<'a>, values: &'t mut Values<'a>, all: &[&Stmt], period: usize) -> [Lines; 2] {
        let statements = |member: usize| all[member..].iter().step_by(period).copied();
        let root = |stmt: &Stmt| if let Stmt::Let(root, _) = *stmt { Some(root) } else { None };
        let member = |index| Member { roots: statements(index).filter_map(root).collect(), ..Member::default() };
        let members = (0..period).map(member).collect();
        let makers = all.iter().enumerate().filter_map(|(index, stmt)| Some((root(stmt)?, index % period))).collect();
        let mut turn =
            Self { roller, values, before: Lines::new(), members, current: 0, makers, known: FxHashMap::default() };
        for member in 0..period {
            turn.current = member;
            turn.statement(&Vec::from_iter(statements(member)));
        }
        let body = (0..period).flat_map(|member| turn.finish(member)).collect();
        [turn.before, body]
    }

    fn statement(&mut self, statements: &[&Stmt]) {
        if let Stmt::Let(..) = statements[0] {
            let result = self.compute(&self.members[self.current].roots.clone());
            self.members[self.current].result = Some(result);
            return;
        }
        let target = |stmt: &&Stmt| match **stmt {
            Stmt::Set(variable, _) => self.roller.symbols.residence(variable),
            Stmt::Output { index, .. } | Stmt::Record { series: index, .. } => Some(index),
            _ => None,
        };
        let targets: Vec<_> = statements.iter().filter_map(target).collect();
        let target = self.roller.room.sequence(&targets);
        let value = self.operand(statements.iter().flat_map(|stmt| stmt.operands()).collect());
        let value = self.values.text(value);
        self.members[self.current].lines.push(match statements[0] {
            Stmt::Output { .. } => format!("outputs[cell({target})] = {value};"),
            Stmt::Record { .. } => format!("record(line, {target}, {value});"),
            _ => store(Type::Real, &target, value),
        });
    }

    /// A member's lines, and a store if anything needs its result from memory.
    fn finish(&mut self, member: usize) -> Lines {
        let Member { mut lines, roots, result, named_uses } = std::mem::take(&mut self.members[member]);
        if let Some(result) = result
            && roots.iter().any(|&root| self.roller.forest.node(root).uses > named_uses)
        {
            self.roller.give_columns(&roots);
            let column = self.roller.column_sequence(&roots);
            lines.push(store(self.values.ty(result), &column, self.values.text(result)));
        }
        lines
    }

    fn op(&self, value: Value) -> Op {
        self.roller.forest.node(value).op.expect("a value is defined before it is used")
    }

    fn compute(&mut self, across: &[Value]) -> Value {
        let ty = self.values.ty(across[0]);
        let residence = |&value: &Value| match self.op(value) {
            Op::Get(variable) => self.roller.symbols.residence(variable),
            _ => None,
        };
        if let Some(columns) = across.iter().map(residence).collect::<Option<Vec<_>>>() {
            let column = self.roller.room.sequence(&columns);
            return self.name(ty, &load(ty, &column));
        }
        let mut places = 0..;
        let op = self.op(across[0]).map(|_| {
            let place = places.next().expect("it has no end");
            self.operand(across.iter().filter_map(|&value| self.op(value).operands().nth(place)).collect())
        });
        let result = self.values.fresh(ty);
        self.members[self.current].lines.extend(self.values.define(result, op));
        result
    }

    fn operand(&mut self, across: Across) -> Value {
        if self.roller.forest.node(across[0]).role == Role::Inner {
            return self.compute(&across);
        }
        match self.makers.get(&across[0]).map(|&maker| &mut self.members[maker]) {
            Some(Member { roots, result: Some(result), named_uses, .. }) if *roots == across => {
                *named_uses += 1;
                return *result;
            }
            None if across.iter().all(|&value| value == across[0]) => {
                self.before.extend(self.roller.fetch(self.values, across[0]));
                return across[0];
            }
            _ => {}
        }
        if let Some(&known) = self.known.get(&across) {
            return known;
        }
        let expression = self.leaf(&across);
        let leaf = self.name(self.values.ty(across[0]), &expression);
        self.known.insert(across, leaf);
        leaf
    }

    /// The expression for a leaf that differs between turns.
    fn leaf(&mut self, across: &[Value]) -> String {
        let (mut ints, mut reals) = (Vec::new(), Vec::new());
        for &value in across {
            match (self.op(value), self.makers.get(&value)) {
                (Op::Constant(Constant::Int(int)), _) => ints.push(int),
                (Op::Constant(Constant::Real(bits)), _) => reals.push(f64::from_bits(bits)),
                (_, Some(&maker)) => self.roller.give_columns(&self.members[maker].roots),
                (_, None) => self.before.extend(self.roller.spill(self.values, value)),
            }
        }
        if !ints.is_empty() {
            self.roller.room.sequence(&ints)
        } else if !reals.is_empty() {
            self.roller.room.reals(&reals, self.roller.symbols.program.precision)
        } else {
            load(self.values.ty(across[0]), &self.roller.column_sequence(across))
        }
    }

    fn name(&mut self, ty: Type, expression: &str) -> Value {
        let value = self.values.fresh(ty);
        self.members[self.current].lines.push(self.values.name(value, expression));
        value
    }
}
