//! The statements of handlers.

use super::expr::Evaluator;
use super::fault::{Cause, Trouble};
use super::replica::Replica;
use crate::ir::{Bool, Real};
use crate::lang::model::{ExprId, Handler, Place, Statement, Trigger};

impl<'p> Replica<'p> {
    pub fn has_step_handlers(&self) -> bool {
        self.model.handlers.iter().any(|handler| matches!(handler.trigger, Trigger::Step))
    }

    /// Runs each handler whose trigger is `wanted`, in the order of the file.
    pub fn run_handlers(&self, wanted: impl Fn(&Trigger) -> bool, distance: Real<'p>) {
        for handler in self.model.handlers.iter().filter(|handler| wanted(&handler.trigger)) {
            self.run_handler(handler, distance);
        }
    }

    pub fn run_handler(&self, handler: &Handler, distance: Real<'p>) {
        self.run_block(&handler.body, distance);
    }

    fn run_block(&self, block: &[Statement], distance: Real<'p>) {
        for statement in block {
            match statement {
                Statement::Assign(stores) => self.assign(stores, distance),
                Statement::If { branches, otherwise } => self.run_branches(branches, otherwise, distance),
            }
        }
    }

    /// A chain of `else if` stays flat, since shaders may not nest deeply.
    fn run_branches(&self, branches: &[(ExprId, Vec<Statement>)], otherwise: &[Statement], distance: Real<'p>) {
        let mut undecided = self.builder.constant(true);
        for (condition, body) in branches {
            let (holds, trouble) = self.at(distance).holds(*condition);
            self.fail(trouble.only_if(undecided), distance);
            self.builder.when(undecided & holds, || self.run_block(body, distance));
            undecided = undecided & !holds;
        }
        self.builder.when(undecided, || self.run_block(otherwise, distance));
    }

    fn assign(&self, stores: &[(Place, ExprId)], distance: Real<'p>) {
        let mut point = self.at(distance);
        let mut trouble = Trouble::NONE;
        let mut writes = Vec::new();
        for (place, source) in stores {
            let value = point.value(*source);
            let (targets, bad_index) = self.targets(place, &mut point);
            trouble = trouble.or(value.trouble).or(bad_index);
            for (state, chosen) in targets {
                let unfit = self.unfit(state, *source, value.number(), self.model[*source].span);
                trouble = trouble.or(self.overwritten(state).or(unfit).only_if(chosen));
                writes.push((self.states[state], chosen, value.number()));
            }
            if let Place::Local(local) = *place {
                writes.push((self.local(local), self.builder.constant(true), value.number()));
            }
        }
        for (variable, chosen, number) in writes {
            variable.set_if(chosen, number);
        }
        self.fail(trouble, distance);
    }

    /// The states that a place may be, each with whether it is.
    fn targets(&self, place: &Place, point: &mut Evaluator<'_, 'p>) -> (Vec<(usize, Bool<'p>)>, Trouble<'p>) {
        match *place {
            Place::State(state) => (vec![(state, self.builder.constant(true))], Trouble::NONE),
            Place::Local(_) => (Vec::new(), Trouble::NONE),
            Place::Element { ref of, index } => {
                let (position, trouble) = point.index(index, of.len());
                (of.iter().zip(0..).map(|(&state, place)| (state, position.eq(place))).collect(), trouble)
            }
        }
    }

    /// Continuous states are checked only now and then, so an assignment must not cover up a NaN.
    fn overwritten(&self, state: usize) -> Trouble<'p> {
        self.model.states[state].equation.map_or(Trouble::NONE, |equation| {
            self.faults.raise(!self.states[state].get().is_finite(), Cause::SomeState, equation.span)
        })
    }
}
