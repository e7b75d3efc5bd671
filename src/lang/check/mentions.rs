//! Finds the names that a piece of syntax mentions and does not bind itself.

use rustc_hash::FxHashMap;

use super::scope::Scope;
use crate::lang::Result;
use crate::lang::syntax::{
    Container, Definition, Dynamic, Expr, ExprKind, Groups, Hypothesis, Kind, Loop, Meaning, Name, Observed, Reference,
    Statement, Stepping, Table, TableRows, TraceTimes, Tree, Trigger,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mention {
    Value,
    Call,
    /// What `push`, `schedule` or the like acts on.
    Container(Kind),
}

/// Calls `found` with each mention, and the local names around it.
pub(super) struct Mentions<'a, F> {
    locals: Scope<'a, ()>,
    /// The fields of each queue and event, which are known after `where`.
    fields: FxHashMap<&'a str, Vec<Name<'a>>>,
    found: F,
}

impl<'a, F: FnMut(Name<'a>, Mention, &Scope<'a, ()>) -> Result<()>> Mentions<'a, F> {
    pub fn new(found: F) -> Self {
        Self { locals: Scope::default(), fields: FxHashMap::default(), found }
    }

    pub fn definition(&mut self, definition: &Definition<'a>) -> Result<()> {
        self.scoped(|this| match &definition.meaning {
            Meaning::Value(_, value) | Meaning::Resource(value) => this.expression(value),
            Meaning::Table(Table { rows: TableRows::Listed(rows), .. }) => this.expression(rows),
            Meaning::Table(_) | Meaning::Data(_) | Meaning::Process(_) => Ok(()),
            Meaning::Function(function) => {
                function.parameters.iter().for_each(|parameter| this.locals.bind(parameter, ()));
                this.expression(&function.body)
            }
            Meaning::Noise(loops) => loops.iter().try_for_each(|head| this.enter(head)),
            Meaning::Container(Container { loops, fields, key, .. }) => {
                loops.iter().try_for_each(|head| this.enter(head))?;
                this.bind(fields);
                this.all(key)
            }
        })
    }

    /// Visits the whole tree but its definitions.
    pub fn others(&mut self, tree: &Tree<'a>) -> Result<()> {
        for Definition { name, meaning } in &tree.definitions {
            if let Meaning::Container(container) = meaning {
                self.fields.insert(name.text, container.fields.clone());
            }
        }
        self.all(tree.clock.iter().flat_map(|clock| &clock.interval))?;
        tree.dynamics.iter().try_for_each(|dynamic| self.dynamic(dynamic))?;
        self.all(tree.time.iter().flat_map(|time| [&time.start, &time.extent]))?;
        match tree.method.as_ref().map(|method| &method.stepping) {
            Some(Stepping::Fixed { dt, .. }) => self.expression(dt)?,
            Some(Stepping::Adaptive { rtol, atol, dtmax, .. }) => {
                self.all([rtol, atol, dtmax].into_iter().flatten())?
            }
            None => {}
        }
        self.all(tree.changes.iter().flat_map(|change| [&change.time, &change.value]))?;
        self.results(tree)
    }

    fn results(&mut self, tree: &Tree<'a>) -> Result<()> {
        let traced = tree.traces.iter().flat_map(|trace| trace.items.iter().chain(&trace.against));
        for Observed { value, filter, groups } in tree.outputs.iter().chain(traced) {
            self.reference(value)?;
            self.all(filter.iter().chain(groups.iter().flat_map(Groups::expressions)))?;
        }
        for trace in &tree.traces {
            match &trace.times {
                TraceTimes::Default => {}
                TraceTimes::Every(period) => self.expression(period)?,
                TraceTimes::At(times) => self.all(times)?,
            }
        }
        self.all(&tree.quantiles)?;
        let of_shortfalls = tree.shortfalls.iter().flat_map(|shortfall| &shortfall.of);
        for of in tree.densities.iter().flat_map(|density| &density.of).chain(of_shortfalls) {
            if tree.tallies.contains(&of.name.text) { self.all(&of.indices) } else { self.reference(of) }?;
        }
        self.all(tree.shortfalls.iter().flat_map(|shortfall| &shortfall.percentiles))?;
        for density in &tree.densities {
            self.all(density.width.iter().chain(&density.points))?;
            self.all(density.range.iter().flat_map(|(from, to)| [from, to]))?;
        }
        for regression in &tree.regressions {
            [&regression.response].into_iter().chain(&regression.predictors).try_for_each(|of| self.reference(of))?;
        }
        tree.tests.iter().try_for_each(|test| {
            let (Hypothesis::Mean(expected) | Hypothesis::Fits(expected)) = &test.hypothesis;
            self.reference(&test.of)?;
            self.expression(expected)
        })
    }

    fn dynamic(&mut self, dynamic: &Dynamic<'a>) -> Result<()> {
        match dynamic {
            Dynamic::Equation { state, derivative, .. } => {
                self.reference(state).and_then(|()| self.expression(derivative))
            }
            Dynamic::Handler { trigger, body, .. } => {
                self.scoped(|this| this.trigger(trigger).and_then(|()| this.block(body)))
            }
            Dynamic::Process { arguments, body, .. } => self.scoped(|this| {
                this.bind(arguments);
                this.block(body)
            }),
            Dynamic::Reaction(reaction) => {
                let mut participants = reaction.reactants.iter().chain(&reaction.products);
                participants.try_for_each(|it| self.all(&it.count).and_then(|()| self.reference(&it.state)))?;
                self.expression(&reaction.rate)
            }
            Dynamic::For(head, body) => {
                self.repeated(head, |this| body.iter().try_for_each(|inner| this.dynamic(inner)))
            }
        }
    }

    fn trigger(&mut self, trigger: &Trigger<'a>) -> Result<()> {
        match trigger {
            Trigger::Start | Trigger::Step => {}
            Trigger::At(times) => self.all(times)?,
            Trigger::Every { period, from, to } => self.all([period, from].into_iter().chain(to))?,
            Trigger::When(value) | Trigger::Whenever(value) | Trigger::Rate(value) => self.expression(value)?,
            Trigger::Event(_, fields) => self.bind(fields),
        }
        Ok(())
    }

    fn bind(&mut self, names: &[Name<'a>]) {
        names.iter().for_each(|name| self.locals.bind(name.text, ()));
    }

    fn block(&mut self, statements: &[Statement<'a>]) -> Result<()> {
        self.scoped(|this| statements.iter().try_for_each(|statement| this.statement(statement)))
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<()> {
        match statement {
            Statement::Assign { target, .. } => self.value(target.name).map_err(|error| {
                error.help(format!(
                    "what is assigned is a `state {0} = 0` of the model, or a `var {0} = 0` in an outer block",
                    target.name.text
                ))
            })?,
            Statement::Schedule { record, .. } => self.container(Kind::Event, &record.container)?,
            Statement::Push(record) => self.container(Kind::Queue, &record.container)?,
            Statement::Spawn(record) => self.container(Kind::Process, &record.container)?,
            Statement::Use(usage) => self.container(Kind::Resource, &usage.resource)?,
            Statement::Discard(kind, container, _) => self.container(*kind, container)?,
            _ => {}
        }
        self.all(statement.own_expressions())?;
        match statement {
            Statement::Let { names, .. } => self.bind(names),
            Statement::While(_, body) => self.block(body)?,
            Statement::Use(usage) => {
                self.scoped(|this| {
                    this.bind(usage.position.as_slice());
                    this.block(&usage.body)
                })?;
                self.block(&usage.otherwise)?;
            }
            Statement::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| body).chain([otherwise]).try_for_each(|body| self.block(body))?;
            }
            Statement::For(head, body) => self.repeated(head, |this| this.block(body))?,
            Statement::Discard(_, container, condition) => self.scoped(|this| {
                this.bind(&this.fields.get(container.name.text).cloned().unwrap_or_default());
                this.all(condition)
            })?,
            _ => {}
        }
        Ok(())
    }

    fn container(&mut self, kind: Kind, container: &Reference<'a>) -> Result<()> {
        (self.found)(container.name, Mention::Container(kind), &self.locals)
    }

    pub fn expression(&mut self, expression: &Expr<'a>) -> Result<()> {
        match &expression.kind {
            ExprKind::Number(_) | ExprKind::Text(_) => Ok(()),
            ExprKind::Name(name) => self.value(*name),
            ExprKind::Column(column) => self.value(column[0]),
            ExprKind::Neg(x) | ExprKind::Not(x) => self.expression(x),
            ExprKind::Chain(first, rest) => self.all([&**first].into_iter().chain(rest.iter().map(|(_, x)| x))),
            ExprKind::If { branches, otherwise } => {
                self.all(branches.iter().flat_map(|(condition, value)| [condition, value]).chain([&**otherwise]))
            }
            ExprKind::Call(call) => {
                (self.found)(call.function, Mention::Call, &self.locals)?;
                self.all(call.arguments.iter().map(|argument| &argument.value).chain(&call.filter))
            }
            ExprKind::Array(items) => self.all(items),
            ExprKind::Comprehension(item, head) => self.repeated(head, |this| this.expression(item)),
            ExprKind::Index(array, indices) => self.all([&**array].into_iter().chain(indices)),
            ExprKind::Slice(ends) => self.all(&**ends),
            ExprKind::Let(lets, value) => self.scoped(|this| {
                lets.iter().try_for_each(|(names, value)| this.expression(value).map(|()| this.bind(names)))?;
                this.expression(value)
            }),
            ExprKind::Replaced(it) => self.all([&it.whole, &it.part].into_iter().chain(&it.target.indices)),
        }
    }

    pub fn all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'a>>) -> Result<()>
    where
        'a: 'e,
    {
        expressions.into_iter().try_for_each(|expression| self.expression(expression))
    }

    fn reference(&mut self, reference: &Reference<'a>) -> Result<()> {
        self.value(reference.name).and_then(|()| self.all(&reference.indices))
    }

    fn value(&mut self, name: Name<'a>) -> Result<()> {
        if self.locals.get(name.text).is_some() { Ok(()) } else { (self.found)(name, Mention::Value, &self.locals) }
    }

    fn enter(&mut self, head: &Loop<'a>) -> Result<()> {
        self.all([&head.from, &head.to]).map(|()| self.locals.bind(head.variable.text, ()))
    }

    fn repeated(&mut self, head: &Loop<'a>, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scoped(|this| this.enter(head).and_then(|()| body(this)))
    }

    fn scoped(&mut self, inner: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mark = self.locals.mark();
        inner(self).map(|()| self.locals.unbind(mark))
    }
}
