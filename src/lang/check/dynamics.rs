//! Differential equations, and what makes each handler run.

use super::Checker;
use super::context::{Context, known};
use super::forecast::Forecast;
use super::value::{Scalar, Uses, Value};
use crate::lang::model::{self, Equation, ExprId, Handler, Stream};
use crate::lang::source::Span;
use crate::lang::syntax::{Dynamic, Expr, ExprKind, Meaning, Name, Reference, Role, Statement, Trigger};
use crate::lang::wording::twice;
use crate::lang::{Diagnostic, Result};

/// Each replica sorts the times that are data, so a longer list of them counts as structure.
const MOST_VARIED_TIMES: usize = 32;

impl<'a> Checker<'a> {
    /// One that is in no loop.
    pub(super) fn top_dynamic(&mut self, dynamic: &Dynamic<'a>) -> Result<()> {
        self.stream = Stream::Handlers;
        self.statement = dynamic.span();
        self.foresee(Forecast::new(self).dynamic(dynamic))?;
        self.dynamic(dynamic)
    }

    fn dynamic(&mut self, dynamic: &Dynamic<'a>) -> Result<()> {
        self.statement = dynamic.span();
        match dynamic {
            Dynamic::Equation { state, derivative, span } => self.equation(state, derivative, *span),
            Dynamic::Handler { trigger, body, span } => self.handler(trigger, body, *span),
            Dynamic::Process { name, arguments, body, span } => self.process(*name, arguments, body, *span),
            Dynamic::Reaction(reaction) => self.reaction(reaction),
            Dynamic::For(head, body) => {
                self.names.keep_time_visible(head.variable)?;
                let range = self.range(head)?;
                self.repeat(head, range, |checker, _| body.iter().try_for_each(|inner| checker.dynamic(inner)))
            }
        }
    }

    fn equation(&mut self, target: &Reference<'a>, derivative: &Expr<'a>, span: Span) -> Result<()> {
        self.require_time("`d/dt`", span)?;
        let states = self.states_named(target.name, "have a `d/dt`")?;
        let states = self.fixed_part(states, target)?;
        let derivatives = self.evaluate_in(Context::DERIVATIVE, derivative)?;
        for (state, derivative) in
            states.scalars().into_iter().zip(self.spread(&derivatives, derivative.span, &states, target.span)?)
        {
            let index = self.state_index(state);
            self.holds_truth[index] = false;
            let state = &mut self.model.states[index];
            if let Some(first) =
                state.equation.replace(Equation { span, derivative: self.graph.at(span).id(derivative) })
            {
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
    pub(super) fn states_named(&mut self, name: Name, verb: &str) -> Result<Value> {
        let error =
            |noun| Diagnostic::new(format!("only a state can {verb}, but `{}` is {noun}", name.text)).at(name.span);
        let advice = || format!("declare it as `state {} = …`", name.text);
        match self.names.get(name.text) {
            _ if self.scope.get(name.text).is_some() => Err(error("a local name").help(
                "it keeps its one value; declare it with `var` to assign to it, or choose with `if c then a else b`",
            )),
            Some((_, definition)) if matches!(definition.meaning, Meaning::Value(Role::State, _)) => {
                Ok(self.name(name))
            }
            Some((_, definition)) if matches!(definition.meaning, Meaning::Resource(_)) => Err(error("a resource")
                .help(format!("let its capacity follow a state, as in `resource {} = open`", name.text))),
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
        for index in reference.indices.iter().filter(|index| !matches!(index.kind, ExprKind::Slice(_))) {
            let value = self.scalar_in(Context { allowed: Uses::NOTHING, ..context }, "an index", index)?;
            let value = self.graph.varied.pin(value);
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
        self.require_time("a handler", span)?;
        self.spend(1)?;
        let mark = self.scope.mark();
        let trigger = self.trigger(trigger)?;
        let body = self.within(Context::HANDLER, |checker| checker.block(body))?;
        self.scope.unbind(mark);
        self.end_rows();
        self.model.handlers.push(Handler { trigger, span, body, is_internal: false });
        Ok(())
    }

    /// Also binds an event's fields.
    fn trigger(&mut self, trigger: &Trigger<'a>) -> Result<model::Trigger> {
        Ok(match trigger {
            Trigger::Start => model::Trigger::Start,
            Trigger::Step => model::Trigger::Step,
            Trigger::At(times) => model::Trigger::At(self.moments(times)?),
            Trigger::Every { period, from, to } => self.every(period, from, to.as_ref())?,
            Trigger::When(condition) => model::Trigger::When(self.condition(condition)?),
            Trigger::Whenever(condition) => model::Trigger::Whenever(self.condition(condition)?),
            Trigger::Rate(rate) => model::Trigger::Rate(self.rate(rate)?),
            Trigger::Event(event, fields) => {
                model::Trigger::Event { calendar: self.own_calendar(event)?, fields: self.bind_fields(fields) }
            }
        })
    }

    pub(super) fn rate(&mut self, rate: &Expr<'a>) -> Result<ExprId> {
        self.ruled(Context::RATE, "a rate", "finite, and 0 or more", |x| (0.0..f64::INFINITY).contains(&x), rate)
    }

    fn condition(&mut self, condition: &Expr<'a>) -> Result<ExprId> {
        self.any_number(Context::CONDITION, "a condition", condition)
    }

    fn every(&mut self, period: &Expr<'a>, from: &Expr<'a>, to: Option<&Expr<'a>>) -> Result<model::Trigger> {
        let mut read =
            |what, rule, is_valid, value| self.ruled(Context::appointment(what), what, rule, is_valid, value);
        let is_period: fn(f64) -> bool = |x| x > 0.0 && x.is_finite();
        let period = read("the period of an `every`", "positive and finite", is_period, period)?;
        let from = read("the first time of an `every`", "finite", f64::is_finite, from)?;
        let to = to.map(|to| read("the last time of an `every`", "a number", |_| true, to)).transpose()?;
        let run = self.run("a handler", self.statement)?;
        let is_endless =
            |to| matches!(self.graph.node(to).expr, model::Expr::Number(x) if run.offset(x) == f64::INFINITY);
        Ok(model::Trigger::Every { period, from, to: to.filter(|&to| !is_endless(to)) })
    }

    fn moments(&mut self, expressions: &[Expr<'a>]) -> Result<Vec<ExprId>> {
        let what = "the time of an `at`";
        let mut moments = Vec::new();
        for expression in expressions {
            let times = self.evaluate_in(Context::appointment(what), expression)?;
            self.spend(times.size())?;
            for time in times.scalars() {
                let time = if times.size() > MOST_VARIED_TIMES { self.graph.varied.pin(time) } else { time };
                self.begin_rows(time, expressions.len() == 1 && times.size() == 1, expression.span)?;
                if time.facts().uses == Uses::NOTHING {
                    known(self.graph.varied.present(time), what, expression.span)?;
                }
                moments.push(self.graph.at(expression.span).id(time));
            }
        }
        Ok(moments)
    }
}
