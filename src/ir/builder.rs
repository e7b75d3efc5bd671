//! Collects a program's statements. Rust's loops run while building, and leave straight-line code behind.

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::schedule::schedule;
use super::{
    Array, ArrayId, Block, Bool, Control, Cost, Feed, Int, IntoTerm, Op, Precision, Program, Real, Scalar, Search,
    Stmt, Table, TableId, Term, Value, VarId, Variable,
};

pub struct Builder {
    graph: RefCell<Graph>,
    draft: RefCell<Draft>,
}

#[derive(Default)]
struct Draft {
    variables: Vec<Variable>,
    arrays: Vec<Array>,
    tables: Vec<Table>,
    feed: Option<Arc<dyn Feed>>,
    fixed_tables: FxHashMap<&'static str, TableId>,
    /// What stands for the halves of the replica's number.
    number: Option<[Value; 2]>,
    /// The blocks that are open, outermost first.
    scopes: Vec<Scope>,
}

/// Until it is scheduled, a block has a `Let` for each read alone, and its `Value`s are the graph's.
#[derive(Default)]
struct Scope {
    block: Block,
    /// A later turn of a loop sees what the last one stored, so nothing known outside holds in it.
    is_loop: bool,
    /// What variables hold at this point; `None` where an inner block may have changed one.
    known: FxHashMap<VarId, Option<Value>>,
    assigned: Vec<VarId>,
    computed: FxHashMap<(&'static str, Vec<Value>), Vec<Value>>,
}

/// A program's blocks, from [`Builder::block`], and what else it needs to be whole.
pub struct Shape<'p> {
    pub init: Block,
    pub pass: Block,
    pub finish: Block,
    pub status: Var<'p, u32>,
    pub row: Var<'p, u32>,
    pub steps: Var<'p, u32>,
    pub position: Var<'p, f64>,
    pub outputs: u32,
    pub series: u32,
    pub rows: u32,
    pub tallies: u32,
}

impl Builder {
    pub fn new(precision: Precision) -> Self {
        Self { graph: RefCell::new(Graph::new(precision)), draft: RefCell::default() }
    }

    pub(super) fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub fn precision(&self) -> Precision {
        self.graph().precision
    }

    /// How many distinct expressions there are so far.
    pub fn size(&self) -> usize {
        self.graph().len()
    }

    pub fn constant<T: Scalar>(&self, constant: T) -> Term<'_, T> {
        Term::new(self, self.graph().constant(constant.to_constant()))
    }

    /// The low and high halves of the replica's number. Only in `init`.
    pub fn replica(&self) -> [Int<'_>; 2] {
        let given = || [Op::ReplicaLow, Op::ReplicaHigh].map(|op| self.graph().intern(op, u32::TYPE));
        self.draft.borrow().number.unwrap_or_else(given).map(|half| Term::new(self, half))
    }

    /// From now on [`Self::replica`] gives these halves.
    pub fn renumber(&self, halves: [Int; 2]) {
        self.draft.borrow_mut().number = Some(halves.map(|half| half.value));
    }

    pub fn feed(&self, feed: Arc<dyn Feed>) {
        self.draft.borrow_mut().feed = Some(feed);
    }

    /// A column of the replica's row of the feed. Only in `init`.
    pub fn given(&self, column: u32) -> Real<'_> {
        Term::new(self, self.graph().intern(Op::Given(column), f64::TYPE))
    }

    /// A variable that lasts from block to block. It starts as zero.
    pub fn state<T: Scalar>(&self, name: &str) -> Var<'_, T> {
        self.variable(name, true)
    }

    /// A variable for use within one block.
    pub fn local<'p, T: Scalar>(&'p self, name: &str, initial: impl IntoTerm<'p, T>) -> Var<'p, T> {
        let variable = self.variable(name, false);
        variable.set(initial);
        variable
    }

    fn variable<T: Scalar>(&self, name: &str, persistent: bool) -> Var<'_, T> {
        let variables = &mut self.draft.borrow_mut().variables;
        variables.push(Variable { name: name.into(), ty: T::TYPE, persistent });
        Var { builder: self, id: VarId(variables.len() as u32 - 1), ty: PhantomData }
    }

    pub fn list<T: Scalar>(&self, name: &str, len: u32) -> List<'_, T> {
        let arrays = &mut self.draft.borrow_mut().arrays;
        arrays.push(Array { name: name.into(), ty: T::TYPE, len });
        List { builder: self, id: ArrayId(arrays.len() as u32 - 1), ty: PhantomData }
    }

    pub fn reals(&self, values: Vec<f64>) -> Shared<'_, f64> {
        self.table(Table::Reals(values))
    }

    pub fn ints(&self, values: Vec<u32>) -> Shared<'_, u32> {
        self.table(Table::Ints(values))
    }

    /// A table that the program holds once, however often it is asked for.
    pub fn fixed_ints(&self, name: &'static str, values: impl FnOnce() -> Vec<u32>) -> Shared<'_, u32> {
        let known = self.draft.borrow().fixed_tables.get(name).copied();
        let id = known.unwrap_or_else(|| self.ints(values()).id);
        self.draft.borrow_mut().fixed_tables.insert(name, id);
        Shared { builder: self, id, ty: PhantomData }
    }

    fn table<T>(&self, table: Table) -> Shared<'_, T> {
        let tables = &mut self.draft.borrow_mut().tables;
        tables.push(table);
        Shared { builder: self, id: TableId(tables.len() as u32 - 1), ty: PhantomData }
    }

    /// One of the program's three blocks.
    pub fn block(&self, body: impl FnOnce()) -> Block {
        self.begin();
        body();
        self.end()
    }

    /// Opens one of the program's three blocks, which [`Self::end`] closes.
    pub fn begin(&self) {
        self.draft.borrow_mut().scopes.push(Scope::default());
    }

    pub fn end(&self) -> Block {
        self.draft.borrow_mut().scopes.pop().expect("a block is open").block
    }

    pub fn when(&self, condition: Bool, then: impl FnOnce()) {
        self.branch(condition, then, || {});
    }

    pub fn branch(&self, condition: Bool, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match condition.known() {
            Some(true) => then(),
            Some(false) => otherwise(),
            None => {
                let (then, otherwise) = (self.scope(false, then), self.scope(false, otherwise));
                let (then, otherwise) = (self.close(then), self.close(otherwise));
                self.push(Stmt::If { condition: condition.value, then, otherwise });
            }
        }
    }

    /// Runs the arm whose condition holds, as exactly one must. Each arm starts from what was known before
    /// them all, so what several compute alike is computed once, for all lanes together.
    pub fn one_of(&self, conditions: &[Bool], arm: impl Fn(usize)) {
        let possible: Vec<_> = conditions.iter().zip(0..).filter(|(holds, _)| holds.known() != Some(false)).collect();
        match possible[..] {
            [(_, only)] => arm(only),
            [(&holds, first), (_, second)] => self.branch(holds, || arm(first), || arm(second)),
            _ => {
                let scopes: Vec<_> = possible.iter().map(|&(_, place)| self.scope(false, || arm(place))).collect();
                for ((holds, _), scope) in possible.into_iter().zip(scopes) {
                    let then = self.close(scope);
                    self.push(Stmt::If { condition: holds.value, then, otherwise: Block::new() });
                }
            }
        }
    }

    /// Runs `body` `count` times, which must be at most `most`.
    pub fn repeat<'p>(&'p self, count: impl IntoTerm<'p, u32>, most: u32, body: impl FnOnce()) {
        let count = count.into_term(self).value;
        let body = self.close(self.scope(true, body));
        self.push(Stmt::Repeat { count, most, body });
    }

    /// Runs `body` `wanted` times, or as many as `limit` allows for a body of its cost. Returns how many.
    pub fn repeat_some<'p>(&'p self, wanted: Int<'p>, limit: impl FnOnce(Cost) -> u32, body: impl FnOnce()) -> Int<'p> {
        let (body, cost) = self.measured_loop(body);
        let most = limit(cost);
        let count = wanted.min(most);
        self.push(Stmt::Repeat { count: count.value, most, body });
        count
    }

    /// Runs `body` until it returns true, and at most as often as `limit` allows for a body of its cost.
    pub fn repeat_until<'p>(&'p self, limit: impl FnOnce(Cost) -> u32, body: impl FnOnce() -> Bool<'p>) {
        let again = self.local("again", true);
        let (body, cost) = self.measured_loop(|| again.set(!body()));
        self.push(Stmt::While { condition: again.id, most: limit(cost), body });
    }

    fn measured_loop(&self, body: impl FnOnce()) -> (Block, Cost) {
        let before = self.size();
        let body = self.close(self.scope(true, body));
        let cost = Cost::of(&body);
        (body, Cost { operations: cost.operations + (self.size() - before) as u64, ..cost })
    }

    /// If `enter` holds, runs `body` until it returns false, and `most` times at the most.
    /// Returns whether it would have gone on.
    pub fn repeat_while<'p>(
        &'p self,
        enter: impl IntoTerm<'p, bool>,
        most: u32,
        body: impl FnOnce() -> Bool<'p>,
    ) -> Bool<'p> {
        if enter.into_term(self).known() == Some(false) {
            return self.constant(false);
        }
        let again = self.local("again", enter);
        let body = self.close(self.scope(true, || again.set(body())));
        self.push(Stmt::While { condition: again.id, most, body });
        again.get()
    }

    /// Interning for a pure function that needs statements: `compute` runs unless this function of
    /// these arguments is already at hand.
    pub fn once<'p, const N: usize>(
        &'p self,
        function: &'static str,
        arguments: &[Real<'p>],
        compute: impl FnOnce() -> [Real<'p>; N],
    ) -> [Real<'p>; N] {
        let key = (function, arguments.iter().map(|argument| argument.value).collect());
        if let Some(values) = self.draft.borrow().scopes.iter().find_map(|scope| scope.computed.get(&key)) {
            return std::array::from_fn(|i| Term::new(self, values[i]));
        }
        let results = compute();
        self.innermost().computed.insert(key, results.iter().map(|result| result.value).collect());
        results
    }

    pub fn output(&self, index: u32, value: Real) {
        self.push(Stmt::Output { index, value: value.value });
    }

    pub fn record(&self, series: u32, value: Real) {
        self.push(Stmt::Record { series, value: value.value });
    }

    pub fn tally(&self, tally: u32, value: Real) {
        self.push(Stmt::Tally { tally, value: value.value });
    }

    pub fn log(&self, value: Real) {
        self.tally(Program::LOG, value);
    }

    pub fn any<'p>(&'p self, conditions: impl IntoIterator<Item = Bool<'p>>) -> Bool<'p> {
        conditions.into_iter().fold(self.constant(false), |any, condition| any | condition)
    }

    pub fn sum<'p>(&'p self, terms: impl IntoIterator<Item = Real<'p>>) -> Real<'p> {
        terms.into_iter().reduce(|sum, term| sum + term).unwrap_or_else(|| self.constant(0.0))
    }

    /// Has later reads go to the variables themselves, and not to what they are known to hold.
    pub fn forget_values(&self) {
        let variables = self.draft.borrow().variables.len() as u32;
        self.innermost().known.extend((0..variables).map(|id| (VarId(id), None)));
    }

    pub fn finish(&self, shape: Shape) -> Program {
        let Draft { variables, arrays, tables, feed, .. } = self.draft.take();
        let Shape { init, pass, finish, status, row, steps, position, outputs, series, rows, tallies } = shape;
        let control = Control { status: status.id, row: row.id, steps: steps.id, position: position.id };
        let (precision, types) = (self.precision(), Vec::new());
        let draft = Program {
            precision,
            types,
            variables,
            arrays,
            tables,
            feed,
            init,
            pass,
            finish,
            control,
            outputs,
            series,
            rows,
            tallies,
        };
        schedule(&self.graph(), draft)
    }

    fn scope(&self, is_loop: bool, body: impl FnOnce()) -> Scope {
        self.draft.borrow_mut().scopes.push(Scope { is_loop, ..Scope::default() });
        body();
        self.draft.borrow_mut().scopes.pop().expect("pushed above")
    }

    /// Forgets what the variables held that the inner block assigns.
    fn close(&self, inner: Scope) -> Block {
        let mut outer = self.innermost();
        outer.known.extend(inner.assigned.iter().map(|&variable| (variable, None)));
        outer.assigned.extend(inner.assigned);
        inner.block
    }

    fn innermost(&self) -> RefMut<'_, Scope> {
        RefMut::map(self.draft.borrow_mut(), |draft| draft.scopes.last_mut().expect("statements belong in a block"))
    }

    fn push(&self, stmt: Stmt) {
        self.innermost().block.push(stmt);
    }

    fn read<T: Scalar>(&self, op: Op) -> Term<'_, T> {
        let value = self.graph().fresh(op, T::TYPE);
        self.push(Stmt::Let(value, op));
        Term::new(self, value)
    }

    fn held_by(&self, variable: VarId) -> Option<Value> {
        let draft = self.draft.borrow();
        let decides = |scope: &&Scope| scope.is_loop || scope.known.contains_key(&variable);
        *draft.scopes.iter().rev().find(decides)?.known.get(&variable)?
    }
}

#[derive(Clone, Copy)]
pub struct Var<'p, T> {
    builder: &'p Builder,
    id: VarId,
    ty: PhantomData<T>,
}

impl<'p, T: Scalar> Var<'p, T> {
    /// What it holds now. A later `set` does not change the term.
    pub fn get(self) -> Term<'p, T> {
        if let Some(value) = self.builder.held_by(self.id) {
            return Term::new(self.builder, value);
        }
        let term = self.builder.read(Op::Get(self.id));
        self.builder.innermost().known.insert(self.id, Some(term.value));
        term
    }

    pub fn set(self, term: impl IntoTerm<'p, T>) {
        let value = term.into_term(self.builder).value;
        if self.builder.held_by(self.id) != Some(value) {
            let mut scope = self.builder.innermost();
            scope.block.push(Stmt::Set(self.id, value));
            scope.known.insert(self.id, Some(value));
            scope.assigned.push(self.id);
        }
    }

    pub fn set_if(self, condition: Bool<'p>, term: impl IntoTerm<'p, T>) {
        self.set(condition.select(term, self.get()));
    }
}

/// An [`Array`]: each replica's own, indexed at run time.
#[derive(Clone, Copy)]
pub struct List<'p, T> {
    builder: &'p Builder,
    id: ArrayId,
    ty: PhantomData<T>,
}

impl<'p, T: Scalar> List<'p, T> {
    pub fn get(self, index: impl IntoTerm<'p, u32>) -> Term<'p, T> {
        self.builder.read(Op::Load(self.id, index.into_term(self.builder).value))
    }

    pub fn set(self, index: impl IntoTerm<'p, u32>, term: impl IntoTerm<'p, T>) {
        let (index, value) = (index.into_term(self.builder).value, term.into_term(self.builder).value);
        self.builder.push(Stmt::Store { array: self.id, index, value });
    }
}

impl<'p> List<'p, f64> {
    /// Of `count` elements from `first` on, how far on is the least. Among equals `minor` decides, and then the order.
    pub fn least(self, minor: Self, first: Int<'p>, count: Int<'p>, most: u32) -> Int<'p> {
        self.builder.read(Op::Least(Search { keys: [self.id, minor.id], most }, first.value, count.value))
    }
}

/// A [`Table`]: data that all replicas read.
#[derive(Clone, Copy)]
pub struct Shared<'p, T> {
    builder: &'p Builder,
    id: TableId,
    ty: PhantomData<T>,
}

impl<'p, T: Scalar> Shared<'p, T> {
    pub fn get(self, index: impl IntoTerm<'p, u32>) -> Term<'p, T> {
        let lookup = Op::Lookup(self.id, index.into_term(self.builder).value);
        Term::new(self.builder, self.builder.graph().intern(lookup, T::TYPE))
    }
}
