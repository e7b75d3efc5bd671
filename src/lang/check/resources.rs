//! Resources: their declarations, `use`, and the questions about them.

use indexmap::IndexMap;

use super::Checker;
use super::arrays::Selection;
use super::context::{Context, known, require};
use super::fold;
use super::handles::Handle;
use super::mentions::{Mention, Mentions};
use super::statements::assign;
use super::steps::{Step, Use};
use super::value::{Facts, Scalar, Uses, Value};
use crate::lang::model::{self, StateOrigin, Unary};
use crate::lang::source::Span;
use crate::lang::syntax::{self, Call, Expr, Name};
use crate::lang::{Diagnostic, Result};

/// What one `use` counts for among a model's operations, for each element of its resource.
const COST: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Question {
    Busy,
    Waiting,
    Capacity,
}

/// An array of them is one. Each element has a line, and after those comes one for each set that some `use any` names.
pub(super) struct Resource {
    pub span: Span,
    pub elements: Vec<Element>,
    /// The elements in each such set, and its name.
    pub sets: IndexMap<Vec<usize>, String>,
    pub demands: Demands,
}

pub(super) struct Element {
    pub name: String,
    pub capacity: Scalar,
    /// The states.
    pub busy: usize,
    pub waiting: usize,
}

/// What any `use` of a resource asks for, so that it pays for nothing else.
#[derive(Clone, Copy, Default)]
pub(super) struct Demands {
    pub units: bool,
    pub priority: bool,
    pub preemption: bool,
    pub patience: bool,
}

impl Resource {
    /// Nobody preempts an equal.
    pub fn is_preemptible(&self) -> bool {
        self.demands.preemption && self.demands.priority
    }
}

impl<'a> Checker<'a> {
    pub(super) fn declare_resource(&mut self, definition: usize, written: &Expr<'a>) -> Result<Value> {
        let name = self.tree.definitions[definition].name;
        self.require_time("a resource", name.span)?;
        let mut mentions_itself = false;
        let note = |other: Name, mention, _: &_| {
            mentions_itself |= mention == Mention::Value && other.text == name.text;
            Ok(())
        };
        Mentions::new(note).expression(written)?;
        // A capacity that follows its own line is that of a single resource, which must exist first.
        let early = mentions_itself.then(|| self.add_resource(name, &Scalar::Number(f64::NAN).into())).transpose()?;
        self.values[definition].clone_from(&early);
        let context = Context { subject: "a capacity", ..Context::RATE };
        let capacities = self.evaluate_in(context, written)?;
        if early.is_some() {
            capacities.scalar("a capacity that follows its own line", written.span)?;
        } else if capacities.scalars().is_empty() {
            return Err(Diagnostic::new("an array of resources cannot be empty").at(written.span));
        }
        let handles = early.map_or_else(|| self.add_resource(name, &capacities), Ok)?;
        for (element, capacity) in capacities.scalars().into_iter().enumerate() {
            let capacity = self.count_of("a capacity", 0.0, capacity, written.span)?;
            self.resources.last_mut().expect("it was just added").elements[element].capacity = capacity;
        }
        Ok(handles)
    }

    /// Returns a handle for each element.
    fn add_resource(&mut self, name: Name, capacities: &Value) -> Result<Value> {
        self.spend(capacities.size() * COST)?;
        let (resource, mut elements, mut handles) = (self.resources.len(), Vec::new(), Vec::new());
        for (own, capacity) in capacities.named(name.text) {
            let busy = self.add_counter(format!("busy({own})"), name.span, StateOrigin::Count)?;
            let waiting = self.add_counter(format!("waiting({own})"), name.span, StateOrigin::Count)?;
            handles.push(self.new_handle(Handle::Resource { resource, element: elements.len() }, name.span));
            elements.push(Element { name: own, capacity, busy, waiting });
        }
        self.resources.push(Resource { span: name.span, elements, sets: IndexMap::new(), demands: Demands::default() });
        Ok(capacities.refilled(&mut handles.into_iter()))
    }

    /// A constant must be whole up to rounding, and is rounded.
    fn count_of(&mut self, what: &str, least: f64, count: Scalar, span: Span) -> Result<Scalar> {
        if count.facts().uses != Uses::NOTHING {
            return Ok(count);
        }
        let x = known(self.graph.varied.present(count), what, span)?;
        let is_count = move |x: f64| x == f64::INFINITY && least == 0.0 || fold::whole(x).is_some_and(|x| x >= least);
        let is_valid = self.graph.varied.learn(&[count], move |x| x[0].constant().is_some_and(is_count));
        require(is_valid, what, &format!("a whole number, {least} or more"), x, span)?;
        Ok(self.graph.at(span).unary(Unary::Round, count))
    }

    /// The resource and its element.
    fn as_resource(&self, handle: Scalar, span: Span) -> Result<(usize, usize)> {
        match self.handle(handle) {
            Some(Handle::Resource { resource, element }) => Ok((resource, element)),
            _ => Err(Diagnostic::new(format!("`{}` is not a resource", self.sources.snippet(span)))
                .at(span)
                .help("`busy`, `waiting` and `capacity` take a resource; `len` takes a queue or a process")),
        }
    }

    /// Of one resource, or of each in an array.
    pub(super) fn ask_resource(&mut self, question: Question, call: &Call<'a>) -> Result<Value> {
        let resources = self.arguments(call, &["resource"])?;
        let span = call.arguments[0].value.span;
        self.elementwise(&resources, call.span, |checker, x| {
            let (handles, index) = checker.alternatives(x[0]);
            checker.spend(handles.len())?;
            let mut answers = Vec::new();
            for handle in handles {
                let (resource, element) = checker.as_resource(handle, span)?;
                let (element, graph) = (&checker.resources[resource].elements[element], checker.graph.at(call.span));
                answers.push(match question {
                    Question::Busy => graph.leaf(model::Expr::State(element.busy), Uses::STATE),
                    Question::Waiting => graph.leaf(model::Expr::State(element.waiting), Uses::STATE),
                    Question::Capacity if element.capacity.constant().is_some_and(f64::is_nan) => {
                        return Err(Diagnostic::new("this capacity depends on itself").at(call.span));
                    }
                    Question::Capacity => element.capacity,
                });
            }
            Ok(index.map_or(answers[0], |index| checker.graph.element(&answers, index)))
        })
    }

    pub(super) fn usage(&mut self, written: &syntax::Use<'a>) -> Result<Vec<Step>> {
        let (span, target, mut stores) = (written.span, written.resource.span, Vec::new());
        self.require_process("use", span)?;
        let (resource, lines, choice) = self.lines_of(written)?;
        self.spend(COST * self.resources[resource].elements.len() * (1 + self.resources[resource].sets.len()))?;
        let choice = self.keep(choice, target, &mut stores);
        let (mut units, mut priority) = (Scalar::Number(1.0), Scalar::Number(0.0));
        if let Some(written) = &written.units {
            units = self.scalar_in(Context::HANDLER, "the number of units", written)?;
            units = self.count_of("the number of units", 1.0, units, written.span)?;
            units = self.keep(units, written.span, &mut stores);
        }
        if let Some(written) = &written.priority {
            let value = self.any_number(Context::HANDLER, "a priority", written)?;
            priority = self.keep(self.graph.scalar(value), written.span, &mut stores);
        }
        let mut patience = None;
        if let Some(written) = &written.patience {
            let value = self.delay_of("the time after `within`", written)?;
            // One that is fixed for the replica stays as it is written, which keeps all its digits.
            patience = Some(if value.is_fixed() { value } else { self.keep(value, written.span, &mut stores) });
        }
        let capacities = self.resources[resource].elements.iter().map(|element| element.capacity.constant());
        let most = capacities.map(|capacity| capacity.unwrap_or(f64::INFINITY)).fold(0.0, f64::max);
        if patience.is_none()
            && most > 0.0
            && units.constant().is_some_and(|units| units > most)
            && self.warned.insert(span)
        {
            self.model
                .warnings
                .push(("this asks for more units than there are, and so holds up the line for ever".to_owned(), span));
        }
        let demands = &mut self.resources[resource].demands;
        demands.units |= units.constant() != Some(1.0);
        demands.priority |= priority.constant() != Some(0.0);
        demands.preemption |= written.preempts;
        demands.patience |= patience.is_some();

        let mark = self.scope.mark();
        let position = written.position.map(|name| {
            let (local, value) = self.new_local(name.span, Facts::default());
            self.scope.bind(name.text, value.into());
            local
        });
        let body = self.steps(&written.body)?;
        self.scope.unbind(mark);
        let (otherwise, preempts) = (self.steps(&written.otherwise)?, written.preempts);
        let usage = Use {
            resource,
            lines,
            choice,
            position,
            units,
            priority,
            preempts,
            patience,
            body,
            otherwise,
            target,
            span,
        };
        Ok(Step::each(assign(stores)).into_iter().chain([Step::Use(Box::new(usage))]).collect())
    }

    /// The resource, those of its lines that a `use` may join, and which of those it does.
    fn lines_of(&mut self, usage: &syntax::Use<'a>) -> Result<(usize, Vec<usize>, Scalar)> {
        let (span, written) = (usage.resource.span, self.sources.snippet(usage.resource.span));
        if usage.is_any && usage.preempts {
            return Err(Diagnostic::new("`use any` cannot `preempt`")
                .at(usage.span)
                .help("pick one, as in `use mill[k] preempt`"));
        }
        let (candidates, index) = match self.selected(&usage.resource)? {
            Selection::Fixed(only) => (vec![only], Scalar::Number(0.0)),
            Selection::Varying(candidates, index) => (candidates, index),
        };
        self.permit_at(Context::HANDLER, &index.into(), span)?;
        let (mut resource, mut lines) = (0, Vec::new());
        for candidate in &candidates {
            let error = || {
                Diagnostic::new(format!("`{written}` is {}", candidate.shape().replace("number", "resource"))).at(span)
            };
            match (usage.is_any, candidate.depth()) {
                (false, 1..) => {
                    return Err(
                        error().help(format!("pick one, as in `{written}[0]`, or write `use any {written} as k`"))
                    );
                }
                (true, 0) => return Err(error().help("`use any` takes one of an array; leave out `any`")),
                (true, depth) if depth > 1 || candidate.scalars().is_empty() => {
                    return Err(error().help("`use any` takes one row that is not empty"));
                }
                _ => {}
            }
            let members = candidate
                .scalars()
                .into_iter()
                .map(|handle| self.as_resource(handle, span))
                .collect::<Result<Vec<_>>>()?;
            resource = members[0].0;
            let Resource { elements, sets, .. } = &mut self.resources[resource];
            lines.push(if usage.is_any {
                let entry = sets.entry(members.into_iter().map(|(_, element)| element).collect());
                let line = elements.len() + entry.index();
                entry.or_insert_with(|| format!("any {written}"));
                line
            } else {
                members[0].1
            });
        }
        // An element checks the index.
        let positions = Vec::from_iter((0..lines.len()).map(|position| Scalar::Number(position as f64)));
        Ok((resource, lines, self.graph.at(span).element(&positions, index)))
    }
}
