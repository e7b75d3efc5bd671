//! Local names: a function's arguments, the variables of loops, and `let`.

use rustc_hash::FxHashMap;

pub(super) struct Scope<'a, T> {
    /// Each name's bindings, innermost last, with the call that made them.
    bindings: FxHashMap<&'a str, Vec<(usize, T)>>,
    order: Vec<&'a str>,
    /// The number of calls being inlined. A function's body does not see its caller's names.
    pub calls: usize,
}

impl<T> Default for Scope<'_, T> {
    fn default() -> Self {
        Self { bindings: FxHashMap::default(), order: Vec::new(), calls: 0 }
    }
}

impl<'a, T> Scope<'a, T> {
    pub fn bind(&mut self, name: &'a str, value: T) {
        self.bindings.entry(name).or_default().push((self.calls, value));
        self.order.push(name);
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.bindings.get(name)?.last().filter(|(call, _)| *call == self.calls).map(|(_, value)| value)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.order.iter().rev().copied()
    }

    /// A point to go back to with [`Scope::unbind`].
    pub fn mark(&self) -> usize {
        self.order.len()
    }

    pub fn unbind(&mut self, mark: usize) {
        for name in self.order.drain(mark..) {
            self.bindings.get_mut(name).and_then(Vec::pop);
        }
    }
}
