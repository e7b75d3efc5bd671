//! Reactions become equations under `kinetics ode`, and otherwise `rate` handlers.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Checker;
use super::context::{Context, require};
use super::statements::{assign, under};
use super::value::{Scalar, Uses};
use crate::lang::model::{
    Binary, Comparison, Equation, Expr, ExprId, Handler, Kinetics, Network, Place, Reaction, Statement, Trigger, Unary,
};
use crate::lang::source::Span;
use crate::lang::syntax::{self, Participant};
use crate::lang::{Diagnostic, Result};

/// So many roundings may lie between a count and a whole number, as where it is a concentration times a volume.
const ROUNDINGS: f64 = 8.0;

/// The reactions so far.
#[derive(Default)]
pub(super) struct Declared {
    reactions: Vec<Reaction>,
    /// Each state on a side, with where it first stands.
    species: BTreeMap<usize, Span>,
}

impl<'a> Checker<'a> {
    fn kinetics(&self) -> Kinetics {
        self.tree.kinetics.map_or_else(Kinetics::default, |(kinetics, _)| kinetics)
    }

    pub(super) fn reaction(&mut self, written: &syntax::Reaction<'a>) -> Result<()> {
        self.require_time("a reaction", written.span)?;
        let (reactants, mut changes) = (self.side(&written.reactants)?, self.side(&written.products)?);
        reactants.iter().for_each(|(&state, count)| *changes.entry(state).or_default() -= count);
        let rate = if self.kinetics() == Kinetics::Ode {
            self.ruled(Context::RATE, "a rate", "finite", f64::is_finite, &written.rate)?
        } else {
            self.rate(&written.rate)?
        };
        let listed = |counts: IndexMap<_, _>| counts.into_iter().filter(|&(_, count)| count != 0.0).collect();
        let (span, reactants, changes) = (written.span, listed(reactants), listed(changes));
        self.network.reactions.push(Reaction { span, rate, reactants, changes });
        Ok(())
    }

    /// How many of each state it has.
    fn side(&mut self, participants: &[Participant<'a>]) -> Result<IndexMap<usize, f64>> {
        let mut counts = IndexMap::new();
        for Participant { count, state: written } in participants {
            self.spend(1)?;
            let count = count.as_ref().map_or(Ok(1.0), |count| self.stoichiometry(count))?;
            let states = self.states_named(written.name, "take part in a reaction")?;
            let state = self.fixed_part(states, written)?.scalar("what takes part in a reaction", written.span)?;
            let state = self.state_index(state);
            self.holds_truth[state] = false;
            self.network.species.entry(state).or_insert(written.span);
            *counts.entry(state).or_default() += count;
        }
        Ok(counts)
    }

    fn stoichiometry(&mut self, written: &syntax::Expr<'a>) -> Result<f64> {
        let what = "the count before a state";
        let count = self.constant(what, written)?;
        require(count >= 0.0, what, "0 or more", count, written.span)?;
        require(count.fract() == 0.0 || self.kinetics() == Kinetics::Ode, what, "whole", count, written.span)
            .map_err(|error| error.help("only `kinetics ode` takes parts of a molecule"))?;
        Ok(count)
    }

    /// Comes after all equations and handlers.
    pub(super) fn apply_kinetics(&mut self) -> Result<()> {
        let Declared { reactions, species } = std::mem::take(&mut self.network);
        for (&state, &span) in &species {
            let state = &self.model.states[state];
            if let Some(equation) = state.equation {
                return Err(Diagnostic::new(format!("`{}` has a `d/dt`, so no reaction can change it", state.name))
                    .at(span)
                    .also(equation.span, "its equation")
                    .help("leave it off the sides; a rate may still use it"));
            }
        }
        let Some(span) = reactions.first().map(|first| first.span) else { return Ok(()) };
        let kinetics = self.kinetics_on_clock()?;
        if kinetics == Kinetics::Ode {
            self.add_rate_equations(&reactions);
        } else {
            let body = species.keys().flat_map(|&state| self.require_whole(state)).collect();
            let firings = Vec::from_iter(reactions.iter().map(|reaction| self.firing(reaction)));
            self.model.handlers.push(Handler { trigger: Trigger::Start, span, body, is_internal: true });
            self.model.handlers.extend(firings);
        }
        self.model.network = Some(Network { kinetics, reactions, species: species.into_keys().collect() });
        self.spend(0)
    }

    /// It goes before all other handlers, so that those see the counts of their own time. That renumbers them, so
    /// this comes last.
    pub(super) fn add_leap_handler(&mut self) {
        let Some(Network { kinetics: Kinetics::Auto | Kinetics::Leap | Kinetics::Langevin, reactions, .. }) =
            &self.model.network
        else {
            return;
        };
        let span = self.tree.kinetics.map_or(reactions[0].span, |(_, written)| written);
        self.model.handlers.insert(0, Handler { trigger: Trigger::Leap, span, body: Vec::new(), is_internal: false });
    }

    /// A leap has its own times, which a fixed clock would move.
    fn kinetics_on_clock(&self) -> Result<Kinetics> {
        match (self.tree.kinetics, self.tree.clock.as_ref().filter(|clock| clock.interval.is_some())) {
            (Some((kinetics @ (Kinetics::Leap | Kinetics::Langevin), span)), Some(clock)) => {
                Err(Diagnostic::new(format!("`kinetics {}` cannot follow a fixed clock", kinetics.name()))
                    .at(span)
                    .also(clock.span, "the clock")
                    .help("leave out the clock, or write `kinetics exact`"))
            }
            (None | Some((Kinetics::Auto, _)), Some(_)) => Ok(Kinetics::Exact),
            _ => Ok(self.kinetics()),
        }
    }

    fn add_rate_equations(&mut self, reactions: &[Reaction]) {
        let mut derivatives = BTreeMap::new();
        for &Reaction { span, rate, ref changes, .. } in reactions {
            let graph = self.graph.at(span);
            let rate = graph.scalar(rate);
            for &(state, change) in changes {
                let flux = if change.abs() == 1.0 {
                    rate
                } else {
                    graph.binary(Binary::Mul, Scalar::Number(change.abs()), rate)
                };
                let (first, sum) = match derivatives.get(&state) {
                    Some(&(first, sum)) => {
                        (first, graph.binary(if change > 0.0 { Binary::Add } else { Binary::Sub }, sum, flux))
                    }
                    None => (span, if change > 0.0 { flux } else { graph.unary(Unary::Neg, flux) }),
                };
                derivatives.insert(state, (first, sum));
            }
        }
        for (state, (span, sum)) in derivatives {
            self.model.states[state].equation = Some(Equation { span, derivative: self.graph.at(span).id(sum) });
        }
    }

    fn require_whole(&mut self, state: usize) -> Vec<Statement> {
        let (name, span) = (&self.model.states[state].name, self.model.states[state].span);
        let graph = self.graph.at(span);
        let count = graph.leaf(Expr::State(state), Uses::STATE);
        let (whole, rounding) = (graph.unary(Unary::Round, count), graph.ulp_in_run(count));
        let gap = graph.binary(Binary::Sub, count, whole);
        let (gap, allowed) =
            (graph.unary(Unary::Abs, gap), graph.binary(Binary::Mul, Scalar::Number(ROUNDINGS), rounding));
        let is_whole = graph.compare(Comparison::LessOrEqual, gap, allowed);
        let is_enough = graph.compare(Comparison::GreaterOrEqual, count, Scalar::Number(0.0));
        let is_count = graph.and(is_whole, is_enough);
        let is_wrong = graph.not(is_count);
        let why = format!("`{name}` must start as a whole number, 0 or more, unless the model says `kinetics ode`");
        let check = under(Some(graph.id(is_wrong)), vec![Statement::Fail { why, span }]);
        [check, assign(vec![(Place::State(state), graph.id(whole))])].concat()
    }

    fn firing(&mut self, &Reaction { span, rate, ref reactants, ref changes }: &Reaction) -> Handler {
        let mut body = Vec::new();
        for &(state, needed) in reactants {
            if needed > 1.0 || !self.has_factor(rate, state) {
                let graph = self.graph.at(span);
                let count = graph.leaf(Expr::State(state), Uses::STATE);
                let lacks = graph.compare(Comparison::Less, count, Scalar::Number(needed));
                let why = Reaction::lacking(&self.model.states[state].name);
                body.extend(under(Some(graph.id(lacks)), vec![Statement::Fail { why, span }]));
            }
        }
        let store = |&(state, change): &(usize, f64)| {
            let graph = self.graph.at(span);
            let count = graph.leaf(Expr::State(state), Uses::STATE);
            let count = graph.binary(Binary::Add, count, Scalar::Number(change));
            (Place::State(state), graph.id(count))
        };
        body.extend(assign(changes.iter().map(store).collect()));
        Handler { trigger: Trigger::Rate(rate), span, body, is_internal: false }
    }

    /// Whether the rate is a multiple of the state, and so 0 without it.
    fn has_factor(&self, rate: ExprId, state: usize) -> bool {
        let (mut factors, mut seen) = (vec![rate], rustc_hash::FxHashSet::default());
        while let Some(factor) = factors.pop() {
            match self.graph.node(factor).expr {
                Expr::State(own) if own == state => return true,
                Expr::Binary(Binary::Mul, a, b) if seen.insert(factor) => factors.extend([a, b]),
                Expr::Binary(Binary::Div, numerator, _) => factors.push(numerator),
                _ => {}
            }
        }
        false
    }
}
