//! Finds what repeats in straight-line code.
//!
//! A value with one use is an inner part of its user, so the code is a forest of small trees. Trees of one shape differ
//! only in their leaves. Put in a good order, the shapes recur with a short period, and that is a loop.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::gpu::wgsl::Symbols;
use crate::ir::{Constant, Op, Stmt, Type, Value, VarId};

/// Cuts a long sum into trees that are alike.
const MOST_TREE_SIZE: u32 = 32;
const MOST_PERIOD: usize = 256;
const FEWEST_TURNS: usize = 6;

/// Each statement stands for its whole tree.
pub enum Piece<'b> {
    Single(&'b Stmt),
    /// Turn after turn, each of `period` statements.
    Loop {
        statements: Vec<&'b Stmt>,
        period: usize,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Root,
    Inner,
    /// A constant, or a variable in the state that keeps its value for as long as that is needed.
    Free,
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    pub op: Option<Op>,
    pub role: Role,
    pub uses: u32,
    /// Those by other computations of its run.
    near_uses: u32,
    size: u32,
    shape: u32,
    /// The longest chain of trees in the current run that leads to it.
    level: u32,
}

/// Operands are the numbers of shapes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Leaf(Type),
    Number(Type),
    Op(Op),
    Get,
    Set(u32),
    Output(u32),
    Record(u32),
    Unique(usize),
}

#[derive(Clone, Copy)]
struct Tree<'b> {
    stmt: &'b Stmt,
    shape: u32,
    size: u32,
    /// Its level and its root. Effects have none.
    rank: Option<(u32, Value)>,
}

pub struct Forest<'a> {
    symbols: &'a Symbols<'a>,
    nodes: Vec<Node>,
    shapes: FxHashMap<Shape, u32>,
    /// All the variables that the function reads.
    pub read: FxHashSet<VarId>,
}

impl<'a> Forest<'a> {
    pub fn new(symbols: &'a Symbols<'a>, function: &[Stmt]) -> Self {
        let nodes = vec![Node::default(); symbols.program.types.len()];
        let mut forest = Self { symbols, nodes, shapes: FxHashMap::default(), read: FxHashSet::default() };
        forest.count_uses(function);
        forest
    }

    pub fn node(&self, value: Value) -> Node {
        self.nodes[value.0 as usize]
    }

    fn count_uses(&mut self, block: &[Stmt]) {
        for stmt in block {
            stmt.operands().for_each(|operand| self.nodes[operand.0 as usize].uses += 1);
            stmt.blocks().for_each(|block| self.count_uses(block));
            if let Stmt::Let(_, Op::Get(variable)) = *stmt {
                self.read.insert(variable);
            }
        }
    }

    /// The block in an order that has the same effect, without the inner parts of trees.
    pub fn pieces<'b>(&mut self, mut block: &'b [Stmt]) -> Vec<Piece<'b>> {
        let mut pieces = Vec::new();
        while let Some(first) = block.first() {
            let (run, rest) = block.split_at(run_len(block));
            if run.is_empty() {
                pieces.push(Piece::Single(first));
                block = &rest[1..];
            } else {
                self.arrange(run, &mut pieces);
                block = rest;
            }
        }
        pieces
    }

    /// The order of making follows the loops that wrote the code, recurrences included. The order of levels brings
    /// together what is alike in an irregular system. Effects come last in both.
    fn arrange<'b>(&mut self, run: &'b [Stmt], pieces: &mut Vec<Piece<'b>>) {
        let computations =
            || run.iter().filter_map(|stmt| if let Stmt::Let(value, op) = *stmt { Some((value, op)) } else { None });
        for (value, op) in computations() {
            self.nodes[value.0 as usize].near_uses = 0;
            op.operands().for_each(|operand| self.nodes[operand.0 as usize].near_uses += 1);
        }
        computations().for_each(|(value, op)| self.grow(value, op));
        let is_free = |stmt: &&Stmt| matches!(stmt, Stmt::Let(value, _) if self.node(*value).role == Role::Free);
        pieces.extend(run.iter().filter(is_free).map(Piece::Single));

        let mut as_made: Vec<_> = run.iter().filter_map(|stmt| self.tree(stmt)).collect();
        as_made.sort_by_key(|tree| (tree.rank.is_none(), tree.rank.map(|(_, root)| root)));
        let mut by_level = as_made.clone();
        by_level.sort_by_key(|tree| (tree.rank.is_none(), tree.rank.map(|(level, _)| (level, tree.shape))));
        let (as_made, by_level) = (roll(&as_made), roll(&by_level));
        pieces.extend(if as_made.0 <= by_level.0 { as_made.1 } else { by_level.1 });
        computations().for_each(|(value, _)| self.nodes[value.0 as usize].level = 0);
    }

    fn grow(&mut self, value: Value, op: Op) {
        let (mut size, mut level) = (1, 0);
        for operand in op.operands().map(|operand| self.node(operand)) {
            size += if operand.role == Role::Inner { operand.size } else { 1 };
            level = level.max(operand.level);
        }
        let Node { uses, near_uses, .. } = self.node(value);
        let is_resident = matches!(op, Op::Get(variable) if self.symbols.residence(variable).is_some());
        let role = match op {
            Op::Constant(_) => Role::Free,
            _ if is_resident && uses == near_uses => Role::Free,
            _ if uses == 1 && near_uses == 1 && size < MOST_TREE_SIZE => Role::Inner,
            _ => Role::Root,
        };
        let shape = if is_resident { Shape::Get } else { Shape::Op(op.map(|operand| Value(self.operand(operand)))) };
        let (shape, level) = (self.number(shape), level + u32::from(role == Role::Root));
        self.nodes[value.0 as usize] = Node { op: Some(op), role, uses, near_uses, size, shape, level };
    }

    /// The number of the shape that a value has for its user.
    fn operand(&mut self, value: Value) -> u32 {
        let (node, ty) = (self.node(value), self.symbols.program.types[value.0 as usize]);
        match node.op {
            _ if node.role == Role::Inner => node.shape,
            Some(Op::Constant(Constant::Bool(_))) => node.shape,
            Some(Op::Constant(_)) => self.number(Shape::Number(ty)),
            _ => self.number(Shape::Leaf(ty)),
        }
    }

    fn number(&mut self, shape: Shape) -> u32 {
        let next = self.shapes.len() as u32;
        *self.shapes.entry(shape).or_insert(next)
    }

    fn tree<'b>(&mut self, stmt: &'b Stmt) -> Option<Tree<'b>> {
        let shape = match *stmt {
            Stmt::Let(root, _) => {
                let Node { role, shape, size, level, .. } = self.node(root);
                return (role == Role::Root).then_some(Tree { stmt, shape, size, rank: Some((level, root)) });
            }
            Stmt::Set(variable, value) if self.symbols.residence(variable).is_some() => Shape::Set(self.operand(value)),
            Stmt::Output { value, .. } => Shape::Output(self.operand(value)),
            Stmt::Record { value, .. } => Shape::Record(self.operand(value)),
            _ => Shape::Unique(self.shapes.len()),
        };
        Some(Tree { stmt, shape: self.number(shape), size: 1, rank: None })
    }
}

/// How many statements at the start of the block have no control flow, and read nothing that one of them has written.
fn run_len(block: &[Stmt]) -> usize {
    let mut written = FxHashSet::default();
    let belongs = |stmt: &&Stmt| match **stmt {
        Stmt::Let(_, Op::Get(variable)) => !written.contains(&variable),
        Stmt::Set(variable, _) => {
            written.insert(variable);
            true
        }
        Stmt::Let(..) | Stmt::Output { .. } | Stmt::Record { .. } => true,
        _ => false,
    };
    block.iter().take_while(belongs).count()
}

/// The size of the code that is left to write, and its pieces.
fn roll<'b>(mut trees: &[Tree<'b>]) -> (u32, Vec<Piece<'b>>) {
    let (mut size, mut pieces) = (0, Vec::new());
    while let Some(first) = trees.first() {
        let Range { start: period, end: len } = repetition(trees).unwrap_or(1..1);
        size += trees[..period].iter().map(|tree| tree.size).sum::<u32>();
        let statements = || trees[..len].iter().map(|tree| tree.stmt).collect();
        pieces.push(if len == 1 {
            Piece::Single(first.stmt)
        } else {
            Piece::Loop { statements: statements(), period }
        });
        trees = &trees[len..];
    }
    (size, pieces)
}

/// The most trees that repeat those before them, in whole turns.
fn repetition(trees: &[Tree]) -> Option<Range<usize>> {
    let repeats = (1..=MOST_PERIOD.min(trees.len() / FEWEST_TURNS)).filter_map(|period| {
        let alike = trees.iter().zip(&trees[period..]).take_while(|(a, b)| a.shape == b.shape).count();
        let turns = 1 + alike / period;
        (turns >= FEWEST_TURNS).then_some(period..period * turns)
    });
    repeats.rev().max_by_key(Range::len)
}
