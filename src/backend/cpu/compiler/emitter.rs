//! Chooses the instructions for each operation, making use of what the accumulator holds.

use super::schedule::Twist;
use super::{Draft, Place, Size, real_bits};
use crate::backend::cpu::code::{Code, flag};
use crate::ir::{Binary, Precision, Type, Unary};

pub const FALSE: Place = Place::Flag(flag::FALSE);
pub const TRUE: Place = Place::Flag(flag::TRUE);

/// Every result gets a row of its own. The allocator drops the stores that nothing reads.
pub struct Emitter {
    drafts: Vec<Draft>,
    size: Size,
    precision: Precision,
    /// What the accumulator equals, in the lanes that run the current block.
    held: Place,
    /// What the latest `Address` was given, if that still holds.
    addressed: Option<Address>,
}

/// One element of any array, or of any table, of this length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub code: Code,
    pub mask: Place,
    pub index: Place,
    pub len: u32,
}

impl Emitter {
    pub fn new(fixed: Size, precision: Precision) -> Self {
        Self { drafts: Vec::new(), size: fixed, precision, held: Place::Nowhere, addressed: None }
    }

    pub fn finish(self) -> (Vec<Draft>, Size) {
        (self.drafts, self.size)
    }

    pub fn fresh(&mut self, ty: Type) -> Place {
        self.size.add(ty)
    }

    pub fn note_held(&mut self, place: Place) {
        if let Place::Row(_) = place {
            self.held = place;
        }
    }

    /// Adds an instruction that may jump, and returns its position.
    pub fn control(&mut self, draft: Draft) -> usize {
        (self.held, self.addressed) = (Place::Nowhere, None);
        self.drafts.push(draft);
        self.drafts.len() - 1
    }

    /// Aims a jump at the next instruction.
    pub fn land(&mut self, jump: usize) {
        (self.held, self.addressed) = (Place::Nowhere, None);
        self.drafts[jump].d = Place::Constant(self.drafts.len() as u64);
    }

    /// Copies in every lane.
    pub fn copy(&mut self, from: Place, to: Place) {
        match from {
            Place::Flag(_) => self.select_flag(TRUE, from, from, to),
            _ => {
                self.load(from);
                self.store(to);
            }
        }
    }

    pub fn duplicate(&mut self, from: Place) -> Place {
        let to = self.fresh(if let Place::Flag(_) = from { Type::Bool } else { Type::Real });
        self.copy(from, to);
        to
    }

    /// Copies in the lanes of a mask.
    pub fn assign(&mut self, mask: Place, from: Place, to: Place) {
        if let Place::Flag(_) = from {
            return self.select_flag(mask, from, to, to);
        }
        let moved = Draft { d: to, ..Draft::with(Code::Move, from) };
        self.drafts.push(Draft { c: mask, ..if from == self.held { Draft::with(Code::Assign, to) } else { moved } });
        self.note_written(to);
    }

    pub fn unary(&mut self, op: Unary, x: Place) -> Place {
        let sign = real_bits(-0.0, self.precision);
        let with = |code, bits| Draft::with(code, Place::Constant(bits));
        let draft = match op {
            Unary::Not => return self.select(x, FALSE, TRUE),
            Unary::IsNan => return self.test(Code::IsNan, x, Place::Nowhere),
            Unary::IsFinite => return self.test(Code::IsFinite, x, Place::Nowhere),
            Unary::Neg => with(Code::Xor, sign),
            Unary::Abs => with(Code::And, sign - 1),
            Unary::LowBits => with(Code::And, u32::MAX.into()),
            Unary::Opaque => return self.duplicate(x),
            Unary::Sqrt => Draft::new(Code::Sqrt),
            Unary::Floor => Draft::new(Code::Floor),
            Unary::ToInt => Draft::new(Code::ToInt),
            Unary::ToReal => Draft::new(Code::ToReal),
            Unary::HighBits => Draft::new(Code::HighHalf),
        };
        self.apply(x, draft)
    }

    /// The type is that of the operands.
    pub fn binary(&mut self, op: Binary, ty: Type, left: Place, right: Place) -> Place {
        match (op, ty) {
            (Binary::And, Type::Bool) => return self.select(left, right, FALSE),
            (Binary::Or, Type::Bool) => return self.select(left, TRUE, right),
            (_, Type::Bool) => {
                let result = self.fresh(Type::Bool);
                self.drafts.push(Draft { a: left, b: right, c: result, ..Draft::new(Code::FlagXor) });
                return result;
            }
            (Binary::Mul, Type::Real) if left == right => return self.apply(left, Draft::new(Code::Square)),
            _ => {}
        }
        let (code, x, a) = match codes(op, ty) {
            (_, Some(reversed)) if self.prefers(right, left) => (reversed, right, left),
            (code, _) => (code, left, right),
        };
        match op {
            Binary::Less | Binary::LessOrEqual | Binary::Equal => self.test(code, x, a),
            _ => self.apply(x, Draft::with(code, a)),
        }
    }

    /// A product that leaves the accumulator alone, if that holds one of its factors.
    pub fn mul_aside(&mut self, left: Place, right: Place) -> Place {
        let a = if left == self.held { right } else { left };
        if !matches!(a, Place::Row(_)) || ![left, right].contains(&self.held) {
            return self.binary(Binary::Mul, Type::Real, left, right);
        }
        let result = self.fresh(Type::Real);
        self.drafts.push(Draft { a, c: result, ..Draft::new(Code::MulAside) });
        result
    }

    pub fn shift(&mut self, code: Code, x: Place, places: Place) -> Place {
        self.apply(x, Draft::with(code, places))
    }

    pub fn mul_add(&mut self, twist: Twist, a: Place, b: Place, addend: Place) -> Place {
        let (a, b) = if self.prefers(b, a) { (b, a) } else { (a, b) };
        let (from_factor, from_addend) = match twist {
            Twist::NegatedProduct => (Code::NegMulAdd, Code::SubProduct),
            Twist::NegatedAddend => (Code::MulSub, Code::ProductSub),
            _ => (Code::MulAdd, Code::AddProduct),
        };
        let holds_addend = addend == self.held;
        match (holds_addend, a == b && twist == Twist::Plain) {
            (true, true) => self.apply(addend, Draft::with(Code::AddSquare, a)),
            (true, false) => self.apply(addend, Draft { a, b, ..Draft::new(from_addend) }),
            (false, true) => self.apply(a, Draft::with(Code::SquareAdd, addend)),
            (false, false) => self.apply(a, Draft { a: b, b: addend, ..Draft::new(from_factor) }),
        }
    }

    pub fn select(&mut self, condition: Place, yes: Place, no: Place) -> Place {
        if let Place::Flag(_) = yes {
            let result = self.fresh(Type::Bool);
            self.select_flag(condition, yes, no, result);
            result
        } else if ![yes, no].contains(&self.held) {
            self.apply(self.held, Draft { a: no, b: yes, c: condition, ..Draft::new(Code::Choose) })
        } else if no == self.held {
            self.apply(no, Draft { a: yes, c: condition, ..Draft::new(Code::ReplaceIf) })
        } else {
            self.apply(yes, Draft { a: no, c: condition, ..Draft::new(Code::KeepIf) })
        }
    }

    pub fn test_into(&mut self, code: Code, x: Place, a: Place, result: Place) {
        self.run(x, Draft { a, c: result, ..Draft::new(code) });
    }

    fn address(&mut self, address @ Address { code, mask, index, len }: Address) {
        if self.addressed != Some(address) {
            let a = self.in_row(index);
            self.drafts.push(Draft { a, c: mask, ..Draft::on(code, len) });
            (self.held, self.addressed) = (a, Some(address));
        }
    }

    /// Reads an array or a table, in which a truth is the integer 0 or 1.
    pub fn gather(&mut self, code: Code, source: u32, address: Address, ty: Type) -> Place {
        self.address(address);
        let element = self.apply(self.held, Draft::on(code, source));
        if ty == Type::Bool { self.test(Code::IntEqual, element, Place::Constant(1)) } else { element }
    }

    pub fn least(&mut self, search: u32, first: Address, count: Place) -> Place {
        self.address(first);
        self.apply(count, Draft::on(Code::Least, search))
    }

    pub fn scatter(&mut self, array: u32, address: Address, value: Place) {
        self.address(address);
        let value = self.as_number(value);
        let b = self.in_row(value);
        self.drafts.push(Draft { b, ..Draft::on(Code::Scatter, array) });
        self.held = Place::Nowhere;
    }

    pub fn tally(&mut self, mask: Place, tally: u32, value: Place) {
        let value = self.as_number(value);
        self.run(value, Draft { c: mask, ..Draft::on(Code::Tally, tally) });
    }

    fn in_row(&mut self, place: Place) -> Place {
        if let Place::Constant(_) = place { self.duplicate(place) } else { place }
    }

    fn as_number(&mut self, place: Place) -> Place {
        if let Place::Flag(_) = place { self.select(place, Place::Constant(1), Place::Constant(0)) } else { place }
    }

    /// Whether `one` is cheaper to have in the accumulator than `other`.
    fn prefers(&self, one: Place, other: Place) -> bool {
        one == self.held || matches!(other, Place::Constant(_))
    }

    fn select_flag(&mut self, condition: Place, yes: Place, no: Place, result: Place) {
        self.drafts.push(Draft { a: yes, b: no, c: result, d: condition, ..Draft::new(Code::FlagSelect) });
    }

    fn test(&mut self, code: Code, x: Place, a: Place) -> Place {
        let result = self.fresh(Type::Bool);
        self.test_into(code, x, a, result);
        result
    }

    /// Runs an instruction that turns `x` into its result.
    fn apply(&mut self, x: Place, draft: Draft) -> Place {
        let result = self.fresh(Type::Real);
        self.run(x, draft);
        self.store(result);
        result
    }

    /// Runs an instruction with `x` in the accumulator.
    fn run(&mut self, x: Place, draft: Draft) {
        self.load(x);
        self.drafts.push(draft);
    }

    pub fn load(&mut self, from: Place) {
        if std::mem::replace(&mut self.held, from) != from {
            self.drafts.push(Draft::with(Code::Load, from));
        }
    }

    fn store(&mut self, to: Place) {
        self.note_written(to);
        self.drafts.push(Draft::with(Code::Store, to));
    }

    fn note_written(&mut self, row: Place) {
        self.held = row;
        self.addressed.take_if(|address| address.index == row);
    }
}

/// The code for "x op a", and for "a op x" if there is one.
fn codes(op: Binary, ty: Type) -> (Code, Option<Code>) {
    let both = |code| (code, Some(code));
    match (op, ty) {
        (Binary::Add, Type::Real) => both(Code::Add),
        (Binary::Sub, Type::Real) => (Code::Sub, Some(Code::SubFrom)),
        (Binary::Mul, Type::Real) => both(Code::Mul),
        (Binary::Min, Type::Real) => both(Code::Min),
        (Binary::Max, Type::Real) => both(Code::Max),
        (Binary::Less, Type::Real) => (Code::Less, Some(Code::Greater)),
        (Binary::LessOrEqual, Type::Real) => (Code::LessOrEqual, Some(Code::GreaterOrEqual)),
        (Binary::Equal, Type::Real) => both(Code::Equal),
        (Binary::Div, _) => (Code::Div, Some(Code::DivInto)),
        (Binary::Add, _) => both(Code::IntAdd),
        (Binary::Sub, _) => (Code::IntSub, Some(Code::IntSubFrom)),
        (Binary::Mul, _) => both(Code::IntMul),
        (Binary::Min, _) => both(Code::IntMin),
        (Binary::Max, _) => both(Code::IntMax),
        (Binary::Less, _) => (Code::IntLess, Some(Code::IntGreater)),
        (Binary::LessOrEqual, _) => (Code::IntLessOrEqual, Some(Code::IntGreaterOrEqual)),
        (Binary::Equal, _) => both(Code::IntEqual),
        (Binary::And, _) => both(Code::And),
        (Binary::Or, _) => both(Code::Or),
        (Binary::Xor, _) => both(Code::Xor),
        (Binary::ShiftLeft, _) => (Code::ShiftLeft, None),
        (Binary::ShiftRight, _) => (Code::ShiftRight, None),
        (Binary::FromBits, _) => (Code::Join, None),
        (Binary::Rough(_), _) => unreachable!("it stands for its second operand"),
    }
}
