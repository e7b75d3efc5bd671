//! Flattens a block, and orders its computations so that each comes right before its first use.

use std::cmp::Reverse;

use crate::ir::{ArrayId, Op, Program, Stmt, Value, VarId};

/// A statement, or one end of a statement's block.
#[derive(Clone, Copy)]
pub enum Step {
    Let(Value, Op),
    Set(VarId, Value),
    Store { array: ArrayId, index: Value, value: Value },
    Output(u32, Value),
    Record(u32, Value),
    If(Value),
    Else,
    Repeat(Value),
    While(VarId, u32),
    End,
}

pub fn schedule(program: &Program, block: &[Stmt]) -> Vec<Step> {
    let mut scheduler = Scheduler { values: vec![Node::default(); program.types.len()], ..Scheduler::default() };
    scheduler.count_uses(block);
    scheduler.block(block);
    scheduler.steps
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The computation, until it has its place among the steps.
    waiting: Option<Op>,
    uses: u32,
    /// The length of the longest chain of computations that leads to it.
    height: u32,
}

#[derive(Default)]
struct Scheduler {
    values: Vec<Node>,
    /// The values that have been put off since the last edge of a block.
    postponed: Vec<Value>,
    stack: Vec<Value>,
    steps: Vec<Step>,
}

impl Scheduler {
    fn node(&mut self, value: Value) -> &mut Node {
        &mut self.values[value.0 as usize]
    }

    fn count_uses(&mut self, block: &[Stmt]) {
        for stmt in block {
            match stmt {
                Stmt::Let(_, op) => op.operands().for_each(|operand| self.node(operand).uses += 1),
                Stmt::Set(_, value) | Stmt::Output { value, .. } | Stmt::Record { value, .. } => {
                    self.node(*value).uses += 1;
                }
                Stmt::Store { index, value, .. } => [index, value].into_iter().for_each(|v| self.node(*v).uses += 1),
                Stmt::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|b| self.count_uses(b)),
                Stmt::Repeat { body, .. } | Stmt::While { body, .. } => self.count_uses(body),
            }
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            match *stmt {
                Stmt::Let(value, op) => self.define(value, op),
                Stmt::Set(variable, value) => self.effect(&[value], Step::Set(variable, value)),
                Stmt::Store { array, index, value } => {
                    self.effect(&[index, value], Step::Store { array, index, value })
                }
                Stmt::Output { index, value } => self.effect(&[value], Step::Output(index, value)),
                Stmt::Record { series, value } => self.effect(&[value], Step::Record(series, value)),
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
    }

    fn define(&mut self, value: Value, op: Op) {
        let height = op.operands().map(|operand| self.node(operand).height + 1).max().unwrap_or(0);
        let node = self.node(value);
        (node.waiting, node.height) = (Some(op), height);
        match op {
            // What these read may change, so they stay where they are. A constant costs nothing.
            Op::Get(_) | Op::Load(..) | Op::Constant(_) => self.compute(value),
            _ => self.postponed.push(value),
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
        self.steps.push(step);
    }

    /// Places a value after all that it needs. The operand that comes last stays in the accumulator,
    /// so it should be one that nothing else reads; and the deeper first leaves fewer values waiting.
    fn compute(&mut self, root: Value) {
        self.stack.push(root);
        while let Some(&value) = self.stack.last() {
            if let Some(op) = self.node(value).waiting {
                let node = |operand: &Value| self.values[operand.0 as usize];
                let missing = op.operands().filter(|operand| node(operand).waiting.is_some());
                let condition = if let Op::Select(condition, ..) = op { Some(condition) } else { None };
                let urgency = |v: &Value| (Some(*v) != condition, node(v).uses == 1, Reverse(node(v).height));
                if let Some(first) = missing.min_by_key(urgency) {
                    self.stack.push(first);
                    continue;
                }
                self.node(value).waiting = None;
                self.steps.push(Step::Let(value, op));
            }
            self.stack.pop();
        }
    }
}
