//! A function for each [`Search`] of a program.

use super::{Lines, Symbols, braced};
use crate::ir::{ArrayId, Search};

pub fn name(Search { keys: [major, minor], .. }: Search) -> String {
    format!("least_{}_{}", major.0, minor.0)
}

pub fn function(symbols: &Symbols, search: Search) -> Lines {
    let keys = |index: &str| {
        let key = |id: ArrayId| {
            symbols.load_element(id, &format!("min({index}, {}u)", symbols.program.arrays[id.0 as usize].len - 1))
        };
        format!("vec2({})", search.keys.map(key).join(", "))
    };
    let turn = [
        format!("let keys = {};", keys("first + place")),
        "let is_less = select(keys.x < least.x, keys.y < least.y, keys.x == least.x);".to_owned(),
        "least = select(least, keys, is_less);".to_owned(),
        "found = select(found, place, is_less);".to_owned(),
    ];
    let start = [
        format!("let end = min(count, {}u);", search.most),
        format!("operations += end * {}u;", Search::OPERATIONS),
        format!("var least = {};", keys("first")),
        "var found = 0u;".to_owned(),
    ];
    let each = braced("for (var place = 1u; place < end; place++)", turn.into());
    let body = start.into_iter().chain(each).chain(["return found;".to_owned()]).collect();
    braced(format!("fn {}(first: u32, count: u32) -> u32", name(search)), body)
}
