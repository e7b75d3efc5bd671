//! Text to tokens. What editors and papers leave behind is read as meant, and lines that go on are joined.

use super::Result;
use super::diagnostic::Diagnostic;
use super::source::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Number(f64),
    Name(&'s str),
    /// Without its quotes.
    Quoted(&'s str),
    /// `.X` or `."X"` right after a name, without the dot and the quotes.
    Column(&'s str),
    /// Punctuation, an operator or a reserved word, in its plain spelling.
    Symbol(&'static str),
    LineEnd,
    End,
}

pub(super) const RESERVED: [&str; 8] = ["if", "then", "else", "and", "or", "not", "for", "in"];

/// Longer ones come first.
const SYMBOLS: [&str; 29] = [
    "->", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=", "..", "<", ">", "=", "+", "-", "*", "/", "%", "^", "(", ")",
    "[", "]", "{", "}", ",", ";", ":", "@",
];

const TYPESET: [(&str, &str); 13] = [
    ("→", "->"),
    ("−=", "-="),
    ("−", "-"),
    ("–", "-"),
    ("‑", "-"),
    ("×", "*"),
    ("·", "*"),
    ("⋅", "*"),
    ("∗", "*"),
    ("÷", "/"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
];

/// Other languages' operators, each with ours. None can be a part of a valid model.
const FOREIGN: [(&str, &str); 13] = [
    ("**", "write `^` for a power, as in `x^2`"),
    ("&&", "write `and`"),
    ("||", "write `or`"),
    ("===", "write `==`"),
    ("~=", "write `!=`"),
    ("<>", "write `!=`"),
    ("=<", "write `<=`"),
    ("=>", "write `>=`"),
    (":=", "write `=`"),
    ("..=", "a range leaves out its end, so write `0..n + 1` to include `n`"),
    ("++", "write `+= 1`"),
    ("//", "start a comment with `#`, or write `floor(a / b)` to divide and round down"),
    ("/*", "start a comment with `#`"),
];

/// The tokens of one source. The last is [`Token::End`].
pub(super) fn tokens(source: u32, text: &str) -> Result<Vec<(Token<'_>, Span)>> {
    let mut lexer = Lexer { source, text, position: 0, open_brackets: 0, tokens: Vec::new() };
    loop {
        lexer.skip_while(is_space);
        if lexer.rest().starts_with('#') {
            lexer.skip_while(|c| !is_line_end(c));
        }
        let start = lexer.position;
        let Some(first) = lexer.rest().chars().next() else { break };
        let token = lexer.token(first)?;
        if token != Token::LineEnd || !lexer.line_goes_on() {
            lexer.tokens.push((token, lexer.since(start)));
        }
    }
    // The end is shown right after the last thing written, not on a blank line below it.
    let end = lexer.tokens.iter().rfind(|(token, _)| *token != Token::LineEnd).map_or(0, |(_, span)| span.end);
    lexer.tokens.push((Token::End, Span { source, start: end, end }));
    Ok(lexer.tokens)
}

struct Lexer<'s> {
    source: u32,
    text: &'s str,
    position: usize,
    open_brackets: usize,
    tokens: Vec<(Token<'s>, Span)>,
}

impl<'s> Lexer<'s> {
    fn rest(&self) -> &'s str {
        &self.text[self.position..]
    }

    fn since(&self, start: usize) -> Span {
        Span { source: self.source, start: start as u32, end: self.position as u32 }
    }

    fn take(&mut self, bytes: usize) -> Span {
        self.position += bytes;
        self.since(self.position - bytes)
    }

    fn skip_while(&mut self, wanted: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn line_goes_on(&self) -> bool {
        let is_unfinished = |symbol| !matches!(symbol, ")" | "]" | "}" | ";");
        self.open_brackets > 0 || matches!(self.tokens.last(), Some(&(Token::Symbol(last), _)) if is_unfinished(last))
    }

    fn token(&mut self, first: char) -> Result<Token<'s>> {
        if is_line_end(first) {
            self.position += first.len_utf8();
            Ok(Token::LineEnd)
        } else if starts_with_digit(self.rest().strip_prefix('.').unwrap_or(self.rest())) {
            self.number()
        } else if starts_name(first) {
            let name = self.skip_while(continues_name);
            Ok(RESERVED.into_iter().find(|&word| word == name).map_or(Token::Name(name), Token::Symbol))
        } else if is_quote(first) {
            self.quoted(first).map(Token::Quoted)
        } else if let Some(first) = self.start_of_column() {
            self.position += 1;
            if is_quote(first) { self.quoted(first) } else { Ok(self.skip_while(continues_name)) }.map(Token::Column)
        } else {
            self.symbol(first)
        }
    }

    /// What follows a dot that joins a name to a column. A call, as in `np.sin(x)`, is no column.
    fn start_of_column(&self) -> Option<char> {
        let follows_name =
            matches!(self.tokens.last(), Some((Token::Name(_), name)) if name.end as usize == self.position);
        let rest = self.rest().strip_prefix('.').filter(|_| follows_name)?;
        let is_call = rest.trim_start_matches(continues_name).starts_with('(');
        rest.chars().next().filter(|&first| (starts_name(first) || is_quote(first)) && !is_call)
    }

    fn number(&mut self) -> Result<Token<'s>> {
        let start = self.position;
        self.skip_while(|c| c.is_ascii_digit());
        if self.rest().starts_with('.') && !self.rest().starts_with("..") {
            self.position += 1;
            self.skip_while(|c| c.is_ascii_digit());
        }
        if let Some(signed) = self.rest().strip_prefix(['e', 'E']) {
            let digits = signed.strip_prefix(['+', '-', '−', '–']).unwrap_or(signed);
            if starts_with_digit(digits) {
                self.position = self.text.len() - digits.len();
                self.skip_while(|c| c.is_ascii_digit());
            }
        }
        let written = &self.text[start..self.position];
        if self.rest().starts_with(starts_name) {
            let name = self.skip_while(continues_name);
            let advice = match name {
                _ if name.starts_with('_') => "write a number without separators, as in `1000000` or `1e6`".to_owned(),
                _ => format!("to multiply, write `{written} * {name}`"),
            };
            let headline = format!("`{written}{name}` is neither a number nor a name");
            return Err(Diagnostic::new(headline).at(self.since(start)).help(advice));
        }
        match written.replace(['−', '–'], "-").parse() {
            Ok(value) if f64::is_finite(value) => Ok(Token::Number(value)),
            _ => {
                Err(Diagnostic::new("this number is too large")
                    .label(self.since(start), "the largest is about 1.8e308"))
            }
        }
    }

    fn quoted(&mut self, opening: char) -> Result<&'s str> {
        let start = self.take(opening.len_utf8());
        let text = self.skip_while(|c| !is_quote(c) && !is_line_end(c));
        match self.rest().chars().next().filter(|&c| is_quote(c)) {
            Some(closing) => {
                self.position += closing.len_utf8();
                Ok(text)
            }
            None => {
                Err(Diagnostic::new("this quote is never closed").at(start).help("add `\"` before the end of the line"))
            }
        }
    }

    fn symbol(&mut self, first: char) -> Result<Token<'s>> {
        let rest = self.rest();
        if let Some((foreign, advice)) = FOREIGN.into_iter().find(|(foreign, _)| rest.starts_with(foreign)) {
            let headline = format!("`{foreign}` is not an operator here");
            return Err(Diagnostic::new(headline).at(self.take(foreign.len())).help(advice));
        }
        let mut spellings = SYMBOLS.into_iter().map(|symbol| (symbol, symbol)).chain(TYPESET);
        let Some((written, symbol)) = spellings.find(|(written, _)| rest.starts_with(written)) else {
            return Err(self.stray(first));
        };
        match symbol {
            "(" | "[" => self.open_brackets += 1,
            ")" | "]" => self.open_brackets = self.open_brackets.saturating_sub(1),
            _ => {}
        }
        self.position += written.len();
        Ok(Token::Symbol(symbol))
    }

    fn stray(&mut self, character: char) -> Diagnostic {
        let span = self.take(character.len_utf8());
        if let ('\'' | '’' | '′', Some(&(Token::Name(name), before))) = (character, self.tokens.last())
            && before.end == span.start
        {
            return foreign_derivative(before.to(span), name);
        }
        let shown =
            if "'\\".contains(character) { character.to_string() } else { character.escape_debug().to_string() };
        let error = Diagnostic::new(format!("`{shown}` has no meaning here")).at(span);
        error.help(match character {
            '\'' | '‘' | '’' => "put text in double quotes, as in `\"s\"`",
            '&' => "write `and`",
            '|' => "write `or`, or `abs(x)` for a magnitude",
            '!' => "write `not`",
            '?' => "write `if c then a else b`",
            '~' => "write a random value as `input x = normal(0, 1)`",
            '.' => "functions take no prefix, and operators work element by element without a dot",
            '\\' => "a statement goes on by itself inside brackets, and after an operator or a comma",
            '⁰' | '¹' | '²' | '³' | '⁴'..='⁹' | '⁻' => "write `^` for a power, as in `x^2`",
            '°' => "angles are in radians: write `radians(70)`",
            '√' => "write `sqrt(x)`",
            '∞' => "write `inf`",
            '\0' => "save the model as UTF-8 text",
            _ => "remove it, or start a comment with `#`",
        })
    }
}

pub(super) fn foreign_derivative(span: Span, state: &str) -> Diagnostic {
    Diagnostic::new("a derivative is written with `d/dt`").at(span).help(format!("write `d/dt {state} = …`"))
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Includes the byte order mark and the spaces without width.
fn is_space(c: char) -> bool {
    (c.is_whitespace() && !is_line_end(c)) || matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}')
}

fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”' | '„')
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn starts_name(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

fn continues_name(c: char) -> bool {
    (unicode_ident::is_xid_continue(c) && c != '·') || matches!(c, '₀'..='₉')
}
