//! Processes: their declarations, `spawn` and `wait`. Once all are checked, `scheduling` turns them into handlers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::context::Context;
use super::handles::Handle;
use super::keys::Keys;
use super::statements::assign;
use super::steps::Step;
use super::value::{Facts, Scalar, Uses, Value};
use crate::lang::model::{self, Container, Discipline, ExprId, Place, StateOrigin, Stream};
use crate::lang::source::Span;
use crate::lang::syntax::{Expr, Meaning, Name, Record, Reference, Statement};
use crate::lang::wording::count;
use crate::lang::{Diagnostic, Result};

#[derive(Default)]
pub(super) struct Declared {
    pub all: Vec<Process>,
    /// The queue of those that have been spawned and have not begun. A record is the position of the process among
    /// them all, and then its [`Process::arguments`].
    pub spawned: usize,
    /// For each `spawn` in the text, the state with its next serial number, and what that grows by.
    serials: FxHashMap<Span, (usize, usize)>,
    /// The one that is being checked.
    current: Option<usize>,
    /// Where each reads the latest value of a column of `data`, and those that an `at` over rows spawns.
    columns: Vec<(usize, Span)>,
    of_rows: FxHashSet<usize>,
}

pub(super) struct Process {
    pub span: Span,
    /// The state that counts them.
    pub alive: usize,
    /// The locals of its serial number, which no other of its name has, and of its arguments.
    pub arguments: Vec<usize>,
    pub steps: Vec<Step>,
}

impl<'a> Checker<'a> {
    pub(super) fn declare_process(&mut self, name: Name<'a>, arguments: &[Name<'a>]) -> Result<Scalar> {
        self.require_time("a process", name.span)?;
        if self.processes.all.is_empty() {
            self.declare_spawned(name.span);
        }
        self.spend(self.tree.spawns.len() / 64)?;
        let spawns = Vec::from_iter(self.tree.spawns.iter().filter(|spawn| spawn.text == name.text));
        if spawns.is_empty() {
            let warning =
                format!("no `{0}` ever starts; start one in a handler, as in `start {{ spawn {0} }}`", name.text);
            self.model.warnings.push((warning, name.span));
        }
        // Each `spawn` numbers its own, so that one which runs more often takes no draws from another.
        for (first, spawn) in spawns.iter().enumerate() {
            let (state, first) = (format!("spawn {}", name.text), Scalar::Number(first as f64));
            let state = self.add_implied_state(state, spawn.span, first, Uses::STATE, StateOrigin::Internal)?;
            self.processes.serials.insert(spawn.span, (state, spawns.len()));
        }
        let alive = self.add_counter(format!("len({})", name.text), name.span, StateOrigin::Count)?;
        self.processes.all.push(Process { span: name.span, alive, arguments: Vec::new(), steps: Vec::new() });
        let arguments = arguments.iter().map(|argument| argument.text.to_owned()).collect();
        self.model.processes.signatures.push((name.text.to_owned(), arguments));
        Ok(self.new_handle(Handle::Process(self.processes.all.len() - 1), name.span))
    }

    fn declare_spawned(&mut self, span: Span) {
        let widths = self
            .tree
            .definitions
            .iter()
            .map(|it| if let Meaning::Process(names) = &it.meaning { names.len() } else { 0 });
        let arguments = std::iter::repeat_n("argument", widths.max().unwrap_or(0));
        let fields = ["process", "serial"].into_iter().chain(arguments).map(str::to_owned).collect();
        self.processes.spawned = self.model.containers.len();
        let queue = Container::new("spawned".to_owned(), span, fields, Discipline::Arrival);
        self.model.containers.push(Container { is_declared: false, ..queue });
    }

    fn process_named(&self, name: Name) -> usize {
        let value = self.names.get(name.text).and_then(|(index, _)| self.values[index].as_ref()?.as_scalar());
        let Some(Handle::Process(process)) = value.and_then(|value| self.handle(value)) else {
            unreachable!("the name was resolved")
        };
        process
    }

    pub(super) fn alive(&mut self, process: usize, span: Span) -> Scalar {
        self.graph.at(span).leaf(model::Expr::State(self.processes.all[process].alive), Uses::STATE)
    }

    pub(super) fn process(
        &mut self,
        name: Name<'a>,
        arguments: &[Name<'a>],
        body: &[Statement<'a>],
        span: Span,
    ) -> Result<()> {
        let (mark, process) = (self.scope.mark(), self.process_named(name));
        let (serial, number) = self.new_local(span, Facts::default());
        let arguments = [serial].into_iter().chain(self.bind_fields(arguments)).collect();
        self.stream = Stream::Process(name.text.to_owned());
        (self.processes.current, self.graph.keys) = (Some(process), Some(Keys::new(body, self.graph.id(number))));
        let steps = self.within(Context::HANDLER, |checker| checker.steps(body))?;
        self.processes.current = None;
        self.scope.unbind(mark);
        let counters = self
            .graph
            .keys
            .take()
            .into_iter()
            .flat_map(|keys| keys.counters)
            .map(|local| (Place::Local(local), ExprId::ZERO));
        let steps = Step::each(assign(counters.collect())).into_iter().chain(steps).collect();
        self.processes.all[process] = Process { span, arguments, steps, ..self.processes.all[process] };
        Ok(())
    }

    /// A column read in a process is that of the latest row, which is seldom the one that spawned it.
    pub(super) fn note_column(&mut self, value: &Value, span: Span) {
        let process = self.processes.current.filter(|_| value.uses().any_of(Uses::ROW));
        self.processes.columns.extend(process.map(|process| (process, span)));
    }

    /// Comes after all handlers and processes.
    pub(super) fn warn_of_processes(&mut self) {
        for &(process, span) in
            self.processes.columns.iter().filter(|(process, _)| self.processes.of_rows.contains(process))
        {
            let (name, column) = (&self.model.processes.signatures[process].0, self.sources.snippet(span));
            let warning = format!(
                "`{column}` is that of the latest row, not of the row that spawned this `{name}`; for that, pass it as an argument"
            );
            self.model.warnings.extend(self.warned.insert(span).then_some((warning, span)));
        }
        for resource in self.resources.iter().filter(|it| it.demands.preemption && !it.is_preemptible()) {
            let name = self.sources.snippet(resource.span);
            let warning = format!(
                "nobody is ever preempted from `{name}`, since all have one priority; give the others `priority 1`"
            );
            self.model.warnings.push((warning, resource.span));
        }
    }

    pub(super) fn spawn(
        &mut self,
        Record { container: Reference { name, indices, .. }, fields, span }: &Record<'a>,
    ) -> Result<Vec<model::Statement>> {
        let (process, queue) = (self.process_named(*name), self.processes.spawned);
        let wanted = &self.model.processes.signatures[process].1;
        if wanted.len() != fields.len() || !indices.is_empty() {
            let form = if wanted.is_empty() { String::new() } else { format!("({})", wanted.join(", ")) };
            return Err(Diagnostic::new(format!("`{}` takes {}", name.text, count(wanted.len(), "argument")))
                .label(*span, format!("this gives {}", count(fields.len(), "value")))
                .help(format!("write `spawn {}{form}`", name.text)));
        }
        let arguments = fields.iter().map(|field| self.any_number(Context::HANDLER, "an argument of a process", field));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.processes.of_rows.extend(self.is_in_rows().then_some(process));
        self.graph.at(*span);
        let (serials, stride) = self.processes.serials[&name.span];
        let ((serial, next), (_, one_more)) =
            (self.count_up(serials, stride), self.count_up(self.processes.all[process].alive, 1));
        let mut fields = [Scalar::Number(process as f64), serial].map(|x| self.graph.id(x)).to_vec();
        fields.extend(arguments);
        fields.resize(self.model.containers[queue].fields.len(), ExprId::ZERO);
        self.spend(fields.len())?;
        Ok(vec![model::Statement::Push { queue, copy: ExprId::ZERO, fields }, next, one_more])
    }

    pub(super) fn require_process(&self, keyword: &str, span: Span) -> Result<()> {
        if self.processes.current.is_some() {
            return Ok(());
        }
        Err(Diagnostic::new(format!("only a process can `{keyword}`")).label(span, "this is in a handler").help(
            match keyword {
                "exit" => "to end the replica, write `stop`",
                _ => "move it into `process job { … }`, and write `spawn job` here",
            },
        ))
    }

    pub(super) fn wait(&mut self, written: &Expr<'a>, span: Span) -> Result<Vec<Step>> {
        self.require_process("wait", span)?;
        let delay = self.delay_of("a wait", written)?;
        if delay.facts().is_truth {
            let advice = format!("write `wait until {}`", self.sources.snippet(written.span));
            return Err(Diagnostic::new("`wait` takes a length of time, but this is a condition")
                .at(written.span)
                .help(advice));
        }
        Ok(vec![Step::Wait(delay, span)])
    }

    /// A length of time.
    pub(super) fn delay_of(&mut self, what: &str, written: &Expr<'a>) -> Result<Scalar> {
        let delay = self.ruled(Context::HANDLER, what, "0 or more", |delay| delay >= 0.0, written)?;
        Ok(self.graph.scalar(delay))
    }

    pub(super) fn wait_until(&mut self, written: &Expr<'a>, span: Span) -> Result<Vec<Step>> {
        self.require_process("wait", span)?;
        let context = Context {
            subject: "`wait until`",
            allowed: Context::CONDITION.allowed.and(Uses::LOCAL),
            advice: "draw first, as in `let goal = uniform(80, 90)`, and wait until that is reached",
        };
        let value = self.scalar_in(context, "a condition", written)?;
        let Facts { uses, is_truth } = value.facts();
        if !is_truth && !uses.any_of(Uses::STATE | Uses::CHANGED | Uses::ROW) {
            let advice =
                format!("for a time, write `wait until {} >= {}`", self.names.time, self.sources.snippet(written.span));
            return Err(Diagnostic::new("`wait until` takes a condition")
                .label(written.span, "this is a number")
                .help(advice));
        }
        Ok(vec![Step::WaitUntil(value, span)])
    }
}
