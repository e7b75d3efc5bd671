//! Who goes on next. Each process that has begun has a slot in a table, which holds where it is and what it remembers.
//!
//! Each wait draws a ticket. When waits end at one time, the lowest ticket goes first, but those who give up their
//! place in a line go after all the others.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::code::{Code, FAR, Operand, Store, Term, Variable};
use crate::lang::check::value::Uses;
use crate::lang::model::{Act, Discipline, Expr, Flaw, Handler, Handles, Statement, Trigger};
use crate::lang::source::Span;

/// The table's columns. What processes remember follows them.
const COLUMNS: [&str; 5] = ["label", "ticket", "granted", "losses", "left"];
/// Where it goes on. In a free slot, −2 less the next free slot.
const LABEL: usize = 0;
const TICKET: usize = 1;
/// The element that `use any` has been given.
const GRANTED: usize = 2;
/// From how many resources it has been preempted.
const LOSSES: usize = 3;
/// While it is preempted: the time left of its wait, or `PARKED`, or −1 if it waits for something else.
const LEFT: usize = 4;
const PARKED: f64 = -2.0;

/// What any of the model's processes does.
#[derive(Clone, Copy)]
pub struct Needs {
    pub deadlines: bool,
    pub preemption: bool,
    /// How deeply `use`s nest.
    pub depth: usize,
}

pub struct Scheduler<'c> {
    pub code: &'c Code,
    needs: Needs,
    table: Store<'c>,
    free: Variable<'c>,
    tickets: Variable<'c>,
    /// The ends of waits and of patience. A record is a handle: the slot, doubled and with 1 for a deadline if there are any.
    timers: Store<'c>,
    /// Those that may go on now: whether each gives up, its ticket and its handle.
    ready: Store<'c>,
    spawned: Store<'c>,
    /// The earliest of those in `wait until` whose condition holds.
    pub offer: Offer<'c>,
    pub running: Running<'c>,
    /// The waits whose lengths are fixed for a replica, by their labels.
    fixed_delays: RefCell<Vec<(usize, Term<'c>)>>,
    pub statements: RefCell<IndexSet<Span>>,
}

#[derive(Clone, Copy)]
pub struct Offer<'c> {
    /// `FAR` if there is none.
    pub ticket: Variable<'c>,
    pub slot: Variable<'c>,
}

/// The locals of the handler that runs a process up to its next wait.
pub struct Running<'c> {
    pub slot: Variable<'c>,
    /// The block to run.
    pub label: Variable<'c>,
    /// For one that begins: its serial number and its arguments.
    pub arguments: Vec<Variable<'c>>,
    /// What goes into the column `LABEL` afterwards.
    next: Variable<'c>,
    /// The handle of the timer to set afterwards, or −1.
    timer: Variable<'c>,
    delay: Variable<'c>,
}

impl<'c> Scheduler<'c> {
    pub fn new(code: &'c Code, spawned: Store<'c>, needs: Needs) -> Self {
        let table = code.store("process", &COLUMNS, Discipline::Index, 1, None);
        let handles = Handles { of: table.number, each: 1 + usize::from(needs.deadlines) };
        let keys = Discipline::Keys(if needs.deadlines { vec![0, 1] } else { vec![1] });
        let [slot, label, next, timer, delay] = std::array::from_fn(|_| code.new_local());
        let width = code.containers.borrow()[spawned.number].fields.len();
        Self {
            code,
            needs,
            table,
            free: code.state("free slot", -1.0),
            tickets: code.state("the number of waits", 0.0),
            timers: code.store(
                "wait",
                &["handle"],
                Discipline::Time,
                1,
                (needs.deadlines || needs.preemption).then_some(handles),
            ),
            ready: code.store("ready", &["gives_up", "ticket", "handle"], keys, 1, needs.deadlines.then_some(handles)),
            spawned,
            offer: Offer { ticket: code.state("offered ticket", FAR), slot: code.state("offered slot", 0.0) },
            running: Running {
                slot,
                label,
                arguments: (1..width).map(|_| code.new_local()).collect(),
                next,
                timer,
                delay,
            },
            fixed_delays: RefCell::default(),
            statements: RefCell::default(),
        }
    }

    /// The ticket of the running process's next wait.
    pub fn ticket(&self) -> Term<'c> {
        self.tickets.get()
    }

    pub fn draw_ticket(&self) -> Term<'c> {
        let ticket = self.code.keep(self.ticket());
        self.tickets.increase(1);
        ticket
    }

    /// A claim is one `use` by one process. Only preemption puts a process in several lines at once.
    pub fn claims(&self) -> Handles {
        Handles { of: self.table.number, each: if self.needs.preemption { self.needs.depth } else { 1 } }
    }

    /// That of the running process, within so many other `use`s.
    pub fn claim(&self, depth: usize) -> Term<'c> {
        self.running.slot.get() * self.claims().each + depth.min(self.claims().each - 1)
    }

    pub fn claimant(&self, claim: Term<'c>) -> Term<'c> {
        self.code.keep(claim.quotient(self.claims().each))
    }

    fn handle(&self, slot: Term<'c>, is_deadline: bool) -> Term<'c> {
        slot * (1 + usize::from(self.needs.deadlines)) + usize::from(is_deadline)
    }

    /// The slot, and 1 for a deadline.
    fn split(&self, handle: Term<'c>) -> (Term<'c>, Term<'c>) {
        let slot = handle.quotient(1 + usize::from(self.needs.deadlines));
        (slot, if self.needs.deadlines { handle - slot * 2 } else { self.code.term(0) })
    }

    fn column(&self, slot: Term<'c>, column: usize) -> Term<'c> {
        self.table.field(0, slot, column)
    }

    /// The running process is to go on at this label, or at the next if a deadline passes.
    pub fn suspend(&self, label: usize) {
        self.running.next.set(label);
    }

    /// Belongs with a suspension at this label.
    pub fn set_timer(&self, label: usize, delay: Term<'c>, is_deadline: bool) {
        self.running.timer.set(self.handle(self.running.slot.get(), is_deadline));
        if delay.scalar.is_fixed() {
            self.fixed_delays.borrow_mut().push((label, delay))
        } else {
            self.running.delay.set(delay)
        }
    }

    pub fn finish(&self) {
        self.running.next.set(-self.free.get() - 2);
        self.free.set(self.running.slot.get());
    }

    pub fn make_ready(&self, slot: Term<'c>, ticket: Term<'c>) {
        self.ready.push(0, &[self.code.term(0), ticket, self.handle(slot, false)]);
    }

    /// Even one that has just passed.
    pub fn cancel_deadline(&self, slot: Term<'c>) {
        let handle = self.handle(slot, true);
        [self.timers, self.ready].into_iter().for_each(|store| _ = store.withdraw(0, handle));
    }

    pub fn note_granted(&self, slot: Term<'c>, element: Term<'c>) {
        self.table.set_field(slot, GRANTED, element);
    }

    pub fn granted(&self) -> Term<'c> {
        self.column(self.running.slot.get(), GRANTED)
    }

    /// The process has lost a resource, so its wait stands still.
    pub fn pause(&self, slot: Term<'c>) {
        let losses = self.code.keep(self.column(slot, LOSSES));
        self.table.set_field(slot, LOSSES, losses + 1);
        self.code
            .when(losses.eq(0), || self.table.set_field(slot, LEFT, self.timers.withdraw(0, self.handle(slot, false))));
    }

    /// It has one of them back.
    pub fn unpause(&self, slot: Term<'c>) {
        let (code, losses) = (self.code, self.code.keep(self.column(slot, LOSSES) - 1));
        self.table.set_field(slot, LOSSES, losses);
        code.when(losses.eq(0), || {
            let left = code.keep(self.column(slot, LEFT));
            code.when(left.ge(0), || self.timers.schedule(left, self.handle(slot, false)));
            code.when(left.eq(PARKED), || self.make_ready(slot, self.column(slot, TICKET)));
        });
    }

    pub fn is_paused(&self) -> Term<'c> {
        self.column(self.running.slot.get(), LOSSES).gt(0)
    }

    /// The running process is paused, and is to go on once it has all its resources back.
    pub fn park(&self) {
        self.table.set_field(self.running.slot.get(), LEFT, PARKED);
    }

    /// A line of the running process's story, about the present statement.
    pub fn log(&self, act: Act, line: impl Operand<'c>, amount: impl Operand<'c>) {
        let statement = self.statements.borrow_mut().insert_full(self.code.span.get()).0;
        self.log_for(self.running.slot.get(), act, statement as f64, line, amount);
    }

    pub fn log_for(&self, slot: Term<'c>, act: Act, statement: f64, line: impl Operand<'c>, amount: impl Operand<'c>) {
        let code = self.code;
        code.emit([Statement::Log([
            code.id(act as usize),
            code.id(slot),
            code.id(statement),
            code.id(line),
            code.id(amount),
        ])]);
    }

    /// The handler that makes a process ready when its time has come.
    /// Under a fixed clock, those of one interval go on in the order in which they came due.
    pub fn wake(&self, has_fixed_clock: bool) -> Handler {
        let (code, handle) = (self.code, self.code.new_local());
        code.handler(Trigger::Event { calendar: self.timers.number, fields: vec![handle.number] }, || {
            let (slot, gives_up) = self.split(handle.get());
            let ticket = if has_fixed_clock { self.draw_ticket() } else { self.column(slot, TICKET) };
            self.ready.push(0, &[gives_up, ticket, handle.get()]);
        })
    }

    /// Stores those of the remembered locals that these statements may set, after them.
    pub fn remember(&self, remembered: &[Variable<'c>], statements: &mut Vec<Statement>) {
        let set =
            FxHashSet::from_iter(statements.iter().flat_map(Statement::with_inner).flat_map(Statement::own_locals));
        let columns = remembered.iter().zip(COLUMNS.len()..).filter(|(local, _)| set.contains(&local.number));
        let store =
            |(local, column): (&Variable<'c>, _)| self.table.set_field(self.running.slot.get(), column, local.get());
        statements.extend(self.code.block(|| columns.for_each(store)));
    }

    /// Loads one of the running process's locals, if that is among the `remembered`.
    pub fn recall(&self, remembered: &[Variable<'c>], local: Term<'c>) {
        let number = self.code.graph.borrow().local(local.scalar);
        let found = remembered.iter().zip(COLUMNS.len()..).find(|(local, _)| Some(local.number) == number);
        found.inspect(|&(local, column)| local.set(self.column(self.running.slot.get(), column)));
    }

    /// The handler that runs one process up to its next wait. `remembered` are the locals that last beyond that,
    /// `stretch` runs from the label on, and `after` once the process is suspended.
    pub fn run(
        &self,
        remembered: &[Variable<'c>],
        has_offers: bool,
        stretch: impl FnOnce(),
        after: impl FnOnce(),
    ) -> Handler {
        let code = self.code;
        code.containers.borrow_mut()[self.table.number]
            .fields
            .extend(remembered.iter().map(|_| "remembered".to_owned()));
        let has_offer = if has_offers { self.offer.ticket.get().lt(FAR) } else { code.term(false) };
        let handler = code.whenever(has_offer | self.ready.len().gt(0) | self.spawned.len().gt(0), || {
            self.choose_next(has_offer, remembered);
            self.up_to_wait(stretch);
            after();
        });
        Handler { is_internal: false, ..handler }
    }

    /// Runs statements that suspend or finish the running process, and then notes that in the table and the timers.
    pub fn up_to_wait(&self, statements: impl FnOnce()) {
        let (code, span, Running { slot, next, timer, delay, .. }) = (self.code, self.code.span.get(), &self.running);
        [next, timer, delay].into_iter().for_each(|local| local.set(-1.0));
        statements();
        code.span.set(span);
        self.table.set_field(slot.get(), LABEL, next.get());
        self.table.set_field(slot.get(), TICKET, self.draw_ticket());
        let fixed = self.fixed_delays.take().into_iter().map(|(label, delay)| (next.get().eq(label), delay));
        code.when(timer.get().ge(0), || self.timers.schedule(code.first_of(fixed, delay.get()), timer.get()));
    }

    /// If any process is ready, sets the slot and the label to those of the first, and goes on.
    pub fn with_first_ready(&self, then: impl FnOnce()) {
        self.code.when(self.ready.len().gt(0), || {
            let [_, _, handle] = self.ready.record(0, 0);
            self.turn_to(self.code.keep(handle));
            then();
        });
    }

    pub fn take_first_ready(&self) -> Term<'c> {
        let [_, _, handle] = self.ready.pop(0);
        handle
    }

    fn turn_to(&self, handle: Term<'c>) {
        let (Running { slot, label, .. }, (own, gives_up)) = (&self.running, self.split(handle));
        slot.set(own);
        label.set(self.column(slot.get(), LABEL) + gives_up);
    }

    /// Sets the slot and the label, and the locals of a process that has begun.
    fn choose_next(&self, has_offer: Term<'c>, remembered: &[Variable<'c>]) {
        let (code, Running { slot, label, arguments, .. }) = (self.code, &self.running);
        let (is_ready, [gives_up, ticket]) = (self.ready.len().gt(0), self.ready.record(0, 0));
        let is_offered = has_offer & (!is_ready | gives_up.gt(0) | self.offer.ticket.get().lt(ticket));
        let go_on = || {
            let handle = code.local(self.handle(self.offer.slot.get(), false));
            code.when(!is_offered, || handle.set(self.take_first_ready()));
            self.turn_to(handle.get());
            remembered
                .iter()
                .zip(COLUMNS.len()..)
                .for_each(|(local, column)| local.set(self.column(slot.get(), column)));
        };
        let begin = || {
            self.spawned.pop_into(0, &[&[*label], &arguments[..]].concat());
            let reuse = || {
                slot.set(self.free.get());
                self.free.set(-self.column(slot.get(), LABEL) - 2);
            };
            code.branch(self.free.get().ge(0), reuse, || {
                slot.set(self.table.len());
                self.table.push(0, &vec![code.term(0); COLUMNS.len() + remembered.len()]);
            });
        };
        code.branch(has_offer | is_ready, go_on, begin);
    }

    /// The handler that fails a replica which has ended with someone in line. For a replay it tells who remains.
    pub fn find_deadlock(&self, is_in_line: Term<'c>) -> Handler {
        let (code, turns) = (self.code, self.code.store("remaining", &[], Discipline::Turns, 1, None));
        let log = || {
            let slot = code.local(0);
            code.repeat_while(slot.get().lt(self.table.len()), turns, || {
                let (label, is_preempted) = (self.column(slot.get(), LABEL), self.column(slot.get(), LOSSES).gt(0));
                code.when(label.ge(0), || self.log_for(slot.get(), Act::Remain, -1.0, is_preempted - 1, label));
                slot.increase(1);
            });
            code.local(code.build(|graph| graph.leaf(Expr::Failure(Flaw::Deadlock), Uses::NOTHING)));
        };
        code.handler(Trigger::End, || code.when(is_in_line, log))
    }
}
