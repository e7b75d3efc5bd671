//! The statements that ask for results, each after its keyword.

use super::Parser;
use super::expressions::is_operator;
use crate::lang::lexer::Token;
use crate::lang::model::Kernel;
use crate::lang::source::Span;
use crate::lang::syntax::{Density, Hypothesis, Observed, Reference, Regression, Role, Test, Trace, TraceTimes};
use crate::lang::{Diagnostic, Result};

const KERNELS: [(&str, Kernel); 3] =
    [("parzen", Kernel::Parzen), ("triangle", Kernel::Triangle), ("rect", Kernel::Rect)];

impl<'s> Parser<'s, '_> {
    pub(super) fn output(&mut self) -> Result<()> {
        let items = self.list(Self::observed)?;
        self.tree.outputs.extend(items);
        Ok(())
    }

    fn observed(&mut self) -> Result<Observed<'s>> {
        let value = if self.is(1, "=") {
            let name = self.value(Role::Result)?;
            Reference { name, indices: Vec::new(), span: name.span }
        } else {
            self.result_name()?
        };
        Ok(Observed { value, filter: self.filter()? })
    }

    /// A reference, with a helpful error for the expression that is often written in its place.
    fn result_name(&mut self) -> Result<Reference<'s>> {
        let start = self.position;
        if !matches!(self.peek(0), Token::Number(_) | Token::Symbol("(" | "[" | "-" | "if" | "not")) {
            let reference = self.reference()?;
            if !is_operator(self.peek(0)) && !self.is(0, "(") {
                return Ok(reference);
            }
        }
        self.position = start;
        let span = self.expression()?.span;
        let advice = "name it first, as in `output total = x + y`, and use that name";
        Err(Diagnostic::new("a result needs a name").label(span, "this has none").help(advice))
    }

    pub(super) fn trace(&mut self, keyword: Span) -> Result<()> {
        let mut items = self.list(Self::observed)?;
        let (mut against, mut times, mut filter) = (None, None, None);
        while !self.is_at_statement_end() {
            match self.keyword("an option of `trace`", ["against", "every", "at", "where"])? {
                "against" => self.option(&mut against, Self::observed)?,
                "every" => self.option(&mut times, |parser| parser.expression().map(TraceTimes::Every))?,
                "at" => self.option(&mut times, |parser| parser.list(Self::expression).map(TraceTimes::At))?,
                _ => self.option(&mut filter, Self::expression)?,
            }
        }
        // A mean trajectory must average both of its coordinates over the same replicas.
        let shared = filter.or_else(|| against.as_ref()?.filter.clone());
        for item in items.iter_mut().chain(&mut against).filter(|item| item.filter.is_none()) {
            item.filter.clone_from(&shared);
        }
        let times = times.unwrap_or(TraceTimes::Default);
        self.tree.traces.push(Trace { items, against, times, span: self.since(keyword) });
        Ok(())
    }

    pub(super) fn quantiles(&mut self) -> Result<()> {
        let percentiles = self.list(Self::expression)?;
        self.tree.quantiles.extend(percentiles);
        Ok(())
    }

    pub(super) fn density(&mut self, keyword: Span) -> Result<()> {
        let of = self.list(Self::result_name)?;
        let (mut kernel, mut width, mut range, mut points) = (None, None, None, None);
        while !self.is_at_statement_end() {
            match self.keyword("an option of `density`", ["kernel", "width", "from", "points"])? {
                "kernel" => self.option(&mut kernel, |parser| parser.choice("a kernel", &KERNELS))?,
                "width" => self.option(&mut width, Self::expression)?,
                "points" => self.option(&mut points, Self::expression)?,
                _ => self.option(&mut range, |parser| {
                    let from = parser.expression()?;
                    parser.expression_end = None;
                    parser.expect("to")?;
                    Ok((from, parser.expression()?))
                })?,
            }
        }
        self.tree.densities.push(Density { of, kernel, width, range, points, span: self.since(keyword) });
        Ok(())
    }

    pub(super) fn regression(&mut self, keyword: Span) -> Result<()> {
        let response = self.result_name()?;
        self.expect("on").map_err(|error| error.help("write `regress y on a, b`"))?;
        let predictors = self.list(Self::result_name)?;
        self.tree.regressions.push(Regression { response, predictors, span: self.since(keyword) });
        Ok(())
    }

    pub(super) fn test(&mut self) -> Result<()> {
        let of = self.result_name()?;
        let hypothesis = match self.keyword("a kind of test", ["mean", "fits"])? {
            "mean" => Hypothesis::Mean(self.expression()?),
            _ => Hypothesis::Fits(self.expression()?),
        };
        self.tree.tests.push(Test { of, hypothesis });
        Ok(())
    }

    fn keyword<const N: usize>(&mut self, what: &str, words: [&'static str; N]) -> Result<&'static str> {
        self.choice(what, &words.map(|word| (word, word)))
    }
}
