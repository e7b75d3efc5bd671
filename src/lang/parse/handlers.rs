//! Handlers, and the statements inside them.

use super::Parser;
use crate::lang::Result;
use crate::lang::lexer::Token;
use crate::lang::model::Binary;
use crate::lang::syntax::{Dynamic, Statement, Trigger};
use crate::lang::wording::unsupported;

const ASSIGNMENTS: [(&str, Option<Binary>); 5] = [
    ("=", None),
    ("+=", Some(Binary::Add)),
    ("-=", Some(Binary::Sub)),
    ("*=", Some(Binary::Mul)),
    ("/=", Some(Binary::Div)),
];

const UNSUPPORTED: [&str; 7] = ["schedule", "cancel", "push", "remove", "tally", "stop", "fail"];

impl<'s> Parser<'s, '_> {
    pub(super) fn handler(&mut self) -> Result<Dynamic<'s>> {
        let keyword = self.name()?;
        let trigger = match keyword.text {
            "start" => Trigger::Start,
            "step" => Trigger::Step,
            _ => Trigger::At(self.list(Self::expression)?),
        };
        let span = self.since(keyword.span);
        Ok(Dynamic::Handler { trigger, body: self.body()?, span })
    }

    fn body(&mut self) -> Result<Vec<Statement<'s>>> {
        let mut body = Vec::new();
        self.block(|parser| parser.statement().map(|statement| body.push(statement)))?;
        Ok(body)
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        let is_assignment = self.is(1, "[") || ASSIGNMENTS.iter().any(|(symbol, _)| self.is(1, symbol));
        match self.peek(0) {
            Token::Name(_) if is_assignment => self.assignment(),
            Token::Name("let") => {
                self.advance();
                let name = self.name()?;
                self.expect("=")?;
                Ok(Statement::Let(name, self.expression()?))
            }
            Token::Symbol("if") => self.branches(),
            Token::Symbol("for") => {
                self.advance();
                Ok(Statement::For(self.loop_head()?, self.body()?))
            }
            Token::Name(keyword) if UNSUPPORTED.contains(&keyword) => Err(unsupported(keyword, self.span())),
            Token::Name("elif" | "elseif") => Err(self.expected("a statement").help("write `else if`")),
            Token::Name(_) => Err(self
                .expected("an assignment, `let`, `if` or `for`")
                .help("a handler holds statements such as `x += 1`; declarations and `d/dt` go outside its braces")),
            _ => Err(self.not_a_statement()),
        }
    }

    fn assignment(&mut self) -> Result<Statement<'s>> {
        let target = self.reference()?;
        let operator = self.choice("an assignment", &ASSIGNMENTS)?;
        Ok(Statement::Assign { target, operator, value: self.expression()? })
    }

    fn branches(&mut self) -> Result<Statement<'s>> {
        let mut branches = Vec::new();
        while self.eat("if") {
            let condition = self.expression()?;
            if self.is(0, "then") {
                return Err(self.expected("`{`").help("write `if c { x = 1 }`, or `x = if c then 1 else x`"));
            }
            branches.push((condition, self.body()?));
            if !self.eat_across_lines("else") {
                return Ok(Statement::If { branches, otherwise: Vec::new() });
            }
        }
        Ok(Statement::If { branches, otherwise: self.body()? })
    }
}
