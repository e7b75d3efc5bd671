//! The document: well formed, of a Level and with packages that can be imported, and with no stray element.

use std::ops::Range;

use roxmltree::{Document, Node, ParsingOptions, TextPos};

use super::{Error, Result};

/// The lists that an element may have, each with the elements in it.
const LISTS: [(&str, &str, &[&str]); 15] = [
    ("model", "listOfFunctionDefinitions", &["functionDefinition"]),
    ("model", "listOfCompartments", &["compartment"]),
    ("model", "listOfSpecies", &["species"]),
    ("model", "listOfParameters", &["parameter"]),
    ("model", "listOfInitialAssignments", &["initialAssignment"]),
    ("model", "listOfRules", &["assignmentRule", "rateRule", "algebraicRule"]),
    ("model", "listOfConstraints", &["constraint"]),
    ("model", "listOfReactions", &["reaction"]),
    ("model", "listOfEvents", &["event"]),
    ("reaction", "listOfReactants", &["speciesReference"]),
    ("reaction", "listOfProducts", &["speciesReference"]),
    ("kineticLaw", "listOfParameters", &["parameter"]),
    ("kineticLaw", "listOfLocalParameters", &["localParameter"]),
    ("event", "listOfEventAssignments", &["eventAssignment"]),
    ("reaction", "listOfModifiers", &["modifierSpeciesReference"]),
];

/// The other children that an element may have, once each.
const PARTS: [(&str, &str); 5] = [
    ("reaction", "kineticLaw"),
    ("speciesReference", "stoichiometryMath"),
    ("event", "trigger"),
    ("event", "delay"),
    ("event", "priority"),
];

const WITH_MATH: [&str; 12] = [
    "functionDefinition",
    "initialAssignment",
    "assignmentRule",
    "rateRule",
    "algebraicRule",
    "constraint",
    "kineticLaw",
    "stoichiometryMath",
    "trigger",
    "delay",
    "priority",
    "eventAssignment",
];

/// These have no part in a simulation.
const IGNORED: [&str; 6] =
    ["notes", "annotation", "message", "listOfUnitDefinitions", "listOfCompartmentTypes", "listOfSpeciesTypes"];

/// A DTD is refused, so no entity is ever expanded or fetched.
pub fn parse(text: &str) -> Result<Document<'_>> {
    // The parser's work grows with the squares of these.
    let options = ParsingOptions { attributes_limit: 1000, namespaces_limit: 10_000_000, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        use roxmltree::Error::{DtdDetected, UnclosedRootNode, UnexpectedEndOfStream};
        let point = |offset| offset..offset;
        match error {
            _ if text.contains('\0') => Error::new("this file is not UTF-8 text", 0..0)
                .help("unpack it if it is an archive, or save it as UTF-8"),
            DtdDetected => Error::new("SBML has no `DOCTYPE`", point(text.find("<!DOCTYPE").unwrap_or(0)))
                .help("remove it, and write out any entities that it declares"),
            UnclosedRootNode | UnexpectedEndOfStream => {
                Error::new("the XML ends too soon", point(text.trim_end().len())).help("was the file cut short?")
            }
            _ => {
                let reason = error.to_string().replace(&format!(" at {}", error.pos()), "");
                Error::new(format!("malformed XML: {reason}"), point(offset_of(error.pos(), text)))
            }
        }
    })
}

fn offset_of(position: TextPos, text: &str) -> usize {
    let line: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    line + text[line..].chars().take(position.col as usize - 1).map(char::len_utf8).sum::<usize>()
}

/// The document's `<model>`.
pub fn model<'a>(document: &'a Document<'a>) -> Result<Element<'a>> {
    let root = Element(document.root_element());
    if root.tag() != "sbml" {
        return Err(root.error(format!("this is not SBML: it starts with `<{}>`, not `<sbml>`", root.tag())));
    }
    match root.required("level")? {
        "2" | "3" => {}
        level => {
            let error = root.error(format!("SBML Level {level} is not supported"));
            return Err(error.help("convert the file to Level 2 or 3, as libSBML and COPASI can"));
        }
    }
    for attribute in root.0.attributes().filter(|it| it.name() == "required" && matches!(it.value(), "true" | "1")) {
        if let Some(uri) = attribute.namespace() {
            // It ends in the package's name and its version.
            let package = uri.rsplit('/').nth(1).unwrap_or(uri);
            let error = Error::new(format!("the SBML package `{package}` is not supported"), attribute.range());
            return Err(if package == "comp" { error.help("flatten the model first, as libSBML can") } else { error });
        }
    }
    let model = root.child("model").ok_or_else(|| root.error("this file has no `<model>`"))?;
    model.refuse_strays().map(|()| model)
}

#[derive(Clone, Copy)]
pub struct Element<'a>(Node<'a, 'a>);

impl<'a> Element<'a> {
    pub fn tag(self) -> &'a str {
        self.0.tag_name().name()
    }

    /// Its tag or, for a `<csymbol>`, the end of its URL, as in `symbols/time`.
    pub fn symbol(self) -> &'a str {
        match self.attribute("definitionURL").filter(|_| self.tag() == "csymbol") {
            Some(url) => url.rsplit_once("sbml.org/sbml/").map_or(url, |(_, end)| end),
            None => self.tag(),
        }
    }

    /// Whether the document is of Level 3.
    pub fn is_level_3(self) -> bool {
        Self(self.0.document().root_element()).attribute("level") == Some("3")
    }

    /// Its start tag.
    pub fn place(self) -> Range<usize> {
        let whole = self.0.range();
        let length = self.0.document().input_text()[whole.clone()].find('>').map_or(whole.len(), |end| end + 1);
        whole.start..whole.start + length
    }

    pub fn error(self, headline: impl std::fmt::Display) -> Error {
        Error::new(headline, self.place())
    }

    /// Its child elements, in any namespace.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.0.children().filter(Node::is_element).map(Self)
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.0.descendants().filter(Node::is_element).map(Self)
    }

    /// Its children in SBML's core that matter to a simulation.
    fn children(self) -> impl Iterator<Item = Self> {
        let is_core = move |child: &Self| child.0.tag_name().namespace() == self.0.tag_name().namespace();
        self.elements()
            .filter(move |child| (is_core(child) || child.tag() == "math") && !IGNORED.contains(&child.tag()))
    }

    pub fn child(self, tag: &str) -> Option<Self> {
        self.children().find(|child| child.tag() == tag)
    }

    /// The items of a child such as `<listOfSpecies>`.
    pub fn list(self, tag: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.child(tag).into_iter().flat_map(Self::children)
    }

    /// The formula in its `<math>`. Level 3 lets that be missing, and the element then has no effect.
    pub fn math(self) -> Option<Self> {
        self.child("math")?.elements().next()
    }

    /// Its text, in the parts that `<sep/>` divides it into.
    pub fn texts(self) -> Vec<String> {
        let mut parts = vec![String::new()];
        for child in self.0.children() {
            if child.is_element() {
                parts.push(String::new());
            } else if let Some((part, text)) = parts.last_mut().zip(child.text().filter(|_| child.is_text())) {
                part.push_str(text.trim());
            }
        }
        parts
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let is_core = |uri| Some(uri) == self.0.tag_name().namespace();
        let found = self.0.attributes().find(|it| it.name() == name && it.namespace().is_none_or(is_core));
        found.map(|attribute| attribute.value().trim())
    }

    pub fn required(self, name: &str) -> Result<&'a str> {
        self.attribute(name).ok_or_else(|| self.error(format!("this `<{}>` has no `{name}`", self.tag())))
    }

    pub fn number(self, name: &str) -> Result<Option<f64>> {
        let parse = |text: &str| text.parse().map_err(|_| self.error(format!("`{name}` is `{text}`, not a number")));
        self.attribute(name).map(parse).transpose()
    }

    pub fn flag(self, name: &str, default: bool) -> Result<bool> {
        match self.attribute(name) {
            None => Ok(default),
            Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(text) => Err(self.error(format!("`{name}` is `{text}`, not `true` or `false`"))),
        }
    }

    /// Its `name` on one line, unless that only repeats its id.
    pub fn label(self) -> String {
        let name = self.attribute("name").filter(|&name| Some(name) != self.attribute("id")).unwrap_or_default();
        let words = name.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        Vec::from_iter(words).join(" ")
    }

    /// To pass over a misspelt or repeated element would be to simulate another model.
    fn refuse_strays(self) -> Result<()> {
        let mut seen = Vec::new();
        for child in self.children() {
            let (parent, tag) = (self.tag(), child.tag());
            if seen.contains(&tag) {
                return Err(child.error(format!("this `<{parent}>` has a second `<{tag}>`")));
            }
            seen.push(tag);
            if let Some((.., items)) = LISTS.iter().find(|list| (list.0, list.1) == (parent, tag)) {
                for item in child.children() {
                    if items.contains(&item.tag()) { item.refuse_strays() } else { Err(item.stray_in(tag)) }?;
                }
            } else if PARTS.contains(&(parent, tag)) {
                child.refuse_strays()?;
            } else if tag != "math" || !WITH_MATH.contains(&parent) {
                return Err(child.stray_in(parent));
            } else if let Some(second) = child.elements().nth(1) {
                return Err(second.error("this `<math>` has a second formula"));
            }
        }
        Ok(())
    }

    pub fn stray_in(self, parent: &str) -> Error {
        self.error(format!("`<{}>` does not belong in `<{parent}>`", self.tag()))
    }
}
