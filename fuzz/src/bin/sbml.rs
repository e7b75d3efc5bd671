//! SBML files, which are changed a byte or an element at a time. The importer must write only what the language can read.

#![no_main]

use grapeshot::{Model, Overrides};
use grapeshot_fuzz::keep_if_quick;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Tags, ids and values that the seeds lack.
const WORDS: &str = "plus minus times divide power root log ln abs floor factorial quotient rem min max eq neq and or xor not \
    implies sec arccoth degree logbase semantics sep piecewise pi true false infinity notanumber exponentiale time delay rateOf \
    avogadro assignmentRule rateRule stoichiometryMath conversionFactor t if rate let started d dt 0 1 2 3 NaN INF 1e308";

fuzz_target!(|bytes: &[u8]| -> Corpus {
    keep_if_quick(|| {
        let overrides = Overrides { with: vec!["time 0 to 1".to_owned()], ..Overrides::default() };
        if let Err(error) = Model::parse("fuzzed.xml", &String::from_utf8_lossy(bytes), &overrides) {
            // A value may still be wrong, such as a negative delay.
            let message = error.to_string();
            let is_slip = ["expected", "unknown", "twice", "cannot use", "itself", "reserved"]
                .iter()
                .any(|words| message.lines().next().is_some_and(|headline| headline.contains(words)));
            assert!(!(is_slip && message.contains("fuzzed.xml (imported)")), "{message}");
        }
    })
});

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = SmallRng::seed_from_u64(seed.into());
    let text = str::from_utf8(&bytes[..size]).ok().filter(|_| random.random_bool(0.9));
    let Some(changed) = text.and_then(|text| change(text, &mut random)).filter(|changed| changed.len() <= most) else {
        return fuzzer_mutate(bytes, size, most);
    };
    bytes[..changed.len()].copy_from_slice(changed.as_bytes());
    changed.len()
});

/// Most changes keep the XML well formed.
fn change(text: &str, random: &mut SmallRng) -> Option<String> {
    let document = roxmltree::Document::parse(text).ok()?;
    let elements = Vec::from_iter(document.descendants().filter(|node| node.is_element()));
    let (element, other) = (elements.choose(random)?, &text[elements.choose(random)?.range()]);
    let (own, tag) = (&text[element.range()], element.tag_name().name());
    let values = elements.iter().flat_map(|element| element.attributes()).map(|attribute| attribute.value());
    let words = if random.random_bool(0.5) { Vec::from_iter(values) } else { WORDS.split(' ').collect() };
    let word = *words.choose(random)?;
    let changed = match random.random_range(0..8) {
        0 => String::new(),
        1 => other.to_owned(),
        2 => format!("{own}{other}"),
        3 => own.replace(tag, word),
        4 => format!("<apply><{word}/>{own}{}</apply>", if random.random_bool(0.5) { own } else { "" }),
        5 => format!("<ci>{word}</ci>"),
        6 => {
            let id = element.attribute("id")?;
            return Some(
                text.replace(&format!("\"{id}\""), &format!("\"{word}\""))
                    .replace(&format!(">{id}<"), &format!(">{word}<")),
            );
        }
        _ => own.replacen(Vec::from_iter(element.attributes()).choose(random)?.value(), word, 1),
    };
    Some([&text[..element.range().start], &changed, &text[element.range().end..]].concat())
}
