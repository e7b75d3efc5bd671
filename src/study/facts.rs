//! What studies ask of a model, and what a front may, which does not know its insides.

use std::path::Path;

use indexmap::IndexSet;

use super::results::TimeAxis;
use crate::lang::model::{Binary, Expr, Method, Node, Refinement, State, StateOrigin, Trigger, Unary};
use crate::lang::{Bundle, Model, ModelError, Overrides};

impl Model {
    pub(crate) fn time_axis(&self) -> Option<TimeAxis> {
        self.time.as_ref().map(|time| TimeAxis { name: time.name.clone(), unit: time.unit.clone() })
    }

    /// The start, and the last time that is traced. `None` without a trace.
    pub(crate) fn traced_span(&self) -> Option<[f64; 2]> {
        let time = self.time.as_ref()?;
        let length = self.traces.iter().filter_map(|trace| trace.times.last().copied()).reduce(f64::max)?;
        Some([time.start, time.at(length)])
    }

    pub(crate) fn param_values(&self) -> &[(String, f64)] {
        &self.params
    }

    pub(super) fn declared_states(&self) -> impl Iterator<Item = &State> {
        self.states.iter().filter(|state| state.origin == StateOrigin::Declared)
    }

    /// As they are declared: an array has one name, and a param that `--change` makes a state has none.
    pub(crate) fn state_names(&self) -> IndexSet<&str> {
        let states = self.declared_states().filter(|state| self.params.iter().all(|(param, _)| *param != state.name));
        states.filter_map(|state| state.name.split('[').next()).collect()
    }

    pub(crate) fn data_files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// The same text under other overrides. It is not read again from a file that may have been edited since.
    pub(crate) fn reread(&self, overrides: &Overrides) -> Result<Self, ModelError> {
        Bundle { file_name: self.sources.name(0).to_owned(), text: self.text().to_owned(), ..Bundle::default() }
            .parse(overrides)
    }

    /// Whether a replica depends on how many there are.
    pub(crate) fn uses_replicas(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.expr, Expr::Replicas))
    }

    /// The first use of `replica` or `replicas`, without which any replica stands for any other.
    pub(super) fn replica_node(&self) -> Option<&Node> {
        self.nodes.iter().find(|node| matches!(node.expr, Expr::Replica | Expr::Replicas))
    }

    /// The value of the time variable at this distance from the start.
    pub(super) fn time_at(&self, distance: f64) -> f64 {
        self.time.as_ref().map_or(0.0, |time| time.at(distance))
    }

    pub(super) fn method_under(&self, refinement: Refinement) -> Option<Method> {
        self.method().map(|method| method.refined(refinement))
    }

    pub(super) fn has_fixed_step(&self) -> bool {
        self.integrates() && matches!(self.method(), Some(Method::Fixed { .. }))
    }

    pub(super) fn is_adaptive(&self) -> bool {
        self.integrates() && !self.has_fixed_step()
    }

    /// Whether the study chooses its tolerance or its step.
    pub(super) fn has_open_method(&self) -> bool {
        self.integrates() && self.time.as_ref().is_some_and(|time| time.is_open)
    }

    /// Whether its noise follows other paths in a study of another size.
    pub(crate) fn has_open_step(&self) -> bool {
        self.has_open_method() && self.has_fixed_step()
    }

    /// Whether its reactions may leap, and then by as much as suits the size of the study.
    pub(crate) fn may_leap(&self) -> bool {
        self.leap_level(Refinement { leaps: Some(0), ..Refinement::default() }).is_some()
    }

    /// Whether any part of any of its equations passes the test.
    fn equations_hold(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let derivatives = self.states.iter().filter_map(|state| Some(state.equation?.derivative));
        self.reachable(derivatives, |_| false).into_iter().any(|id| test(&self[id].expr))
    }

    /// Whether the time itself is in any of its equations.
    pub(super) fn is_forced(&self) -> bool {
        self.equations_hold(|expr| matches!(expr, Expr::Time))
    }

    /// Whether nothing in its run jumps or bends, so that a method has its full order.
    pub(super) fn is_smooth(&self) -> bool {
        let is_rough = |expr: &Expr| {
            matches!(
                expr,
                Expr::Compare(..)
                    | Expr::Table(..)
                    | Expr::Past(_)
                    | Expr::Unary(Unary::Abs | Unary::Sqrt | Unary::Floor, _)
                    | Expr::Binary(Binary::Min | Binary::Max | Binary::Mod, ..)
            )
        };
        self.handlers.is_empty() && self.aggregates.is_empty() && !self.equations_hold(is_rough)
    }

    /// Whether any result depends on the step, the tolerance, the leaps or the clock's interval.
    pub(super) fn is_refinable(&self, refinement: Refinement) -> bool {
        self.has_steps(refinement) || self.has_fixed_clock()
    }

    /// Leaps count as steps.
    pub(super) fn has_steps(&self, refinement: Refinement) -> bool {
        self.integrates() || self.leap_level(refinement).is_some()
    }

    pub(super) fn is_random(&self) -> bool {
        self.has_rates() || self.nodes.iter().any(|node| matches!(node.expr, Expr::Draw(_) | Expr::Noise(_)))
    }

    fn has_rates(&self) -> bool {
        self.handlers.iter().any(|handler| matches!(handler.trigger, Trigger::Rate(_)))
    }

    pub(super) fn integrates(&self) -> bool {
        // A rate that varies between events is integrated too.
        self.method().is_some()
            && (self.states.iter().any(|state| state.equation.is_some())
                || !self.aggregates.is_empty()
                || self.has_rates())
    }
}
