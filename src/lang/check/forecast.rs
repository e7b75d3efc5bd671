//! The least work that evaluating a piece of syntax takes, so that a model far past the limit is refused at once.
//! Whatever a constant may skip, and each loop whose length is not plain to see, counts as nothing.

use super::scope::Scope;
use super::{Checker, fold};
use crate::lang::limits::ELEMENTS;
use crate::lang::syntax::{Definition, Dynamic, Expr, ExprKind, Loop, Meaning, Name, Operator, Statement, Trigger};

pub(super) struct Forecast<'c, 'a> {
    checker: &'c Checker<'a>,
    /// The names that hide params.
    locals: Scope<'a, ()>,
}

impl<'c, 'a> Forecast<'c, 'a> {
    pub fn new(checker: &'c Checker<'a>) -> Self {
        Self { checker, locals: Scope::default() }
    }

    /// For a function, the work of one call.
    pub fn definition(mut self, definition: &Definition<'a>) -> f64 {
        match &definition.meaning {
            Meaning::Value(_, value) | Meaning::Resource(value) => self.expression(value),
            Meaning::Function(function) => {
                function.parameters.iter().for_each(|parameter| self.locals.bind(parameter, ()));
                self.expression(&function.body)
            }
            _ => 0.0,
        }
    }

    pub fn dynamic(&mut self, dynamic: &Dynamic<'a>) -> f64 {
        match dynamic {
            Dynamic::Equation { derivative, .. } => 1.0 + self.expression(derivative),
            Dynamic::Handler { trigger: Trigger::Event(_, fields), body, .. }
            | Dynamic::Process { arguments: fields, body, .. } => 1.0 + self.block(fields, body),
            Dynamic::Handler { body, .. } => 1.0 + self.block(&[], body),
            Dynamic::Reaction(reaction) => 1.0 + self.expression(&reaction.rate),
            Dynamic::For(head, body) => self.repeated(head, |this| body.iter().map(|it| this.dynamic(it)).sum()),
        }
    }

    fn block(&mut self, fields: &[Name<'a>], statements: &[Statement<'a>]) -> f64 {
        let (mark, mut work) = (self.locals.mark(), 0.0);
        fields.iter().for_each(|field| self.locals.bind(field.text, ()));
        for statement in statements {
            work += 1.0;
            match statement {
                Statement::If { .. } | Statement::While(..) => {}
                Statement::Use(usage) => work += self.block(usage.position.as_slice(), &usage.body),
                Statement::For(head, body) => work += self.repeated(head, |this| this.block(&[], body)),
                _ => work += self.all(statement.own_expressions()),
            }
            if let Statement::Let { names, .. } = statement {
                names.iter().for_each(|name| self.locals.bind(name.text, ()));
            }
        }
        self.locals.unbind(mark);
        work
    }

    fn expression(&mut self, expression: &Expr<'a>) -> f64 {
        match &expression.kind {
            ExprKind::Number(_) | ExprKind::Text(_) | ExprKind::Name(_) | ExprKind::Column(_) => 0.0,
            ExprKind::Neg(x) | ExprKind::Not(x) | ExprKind::Index(x, _) => 1.0 + self.expression(x),
            ExprKind::Chain(first, rest) => {
                let certain = rest.iter().take_while(|(operator, _)| matches!(operator, Operator::Arithmetic(_)));
                self.expression(first) + certain.map(|(_, x)| 1.0 + self.expression(x)).sum::<f64>()
            }
            ExprKind::Call(call) => {
                let own = self.checker.names.get(call.function.text);
                let body = own.map_or(0.0, |(definition, _)| self.checker.call_work[definition]);
                1.0 + body + self.all(call.arguments.iter().map(|argument| &argument.value))
            }
            ExprKind::Array(items) => self.all(items),
            // The limit on elements stops an array of arrays, and says more.
            ExprKind::Comprehension(item, _) if matches!(item.kind, ExprKind::Comprehension(..)) => 0.0,
            ExprKind::Comprehension(item, head) => self.repeated(head, |this| this.expression(item)),
            ExprKind::Let(lets, value) => {
                let (mark, mut work) = (self.locals.mark(), 0.0);
                for (names, value) in lets {
                    work += self.expression(value);
                    names.iter().for_each(|name| self.locals.bind(name.text, ()));
                }
                work += self.expression(value);
                self.locals.unbind(mark);
                work
            }
            ExprKind::If { .. } | ExprKind::Slice(_) | ExprKind::Replaced(_) => 0.0,
        }
    }

    fn all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'a>>) -> f64
    where
        'a: 'e,
    {
        expressions.into_iter().map(|expression| self.expression(expression)).sum()
    }

    fn repeated(&mut self, head: &Loop<'a>, body: impl FnOnce(&mut Self) -> f64) -> f64 {
        let turns = self.number(&head.to).zip(self.number(&head.from)).map(|(to, from)| to - from);
        let Some(turns) = turns.filter(|turns| (1.0..=ELEMENTS.most as f64).contains(turns)) else { return 0.0 };
        let mark = self.locals.mark();
        self.locals.bind(head.variable.text, ());
        let turn = body(self).max(1.0);
        self.locals.unbind(mark);
        turns.floor() * turn
    }

    /// The value of plain arithmetic on numbers and params.
    fn number(&self, expression: &Expr<'a>) -> Option<f64> {
        match &expression.kind {
            ExprKind::Number(x) => Some(*x),
            ExprKind::Name(name) if self.locals.get(name.text).is_none() => {
                self.checker.graph.varied.present(self.checker.declared(name.text)?.as_scalar()?).constant()
            }
            ExprKind::Chain(first, rest) => rest.iter().try_fold(self.number(first)?, |left, (operator, right)| {
                let Operator::Arithmetic(function) = *operator else { return None };
                Some(fold::binary(function, left, self.number(right)?))
            }),
            _ => None,
        }
    }
}
