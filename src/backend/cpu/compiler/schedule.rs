//! Flattens a block, and orders its computations so that each comes right before its first use.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{ArrayId, Binary, Constant, Op, Program, Stmt, Type, Unary, Value, VarId};

/// A statement, or one end of a statement's block.
#[derive(Clone, Copy)]
pub enum Step {
    Let(Value, Op, Twist),
    Set(VarId, Value),
    Store { array: ArrayId, index: Value, value: Value },
    Output(u32, Value),
    Record(u32, Value),
    Tally(u32, Value),
    If(Value),
    Else,
    Repeat(Value),
    While(VarId, u32),
    End,
}

/// How an operation differs from the plain instruction for it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Twist {
    #[default]
    Plain,
    /// Of a `MulAdd`.
    NegatedProduct,
    NegatedAddend,
    /// Of a `ShiftLeft`: the bits that leave come back in at the right.
    Rotation,
    /// Of a `ShiftRight` by a constant: the result is xored with what was shifted, as in a hash.
    Xorshift,
    /// Of a `Mul`: the accumulator keeps its factor, for that factor's other use.
    Aside,
}

pub fn schedule(program: &Program, block: &[Stmt]) -> Vec<Step> {
    let values = vec![Node::default(); program.types.len()];
    let mut scheduler = Scheduler { types: &program.types, values, ..Scheduler::default() };
    scheduler.count_uses(block);
    scheduler.block(block);
    scheduler.steps
}

#[derive(Clone, Copy, Default)]
struct Node {
    op: Option<Op>,
    twist: Twist,
    /// It has no place among the steps yet.
    is_waiting: bool,
    uses: u32,
    /// The length of the longest chain of computations that leads to it.
    height: u32,
    /// A product of this value that has several uses, and so goes to memory in any case.
    shared_product: Option<Value>,
}

#[derive(Default)]
struct Scheduler<'a> {
    types: &'a [Type],
    values: Vec<Node>,
    /// The values that have been put off since the last edge of a block.
    postponed: Vec<Value>,
    /// Those of them that use what a variable holds.
    readers: FxHashMap<VarId, Vec<Value>>,
    stack: Vec<Value>,
    steps: Vec<Step>,
}

impl Scheduler<'_> {
    fn node(&mut self, value: Value) -> &mut Node {
        &mut self.values[value.0 as usize]
    }

    fn count_uses(&mut self, block: &[Stmt]) {
        for stmt in block {
            stmt.operands().for_each(|operand| self.node(operand).uses += 1);
            stmt.blocks().for_each(|inner| self.count_uses(inner));
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        // Assignments wait, so that the later uses of the old values are known.
        let mut assignments = Vec::new();
        for stmt in block {
            if matches!(stmt, Stmt::Let(_, Op::Get(_))) || !matches!(stmt, Stmt::Let(..) | Stmt::Set(..)) {
                self.assign(&mut assignments);
            }
            match *stmt {
                Stmt::Let(value, op) => self.define(value, op),
                Stmt::Set(variable, value) => assignments.push((variable, value)),
                Stmt::Store { array, index, value } => {
                    self.effect(&[index, value], Step::Store { array, index, value })
                }
                Stmt::Output { index, value } => self.effect(&[value], Step::Output(index, value)),
                Stmt::Record { series, value } => self.effect(&[value], Step::Record(series, value)),
                Stmt::Tally { tally, value } => self.effect(&[value], Step::Tally(tally, value)),
                Stmt::If { condition, ref then, ref otherwise } => {
                    self.open(Step::If(condition), then);
                    if !otherwise.is_empty() {
                        self.open(Step::Else, otherwise);
                    }
                    self.edge(Step::End);
                }
                Stmt::Repeat { count, ref body, .. } => {
                    self.open(Step::Repeat(count), body);
                    self.edge(Step::End);
                }
                Stmt::While { condition, most, ref body } => {
                    self.open(Step::While(condition, most), body);
                    self.edge(Step::End);
                }
            }
        }
        self.assign(&mut assignments);
    }

    fn assign(&mut self, assignments: &mut Vec<(VarId, Value)>) {
        for (variable, value) in assignments.drain(..) {
            self.use_up(variable, value);
            self.effect(&[value], Step::Set(variable, value));
        }
    }

    fn define(&mut self, value: Value, plain: Op) {
        let (op, twist) = self.fuse(plain).unwrap_or((plain, Twist::Plain));
        op.operands().for_each(|operand| self.node(operand).uses += 1);
        plain.operands().for_each(|operand| self.forget_use(operand));
        let height = op.operands().map(|operand| self.node(operand).height + 1).max().unwrap_or(0);
        let node = self.node(value);
        *node = Node { op: Some(op), twist, is_waiting: true, height, ..*node };
        if let (Op::Binary(Binary::Mul, a, b), 2..) = (op, node.uses)
            && self.types[value.0 as usize] == Type::Real
        {
            [a, b].into_iter().for_each(|factor| self.node(factor).shared_product = Some(value));
        }
        match op {
            // What these read may change, so they stay where they are. A constant costs nothing.
            Op::Get(_) | Op::Load(..) | Op::Least(..) | Op::Constant(_) => self.compute(value),
            _ => self.postpone(value, op),
        }
    }

    fn postpone(&mut self, value: Value, op: Op) {
        self.postponed.push(value);
        for operand in op.operands() {
            if let Some(Op::Get(variable)) = self.node(operand).op {
                self.readers.entry(variable).or_default().push(value);
            }
        }
    }

    /// Computes whatever else needs a variable's old value, so that the new one can take its row without a copy.
    fn use_up(&mut self, variable: VarId, new: Value) {
        let Some(readers) = self.readers.remove(&variable) else { return };
        let (mut on_the_way, mut work) = (FxHashSet::default(), vec![new]);
        while let Some(value) = work.pop() {
            if let Node { op: Some(op), is_waiting: true, .. } = *self.node(value)
                && on_the_way.insert(value)
            {
                work.extend(op.operands());
            }
        }
        readers.into_iter().filter(|reader| !on_the_way.contains(reader)).for_each(|reader| self.compute(reader));
    }

    /// One instruction for what the program says in several.
    fn fuse(&self, op: Op) -> Option<(Op, Twist)> {
        let plain = |value: Value| Some(self.values[value.0 as usize]).filter(|node| node.twist == Twist::Plain)?.op;
        let negated = |value| if let Op::Unary(Unary::Neg, inner) = plain(value)? { Some(inner) } else { None };
        let places = |value| if let Op::Constant(Constant::Int(int)) = plain(value)? { Some(int) } else { None };
        let rotation = |left, right| match (plain(left)?, plain(right)?) {
            (shift @ Op::Binary(Binary::ShiftLeft, x, up), Op::Binary(Binary::ShiftRight, same, down)) => {
                (x == same && places(up)?.checked_add(places(down)?) == Some(32)).then_some((shift, Twist::Rotation))
            }
            _ => None,
        };
        let xorshift = |x, shifted| match plain(shifted)? {
            shift @ Op::Binary(Binary::ShiftRight, same, down) if x == same => {
                places(down).map(|_| (shift, Twist::Xorshift))
            }
            _ => None,
        };
        match op {
            Op::MulAdd(a, b, c) => (negated(a).map(|a| (Op::MulAdd(a, b, c), Twist::NegatedProduct)))
                .or_else(|| negated(b).map(|b| (Op::MulAdd(a, b, c), Twist::NegatedProduct)))
                .or_else(|| negated(c).map(|c| (Op::MulAdd(a, b, c), Twist::NegatedAddend))),
            Op::Binary(Binary::Or, a, b) => rotation(a, b).or_else(|| rotation(b, a)),
            Op::Binary(Binary::Xor, a, b) => xorshift(a, b).or_else(|| xorshift(b, a)),
            _ => None,
        }
    }

    /// A value whose every use has been fused is never computed.
    fn forget_use(&mut self, value: Value) {
        let node = self.node(value);
        node.uses -= 1;
        if let Node { op: Some(op), uses: 0, is_waiting: true, .. } = *node {
            node.is_waiting = false;
            op.operands().for_each(|operand| self.node(operand).uses -= 1);
        }
    }

    fn effect(&mut self, operands: &[Value], step: Step) {
        operands.iter().for_each(|&operand| self.compute(operand));
        self.steps.push(step);
    }

    fn open(&mut self, step: Step, block: &[Stmt]) {
        self.edge(step);
        self.block(block);
    }

    /// No computation moves across the edge of a block.
    fn edge(&mut self, step: Step) {
        while let Some(value) = self.postponed.pop() {
            self.compute(value);
        }
        self.readers = FxHashMap::default();
        self.steps.push(step);
    }

    /// Places a value after all that it needs. The operand that comes last stays in the accumulator,
    /// so it should be one that nothing else reads; and the deeper first leaves fewer values waiting.
    fn compute(&mut self, root: Value) {
        self.stack.push(root);
        while let Some(&value) = self.stack.last() {
            if let Node { op: Some(op), twist, is_waiting: true, .. } = *self.node(value) {
                let node = |operand: &Value| self.values[operand.0 as usize];
                let missing = op.operands().filter(|operand| node(operand).is_waiting);
                let condition = if let Op::Select(condition, ..) = op { Some(condition) } else { None };
                let urgency = |v: &Value| (Some(*v) != condition, node(v).uses == 1, Reverse(node(v).height));
                if let Some(first) = missing.min_by_key(urgency) {
                    self.stack.push(first);
                    continue;
                }
                self.node(value).is_waiting = false;
                self.steps.push(Step::Let(value, op, twist));
                self.multiply_in_passing(value);
            }
            self.stack.pop();
        }
    }

    /// Stores are the dearest thing the machine does. A value with two uses needs none of its own if
    /// one use, which is stored anyway, is computed while the value is on its way to the other.
    fn multiply_in_passing(&mut self, factor: Value) {
        if let Node { uses: 2, shared_product: Some(product), .. } = *self.node(factor)
            && let Node { op: Some(op), is_waiting: true, .. } = *self.node(product)
            && self.stack.iter().nth_back(1).is_some_and(|&next| next != product)
            && op.operands().all(|operand| !self.node(operand).is_waiting)
        {
            self.node(product).is_waiting = false;
            self.steps.push(Step::Let(product, op, Twist::Aside));
        }
    }
}
