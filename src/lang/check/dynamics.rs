//! Differential equations and handlers.

use rustc_hash::FxHashMap;

use super::Checker;
use super::arrays::Selection;
use super::context::{Context, known};
use super::value::{Facts, Scalar, Uses, Value};
use crate::lang::model::{self, Binary, Equation, ExprId, Handler, Place, Stream};
use crate::lang::source::Span;
use crate::lang::syntax::{Dynamic, Expr, Meaning, Name, Reference, Role, Statement, Trigger};
use crate::lang::wording::twice;
use crate::lang::{Diagnostic, Result};

impl<'a> Checker<'a> {
    pub(super) fn dynamics(&mut self, dynamics: &[Dynamic<'a>]) -> Result<()> {
        self.stream = Stream::Handlers;
        dynamics.iter().try_for_each(|dynamic| match dynamic {
            Dynamic::Equation { state, slope, span } => self.equation(state, slope, *span),
            Dynamic::Handler { trigger, body, span } => self.handler(trigger, body, *span),
            Dynamic::For(head, body) => {
                self.statement = head.variable.span.to(head.to.span);
                self.names.keep_time_visible(head.variable)?;
                let range = self.range(head)?;
                self.repeat(head, range, |checker, _| checker.dynamics(body))
            }
        })
    }

    fn equation(&mut self, target: &Reference<'a>, slope: &Expr<'a>, span: Span) -> Result<()> {
        self.statement = span;
        self.require_time("`d/dt`", span)?;
        let states = self.states_named(target.name, "have a `d/dt`")?;
        let states = self.fixed_part(states, target)?;
        let slopes = self.evaluate_in(Context::SLOPE, slope)?;
        for (state, slope) in
            states.scalars().into_iter().zip(self.spread(&slopes, slope.span, &states, target.span)?)
        {
            let index = self.state_index(state);
            self.holds_truth[index] = false;
            let state = &mut self.model.states[index];
            if let Some(first) = state.equation.replace(Equation { span, slope: self.graph.at(span).id(slope) }) {
                let headline = format!("`{}` has two equations", state.name);
                return Err(if first.span == span {
                    Diagnostic::new(headline)
                        .label(span, "the loop repeats this")
                        .help("use the loop's variable as an index")
                } else {
                    twice(headline, first.span, span)
                        .help("a state has one `d/dt`: correct the name, or join the two with `+`")
                });
            }
        }
        Ok(())
    }

    /// The state, or array of states, that a name must stand for.
    fn states_named(&mut self, name: Name, verb: &str) -> Result<Value> {
        let error =
            |noun| Diagnostic::new(format!("only a state can {verb}, but `{}` is {noun}", name.text)).at(name.span);
        let advice = || format!("declare it as `state {} = …`", name.text);
        match self.names.get(name.text) {
            _ if self.scope.get(name.text).is_some() => {
                Err(error("a local name")
                    .help("it keeps its one value; choose between values with `if c then a else b`"))
            }
            Some((_, definition)) if matches!(definition.meaning, Meaning::Value(Role::State, _)) => {
                Ok(self.name(name))
            }
            Some((_, definition)) => {
                Err(error(definition.meaning.noun()).also(definition.name.span, "declared here").help(advice()))
            }
            None if name.text == self.names.time => Err(error("the time")),
            None => Err(error("built in").help(advice())),
        }
    }

    pub(super) fn state_index(&self, state: Scalar) -> usize {
        match state {
            Scalar::Node(id, _) => match self.graph.node(id).expr {
                model::Expr::State(index) => index,
                _ => unreachable!("the elements of a state are states"),
            },
            _ => unreachable!("a state is no constant"),
        }
    }

    /// The part of a value that a reference's constant indices pick.
    pub(super) fn fixed_part(&mut self, whole: Value, reference: &Reference<'a>) -> Result<Value> {
        let context = Context::constant("this index");
        for index in &reference.indices {
            let value = self.scalar_in(Context { allowed: Uses::NOTHING, ..context }, "an index", index)?;
            known(value, "this index", index.span)?;
        }
        self.within(context, |checker| {
            let selection = checker.select(whole, reference.name.span, &reference.indices)?;
            checker.read(&selection, reference.span)
        })
    }

    /// A value for each element of a target. A single number serves them all.
    pub(super) fn spread(
        &mut self,
        value: &Value,
        span: Span,
        target: &Value,
        target_span: Span,
    ) -> Result<Vec<Scalar>> {
        self.spend(target.size())?;
        match value.as_scalar() {
            Some(scalar) => Ok(vec![scalar; target.size()]),
            None if value.has_shape_of(target) => Ok(value.scalars()),
            None => Err(Diagnostic::new("the two sides differ in size")
                .label(span, format!("this is {}", value.shape()))
                .also(target_span, format!("this is {}", target.shape()))),
        }
    }

    fn handler(&mut self, trigger: &Trigger<'a>, body: &[Statement<'a>], span: Span) -> Result<()> {
        self.statement = span;
        self.require_time("a handler", span)?;
        self.spend(1)?;
        let trigger = match trigger {
            Trigger::Start => model::Trigger::Start,
            Trigger::Step => model::Trigger::Step,
            Trigger::At(times) => model::Trigger::At(self.moments(times)?),
        };
        let body = self.within(Context::HANDLER, |checker| checker.block(body))?;
        self.model.handlers.push(Handler { trigger, span, body });
        Ok(())
    }

    fn moments(&mut self, expressions: &[Expr<'a>]) -> Result<Vec<ExprId>> {
        let what = "the time of an `at`";
        let mut moments = Vec::new();
        for expression in expressions {
            let times = self.evaluate_in(Context::moment(what), expression)?;
            self.spend(times.size())?;
            for time in self.before_run(&times).scalars() {
                if time.facts().uses == Uses::NOTHING {
                    known(time, what, expression.span)?;
                }
                moments.push(self.graph.at(expression.span).id(time));
            }
        }
        Ok(moments)
    }

    fn block(&mut self, statements: &[Statement<'a>]) -> Result<Vec<model::Statement>> {
        let mark = self.scope.mark();
        let mut lets = FxHashMap::default();
        let mut checked = Vec::with_capacity(statements.len());
        for statement in statements {
            self.spend(1)?;
            match statement {
                Statement::Assign { target, operator, value } => {
                    checked.push(self.assignment(target, *operator, value)?)
                }
                Statement::Let(name, value) => {
                    if let Some(first) = lets.insert(name.text, name.span) {
                        let error = twice(format!("`{}` is declared twice", name.text), first, name.span);
                        return Err(error.help("give the second value a name of its own"));
                    }
                    checked.extend(self.local(*name, value)?);
                }
                Statement::If { branches, otherwise } => checked.extend(self.branches(branches, otherwise)?),
                Statement::For(head, body) => {
                    self.names.keep_time_visible(head.variable)?;
                    let range = self.range(head)?;
                    self.repeat(head, range, |checker, _| checker.block(body).map(|turn| checked.extend(turn)))?;
                }
            }
        }
        self.scope.unbind(mark);
        Ok(checked)
    }

    fn assignment(
        &mut self,
        target: &Reference<'a>,
        operator: Option<Binary>,
        right: &Expr<'a>,
    ) -> Result<model::Statement> {
        let states = self.states_named(target.name, "be assigned")?;
        let selection = self.select(states, target.name.span, &target.indices)?;
        let old = self.read(&selection, target.span)?;
        if let Some(index) = target.indices.last() {
            self.permit(Context::HANDLER, &old, index)?;
        }
        let value = self.evaluate_in(Context::HANDLER, right)?;
        let values = self.spread(&value, right.span, &old, target.span)?;
        let mut stores = Vec::with_capacity(old.size());
        for (old, value) in old.scalars().into_iter().zip(values) {
            let graph = self.graph.at(target.span.to(right.span));
            let new = operator.map_or(value, |operator| graph.binary(operator, old, value));
            let id = graph.id(new);
            let place = self.place(old, &selection);
            if !new.facts().is_truth {
                match &place {
                    Place::Element { of, .. } => of.iter().for_each(|&state| self.holds_truth[state] = false),
                    Place::State(state) => self.holds_truth[*state] = false,
                    Place::Local(_) => {}
                }
            }
            stores.push((place, id));
        }
        Ok(model::Statement::Assign(stores))
    }

    /// Where to store, given what reading the target gave.
    fn place(&mut self, read: Scalar, selection: &Selection) -> Place {
        let id = self.graph.id(read);
        match (selection, &self.graph.node(id).expr) {
            (Selection::Varying(..), model::Expr::Element { of, index }) => {
                let state = |&id| self.state_index(Scalar::Node(id, Facts::default()));
                Place::Element { of: of.iter().map(state).collect(), index: *index }
            }
            _ => Place::State(self.state_index(read)),
        }
    }

    /// Binds a `let`. A constant stays one, so that it can serve as an index or a size.
    fn local(&mut self, name: Name<'a>, expression: &Expr<'a>) -> Result<Option<model::Statement>> {
        self.names.keep_time_visible(name)?;
        if let Some((_, state)) =
            self.names.get(name.text).filter(|(_, it)| matches!(it.meaning, Meaning::Value(Role::State, _)))
        {
            let error = twice(format!("`{}` is already a state", name.text), state.name.span, name.span);
            return Err(error.help("to assign to the state, leave out `let`"));
        }
        let value = self.evaluate_in(Context::HANDLER, expression)?;
        let mut stores = Vec::new();
        let local = self.elementwise(&[value], name.span, |checker, x| {
            let Scalar::Node(id, facts) = x[0] else { return Ok(x[0]) };
            let local = checker.locals;
            checker.locals += 1;
            stores.push((Place::Local(local), id));
            Ok(checker.graph.at(name.span).push(model::Expr::Local(local), Facts { uses: Uses::LOCAL, ..facts }))
        })?;
        self.scope.bind(name.text, local);
        Ok((!stores.is_empty()).then_some(model::Statement::Assign(stores)))
    }

    /// Branches that constants rule out are not evaluated.
    fn branches(
        &mut self,
        written: &[(Expr<'a>, Vec<Statement<'a>>)],
        otherwise: &[Statement<'a>],
    ) -> Result<Vec<model::Statement>> {
        let mut branches = Vec::new();
        let mut last = otherwise;
        for (condition, body) in written {
            self.spend(1)?;
            let test = self.scalar_in(Context::HANDLER, "a condition", condition)?;
            match test.settled() {
                Some(true) => {
                    last = body;
                    break;
                }
                Some(false) => {}
                None => branches.push((self.graph.at(condition.span).id(test), self.block(body)?)),
            }
        }
        let otherwise = self.block(last)?;
        Ok(if branches.is_empty() { otherwise } else { vec![model::Statement::If { branches, otherwise }] })
    }
}
