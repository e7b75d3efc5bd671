//! Cuts each process into blocks, at its waits and where its ways part or meet.

use std::collections::BTreeMap;

use super::blocks::{Block, End};
use super::code::{Code, Term, Variable};
use super::conditions::Watch;
use super::flowing::Flowing;
use super::lines::{Lines, Request};
use super::scheduler::Scheduler;
use super::services::{Service, Services};
use crate::lang::check::processes::Process;
use crate::lang::check::steps::{Step, Use};
use crate::lang::model::{Act, ExprId, Resumption};
use crate::lang::source::{Sources, Span};
use crate::lang::wording::list;

pub struct Cutter<'c> {
    code: &'c Code,
    scheduler: &'c Scheduler<'c>,
    resources: &'c [Lines<'c>],
    flowing: &'c Flowing<'c>,
    services: &'c Services<'c>,
    sources: &'c Sources,
    pub blocks: Vec<Block>,
    pub resumptions: BTreeMap<usize, Resumption>,
    pub watches: Vec<Watch<'c>>,

    /// The block that is being written.
    current: usize,
    process: usize,
    /// The condition of the innermost `while` around the present step.
    within: Option<Span>,
    /// The block that ends the process.
    finish: usize,
    /// The `use`s around the present step, outermost first.
    held: Vec<Held>,
    /// Whether a `use` is left by `exit`.
    is_exiting: Variable<'c>,
}

struct Held {
    target: Span,
    is_preemptible: bool,
    /// The block that gives it back.
    release: usize,
    has_exit: bool,
}

impl<'c> Cutter<'c> {
    /// Each process begins at the block with its own number.
    pub fn new(
        scheduler: &'c Scheduler<'c>,
        resources: &'c [Lines<'c>],
        flowing: &'c Flowing<'c>,
        services: &'c Services<'c>,
        sources: &'c Sources,
        processes: usize,
    ) -> Self {
        let (code, blocks) = (scheduler.code, (0..processes).map(|_| Block::default()).collect());
        let (resumptions, watches, within, current, process, finish, held) = Default::default();
        let is_exiting = code.new_local();
        Self {
            code,
            scheduler,
            resources,
            flowing,
            services,
            sources,
            blocks,
            resumptions,
            watches,
            within,
            current,
            process,
            finish,
            held,
            is_exiting,
        }
    }

    pub fn process(&mut self, number: usize, Process { span, alive, arguments, steps }: &Process) {
        let (code, scheduler) = (self.code, self.scheduler);
        let [finish] = self.new_blocks();
        (self.current, self.process, self.finish) = (number, number, finish);
        code.span.set(*span);
        self.resumes_at(number, None);
        scheduler.log(Act::Start, -1.0, number);
        arguments
            .iter()
            .zip(&scheduler.running.arguments)
            .for_each(|(&own, given)| code.local_at(own).set(given.get()));
        arguments[1..].iter().for_each(|&own| scheduler.log(Act::Argument, -1.0, code.local_at(own).get()));
        self.steps(steps);
        self.go_on_at(finish);
        code.span.set(*span);
        scheduler.log_for(scheduler.running.slot.get(), Act::End, -1.0, -1.0, 0);
        code.state_at(*alive).increase(-1.0);
        scheduler.finish();
        self.end(End::Finish, finish);
    }

    fn new_blocks<const N: usize>(&mut self) -> [usize; N] {
        std::array::from_fn(|_| {
            self.blocks.push(Block::default());
            self.blocks.len() - 1
        })
    }

    /// Ends the present block, and turns to another.
    fn end(&mut self, end: End, next: usize) {
        self.blocks[self.current] =
            Block { statements: self.code.open.take(), end, process: self.process, within: self.within };
        self.current = next;
    }

    fn jump(&mut self, target: usize, next: usize) {
        self.end(End::Jump(Vec::new(), target), next);
    }

    fn go_on_at(&mut self, target: usize) {
        self.jump(target, target);
    }

    /// Turns to the block for the case that the condition holds.
    fn branch(&mut self, condition: Term, then: usize, otherwise: usize) {
        match condition.scalar.settled() {
            Some(holds) => self.jump(if holds { then } else { otherwise }, then),
            None => self.end(End::Jump(vec![(self.code.id(condition), then)], otherwise), then),
        }
    }

    /// Turns to the first of the labels, which follow one another.
    fn suspend(&mut self, labels: Vec<usize>) {
        self.scheduler.suspend(labels[0]);
        let first = labels[0];
        self.end(End::Wait(labels), first);
    }

    /// Notes what the present statement is, and for a deadlock what the process waits for there.
    fn resumes_at(&mut self, label: usize, wanted: Option<String>) {
        let held = list(self.held.iter().map(|held| self.sources.snippet(held.target)), "and");
        let situation = match (wanted, self.held.is_empty()) {
            (wanted, true) => wanted,
            (Some(wanted), false) => Some(format!("holds {held} and {wanted}")),
            (None, false) => Some(format!("holds {held}")),
        };
        self.resumptions.insert(label, Resumption { process: self.process, span: self.code.span.get(), situation });
    }

    /// A process that has been preempted goes no further. It tries again at this label once it has all its units back.
    fn unless_paused(&mut self, retry: usize) {
        if self.held.iter().any(|held| held.is_preemptible) {
            let [parks, goes_on] = self.new_blocks();
            self.branch(self.scheduler.is_paused(), parks, goes_on);
            self.scheduler.park();
            self.suspend(vec![retry]);
            self.current = goes_on;
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Do(ref statement) => self.code.emit([statement.clone()]),
                Step::If { ref branches, ref otherwise } => self.branches(branches, otherwise),
                Step::While { condition, ref body, span } => {
                    let [test, inside, after] = self.new_blocks();
                    self.go_on_at(test);
                    let outer = self.within.replace(span);
                    self.branch(self.code.node(condition), inside, after);
                    self.steps(body);
                    self.jump(test, after);
                    self.within = outer;
                }
                Step::Wait(delay, span) => self.wait(self.code.term(delay), span),
                Step::WaitUntil(condition, span) => self.wait_until(self.code.term(condition), span),
                Step::Use(ref usage) => self.usage(usage),
                Step::Exit => {
                    self.is_exiting.set(1);
                    self.held.iter_mut().for_each(|held| held.has_exit = true);
                    let [unreached] = self.new_blocks();
                    self.jump(self.way_out(), unreached);
                }
            }
        }
    }

    /// Where an `exit` goes next.
    fn way_out(&self) -> usize {
        self.held.last().map_or(self.finish, |held| held.release)
    }

    fn branches(&mut self, branches: &[(ExprId, Vec<Step>)], otherwise: &[Step]) {
        let targets = Vec::from_iter(branches.iter().map(|&(condition, _)| (condition, self.new_blocks::<1>()[0])));
        let [last, after] = self.new_blocks();
        self.end(End::Jump(targets.clone(), last), last);
        self.steps(otherwise);
        for ((_, target), (_, body)) in targets.into_iter().zip(branches) {
            self.jump(after, target);
            self.steps(body);
        }
        self.go_on_at(after);
    }

    fn wait(&mut self, delay: Term<'c>, span: Span) {
        let [over] = self.new_blocks();
        self.code.span.set(span);
        let delay = self.code.keep(delay);
        self.code.require(delay.ge(0), "a wait is negative");
        self.scheduler.log(Act::Wait, -1.0, delay);
        self.scheduler.set_timer(over, delay, false);
        self.resumes_at(over, None);
        self.suspend(vec![over]);
        self.unless_paused(over);
    }

    fn wait_until(&mut self, condition: Term<'c>, span: Span) {
        let [test, joins, holds, again, after] = self.new_blocks();
        self.code.span.set(span);
        let watch = Watch::new(self.scheduler, self.flowing, condition);
        [holds, again].into_iter().for_each(|label| self.resumes_at(label, None));
        self.go_on_at(test);
        self.branch(!condition, joins, after);
        self.scheduler.log(Act::WaitUntil, -1.0, 0);
        watch.join();
        self.suspend(vec![holds]);
        watch.leave();
        self.unless_paused(again);
        self.jump(after, again);
        self.unless_paused(again);
        self.jump(test, after);
        self.watches.push(watch);
    }

    fn usage(&mut self, usage: &Use) {
        let (code, scheduler, resource) = (self.code, self.scheduler, &self.resources[usage.resource]);
        let [takes, joins, granted, gives_up, has_given_up, inside, release, after] = self.new_blocks();
        let (choice, is_set) = (code.term(usage.choice), usage.lines[0] >= resource.len());
        code.span.set(usage.span);
        let (line, request) = (code.pick(usage.lines.iter().copied(), choice), self.request(usage));
        let service =
            self.services.time_of(usage).filter(|_| !is_set).map(|(delay, span)| (self.services.draw(delay), span));
        let found = is_set.then(|| code.local(self.lowest_free(usage, request.units)));
        let element = found.map_or(line, Variable::get);
        self.branch(if is_set { element.ge(0) } else { resource.is_free(element, request.units) }, takes, joins);
        resource.take(element, request);
        // Unless a grant leaves something to do, the two ways meet at once.
        let is_preemptible = resource.demands.preemption;
        let meet_early = !is_set && !is_preemptible && self.held.iter().all(|held| !held.is_preemptible);
        self.jump(if meet_early { granted } else { inside }, joins);

        resource.join(line, is_set, request);
        usage.patience.inspect(|&patience| scheduler.set_timer(granted, code.term(patience), true));
        let wanted =
            format!("waits for {}`{}`", if is_set { "any of " } else { "" }, self.sources.snippet(usage.target));
        [granted, gives_up, has_given_up].into_iter().for_each(|label| self.resumes_at(label, Some(wanted.clone())));
        self.suspend(if usage.patience.is_some() { vec![granted, gives_up] } else { vec![granted] });

        self.held.push(Held { target: usage.target, is_preemptible, release, has_exit: false });
        found.inspect(|found| found.set(scheduler.granted()));
        self.unless_paused(granted);
        self.go_on_at(inside);
        usage.position.inspect(|&position| code.local_at(position).set(self.position_of(usage, element)));
        if let Some((delay, span)) = service {
            self.wait(delay, span);
            self.services.add(Service { granted, over: self.current, delay, span });
        }
        self.steps(&usage.body[usize::from(service.is_some())..]);
        self.is_exiting.set(0);
        self.go_on_at(release);
        code.span.set(usage.span);
        resource.release(element, request.units, request.claim);
        let has_exit = self.held.pop().is_some_and(|held| held.has_exit);
        self.branch(code.term(has_exit) & self.is_exiting.get(), self.way_out(), after);

        self.current = gives_up;
        if usage.patience.is_some() {
            resource.give_up(line, is_set, request.claim);
            self.go_on_at(has_given_up);
            self.unless_paused(has_given_up);
            self.steps(&usage.otherwise);
        }
        self.go_on_at(after);
    }

    fn request(&self, usage: &Use) -> Request<'c> {
        let (code, units) = (self.code, self.code.term(usage.units));
        code.require(units.ge(1) & units.eq(units.floor()), "the number of units is not a whole number, 1 or more");
        usage.patience.inspect(|&it| code.require(code.term(it).ge(0), "the time after `within` is negative"));
        code.require(code.term(usage.priority).le(f64::INFINITY), "a priority is not a number");
        Request {
            priority: code.term(usage.priority),
            ticket: self.scheduler.ticket(),
            units,
            preempts: code.term(usage.preempts),
            regains: code.term(0),
            claim: self.scheduler.claim(self.held.len()),
        }
    }

    /// For `use any`: the element that it may take at once, or −1.
    fn lowest_free(&self, usage: &Use, units: Term<'c>) -> Term<'c> {
        let (code, resource) = (self.code, &self.resources[usage.resource]);
        let lowest = |&line: &usize| {
            let members = resource.members(line).into_iter().map(|member| code.term(member));
            code.first_of(members.map(|member| (resource.is_free(member, units), member)), -1.0)
        };
        code.pick(usage.lines.iter().map(lowest), code.term(usage.choice))
    }

    /// That of an element within the array that `use any` names.
    fn position_of(&self, usage: &Use, element: Term<'c>) -> Term<'c> {
        let resource = &self.resources[usage.resource];
        let mut positions = vec![0; resource.len()];
        for &line in &usage.lines {
            resource.members(line).into_iter().enumerate().for_each(|(position, member)| positions[member] = position);
        }
        self.code.pick(positions, element)
    }
}
