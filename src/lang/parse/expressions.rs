//! Expressions, by Pratt's method.

use super::Parser;
use crate::lang::Result;
use crate::lang::lexer::Token;
use crate::lang::model::{Binary, Comparison};
use crate::lang::source::Span;
use crate::lang::syntax::{Argument, Call, Expr, ExprKind, Loop, Name, Operator, Reference};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Loosest,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
}

fn infix(token: Token) -> Option<(Operator, Level)> {
    let Token::Symbol(symbol) = token else { return None };
    let compare = |comparison| (Operator::Compare(comparison), Level::Comparison);
    Some(match symbol {
        "or" => (Operator::Or, Level::Or),
        "and" => (Operator::And, Level::And),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::LessOrEqual),
        ">" => compare(Comparison::Greater),
        ">=" => compare(Comparison::GreaterOrEqual),
        "==" => compare(Comparison::Equal),
        "!=" => compare(Comparison::NotEqual),
        "+" => (Operator::Arithmetic(Binary::Add), Level::Sum),
        "-" => (Operator::Arithmetic(Binary::Sub), Level::Sum),
        "*" => (Operator::Arithmetic(Binary::Mul), Level::Product),
        "/" => (Operator::Arithmetic(Binary::Div), Level::Product),
        "%" => (Operator::Arithmetic(Binary::Mod), Level::Product),
        "@" => (Operator::MatrixProduct, Level::Product),
        "^" => (Operator::Arithmetic(Binary::Pow), Level::Power),
        _ => return None,
    })
}

pub(super) fn is_operator(token: Token) -> bool {
    infix(token).is_some()
}

impl<'s> Parser<'s, '_> {
    pub(super) fn expression(&mut self) -> Result<Expr<'s>> {
        let expression = self.tighter_than(Level::Loosest)?;
        self.expression_end = Some(self.position);
        Ok(expression)
    }

    fn tighter_than(&mut self, floor: Level) -> Result<Expr<'s>> {
        let start = self.span();
        let mut left = self.prefixed()?;
        while let Some((_, level)) = infix(self.peek(0)).filter(|&(_, level)| level > floor) {
            let mut rest = Vec::new();
            while let Some((operator, _)) = infix(self.peek(0)).filter(|&(_, next)| next == level) {
                self.advance();
                // A power takes the powers after it into its exponent.
                let right = if level == Level::Power { self.inner(Level::Product) } else { self.tighter_than(level) };
                rest.push((operator, right?));
            }
            rest.shrink_to_fit();
            left = Expr { kind: ExprKind::Chain(Box::new(left), rest), span: self.since(start) };
        }
        Ok(left)
    }

    fn inner(&mut self, floor: Level) -> Result<Expr<'s>> {
        self.nested(|parser| parser.tighter_than(floor))
    }

    fn prefixed(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let kind = if self.eat("-") {
            ExprKind::Neg(Box::new(self.inner(Level::Product)?))
        } else if self.eat("+") {
            self.inner(Level::Product)?.kind
        } else if self.eat("not") {
            ExprKind::Not(Box::new(self.inner(Level::And)?))
        } else if self.eat("if") {
            self.nested(|parser| parser.conditional(start))?
        } else {
            let base = Expr { kind: self.primary()?, span: self.since(start) };
            let indices = self.indices()?;
            if indices.is_empty() { base.kind } else { ExprKind::Index(Box::new(base), indices) }
        };
        Ok(Expr { kind, span: self.since(start) })
    }

    fn conditional(&mut self, start: Span) -> Result<ExprKind<'s>> {
        let mut branches = Vec::new();
        loop {
            let condition = self.expression()?;
            if !self.eat_across_lines("then") {
                return Err(self.expected("`then`").help("a choice between values is `if c then a else b`"));
            }
            branches.push((condition, self.expression()?));
            if !self.eat_across_lines("else") {
                return Err(self.expected("`else`").also(start, "this needs a value for when its condition is false"));
            }
            if !self.eat("if") {
                return Ok(ExprKind::If { branches, otherwise: Box::new(self.expression()?) });
            }
        }
    }

    pub(super) fn primary(&mut self) -> Result<ExprKind<'s>> {
        let opening = self.span();
        match self.peek(0) {
            Token::Number(value) => {
                self.advance();
                Ok(ExprKind::Number(value))
            }
            Token::Name(_) if self.is(1, "(") => Ok(ExprKind::Call(Box::new(self.nested(Self::call)?))),
            Token::Name(_) => self.name_or_column(),
            Token::Quoted(text) if self.is_compared() => {
                self.advance();
                Ok(ExprKind::Text(text))
            }
            Token::Symbol("(") => self.nested(|parser| {
                parser.advance();
                let inner = parser.expression()?;
                parser.close(")", opening)?;
                Ok(inner.kind)
            }),
            Token::Symbol("[") => self.nested(|parser| parser.array(Self::expression)),
            Token::Symbol("{") => Err(self.expected("a value").help("write an array as `[1, 2, 3]`")),
            _ => Err(self.expected("a value")),
        }
    }

    /// Whether `==` or `!=` stands on either side of the next token.
    fn is_compared(&self) -> bool {
        let before = self.position.checked_sub(1).map_or(Token::End, |before| self.tokens[before].0);
        [before, self.peek(1)].iter().any(|token| matches!(token, Token::Symbol("==" | "!=")))
    }

    fn call(&mut self) -> Result<Call<'s>> {
        let function = self.name()?;
        let opening = self.advance();
        let mut arguments = Vec::new();
        while !self.is(0, ")") {
            arguments.push(self.argument()?);
            if !self.eat(",") {
                break;
            }
        }
        let filter = self.filter()?;
        self.close(")", opening)?;
        Ok(Call { function, arguments, filter, span: self.since(function.span) })
    }

    fn argument(&mut self) -> Result<Argument<'s>> {
        let name = match (self.peek(0), self.peek(1)) {
            (Token::Name(text), Token::Symbol(separator @ (":" | "="))) => {
                let name = Name { text, span: self.advance() };
                if separator == "=" {
                    let advice = format!("name an argument with a colon, as in `{text}: 1`, or compare with `==`");
                    return Err(self.expected("`:`").help(advice));
                }
                self.advance();
                Some(name)
            }
            _ => None,
        };
        let value = match self.peek(0) {
            Token::Quoted(text) if !self.is_compared() => Expr { kind: ExprKind::Text(text), span: self.advance() },
            _ => self.expression()?,
        };
        Ok(Argument { name, value })
    }

    /// The condition after `where`, if there is one.
    pub(super) fn filter(&mut self) -> Result<Option<Expr<'s>>> {
        self.eat("where").then(|| self.expression()).transpose()
    }

    pub(super) fn array(&mut self, item: fn(&mut Self) -> Result<Expr<'s>>) -> Result<ExprKind<'s>> {
        let opening = self.advance();
        let mut items = Vec::new();
        while !self.is(0, "]") {
            let item = item(self)?;
            if items.is_empty() && self.eat("for") {
                let range = self.loop_head()?;
                self.close("]", opening)?;
                return Ok(ExprKind::Comprehension(Box::new(item), Box::new(range)));
            }
            items.push(item);
            if !self.eat(",") {
                break;
            }
        }
        self.expression_end = None;
        self.close("]", opening)
            .map_err(|error| error.help("separate elements with commas, as in `[[1, 2], [3, 4]]`"))?;
        Ok(ExprKind::Array(items))
    }

    /// What follows `for`.
    pub(super) fn loop_head(&mut self) -> Result<Loop<'s>> {
        let mut head = || {
            let variable = self.name()?;
            self.range().map(|[from, to]| Loop { variable, from, to })
        };
        head().map_err(|error: crate::lang::Diagnostic| error.help("a loop is `for i in 0..n`, which leaves out `n`"))
    }

    /// `in from..to`.
    pub(super) fn range(&mut self) -> Result<[Expr<'s>; 2]> {
        self.expect("in")?;
        let from = self.tighter_than(Level::Loosest)?;
        self.expect("..")?;
        Ok([from, self.tighter_than(Level::Loosest)?])
    }

    fn index(&mut self) -> Result<Expr<'s>> {
        let form = |error: crate::lang::Diagnostic| error.help("a slice has both its ends, as in `x[1..len(x)]`");
        if self.is(0, "..") {
            return Err(form(self.expected("a value")));
        }
        let from = self.expression()?;
        if !self.eat("..") {
            return Ok(from);
        }
        let to = self.expression().map_err(form)?;
        Ok(Expr { span: from.span.to(to.span), kind: ExprKind::Slice(Box::new([from, to])) })
    }

    fn indices(&mut self) -> Result<Vec<Expr<'s>>> {
        let mut indices = Vec::new();
        while self.is(0, "[") {
            let opening = self.advance();
            indices.push(self.nested(Self::index)?);
            match self.peek(0) {
                Token::Symbol(",") => {
                    return Err(self.expected("`]`").help("index one axis at a time, as in `m[i][j]`"));
                }
                Token::Symbol(":") => {
                    return Err(self.expected("`]`").help("for a part, write `x[1..3]`, which leaves out `x[3]`"));
                }
                _ => self.close("]", opening)?,
            }
        }
        Ok(indices)
    }

    pub(super) fn reference(&mut self) -> Result<Reference<'s>> {
        let name = self.referenced_name()?;
        Ok(Reference { name, indices: self.indices()?, span: self.since(name.span) })
    }
}
