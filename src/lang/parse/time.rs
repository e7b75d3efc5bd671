//! The time axis, the method and the clock, each after its keyword.

use super::Parser;
use crate::lang::lexer::Token;
use crate::lang::model::{Scheme, Solver};
use crate::lang::source::Span;
use crate::lang::syntax::{Clock, Method, Name, Stepping, Time};
use crate::lang::wording::twice;
use crate::lang::{Diagnostic, Result};

#[derive(Clone, Copy)]
enum Kind {
    Fixed(Scheme),
    Adaptive(Solver),
}

fn methods() -> Vec<(&'static str, Kind)> {
    let adaptive = Solver::all().map(|solver| (solver.name(), Kind::Adaptive(solver)));
    adaptive.chain(Scheme::all().map(|scheme| (scheme.name(), Kind::Fixed(scheme)))).collect()
}

impl Parser<'_, '_> {
    pub(super) fn time(&mut self, keyword: Span) -> Result<()> {
        let name = self.is(1, "=").then(|| self.name()).transpose()?;
        self.eat("=");
        let start = self.expression()?;
        let is_duration = self.eat("for");
        if !is_duration && !self.eat("to") {
            self.expression_end = None;
            return Err(self.expected("`to` or `for`").help("write `time 0 to 50`, or `time 1990 for 35`"));
        }
        let extent = self.expression()?;
        let unit = match self.peek(0) {
            Token::Quoted(unit) => Some(unit),
            Token::Name(word) => {
                self.expression_end = None;
                let advice = format!("put a unit in quotes, as in `\"{word}\"`; a step belongs in `method rk4 dt 0.1`");
                return Err(self.expected("the end of the statement").help(advice));
            }
            _ => None,
        };
        self.position += usize::from(unit.is_some());
        let span = self.since(keyword);
        let earlier = self.tree.time.replace(Time { name, start, extent, is_duration, unit, span });
        self.only_one("time", earlier.map(|time| time.span), span)
    }

    pub(super) fn method(&mut self, keyword: Span) -> Result<()> {
        let name = Name { text: self.sources.snippet(self.span()), span: self.span() };
        let stepping = match self.choice("a method", &methods())? {
            Kind::Fixed(scheme) => {
                if !self.eat("dt") || self.is(0, "=") {
                    let error = Diagnostic::new(format!("`{}` needs the length of its step", name.text));
                    return Err(error.at(self.since(name.span)).help(format!("write `method {} dt 0.01`", name.text)));
                }
                Stepping::Fixed { scheme, dt: self.expression()? }
            }
            Kind::Adaptive(solver) => {
                let mut options = [None, None, None];
                while !self.is_at_statement_end() {
                    let what = format!("an option of `{}`", name.text);
                    let option = self.choice(&what, &[("rtol", 0), ("atol", 1), ("dtmax", 2)])?;
                    self.option(&mut options[option], Self::expression)?;
                }
                let [rtol, atol, dtmax] = options;
                Stepping::Adaptive { solver, rtol, atol, dtmax }
            }
        };
        self.expression_end = None;
        let span = self.since(keyword);
        let earlier = self.tree.method.replace(Method { name, stepping, span });
        self.only_one("method", earlier.map(|method| method.span), span)
    }

    pub(super) fn clock(&mut self, keyword: Span) -> Result<()> {
        let form = |error: Diagnostic| error.help("`clock fixed 0.5` groups the events of each interval of 0.5");
        let is_fixed = self.choice("a clock", &[("next", false), ("fixed", true)])?;
        let interval = is_fixed.then(|| self.expression()).transpose().map_err(form)?;
        let span = self.since(keyword);
        let earlier = self.tree.clock.replace(Clock { interval, span });
        self.only_one("clock", earlier.map(|clock| clock.span), span)
    }

    /// Refuses a second statement of a kind in the model's files, or in one option. One from a later option replaces the first.
    pub(super) fn only_one(&self, keyword: &str, earlier: Option<Span>, span: Span) -> Result<()> {
        match earlier {
            Some(first) if self.sources.root(first.source) == self.sources.root(span.source) => {
                Err(twice(format!("a model has only one `{keyword}`"), first, span).help("remove one of the two"))
            }
            _ => Ok(()),
        }
    }
}
