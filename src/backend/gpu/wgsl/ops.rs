//! One operation as a WGSL expression.

use super::{Symbols, search};
use crate::backend::gpu::columns::words;
use crate::ir::{ArrayId, Binary, Constant, Op, Precision, Rough, Table, TableId, Type, Unary, Value};

/// The values of a function that have been written so far.
pub struct Values<'a> {
    symbols: &'a Symbols<'a>,
    /// How to refer to each value, and what made it.
    known: Vec<Option<(String, Op)>>,
    types: Vec<Type>,
    named: usize,
}

impl<'a> Values<'a> {
    pub fn new(symbols: &'a Symbols<'a>) -> Self {
        let types = symbols.program.types.clone();
        Self { symbols, known: vec![None; types.len()], types, named: 0 }
    }

    /// A value that the program does not have.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        self.known.push(None);
        Value(self.types.len() as u32 - 1)
    }

    /// The `let` that defines the value. A constant needs none: it is written where it is used.
    pub fn define(&mut self, value: Value, op: Op) -> Option<String> {
        let expression = self.expression(op);
        if let Op::Constant(_) = op {
            self.known[value.0 as usize] = Some((expression, op));
            return None;
        }
        Some(self.bind(value, op, &expression))
    }

    /// The `let` that defines the value by an expression of which nothing is known.
    pub fn name(&mut self, value: Value, expression: &str) -> String {
        self.bind(value, Op::Unary(Unary::Opaque, value), expression)
    }

    fn bind(&mut self, value: Value, op: Op, expression: &str) -> String {
        let name = format!("v{}", self.named);
        self.named += 1;
        let line = format!("let {name} = {expression};");
        self.known[value.0 as usize] = Some((name, op));
        line
    }

    pub fn is_known(&self, value: Value) -> bool {
        self.known[value.0 as usize].is_some()
    }

    pub fn forget(&mut self, value: Value) {
        self.known[value.0 as usize] = None;
    }

    fn entry(&self, value: Value) -> &(String, Op) {
        self.known[value.0 as usize].as_ref().expect("a value is defined before it is used")
    }

    pub fn text(&self, value: Value) -> &str {
        &self.entry(value).0
    }

    fn constant(&self, value: Value) -> Option<Constant> {
        if let Op::Constant(constant) = self.entry(value).1 { Some(constant) } else { None }
    }

    pub fn constant_int(&self, value: Value) -> Option<u32> {
        if let Some(Constant::Int(number)) = self.constant(value) { Some(number) } else { None }
    }

    pub fn at_most(&self, value: Value, most: u32) -> String {
        match self.constant_int(value) {
            Some(number) => format!("{}u", number.min(most)),
            None => format!("min({}, {most}u)", self.text(value)),
        }
    }

    /// An index into the array that cannot be out of bounds.
    pub fn index(&self, array: ArrayId, index: Value) -> String {
        self.at_most(index, self.symbols.program.arrays[array.0 as usize].len.saturating_sub(1))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.types[value.0 as usize]
    }

    fn expression(&self, op: Op) -> String {
        let precision = self.symbols.program.precision;
        let [a, b, c] = self.operands(op);
        match op {
            Op::Constant(constant) => literal(constant, precision),
            Op::ReplicaLow => "replica.x".to_owned(),
            Op::ReplicaHigh => "replica.y".to_owned(),
            Op::Given(column) => self.symbols.load_given(column),
            Op::Get(variable) => self.symbols.get(variable),
            Op::Load(array, index) => self.symbols.load_element(array, &self.index(array, index)),
            Op::Least(search, ..) => format!("{}({a}, {b})", search::name(search)),
            Op::Lookup(table, index) => self.lookup(table, index),
            Op::Unary(op, _) => unary(op, &a, precision),
            Op::Binary(op @ (Binary::ShiftLeft | Binary::ShiftRight), _, places) => {
                // naga refuses a constant shift by 32 or more, even where the result is not wanted.
                let places = self.constant_int(places).map_or(b, |places| format!("{}u", places % 32));
                binary(op, &a, &places, Type::Int, precision)
            }
            Op::Binary(op, left, _) => binary(op, &a, &b, self.ty(left), precision),
            Op::MulAdd(..) => format!("fma({a}, {b}, {c})"),
            Op::Select(..) => format!("select({c}, {b}, {a})"),
        }
    }

    /// The operands, with those hidden from the compilers that they would misuse. naga evaluates an operation on
    /// constants, and refuses an overflow or a NaN. Fast math folds `0 * z`, `z - z` and `z / z`, and a NaN with them.
    fn operands(&self, op: Op) -> [String; 3] {
        let all_constant = op.operands().all(|operand| self.constant(operand).is_some());
        let hide_first = match op {
            Op::Binary(Binary::Sub | Binary::Div, a, b) => all_constant || self.may_cancel(a, b),
            Op::Binary(Binary::Add, a, b) => all_constant || (a != b && self.may_cancel(a, b)),
            _ => all_constant,
        };
        let factors = matches!(op, Op::Binary(Binary::Mul | Binary::Div, ..) | Op::MulAdd(..));
        let mut texts = <[String; 3]>::default();
        for (place, operand) in op.operands().enumerate() {
            let hide = (place == 0 && hide_first) || (place < 2 && factors && self.is_zero(operand));
            let text = self.text(operand);
            texts[place] = match self.ty(operand) {
                Type::Real if hide => format!("opaque({text})"),
                Type::Int if hide => format!("({text} ^ dispatch.zero)"),
                _ => text.to_owned(),
            };
        }
        texts
    }

    fn is_zero(&self, value: Value) -> bool {
        let Some(Constant::Real(bits)) = self.constant(value) else { return false };
        self.symbols.program.precision.round(f64::from_bits(bits)) == 0.0
    }

    /// Whether a compiler may see that the two are the same but for their sign.
    fn may_cancel(&self, a: Value, b: Value) -> bool {
        let unsigned = |value| match self.entry(value).1 {
            Op::Unary(Unary::Neg, inner) => self.entry(inner).1,
            op => op,
        };
        self.ty(a) == Type::Real && unsigned(a) == unsigned(b)
    }

    fn lookup(&self, table: TableId, index: Value) -> String {
        let (program, start) = (self.symbols.program, self.symbols.table_starts[table.0 as usize]);
        let table = &program.tables[table.0 as usize];
        let ty = if let Table::Reals(_) = table { Type::Real } else { Type::Int };
        let word =
            offset(start, &self.at_most(index, table.len().saturating_sub(1) as u32), words(ty, program.precision));
        if ty == Type::Real { format!("table_real({word})") } else { format!("tables[{word}]") }
    }
}

/// Where an element of so many words begins.
pub fn offset(start: u32, index: &str, words: u32) -> String {
    if words == 1 { format!("{start}u + {index}") } else { format!("{start}u + {words}u * {index}") }
}

fn literal(constant: Constant, precision: Precision) -> String {
    let bits = match constant {
        Constant::Real(bits) => bits,
        Constant::Int(number) if number < 1 << 20 => return format!("{number}u"),
        Constant::Int(number) => return format!("{number:#010x}u"),
        Constant::Bool(truth) => return truth.to_string(),
    };
    let (wide, narrow) = (f64::from_bits(bits), f64::from_bits(bits) as f32);
    // WGSL has no literal for an infinity or a NaN, and compilers drop denormals and the sign of zero.
    match precision {
        Precision::F32 if narrow.is_normal() || narrow.to_bits() == 0 => format!("{narrow:?}f"),
        Precision::F32 => format!("special({:#010x}u)", narrow.to_bits()),
        Precision::F64 if wide.is_normal() || bits == 0 => format!("{wide:?}lf"),
        Precision::F64 => format!("special({:#010x}u, {:#010x}u)", bits >> 32, bits as u32),
    }
}

fn unary(op: Unary, a: &str, precision: Precision) -> String {
    let function = match (op, precision) {
        (Unary::Neg, _) => return format!("-{a}"),
        (Unary::Not, _) => return format!("!{a}"),
        (Unary::Abs, _) => "abs",
        (Unary::Sqrt, Precision::F32) => "sqrt",
        (Unary::Sqrt, Precision::F64) => "square_root",
        (Unary::Floor, _) => "floor",
        (Unary::Opaque, _) => "opaque",
        (Unary::IsNan, _) => "is_nan",
        (Unary::IsFinite, _) => "is_finite",
        (Unary::ToInt, _) => "u32",
        (Unary::ToReal, _) => type_name(Type::Real, precision),
        (Unary::HighBits | Unary::LowBits, Precision::F32) => "bitcast<u32>",
        (Unary::HighBits, Precision::F64) => "high_bits",
        (Unary::LowBits, Precision::F64) => "low_bits",
    };
    format!("{function}({a})")
}

fn binary(op: Binary, a: &str, b: &str, operands: Type, precision: Precision) -> String {
    let sign = match op {
        Binary::Min => return format!("min({a}, {b})"),
        Binary::Max => return format!("max({a}, {b})"),
        Binary::FromBits if precision == Precision::F32 => return format!("bitcast<f32>({a})"),
        Binary::FromBits => return format!("from_bits({a}, {b})"),
        Binary::Rough(Rough::Log2) => return format!("log2({a})"),
        Binary::Rough(Rough::Sin) => return format!("sin({a})"),
        Binary::Rough(Rough::Cos) => return format!("cos({a})"),
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Less => "<",
        Binary::LessOrEqual => "<=",
        Binary::Equal => "==",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor if operands == Type::Bool => "!=",
        Binary::Xor => "^",
        Binary::ShiftLeft => "<<",
        Binary::ShiftRight => ">>",
    };
    format!("{a} {sign} {b}")
}

pub fn type_name(ty: Type, precision: Precision) -> &'static str {
    match (ty, precision) {
        (Type::Real, Precision::F32) => "f32",
        (Type::Real, Precision::F64) => "f64",
        (Type::Int, _) => "u32",
        (Type::Bool, _) => "bool",
    }
}
