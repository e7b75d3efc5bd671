//! What a long step can pass without its error estimate noticing: a pulse in a state, or a pole.

use super::Segment;
use crate::ir::Real;
use crate::lang::model::{Binary, Expr, ExprId, Unary};
use crate::lower::expr::{Care, Evaluator, Uses, reachable};
use crate::lower::replica::Replica;

pub struct Snags<'r, 'p> {
    replica: &'r Replica<'p>,
    /// The parts of the slopes that change between events and are not latched.
    nodes: Vec<ExprId>,
}

impl<'r, 'p> Snags<'r, 'p> {
    /// After the switches in time have their latches.
    pub fn new(replica: &'r Replica<'p>) -> Self {
        let is_steady = |id| !replica.analysis.uses(id).any(Uses::FLOWING);
        let mut nodes = reachable(replica.model, replica.slope_expressions(), is_steady);
        nodes.retain(|&id| replica.latch(id).is_none());
        Self { replica, nodes }
    }

    /// The step's mean square error, made too large if the step may have hidden something. One switch shows
    /// in the slope at the end, but two may cancel.
    pub fn penalise(
        &self,
        error: Real<'p>,
        start: &mut Evaluator<'_, 'p>,
        segment: &Segment<'p>,
        span: Real<'p>,
    ) -> Real<'p> {
        /// An error that about halves the step.
        const PENALTY: f64 = 1e3;
        let (replica, builder) = (self.replica, self.replica.builder);
        let mut end = replica.trial(segment.start + segment.length, &segment.end());
        let (mut switched, mut has_pole) = (builder.constant(0.0), builder.constant(false));
        for &id in &self.nodes {
            if let Some((before, after)) = self.position(id, start).zip(self.position(id, &mut end)) {
                switched = switched + (after - before).is_finite().select((after - before).abs(), 0.0);
            }
            if let Expr::Binary(Binary::Div, _, divisor) = replica.model[id].expr
                && replica.analysis.uses(divisor).any(Uses::CONTINUOUS)
            {
                let (before, after) = (start.value(divisor).number(), end.value(divisor).number());
                has_pole = has_pole | before.min(after).lt(0.0) & before.max(after).gt(0.0);
            }
        }
        let is_long = segment.length.gt(1e-4 * span.is_finite().select(span, segment.start + 1.0));
        let hides = switched.gt(1.5) & is_long | has_pole & segment.length.gt(segment.resolution());
        (hides & error.is_finite()).select(error.max(PENALTY), error)
    }

    /// A number that changes by 1 each time that this node switches, if it is a switch.
    fn position(&self, id: ExprId, point: &mut Evaluator<'_, 'p>) -> Option<Real<'p>> {
        // A kink within a comparison, as in `abs(x - 50) < 1`, can be a whole pulse by itself.
        let kink = if self.replica.analysis.care(id) == Care::Exact { 2.0 } else { 1.0 };
        let mut number = |id| point.value(id).number();
        Some(match self.replica.model[id].expr {
            Expr::Compare(..) | Expr::Unary(Unary::Floor | Unary::Ceil | Unary::Round, _) => number(id),
            Expr::Unary(Unary::Abs, a) => number(a).lt(0.0).select(0.0, kink),
            Expr::Binary(Binary::Min | Binary::Max, a, b) => number(a).lt(number(b)).select(0.0, kink),
            Expr::Binary(Binary::Mod, a, b) => (number(a) / number(b)).floor(),
            Expr::Table(table, x) => {
                number(x);
                let (lookup, x) = point.lookup(table, x);
                lookup.piece(x).to_real()
            }
            _ => return None,
        })
    }
}
