//! Turns any text into a WGSL identifier.

use rustc_hash::FxHashSet;

/// Every name ends in an underscore, which no keyword, built-in or name of our own does.
#[derive(Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    const LONGEST: usize = 32;

    pub fn fresh(&mut self, text: &str) -> String {
        let parts: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
        let mut stem = parts.join("_");
        stem.truncate(Self::LONGEST);
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'x');
        }
        let mut name = format!("{stem}_");
        while !self.0.insert(name.clone()) {
            name = format!("{name}{}_", self.0.len());
        }
        name
    }
}

#[test]
fn any_text_becomes_a_name_of_its_own() {
    let mut names = Names::default();
    let made = ["loop", "x[3]", "x_3", "θ", "__9 */ }", "x 3 2"].map(|text| names.fresh(text));
    assert_eq!(made, ["loop_", "x_3_", "x_3_2_", "x_", "x9_", "x_3_2_5_"]);
}
