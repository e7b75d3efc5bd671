//! What a model gains when its reactions leap.

use std::collections::BTreeSet;
use std::ops::Range;

use super::extension::Extension;
use crate::lang::model::{Binary, Comparison, Expr, ExprId, Handler, Kinetics, Reaction, Trigger, leap_share};
use crate::lower::settings::Variant;

pub struct Leaping {
    /// In the order of the model's reactions.
    pub reactions: Vec<Leaper>,
    /// Where their handlers are.
    pub handlers: Range<usize>,
    /// The states that reactions have on their sides.
    pub species: Vec<usize>,
    /// Of each count, that one leap may turn over.
    pub share: f64,
    /// Whether counts are real numbers, and all reactions always leap.
    pub is_langevin: bool,
}

pub struct Leaper {
    pub reaction: Reaction,
    /// The species in its rate.
    pub read: BTreeSet<usize>,
    /// It leaps only while none of these species is scarce: those that it needs or reads, and those that it changes
    /// and any rate reads.
    pub involved: BTreeSet<usize>,
    /// A state that is 0 while the reaction fires one by one. Otherwise it is the share of a species' scale that one firing is.
    pub weight: usize,
    /// A state that holds the firings that are expected, but not yet made. It is negative if too many have been.
    pub backlog: usize,
    /// Whether its rate changes between events. The method then integrates the backlog.
    pub flows: bool,
}

impl Leaping {
    pub fn any_flows(&self) -> bool {
        self.reactions.iter().any(|leaper| leaper.flows)
    }
}

impl Extension {
    /// Silences each reaction's own handler while it leaps. `None` if they never do.
    pub(super) fn leaping(&mut self, variant: Variant) -> Option<Leaping> {
        let (share, network) = (leap_share(self.model.leap_level(variant.refinement)?), self.model.network.clone()?);
        let read_by = |reaction: &Reaction| {
            let parts = self.model.reachable([reaction.rate], |_| false).into_iter();
            let states =
                parts.filter_map(|id| if let Expr::State(state) = self.model[id].expr { Some(state) } else { None });
            BTreeSet::from_iter(states.filter(|state| network.species.binary_search(state).is_ok()))
        };
        let read = Vec::from_iter(network.reactions.iter().map(read_by));
        let read_by_any = BTreeSet::from_iter(read.iter().flatten().copied());
        // Twice what a leap is planned to hold.
        let most_backlog = if variant.finer.halves_leaps() { share } else { 2.0 * share };
        let handlers = self.model.firing_handlers();
        let leaper = |((reaction, read), handler): ((Reaction, BTreeSet<usize>), usize)| {
            let Reaction { span, rate, .. } = reaction;
            let mut involved = read.clone();
            involved.extend(reaction.reactants.iter().map(|&(state, _)| state));
            involved
                .extend(reaction.changes.iter().map(|&(state, _)| state).filter(|state| read_by_any.contains(state)));
            let weight = self.constant_state(0.0, span);
            let leaps = self.node(Expr::State(weight), span);
            self.model.handlers[handler].trigger = Trigger::Rate(self.node(Expr::If(leaps, ExprId::ZERO, rate), span));
            let flows = self.flows(rate);
            let backlog = if flows {
                self.integrated_backlog(&reaction, leaps, most_backlog)
            } else {
                self.constant_state(0.0, span)
            };
            Leaper { reaction, read, involved, weight, backlog, flows }
        };
        let reactions = network.reactions.into_iter().zip(read).zip(handlers.clone()).map(leaper).collect();
        Some(Leaping {
            reactions,
            handlers,
            species: network.species,
            share,
            is_langevin: network.kinetics == Kinetics::Langevin,
        })
    }

    /// The method finds any pulse in the rate as it integrates this. A condition then calls for a leap before its time.
    fn integrated_backlog(&mut self, &Reaction { span, rate, .. }: &Reaction, weight: ExprId, most: f64) -> usize {
        let direction = self.node(Expr::Number(self.model.direction()), span);
        let rate = self.node(Expr::Binary(Binary::Mul, direction, rate), span);
        let derivative = self.node(Expr::If(weight, rate, ExprId::ZERO), span);
        let state = self.state(ExprId::ZERO, Some(derivative), span);
        let (firings, most) = (self.node(Expr::State(state), span), self.node(Expr::Number(most), span));
        let share = self.node(Expr::Binary(Binary::Mul, weight, firings), span);
        let is_due = self.node(Expr::Compare(Comparison::GreaterOrEqual, share, most), span);
        self.model.handlers.push(Handler { trigger: Trigger::When(is_due), span, body: Vec::new(), is_internal: true });
        state
    }
}
