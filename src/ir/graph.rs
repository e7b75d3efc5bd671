//! Expressions, each stored once. Every operand comes before its user.

use rustc_hash::FxHashMap;

use super::{Constant, Op, Precision, Type, Value};

pub struct Graph {
    pub precision: Precision,
    nodes: Vec<(Op, Type)>,
    interned: FxHashMap<Op, Value>,
}

impl Graph {
    pub fn new(precision: Precision) -> Self {
        Self { precision, nodes: Vec::new(), interned: FxHashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    pub fn op(&self, value: Value) -> Op {
        self.nodes[value.index()].0
    }

    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value.index()].1
    }

    /// A node that equals no other: what a read gives depends on when it happens.
    pub fn fresh(&mut self, op: Op, ty: Type) -> Value {
        self.nodes.push((op, ty));
        Value(self.nodes.len() as u32 - 1)
    }

    pub fn intern(&mut self, op: Op, ty: Type) -> Value {
        if let Some(&known) = self.interned.get(&op) {
            return known;
        }
        let value = self.fresh(op, ty);
        self.interned.insert(op, value);
        value
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        let ty = match constant {
            Constant::Real(_) => Type::Real,
            Constant::Int(_) => Type::Int,
            Constant::Bool(_) => Type::Bool,
        };
        self.intern(Op::Constant(constant), ty)
    }

    pub fn real(&mut self, number: f64) -> Value {
        self.constant(Constant::Real(number.to_bits()))
    }

    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        match self.op(value) {
            Op::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn as_real(&self, value: Value) -> Option<f64> {
        match self.as_constant(value)? {
            Constant::Real(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}

impl Value {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}
