//! The statements at the top of a model.

use super::Parser;
use super::expressions::is_operator;
use crate::lang::lexer::{Token, foreign_derivative};
use crate::lang::source::Span;
use crate::lang::syntax::{
    Container, Definition, Dynamic, Expr, ExprKind, Function, Kind, Meaning, Name, Reference, Role,
};
use crate::lang::wording::twice;
use crate::lang::{Diagnostic, Result};

const VALUES: [&str; 11] =
    ["param", "input", "state", "noise", "fn", "table", "data", "queue", "include", "resource", "process"];
const TIMING: [&str; 3] = ["time", "method", "clock"];
const REACTIONS: [&str; 2] = ["reaction", "kinetics"];
const HANDLERS: [&str; 8] = ["start", "step", "at", "every", "when", "whenever", "rate", "event"];
const RESULTS: [&str; 7] = ["output", "trace", "quantiles", "shortfall", "density", "regress", "test"];

fn keywords<'a>() -> impl Iterator<Item = &'a str> {
    VALUES.into_iter().chain(TIMING).chain(REACTIONS).chain(HANDLERS).chain(RESULTS)
}

impl<'s> Parser<'s, '_> {
    pub(super) fn declarations(&mut self) -> Result<()> {
        self.statements(|parser| {
            let mut dynamics = Vec::new();
            parser.declaration(&mut dynamics).map(|()| parser.tree.dynamics.extend(dynamics))
        })?;
        if self.peek(0) == Token::End {
            Ok(())
        } else {
            Err(Diagnostic::new("this `}` closes nothing").at(self.span()))
        }
    }

    fn declaration(&mut self, dynamics: &mut Vec<Dynamic<'s>>) -> Result<()> {
        let start = self.span();
        match self.peek(0) {
            Token::Symbol("for") if !self.is(1, "=") => dynamics.push(self.repetition()?),
            Token::Name(_) if self.is(1, "=") => return self.single(start, |parser| parser.values(Role::Formula)),
            Token::Name("d") if self.is(1, "/") && self.is(2, "dt") => dynamics.extend(self.list(Self::equation)?),
            Token::Name(keyword) if HANDLERS.contains(&keyword) => dynamics.push(self.handler()?),
            Token::Name("reaction") => dynamics.push(self.reaction()?),
            Token::Name("noise") => {
                self.advance();
                self.list(Self::noise)?;
            }
            Token::Name("queue") => {
                self.advance();
                self.list(|parser| parser.container(Kind::Queue))?;
            }
            Token::Name("process") if self.loops.is_empty() => dynamics.push(self.process()?),
            Token::Name("process") => {
                let error = Diagnostic::new("a loop cannot repeat a process").at(start);
                return Err(error.help("declare it once, and write `start { for i in 0..n { spawn job(i) } }`"));
            }
            Token::Name(keyword) if keywords().any(|known| known == keyword) => {
                self.advance();
                return self.single(start, |parser| parser.after_keyword(keyword, start));
            }
            Token::Name(word) => return Err(self.unknown_statement(word)),
            _ => return Err(self.not_a_statement()),
        }
        Ok(())
    }

    /// Reads a statement that no loop may repeat.
    fn single(&mut self, start: Span, statement: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.loops.is_empty() {
            return statement(self);
        }
        Err(Diagnostic::new("`for` repeats only `d/dt`, `reaction`, handlers, `noise` and `queue`")
            .label(start, "this cannot be repeated")
            .help("declare an array outside the loop, as in `v = [2 * x[i] for i in 0..n]`"))
    }

    fn after_keyword(&mut self, keyword: &str, start: Span) -> Result<()> {
        match keyword {
            "param" => self.values(Role::Param),
            "input" => self.values(Role::Input),
            "state" => self.values(Role::State),
            "fn" => self.list(Self::function).map(drop),
            "table" => self.list(Self::table).map(drop),
            "data" => self.list(Self::data).map(drop),
            "resource" => self.list(Self::resource).map(drop),
            "include" => self.include(),
            "time" => self.time(start),
            "method" => self.method(start),
            "clock" => self.clock(start),
            "kinetics" => self.kinetics(start),
            "output" => self.output(),
            "trace" => self.trace(start),
            "quantiles" => self.quantiles(),
            "shortfall" => self.shortfall(),
            "density" => self.density(start),
            "regress" => self.regression(start),
            "test" => self.test(),
            _ => unreachable!("`{keyword}` is read by `declaration`"),
        }
    }

    fn include(&mut self) -> Result<()> {
        let path = self.quoted().map_err(|error| error.help("write `include \"air.shot\"`"))?;
        self.sources.included_by(path.span).map_or(Ok(()), |source| super::read(self.tree, self.sources, source))
    }

    fn values(&mut self, role: Role) -> Result<()> {
        self.list(|parser| parser.value(role)).map(drop)
    }

    /// `name = e`.
    pub(super) fn value(&mut self, role: Role) -> Result<Name<'s>> {
        let name = self.name()?;
        if !self.eat("=") {
            let advice = match self.peek(0) {
                Token::Symbol("[") => {
                    format!("an array takes its size from its value: `{} = [0 for i in 0..n]`", name.text)
                }
                _ => format!("give it a value, as in `{} = 0`", name.text),
            };
            return Err(self.expected("`=`").help(advice));
        }
        let meaning = Meaning::Value(role, self.expression()?);
        if self.is(0, ",") && matches!(self.peek(1), Token::Number(_)) {
            let error = Diagnostic::new("a comma starts the next declaration").at(self.span());
            return Err(error.help("write decimals as `1.5`, thousands as `1000`, and an array as `[1, 5]`"));
        }
        self.tree.definitions.push(Definition { name, meaning });
        Ok(name)
    }

    fn function(&mut self) -> Result<()> {
        let form = |error: Diagnostic| error.help("a function is `fn f(x, y) = x * y`");
        let name = self.name()?;
        self.expect("(").map_err(form)?;
        let parameters = if self.is(0, ")") { Vec::new() } else { self.list(Self::name)? };
        self.expect(")").map_err(form)?;
        all_different(&parameters, "arguments")?;
        let parameters = parameters.iter().map(|parameter| parameter.text).collect();
        let body = match self.eat("=") {
            true if self.is(0, "{") => return Err(self.expected("a value").help("leave out the `=` before `{`")),
            true => self.expression()?,
            false if self.is(0, "{") || self.peek(0) == Token::LineEnd && self.is(1, "{") => self.function_block()?,
            false => return Err(form(self.expected("`=`"))),
        };
        self.tree.definitions.push(Definition { name, meaning: Meaning::Function(Function { parameters, body }) });
        Ok(())
    }

    /// `{ let a = …; value }`.
    fn function_block(&mut self) -> Result<Expr<'s>> {
        const FORM: &str = "a function has `let`s and then its value, as in `fn f(x) { let a = x^2; a + 1 }`";
        let (start, mut lets, mut value) = (self.span(), Vec::new(), None::<Expr>);
        self.block(|parser| {
            let is_word = matches!(parser.peek(1), Token::Name(_) | Token::Number(_));
            if let Some(value) = &value {
                let error = Diagnostic::new("nothing may follow a function's value").at(parser.span());
                return Err(error.also(value.span, "this is the value").help(FORM));
            } else if parser.is(0, "let") && is_word {
                parser.advance();
                let names = parser.list(Self::name)?;
                parser.expect("=")?;
                lets.push((names, parser.expression()?));
            } else if parser.is(1, "=") || parser.is(0, "return") && is_word {
                return Err(parser.expected("`let` or a value").help(FORM));
            } else {
                value = Some(parser.expression()?);
            }
            Ok(())
        })?;
        let span = self.since(start);
        let value = value.ok_or_else(|| Diagnostic::new("this function has no value").at(span).help(FORM))?;
        let names = lets.iter().flat_map(|(names, _)| names).filter(|name| name.text != "_");
        all_different(&Vec::from_iter(names.copied()), "values")?;
        Ok(Expr { kind: ExprKind::Let(lets, Box::new(value)), span })
    }

    fn noise(&mut self) -> Result<()> {
        let name = self.repeated_name("noise", "a noise")?.name;
        self.tree.definitions.push(Definition { name, meaning: Meaning::Noise(self.loops.clone()) });
        Ok(())
    }

    /// Declares a queue or an event, and gives its name and its fields.
    pub(super) fn container(&mut self, kind: Kind) -> Result<(Reference<'s>, Vec<Name<'s>>)> {
        let declared = self.repeated_name(if kind == Kind::Queue { "queue" } else { "event" }, kind.noun())?;
        let fields = self.parenthesised(Self::name)?;
        all_different(&fields, "fields")?;
        let key = (kind == Kind::Queue && self.eat("by")).then(|| self.expression()).transpose()?;
        let meaning = Meaning::Container(Container { kind, fields: fields.clone(), loops: self.loops.clone(), key });
        self.tree.definitions.push(Definition { name: declared.name, meaning });
        Ok((declared, fields))
    }

    /// A name whose indices are the variables of the loops around it.
    fn repeated_name(&mut self, keyword: &str, noun: &str) -> Result<Reference<'s>> {
        let declared = self.reference()?;
        let variables = || self.loops.iter().map(|head| head.variable.text);
        let indices =
            declared.indices.iter().map(|index| if let ExprKind::Name(name) = index.kind { name.text } else { "" });
        if indices.eq(variables()) {
            return Ok(declared);
        }
        let name = declared.name.text;
        let advice = match variables().map(|variable| format!("[{variable}]")).collect::<String>() {
            indices if indices.is_empty() => format!("write `for i in 0..n {{ {keyword} {name}[i] }}`"),
            indices => format!("write `{keyword} {name}{indices}`, or declare one shared {keyword} outside the loop"),
        };
        Err(Diagnostic::new(format!("{noun} has one index for each loop around it")).at(declared.span).help(advice))
    }

    fn equation(&mut self) -> Result<Dynamic<'s>> {
        let start = self.span();
        let form = |error: Diagnostic| error.help("an equation is `d/dt x = …`");
        ["d", "/", "dt"].into_iter().try_for_each(|word| self.expect(word)).map_err(form)?;
        let state = self.reference().map_err(form)?;
        let span = self.since(start);
        self.expect("=").map_err(form)?;
        Ok(Dynamic::Equation { state, derivative: self.expression()?, span })
    }

    fn repetition(&mut self) -> Result<Dynamic<'s>> {
        self.advance();
        let head = self.loop_head()?;
        self.loops.push(head.clone());
        let mut body = Vec::new();
        self.block(|parser| parser.declaration(&mut body))?;
        self.loops.pop();
        Ok(Dynamic::For(head, body))
    }

    /// The error for a statement that starts with a name, and is not a formula.
    fn unknown_statement(&self, word: &str) -> Diagnostic {
        let span = self.span();
        if let (Some(state), Token::Symbol("/"), Token::Name(below)) =
            (word.strip_prefix('d'), self.peek(1), self.peek(2))
            && below.starts_with('d')
        {
            let state = match self.peek(3) {
                _ if !state.is_empty() => state,
                Token::Name(state) => state,
                _ => "x",
            };
            return foreign_derivative(span.to(self.tokens[self.position + 2].1), state);
        }
        let error = Diagnostic::new(format!("a statement cannot start with `{word}`")).at(span);
        match (word, self.peek(1)) {
            ("der" | "diff" | "D", Token::Symbol("(")) => foreign_derivative(span, "x"),
            ("def" | "function" | "func", _) => error.help("a function is `fn f(x) = 2 * x`"),
            ("const" | "constant" | "parameter", _) => error.help("a constant is `param k = 1`"),
            ("let" | "var", _) => error.help("write `v = …` for a formula, or `state v = …` for a value that changes"),
            ("wait" | "use" | "exit", Token::Name(_) | Token::Number(_) | Token::LineEnd) => {
                error.help(format!("`{word}` belongs in a process, such as `process job {{ … }}`"))
            }
            ("import" | "use" | "load", _) => error.help("to use another file, write `include \"air.shot\"`"),
            ("print" | "plot", _) => {
                error.help("write `output x` for the value at the end, or `trace x` for its history")
            }
            _ if super::handlers::KEYWORDS.contains(&word) => {
                error.help(format!("`{word}` belongs in a handler, such as `start {{ … }}` or `when x < 0 {{ … }}`"))
            }
            (_, Token::Symbol("(")) => error.help(format!("to declare a function, write `fn {word}(x) = …`")),
            (_, Token::Symbol("[")) => error.help(format!("declare an array whole: `{word} = [… for i in 0..n]`")),
            (_, Token::Symbol("+=" | "-=" | "*=" | "/=")) => error.help("assign in a handler, such as `step { … }`"),
            _ => error.suggest(word, keywords()).help(format!("a formula is `{word} = …`")),
        }
    }

    pub(super) fn not_a_statement(&mut self) -> Diagnostic {
        if self.is(1, "=")
            && let Err(reserved) = self.name()
        {
            return reserved;
        }
        let error = self.expected("a statement");
        match self.peek(0) {
            Token::Symbol("%") => error.help("start a comment with `#`"),
            Token::Symbol("if") => error.help("write `v = if c then a else b`, or put this in a handler"),
            token if is_operator(token) => error.help("to go on from the line above, end that line with the operator"),
            _ => error,
        }
    }
}

pub(super) fn all_different(names: &[Name], plural: &str) -> Result<()> {
    let mut seen = rustc_hash::FxHashMap::default();
    names.iter().try_for_each(|name| match seen.insert(name.text, name.span) {
        Some(first) => Err(twice(format!("two {plural} are called `{}`", name.text), first, name.span)),
        None => Ok(()),
    })
}
