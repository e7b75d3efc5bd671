//! A *service* is a `use` whose block begins with a `wait` of a length that is known on joining the line. Whoever
//! hands on a unit then starts that wait too, which spares the next in line a turn of its own.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::code::{Term, Variable};
use super::scheduler::Scheduler;
use crate::lang::check::steps::{Step, Use};
use crate::lang::model::{Act, Expr};
use crate::lang::source::Span;

pub struct Service<'c> {
    /// The labels before its wait and after it.
    pub granted: usize,
    pub over: usize,
    pub delay: Term<'c>,
    pub span: Span,
}

pub struct Services<'c> {
    scheduler: &'c Scheduler<'c>,
    is_allowed: bool,
    /// The length of a process's next service, unless that is fixed.
    drawn: Variable<'c>,
    all: RefCell<Vec<Service<'c>>>,
}

impl<'c> Services<'c> {
    /// `is_allowed` says that no handler can put a process before those that are ready, or take their units.
    pub fn new(scheduler: &'c Scheduler<'c>, is_allowed: bool) -> Self {
        Self { scheduler, is_allowed, drawn: scheduler.code.new_local(), all: RefCell::default() }
    }

    /// The length of its wait, if it is a service.
    pub fn time_of(&self, usage: &Use) -> Option<(Term<'c>, Span)> {
        let &Step::Wait(delay, span) = usage.body.first()? else { return None };
        let delay = self.scheduler.code.term(delay);
        (self.is_allowed && usage.position.is_none() && self.is_known_early(delay)).then_some((delay, span))
    }

    /// Whether a value is the same at any time, and cannot fail a replica on behalf of one who is never served.
    fn is_known_early(&self, value: Term<'c>) -> bool {
        let (code, mut seen) = (self.scheduler.code, FxHashSet::default());
        let (mut work, graph) = (vec![code.id(value)], code.graph.borrow());
        while let Some(id) = work.pop() {
            let is_fixed = |id| graph.scalar(id).is_fixed();
            match &graph.node(id).expr {
                _ if is_fixed(id) || !seen.insert(id) => {}
                expr @ (Expr::Local(_) | Expr::Unary(..) | Expr::Binary(..)) => work.extend(expr.own_operands()),
                Expr::Draw(draw) => {
                    let mut are_fixed = true;
                    draw.distribution.map(|&argument| are_fixed &= is_fixed(argument));
                    if !are_fixed {
                        return false;
                    }
                }
                _ => return false,
            }
        }
        true
    }

    /// The running process works out the length now. Its draws do not depend on when they are made.
    pub fn draw(&self, delay: Term<'c>) -> Term<'c> {
        if delay.scalar.is_fixed() {
            return delay;
        }
        self.drawn.set(delay);
        self.drawn.get()
    }

    pub fn add(&self, service: Service<'c>) {
        self.all.borrow_mut().push(service);
    }

    /// Starts the service of the first process that is ready, if that is all that it would do. A length that
    /// is not valid is left for its own turn to report.
    pub fn begin_next(&self, remembered: &[Variable<'c>]) {
        let (scheduler, code, all) = (self.scheduler, self.scheduler.code, self.all.take());
        if all.is_empty() {
            return;
        }
        let is_next = |service: &Service| scheduler.running.label.get().eq(service.granted);
        let begin = |service: &Service<'c>| {
            code.span.set(service.span);
            scheduler.log(Act::Wait, -1.0, service.delay);
            scheduler.set_timer(service.over, service.delay, false);
            scheduler.suspend(service.over);
        };
        scheduler.with_first_ready(|| {
            scheduler.recall(remembered, self.drawn.get());
            code.when(code.any(all.iter().map(|service| is_next(service) & service.delay.ge(0))), || {
                scheduler.take_first_ready();
                scheduler.up_to_wait(|| all.iter().for_each(|service| code.when(is_next(service), || begin(service))));
            });
        });
    }
}
