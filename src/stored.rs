//! The binary encoding of saved files. `docs/large-runs.md` is its definition, so a change here is a new format.

/// A value that a saved file holds.
pub trait Stored: Sized {
    fn put(&self, bytes: &mut Vec<u8>);
    /// Reads from the front. `None` if the bytes end too soon, or are no such value.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

/// Stores the fields of a struct in this order. A field that is left out does not compile.
macro_rules! stored {
    ($type:ident { $($field:ident),+ }) => {
        impl $crate::stored::Stored for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                $($crate::stored::Stored::put(&self.$field, bytes);)+
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::stored::Stored::take(bytes)?),+ })
            }
        }
    };
}
pub(crate) use stored;

/// LEB128: seven bits in each byte, the lowest first.
impl Stored for u64 {
    fn put(&self, bytes: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let last = bytes.iter().take(10).position(|&byte| byte < 0x80)?;
        Some(bytes.split_off(..=last)?.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
    }
}

macro_rules! as_count {
    ($($type:ty),+) => {$(
        impl Stored for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                (*self as u64).put(bytes);
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                u64::take(bytes)?.try_into().ok()
            }
        }
    )+};
}
as_count!(u32, usize);

/// Bit for bit, so infinities and NaN survive.
macro_rules! little_endian {
    ($($type:ty),+) => {$(
        impl Stored for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(bytes.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )+};
}
little_endian!(u8, i32, f32, f64);

impl Stored for bool {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.push((*self).into());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(u8::take(bytes)? != 0)
    }
}

impl Stored for String {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        bytes.extend(self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Vec::take(bytes)?).ok()
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..N).map(|_| T::take(bytes)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Mixture = (Vec<u64>, (String, [f64; 4]));

    #[test]
    fn values_come_back_bit_for_bit_and_a_cut_is_noticed() {
        let floats = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
        let mixture: Mixture = (vec![0, 127, 128, 300, u64::MAX], ("θ".to_owned(), floats));
        let mut bytes = Vec::new();
        mixture.put(&mut bytes);
        assert_eq!(bytes[..7], [5, 0, 127, 0x80, 1, 0xac, 2]);

        let (counts, (text, found)) = Mixture::take(&mut &bytes[..]).unwrap();
        assert_eq!((counts, text, found.map(f64::to_bits)), (mixture.0, mixture.1.0, floats.map(f64::to_bits)));
        assert!((0..bytes.len()).all(|cut| Mixture::take(&mut &bytes[..cut]).is_none()));
    }
}
