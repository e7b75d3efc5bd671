//! Tokens to a syntax [`Tree`]. This file holds the cursor that the parts of the grammar share.

mod data;
mod declarations;
mod expressions;
mod handlers;
mod overrides;
mod processes;
mod reactions;
mod results;
mod tables;
mod time;

use super::Result;
use super::diagnostic::Diagnostic;
use super::lexer::{self, RESERVED, Token};
use super::limits::NESTING;
use super::source::{Origin, Sources, Span};
use super::syntax::{Loop, Name, Tree};

/// Adds what one source says to the tree.
pub(super) fn read<'s>(tree: &mut Tree<'s>, sources: &'s Sources, source: u32) -> Result<()> {
    let tokens = lexer::tokens(source, sources.text(source))?;
    let mut parser = Parser { tree, sources, tokens, position: 0, depth: 0, expression_end: None, loops: Vec::new() };
    match sources.origin(source) {
        Origin::File | Origin::Imported | Origin::With | Origin::Included(_) => parser.declarations(),
        Origin::Set => parser.set(),
        Origin::Change => parser.change(),
    }
}

struct Parser<'s, 't> {
    tree: &'t mut Tree<'s>,
    sources: &'s Sources,
    tokens: Vec<(Token<'s>, Span)>,
    position: usize,
    depth: usize,
    /// The position after the latest expression, where a stray token is likely a slip in that expression.
    expression_end: Option<usize>,
    /// The loops around the present declaration, outermost first.
    loops: Vec<Loop<'s>>,
}

impl<'s> Parser<'s, '_> {
    fn peek(&self, ahead: usize) -> Token<'s> {
        self.tokens.get(self.position + ahead).map_or(Token::End, |&(token, _)| token)
    }

    fn span(&self) -> Span {
        self.tokens[self.position].1
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position - 1].1)
    }

    fn advance(&mut self) -> Span {
        let span = self.span();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        span
    }

    /// Whether the token so far ahead is this symbol or keyword.
    fn is(&self, ahead: usize, word: &str) -> bool {
        matches!(self.peek(ahead), Token::Symbol(text) | Token::Name(text) if text == word)
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.is(0, word);
        self.position += usize::from(found);
        found
    }

    /// Takes a symbol that cannot start a statement, even from a later line.
    fn eat_across_lines(&mut self, word: &str) -> bool {
        let ahead = (0..).take_while(|&ahead| self.peek(ahead) == Token::LineEnd).count();
        let found = self.is(ahead, word);
        if found {
            self.position += ahead + 1;
        }
        found
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn close(&mut self, closing: &str, opening: Span) -> Result<()> {
        self.expect(closing).map_err(|error| error.also(opening, "this is still open"))
    }

    fn name(&mut self) -> Result<Name<'s>> {
        match self.peek(0) {
            Token::Name(text) => Ok(Name { text, span: self.advance() }),
            Token::Symbol(word) if RESERVED.contains(&word) => {
                Err(Diagnostic::new(format!("`{word}` is reserved")).at(self.span()).help("choose another name"))
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// A text in quotes. The span covers them too.
    fn quoted(&mut self) -> Result<Name<'s>> {
        match self.peek(0) {
            Token::Quoted(text) => Ok(Name { text, span: self.advance() }),
            _ => Err(self.expected("a text in quotes")),
        }
    }

    /// One of a fixed set of words, such as the names of the methods.
    fn choice<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        if let Some(&(_, choice)) = choices.iter().find(|(word, _)| self.is(0, word)) {
            self.advance();
            return Ok(choice);
        }
        let words = || choices.iter().map(|&(word, _)| word);
        let error = match self.peek(0) {
            Token::Name(name) => {
                Diagnostic::new(format!("`{name}` is not {what}")).at(self.span()).suggest(name, words())
            }
            _ => self.expected(what),
        };
        Err(error.help(format!("write {}", super::wording::list(words(), "or"))))
    }

    /// One or more items with commas between them.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in parentheses, which may be empty or left out.
    fn parenthesised<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let opening = self.span();
        if !self.eat("(") || self.eat(")") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.close(")", opening).map(|()| items)
    }

    /// Reads an option after its keyword, which has just been taken.
    fn option<T>(&mut self, slot: &mut Option<T>, value: impl FnOnce(&mut Self) -> Result<T>) -> Result<()> {
        if slot.is_some() {
            let keyword = self.tokens[self.position - 1].1;
            let headline = format!("`{}` repeats what this statement has said", self.sources.snippet(keyword));
            return Err(Diagnostic::new(headline).at(keyword).help("keep one of the two"));
        }
        *slot = Some(value(self)?);
        Ok(())
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == NESTING.most {
            return Err(NESTING.passed().at(self.span()).help("move an inner part into a formula of its own"));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Statements up to a closing brace or the end of the text, which is left.
    fn statements(&mut self, mut statement: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            while matches!(self.peek(0), Token::LineEnd | Token::Symbol(";")) {
                self.advance();
            }
            if matches!(self.peek(0), Token::End | Token::Symbol("}")) {
                return Ok(());
            }
            statement(self)?;
            let ends_in_brace = self.tokens[self.position - 1].0 == Token::Symbol("}");
            if !self.is_at_statement_end() && !ends_in_brace {
                return Err(self.expected("the end of the statement"));
            }
        }
    }

    fn is_at_statement_end(&self) -> bool {
        matches!(self.peek(0), Token::LineEnd | Token::End | Token::Symbol(";" | "}"))
    }

    fn block(&mut self, statement: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if !self.eat_across_lines("{") {
            return Err(self.expected("`{`"));
        }
        let opening = self.tokens[self.position - 1].1;
        self.nested(|parser| parser.statements(statement))?;
        self.close("}", opening)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.peek(0) {
            Token::LineEnd => "the end of the line".to_owned(),
            Token::End => "the end of the text".to_owned(),
            _ => format!("`{}`", self.sources.snippet(self.span())),
        };
        let span =
            if self.peek(0) == Token::LineEnd { Span { end: self.span().start, ..self.span() } } else { self.span() };
        let error = Diagnostic::new(format!("expected {what}, but found {found}")).at(span);
        match self.likely_slip() {
            Some(advice) => error.help(advice),
            None => error,
        }
    }

    /// What the writer probably meant by a token that follows a complete expression on its line.
    fn likely_slip(&self) -> Option<&'static str> {
        if self.expression_end != Some(self.position)
            || self.sources.line(self.tokens[self.position - 1].1) != self.sources.line(self.span())
        {
            return None;
        }
        Some(match self.peek(0) {
            Token::Symbol("=") => "to compare, write `==`",
            Token::Symbol("if") => "to choose between values, write `if c then a else b`",
            Token::Symbol("for") => "make an array in square brackets, as in `sum([x[i] for i in 0..n])`",
            Token::Symbol("..") => "a range belongs to a `for` or a slice, as in `[2 * i for i in 0..n]` or `x[0..n]`",
            Token::Name("where") => "this takes no `where`; in a handler, write `if c { … }`",
            Token::Name("by") => "only an `output`, a `trace` and a `tally` have groups; other results follow theirs",
            Token::Name("within") => "only `use` has `within`; write `let due = t + 3; wait until c or t >= due`",
            Token::Name("mod") => "for a remainder, write `%`",
            Token::Name("elif" | "elseif") => "write `else if`",
            Token::Name(_) if self.is(1, "=") => "separate declarations with a comma, and statements with `;`",
            Token::Name(_) | Token::Number(_) | Token::Symbol("(") => "to multiply, write `*` between the two",
            _ => return None,
        })
    }
}
