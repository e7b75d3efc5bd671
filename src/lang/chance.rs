//! Which outputs hinge on a condition on the draws, so that a value which no replica gave may still come.

use super::Model;
use super::model::{AggregateKind, Binary, Expr, ExprId, Family, Place, Statement, Trigger, Unary};

/// How a value depends on the draws.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chance {
    /// It is the constant 0, or a multiple of that.
    Zero,
    None,
    Smooth,
    Conditional,
}

impl Chance {
    /// Of something that turns on a value with this dependence.
    fn decided(self) -> Self {
        if self >= Self::Smooth { Self::Conditional } else { Self::None }
    }
}

#[derive(Clone, PartialEq)]
struct Dependence {
    nodes: Vec<Chance>,
    states: Vec<Chance>,
    /// Of all that passes through locals, queues and calendars.
    records: Chance,
    /// Of the time at which the replica ends.
    end: Chance,
}

impl Model {
    /// For each output. It errs towards `true`, since it knows nothing of what cancels.
    pub(crate) fn conditional_outputs(&self) -> Vec<bool> {
        let (nodes, states) = (vec![Chance::Zero; self.nodes.len()], vec![Chance::Zero; self.states.len()]);
        let mut found = Dependence { nodes, states, records: Chance::None, end: Chance::None };
        loop {
            let before = found.clone();
            found.spread(self);
            if found == before {
                return self.outputs.iter().map(|output| found.of(output.value) == Chance::Conditional).collect();
            }
        }
    }
}

impl Dependence {
    fn of(&self, id: ExprId) -> Chance {
        self.nodes[id.0 as usize]
    }

    fn most(&self, ids: impl IntoIterator<Item = ExprId>) -> Chance {
        ids.into_iter().map(|id| self.of(id)).fold(Chance::None, Chance::max)
    }

    fn spread(&mut self, model: &Model) {
        for (index, node) in model.nodes.iter().enumerate() {
            self.nodes[index] = self.node(model, &node.expr);
        }
        for (index, state) in model.states.iter().enumerate() {
            let flow = state.equation.map(|equation| self.of(equation.derivative)).filter(|&flow| flow > Chance::Zero);
            self.raise(index, self.of(state.initial).max(flow.map_or(Chance::Zero, |flow| flow.max(self.end))));
        }
        self.end = self.end.max(self.most(model.time.iter().map(|axis| axis.length)));
        for handler in &model.handlers {
            let timing = match handler.trigger {
                Trigger::Rate(rate) if self.of(rate) == Chance::Zero => continue,
                Trigger::Rate(_) => Chance::Conditional,
                Trigger::Leap => continue,
                Trigger::Start => Chance::None,
                Trigger::Event { .. } => self.records.max(self.end).decided(),
                _ => self.most(handler.trigger.nodes()).max(self.end).decided(),
            };
            self.run(&handler.body, timing);
        }
    }

    fn raise(&mut self, state: usize, chance: Chance) {
        self.states[state] = self.states[state].max(chance);
    }

    /// Whether the statements run at all has this dependence.
    fn run(&mut self, statements: &[Statement], control: Chance) {
        for statement in statements {
            let chance = control.max(self.most(statement.own_nodes()));
            match statement {
                Statement::Assign(stores) => stores.iter().for_each(|(place, value)| match place {
                    Place::State(state) => self.raise(*state, control.max(self.of(*value))),
                    Place::Element { of, .. } => of.iter().for_each(|&state| self.raise(state, chance)),
                    Place::Local(_) => self.records = self.records.max(chance),
                }),
                Statement::If { branches, otherwise } => {
                    let bodies = branches.iter().map(|(_, body)| body).chain([otherwise]);
                    bodies.for_each(|body| self.run(body, chance.decided()));
                }
                Statement::While { body, .. } => self.run(body, chance.decided()),
                Statement::Stop => self.end = self.end.max(chance),
                Statement::Tally { .. } | Statement::Record { .. } | Statement::Log(_) | Statement::Fail { .. } => {}
                _ => self.records = self.records.max(chance),
            }
        }
    }

    fn node(&self, model: &Model, expr: &Expr) -> Chance {
        let (operands, is_zero) = (self.most(model.operands(expr)), |id| self.of(id) == Chance::Zero);
        match *expr {
            Expr::Number(0.0) => Chance::Zero,
            Expr::Varied(number) if model.varied.points.iter().all(|point| point[number] == 0.0) => Chance::Zero,
            Expr::Binary(Binary::Mul, a, b) if is_zero(a) || is_zero(b) => Chance::Zero,
            Expr::Binary(Binary::Div, a, _) if is_zero(a) => Chance::Zero,
            // A file may replace a 0.
            Expr::Input(input) => self.most([model.inputs[input].value]),
            Expr::State(state) => self.states[state],
            Expr::Past(past) => operands.max(self.of(past.of)),
            Expr::Local(_) | Expr::Field { .. } => self.records,
            Expr::Count(_) | Expr::Remaining(_) => self.records.max(self.end).decided(),
            Expr::Time | Expr::Running => self.end,
            Expr::Noise(_) => Chance::Smooth,
            Expr::Draw(ref draw) => match draw.distribution.family {
                Family::Bernoulli { p: x } | Family::Binomial { p: x, .. } | Family::Poisson { mean: x }
                    if is_zero(x) =>
                {
                    Chance::Zero
                }
                ref family if family.is_discrete() => Chance::Conditional,
                _ => operands.max(Chance::Smooth),
            },
            Expr::Aggregate(index) => match model.aggregates[index].kind {
                AggregateKind::Integral | AggregateKind::Average => operands.max(self.end),
                _ => operands.max(self.end).decided(),
            },
            Expr::Unary(Unary::Floor | Unary::Ceil | Unary::Round, _)
            | Expr::Binary(Binary::Min | Binary::Max, ..)
            | Expr::Compare(..)
            | Expr::Table(..) => operands.decided(),
            _ => operands,
        }
    }
}
