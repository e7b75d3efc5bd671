//! `reaction` and `kinetics`.

use super::Parser;
use crate::lang::lexer::Token;
use crate::lang::model::Kinetics;
use crate::lang::source::Span;
use crate::lang::syntax::{Dynamic, Expr, Participant, Reaction};
use crate::lang::{Diagnostic, Result};

impl<'s> Parser<'s, '_> {
    pub(super) fn reaction(&mut self) -> Result<Dynamic<'s>> {
        let form = |error: Diagnostic| error.help("a reaction is `reaction A + 2 B -> C rate k * A * B^2`");
        let start = self.advance();
        let reactants = if self.is(0, "->") { Vec::new() } else { self.side().map_err(form)? };
        if self.is(0, "<") && self.is(1, "->") || self.is(0, "<=") && self.is(1, ">") {
            let error = Diagnostic::new("a reaction goes one way").at(self.span());
            return Err(error.help("write one `reaction` for each direction, each with its own rate"));
        }
        self.expect("->").map_err(form)?;
        let products = if self.is_at_rate() { Vec::new() } else { self.side().map_err(form)? };
        let span = self.since(start);
        self.expect("rate").map_err(form)?;
        Ok(Dynamic::Reaction(Reaction { reactants, products, rate: self.expression()?, span }))
    }

    /// Whether `rate` is the keyword here, and not a product of that name.
    fn is_at_rate(&self) -> bool {
        let precedes_keyword = self.is(1, "rate") && matches!(self.peek(2), Token::Name(_) | Token::Number(_));
        self.is(0, "rate") && !precedes_keyword
    }

    fn side(&mut self) -> Result<Vec<Participant<'s>>> {
        let mut side = vec![self.participant()?];
        while self.eat("+") {
            side.push(self.participant()?);
        }
        Ok(side)
    }

    fn participant(&mut self) -> Result<Participant<'s>> {
        let start = self.span();
        let has_count = match (self.peek(0), self.peek(1)) {
            (Token::Name(_), Token::Name(next)) => next != "rate",
            (first, _) => matches!(first, Token::Number(_) | Token::Symbol("(")),
        };
        if self.peek(0) == Token::Number(0.0) && (self.is(1, "->") || self.is(1, "rate")) {
            return Err(self.expected("a state").help("for nothing, leave the side empty: `reaction X -> rate k * X`"));
        }
        let count = has_count.then(|| self.primary()).transpose()?.map(|kind| Expr { kind, span: self.since(start) });
        Ok(Participant { count, state: self.reference()? })
    }

    pub(super) fn kinetics(&mut self, keyword: Span) -> Result<()> {
        let kinetics = self.choice("a kind of kinetics", &Kinetics::ALL.map(|it| (it.name(), it)))?;
        let span = self.since(keyword);
        let earlier = self.tree.kinetics.replace((kinetics, span));
        self.only_one("kinetics", earlier.map(|(_, span)| span), span)
    }
}
