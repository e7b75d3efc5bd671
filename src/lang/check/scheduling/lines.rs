//! A resource at run time: who is in line, who holds it, and who gets it next.

use super::super::resources::{Demands, Resource};
use super::code::{Code, FAR, Store, Term, Variable, Variables};
use super::scheduler::Scheduler;
use crate::lang::model::{Act, Discipline, Handler};

/// The fields of a record in a line.
const REQUEST: [&str; 6] = ["priority", "ticket", "units", "preempts", "regains", "claim"];
/// Those of a holder, which sort the one to preempt first.
const HOLDING: [&str; 6] = ["minus_priority", "minus_grant", "ticket", "units", "preempts", "claim"];

#[derive(Clone, Copy)]
pub struct Request<'c> {
    pub priority: Term<'c>,
    pub ticket: Term<'c>,
    pub units: Term<'c>,
    pub preempts: Term<'c>,
    /// Whether it has been preempted.
    pub regains: Term<'c>,
    pub claim: Term<'c>,
}

pub struct Lines<'c> {
    code: &'c Code,
    scheduler: &'c Scheduler<'c>,
    resource: &'c Resource,
    pub demands: Demands,
    /// The position of its first line among all the model's.
    first_line: usize,
    busy: Variables<'c>,
    /// For each element, with those in line for any set that it is in.
    waiting: Variables<'c>,
    /// How many are in line for each set.
    in_sets: Vec<Variable<'c>>,
    /// Unless each request is for one unit: how many must be free for the head of each line to be served, or −`FAR`
    /// if that is still to be worked out.
    needed: Option<Variables<'c>>,
    lines: Store<'c>,
    /// Only if there is preemption.
    holders: Option<Store<'c>>,
    turns: Store<'c>,
}

impl<'c> Lines<'c> {
    pub fn new(scheduler: &'c Scheduler<'c>, resource: &'c Resource, first_line: usize) -> Self {
        let (code, Resource { span, elements, sets, demands }) = (scheduler.code, resource);
        code.span.set(*span);
        let demands = Demands { preemption: resource.is_preemptible(), ..*demands };
        let (name, claims) = (&elements[0].name, Some(scheduler.claims()));
        let discipline = match demands {
            Demands { priority: true, .. } => Discipline::Keys(vec![0, 1]),
            Demands { patience: true, .. } => Discipline::Keys(vec![1]),
            _ => Discipline::Arrival,
        };
        let needed = || Variables(elements.iter().map(|_| code.state("needed", -FAR)).collect());
        Self {
            code,
            scheduler,
            resource,
            demands,
            first_line,
            busy: Variables(elements.iter().map(|element| code.state_at(element.busy)).collect()),
            waiting: Variables(elements.iter().map(|element| code.state_at(element.waiting)).collect()),
            in_sets: sets.values().map(|name| code.state(name, 0.0)).collect(),
            needed: (demands.units || demands.preemption).then(needed),
            lines: code.store(
                name,
                &REQUEST,
                discipline,
                elements.len() + sets.len(),
                claims.filter(|_| demands.patience),
            ),
            holders: demands
                .preemption
                .then(|| code.store(name, &HOLDING, Discipline::Keys(vec![0, 1]), elements.len(), claims)),
            turns: code.store("grants", &[], Discipline::Turns, 1, None),
        }
    }

    pub fn len(&self) -> usize {
        self.resource.elements.len()
    }

    /// The elements that serve a line.
    pub fn members(&self, line: usize) -> Vec<usize> {
        line.checked_sub(self.len()).map_or(vec![line], |set| self.resource.sets.keys()[set].clone())
    }

    pub fn has_waiting(&self) -> Term<'c> {
        self.code.any(self.waiting.0.iter().map(|waiting| waiting.get().gt(0)))
    }

    fn capacity(&self, element: Term<'c>) -> Term<'c> {
        self.code.pick(self.resource.elements.iter().map(|element| element.capacity), element)
    }

    fn has_fixed_capacity(&self) -> bool {
        self.resource.elements.iter().all(|element| element.capacity.is_fixed())
    }

    /// Whether a line moves only when a unit is given back.
    pub fn is_plain(&self) -> bool {
        self.needed.is_none() && self.has_fixed_capacity()
    }

    /// Whether a newcomer may take so many units at once.
    pub fn is_free(&self, element: Term<'c>, units: Term<'c>) -> Term<'c> {
        self.waiting.get(element).eq(0) & (self.busy.get(element) + units).le(self.capacity(element))
    }

    /// The running process does so.
    pub fn take(&self, element: Term<'c>, request: Request<'c>) {
        self.scheduler.log(Act::Take, element + self.first_line, request.units);
        self.hold(element, request);
    }

    /// The running process goes in line.
    pub fn join(&self, line: Term<'c>, is_set: bool, request: Request<'c>) {
        self.scheduler.log(Act::Join, line + self.first_line, request.units);
        self.enter(line, is_set, request);
        self.review(line);
    }

    pub fn give_up(&self, line: Term<'c>, is_set: bool, claim: Term<'c>) {
        self.scheduler.log(Act::GiveUp, line + self.first_line, 0);
        self.lines.withdraw(line, claim);
        self.count(line, is_set, -1.0);
        self.review(line);
    }

    /// The units go on at once, so that whoever gives them back cannot take them again.
    pub fn release(&self, element: Term<'c>, units: Term<'c>, claim: Term<'c>) {
        self.scheduler.log(Act::Release, element + self.first_line, units);
        self.busy.increase(element, -units);
        self.holders.inspect(|holders| _ = holders.withdraw(element, claim));
        self.code.when(self.waiting.get(element).gt(0), || {
            if self.is_plain() {
                return self.grant(element, self.first_in_line(element));
            }
            self.serve(element, self.code.keep(self.capacity(element)));
            self.review(element);
        });
    }

    /// The handlers that serve the lines when a capacity has grown or a line has a new head. `flows` says whether any
    /// capacity changes between events.
    pub fn handlers(&self, flows: bool) -> Vec<Handler> {
        let code = self.code;
        if self.is_plain() {
            return Vec::new();
        }
        code.span.set(self.resource.span);
        let elements = || (0..self.len()).map(|element| code.term(element));
        let wanted = |element| self.busy.get(element) + self.needed.as_ref().map_or(code.term(1), |it| it.get(element));
        let is_due = |element| self.waiting.get(element).gt(0) & wanted(element).le(self.capacity(element));
        let handlers = if flows {
            // At the very moment of a step, only the handler's own condition is sure to see the new capacity.
            let settle = |element| self.settle(element, code.keep(self.capacity(element).max(wanted(element))));
            elements().map(|element| code.whenever(is_due(element), || settle(element))).collect()
        } else {
            vec![code.whenever(code.any(elements().map(is_due)), || {
                let lowest = code.first_of(elements().take(self.len() - 1).map(|it| (is_due(it), it)), self.len() - 1);
                let element = code.keep(lowest);
                self.settle(element, code.keep(self.capacity(element)));
            })]
        };
        handlers.into_iter().map(|handler| Handler { is_internal: false, ..handler }).collect()
    }

    fn settle(&self, element: Term<'c>, capacity: Term<'c>) {
        let Some(needed) = &self.needed else { return self.serve(element, capacity) };
        let (code, head) = (self.code, self.head_of(self.first_in_line(element)));
        let units = code.keep(head.units);
        let lacks = || self.busy.get(element) + units - capacity;
        let within_reach = code.local(0);
        if let Some(holders) = self.holders {
            code.when(lacks().gt(0) & self.may_preempt(element, head), || {
                self.add_up_worse(holders, element, head.priority, lacks(), within_reach);
                code.when(within_reach.get().ge(lacks()), || {
                    code.repeat_while(lacks().gt(0), self.turns, || self.preempt(holders, element));
                });
            });
        }
        code.branch(
            lacks().gt(0),
            || needed.set(element, units - within_reach.get()),
            || {
                self.serve(element, capacity);
                self.review(element);
            },
        );
    }

    fn may_preempt(&self, element: Term<'c>, head: Request<'c>) -> Term<'c> {
        let has_worse = |holders: Store<'c>| {
            let [minus_priority] = holders.record(element, 0);
            self.busy.get(element).gt(0) & (-minus_priority).gt(head.priority)
        };
        self.holders.map_or(self.code.term(false), |holders| head.preempts & has_worse(holders))
    }

    /// The units of the holders whose priority is worse, until there are enough.
    fn add_up_worse(
        &self,
        holders: Store<'c>,
        element: Term<'c>,
        priority: Term<'c>,
        enough: Term<'c>,
        total: Variable<'c>,
    ) {
        let (code, index, seen) = (self.code, self.code.local(0), self.code.local(0));
        code.repeat_while(seen.get().lt(self.busy.get(element)) & total.get().lt(enough), self.turns, || {
            let [minus_priority, _, _, units] = holders.record(element, index.get());
            let units = self.units_in(units);
            total.increase((-minus_priority).gt(priority).select(units, 0));
            seen.increase(units);
            index.increase(1);
        });
    }

    fn preempt(&self, holders: Store<'c>, element: Term<'c>) {
        let [minus_priority, _, ticket, units, preempts, claim] = holders.pop(element);
        let (slot, units) = (self.scheduler.claimant(claim), self.units_in(units));
        self.scheduler.log_for(slot, Act::Lose, -1.0, element + self.first_line, units);
        self.busy.increase(element, -units);
        self.enter(
            element,
            false,
            Request { priority: -minus_priority, ticket, units, preempts, regains: self.code.term(1), claim },
        );
        self.scheduler.pause(slot);
    }

    /// Grants requests for as long as the first in line fits.
    fn serve(&self, element: Term<'c>, capacity: Term<'c>) {
        let (code, line) = (self.code, self.code.local(self.first_in_line(element)));
        let first = if self.in_sets.is_empty() { element } else { line.get() };
        let fits = self.waiting.get(element).gt(0) & (self.busy.get(element) + self.head_of(first).units).le(capacity);
        code.repeat_while(fits, self.turns, || {
            self.grant(element, first);
            line.set(self.first_in_line(element));
        });
    }

    fn grant(&self, element: Term<'c>, line: Term<'c>) {
        let (code, scheduler) = (self.code, self.scheduler);
        let request = self.request(self.lines.pop(line));
        let slot = scheduler.claimant(request.claim);
        scheduler.log_for(slot, Act::Take, -1.0, element + self.first_line, request.units);
        let is_set = if self.in_sets.is_empty() { code.term(false) } else { line.ge(self.len()) };
        let from_set = || {
            self.count(line, true, -1.0);
            scheduler.note_granted(slot, element);
        };
        code.branch(is_set, from_set, || self.count(element, false, -1.0));
        self.hold(element, request);
        code.branch(
            request.regains,
            || scheduler.unpause(slot),
            || {
                if self.demands.patience {
                    scheduler.cancel_deadline(slot);
                }
                scheduler.make_ready(slot, request.ticket);
            },
        );
    }

    fn hold(&self, element: Term<'c>, Request { priority, ticket, units, preempts, claim, .. }: Request<'c>) {
        self.busy.increase(element, units);
        if let Some(holders) = self.holders {
            holders.push(element, &[-priority, -self.scheduler.ticket(), ticket, units, preempts, claim]);
            self.scheduler.draw_ticket();
        }
    }

    fn enter(
        &self,
        line: Term<'c>,
        is_set: bool,
        Request { priority, ticket, units, preempts, regains, claim }: Request<'c>,
    ) {
        self.lines.push(line, &[priority, ticket, units, preempts, regains, claim]);
        self.count(line, is_set, 1.0);
    }

    fn count(&self, line: Term<'c>, is_set: bool, change: f64) {
        if !is_set {
            return self.waiting.increase(line, change);
        }
        for (set, count) in (self.len()..).zip(&self.in_sets) {
            self.code.when(line.eq(set), || {
                count.increase(change);
                self.members(set).into_iter().for_each(|element| self.waiting.0[element].increase(change));
            });
        }
    }

    /// The line's head, or the holders, may have changed.
    fn review(&self, line: Term<'c>) {
        let Some(needed) = &self.needed else { return };
        if !self.in_sets.is_empty() {
            return needed.0.iter().for_each(|needed| needed.set(-FAR));
        }
        let head = self.head_of(line);
        self.code.when(self.waiting.get(line).gt(0), || {
            needed.set(line, self.may_preempt(line, head).select(-FAR, head.units))
        });
    }

    /// Of the lines that the element serves, the one whose head goes first.
    fn first_in_line(&self, element: Term<'c>) -> Term<'c> {
        let code = self.code;
        let in_set = |(set, count): (usize, &Variable<'c>)| {
            let mut is_member = vec![false; self.len()];
            self.members(set).into_iter().for_each(|member| is_member[member] = true);
            (set, code.pick(is_member, element) * count.get())
        };
        let sets = Vec::from_iter((self.len()..).zip(&self.in_sets).map(in_set));
        let mut is_empty = sets.iter().fold(self.waiting.get(element), |own, &(_, count)| own - count).eq(0);
        sets.into_iter().fold(element, |best, (set, count)| {
            let (a, b) = (self.head_of(code.term(set)), self.head_of(best));
            let precedes = a.priority.lt(b.priority) | a.priority.eq(b.priority) & a.ticket.lt(b.ticket);
            let line = code.keep((count.gt(0) & (is_empty | precedes)).select(set, best));
            is_empty = is_empty & count.eq(0);
            line
        })
    }

    fn head_of(&self, line: Term<'c>) -> Request<'c> {
        self.request(self.lines.record(line, 0))
    }

    /// A field that is the same in every record is never read, and so takes no memory.
    fn request(&self, [priority, ticket, units, preempts, regains, claim]: [Term<'c>; 6]) -> Request<'c> {
        let only_if = |varies, field| if varies { field } else { self.code.term(0) };
        let [preempts, regains] = [preempts, regains].map(|field| only_if(self.demands.preemption, field));
        Request {
            priority: only_if(self.demands.priority, priority),
            ticket,
            units: self.units_in(units),
            preempts,
            regains,
            claim,
        }
    }

    fn units_in(&self, field: Term<'c>) -> Term<'c> {
        if self.demands.units { field } else { self.code.term(1) }
    }
}
