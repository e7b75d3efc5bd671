//! Expressions of the imported text, which print with no more parentheses than they need.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Debug, PartialEq)]
pub enum Math {
    Number(f64),
    /// Of a variable, an argument or a built-in constant.
    Name(String),
    Time,
    Apply(Operator, Vec<Math>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operator {
    /// Stands between two or more operands, and groups to the left.
    Infix(&'static str),
    Negate,
    Not,
    /// Conditions and their values in turn, and then the value if none holds.
    If,
    Call(String),
    /// A value, a lag and, if it differs from the initial one, the value before the start.
    Delay,
}

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    If,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

impl Math {
    pub fn name(name: &str) -> Self {
        Self::Name(name.to_owned())
    }

    pub fn call(function: &str, arguments: impl Into<Vec<Self>>) -> Self {
        Self::Apply(Operator::Call(function.to_owned()), arguments.into())
    }

    /// A single operand stands for itself.
    pub fn infix(symbol: &'static str, operands: impl Into<Vec<Self>>) -> Self {
        match <[Self; 1]>::try_from(operands.into()) {
            Ok([only]) => only,
            Err(operands) => Self::Apply(Operator::Infix(symbol), operands),
        }
    }

    pub fn sum(terms: Vec<Self>) -> Self {
        if terms.is_empty() { Self::Number(0.0) } else { Self::infix("+", terms) }
    }

    /// Without the factors that are 1.
    pub fn product(factors: impl IntoIterator<Item = Self>) -> Self {
        let factors = Vec::from_iter(factors.into_iter().filter(|factor| *factor != Self::Number(1.0)));
        if factors.is_empty() { Self::Number(1.0) } else { Self::infix("*", factors) }
    }

    pub fn over(self, divisor: Self) -> Self {
        Self::infix("/", [self, divisor])
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Number(x) => Self::Number(-x),
            _ => Self::Apply(Operator::Negate, vec![self]),
        }
    }

    pub fn not(self) -> Self {
        Self::Apply(Operator::Not, vec![self])
    }

    /// As 1 or 0.
    pub fn truth(self) -> Self {
        let is_truth = (Level::Or..=Level::Comparison).contains(&self.level());
        if is_truth { self } else { Self::infix("!=", [self, Self::Number(0.0)]) }
    }

    pub fn operands(&self) -> &[Self] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }

    /// Itself, and all that is within it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|part| open.extend(part.operands().iter().rev())))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|part| if let Self::Name(name) = part { Some(name.as_str()) } else { None })
    }

    pub fn depth(&self) -> usize {
        1 + self.operands().iter().map(Self::depth).max().unwrap_or(0)
    }

    /// In parentheses, unless it is a number, a name or a call.
    pub fn atom(&self) -> impl Display {
        Operand(self, self.level() < Level::Atom)
    }

    fn level(&self) -> Level {
        match self {
            Self::Number(x) if !x.is_finite() => Level::Product,
            Self::Number(x) if *x < 0.0 => Level::Sign,
            Self::Apply(Operator::If, _) => Level::If,
            Self::Apply(Operator::Not, _) => Level::Not,
            Self::Apply(Operator::Negate, operands) if operands[0].level() == Level::Product => Level::Product,
            Self::Apply(Operator::Negate, _) => Level::Sign,
            Self::Apply(Operator::Infix(symbol), _) => match *symbol {
                "or" => Level::Or,
                "and" => Level::And,
                "+" | "-" => Level::Sum,
                "*" | "/" | "%" => Level::Product,
                "^" => Level::Power,
                _ => Level::Comparison,
            },
            _ => Level::Atom,
        }
    }

    fn write_infix(&self, symbol: &str, operands: &[Self], f: &mut Formatter) -> fmt::Result {
        let level = self.level();
        // Comparisons would chain, and powers group to the right.
        let groups_left = !matches!(level, Level::Comparison | Level::Power);
        write!(
            f,
            "{}",
            Operand(&operands[0], operands[0].level() < level || operands[0].level() == level && !groups_left)
        )?;
        operands[1..].iter().try_for_each(|operand| match (symbol, operand) {
            ("^", _) => write!(f, "^{}", Operand(operand, operand.level() <= Level::Power)),
            ("+", Self::Apply(Operator::Negate, term)) => {
                write!(f, " - {}", Operand(&term[0], term[0].level() <= level))
            }
            ("+" | "*" | "and" | "or", Self::Apply(Operator::Infix(inner), _)) if *inner == symbol => {
                write!(f, " {symbol} {operand}")
            }
            _ => write!(f, " {symbol} {}", Operand(operand, operand.level() <= level)),
        })
    }
}

/// An expression, and whether it needs parentheses.
struct Operand<'a>(&'a Math, bool);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl Display for Math {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (operator, operands) = match self {
            Self::Number(x) => return f.write_str(&number(*x)),
            Self::Name(name) => return f.write_str(name),
            Self::Time => return f.write_str("t"),
            Self::Apply(operator, operands) => (operator, operands),
        };
        let inner = |index: usize, least: Level| Operand(&operands[index], operands[index].level() < least);
        match operator {
            Operator::Infix(symbol) => self.write_infix(symbol, operands, f),
            Operator::Negate => write!(f, "-{}", inner(0, Level::Product)),
            Operator::Not => write!(f, "not {}", inner(0, Level::Sum)),
            Operator::If => {
                let last = operands.len() - 1;
                for index in (0..last).step_by(2) {
                    write!(f, "if {} then {} else ", inner(index, Level::Or), inner(index + 1, Level::Or))?;
                }
                operands[last].fmt(f)
            }
            Operator::Call(function) => {
                write!(f, "{function}({})", Vec::from_iter(operands.iter().map(Self::to_string)).join(", "))
            }
            Operator::Delay => {
                let before = operands.get(2).map(|before| format!(", before: {before}")).unwrap_or_default();
                write!(f, "delay({}, {}{before})", operands[0], operands[1])
            }
        }
    }
}

/// With every digit. Those that are not finite are quotients, since the file may give `inf` another meaning.
fn number(x: f64) -> String {
    match x.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e6 => x.to_string(),
        f64::INFINITY => format!("{} / 0", x.signum()),
        _ if x.is_nan() => "0 / 0".to_owned(),
        _ => format!("{x:e}"),
    }
}
