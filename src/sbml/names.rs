//! The names of the imported text: the file's ids where they can be, and made-up ones that clash with nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::math::Math;

const RESERVED: [&str; 9] = ["t", "if", "then", "else", "and", "or", "not", "for", "in"];

pub fn is_reserved(id: &str) -> bool {
    RESERVED.contains(&id)
}

pub fn is_valid(id: &str) -> bool {
    id.starts_with(|c: char| !c.is_ascii_digit()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    derived: FxHashMap<(String, &'static str), String>,
}

impl Names {
    pub fn take(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    /// A built-in constant: by its name, unless the file hides that.
    pub fn constant(&self, name: &str, value: f64) -> Math {
        if self.taken.contains(name) { Math::Number(value) } else { Math::name(name) }
    }

    /// The wanted name, with as many `_` after it as make it new.
    pub fn invent(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while is_reserved(&name) || !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// Like [`Self::invent`], but the same name each time that it is asked for.
    pub fn derive(&mut self, base: &str, suffix: &'static str) -> String {
        let key = (base.to_owned(), suffix);
        if !self.derived.contains_key(&key) {
            let name = self.invent(&format!("{base}{suffix}"));
            self.derived.insert(key.clone(), name);
        }
        self.derived[&key].clone()
    }
}
