//! Function definitions.

use indexmap::IndexSet;

use super::{Reader, valid};
use crate::sbml::Result;
use crate::sbml::math::Math;
use crate::sbml::mathml::{Lambda, Scope};
use crate::sbml::model::Function;
use crate::sbml::xml::Element;
use crate::sbml::{names, order};

impl<'a> Reader<'a> {
    pub(super) fn declare_function(&mut self, id: &'a str, name: String, definition: Element<'a>) -> Result<()> {
        let mut lambda = definition.math();
        while let Some(wrapper) = lambda.filter(|element| element.tag() == "semantics") {
            lambda = wrapper.elements().next();
        }
        if let Some(other) = lambda.filter(|element| element.tag() != "lambda") {
            return Err(other.error("a function's formula is a `<lambda>`"));
        }
        let (mut arguments, mut body) = (IndexSet::new(), None);
        for child in lambda.into_iter().flat_map(Element::elements) {
            if child.tag() == "bvar" {
                let argument = child.elements().next().map(|ci| ci.texts().concat()).unwrap_or_default();
                if !arguments.insert(valid(&argument, child)?.to_owned()) {
                    return Err(child.error(format!("this function has two arguments `{argument}`")));
                }
            } else if body.replace(child).is_some() {
                return Err(child.error("this `<lambda>` has a second formula"));
            }
        }
        let mut meanings = definition.descendants().filter_map(|element| element.attribute("definition"));
        let is_rate_of = meanings.any(|url| url.ends_with("wikipedia.org/wiki/Derivative"));
        let (arguments, body) = (arguments.into_iter().collect(), body.filter(|_| !is_rate_of));
        self.math.lambdas.insert(id, Lambda { name, arguments, body, is_rate_of });
        Ok(())
    }

    pub(super) fn functions(&mut self) -> Result<()> {
        let definitions = Vec::from_iter(self.root.list("listOfFunctionDefinitions"));
        self.refuse_recursion(&definitions)?;
        let lambdas = self.math.lambdas.clone();
        let mut parts = lambdas.values().filter_map(|lambda| lambda.body).flat_map(Element::descendants);
        self.math.inlines = parts.any(|part| match part.symbol() {
            "ci" => lambdas.get(part.texts().concat().as_str()).is_some_and(|callee| callee.is_rate_of),
            symbol => matches!(symbol, "symbols/time" | "symbols/delay" | "symbols/rateOf"),
        });
        if self.math.inlines {
            return Ok(());
        }
        // An argument called `pi` hides the constant, and none may hide a made-up name.
        lambdas.values().flat_map(|lambda| &lambda.arguments).for_each(|argument| self.math.names.take(argument));
        for (Lambda { name, arguments: ids, body, .. }, definition) in lambdas.into_values().zip(definitions) {
            let Some(body) = body else { continue };
            let rename =
                |id: &String| if names::is_reserved(id) { self.math.names.derive(id, "_") } else { id.clone() };
            let arguments = Vec::from_iter(ids.iter().map(rename));
            let locals = ids.into_iter().zip(arguments.iter().map(|name| Math::name(name))).collect();
            let body = self.math.read(body, &Scope { locals, is_function: true })?;
            self.model.functions.push(Function { name, label: definition.label(), arguments, body });
        }
        Ok(())
    }

    fn refuse_recursion(&self, definitions: &[Element]) -> Result<()> {
        let lambdas = &self.math.lambdas;
        let callees = |lambda: &Lambda| {
            let calls = lambda.body.into_iter().flat_map(Element::descendants).filter(|part| part.tag() == "apply");
            let heads = calls.filter_map(|call| call.elements().next()).filter(|head| head.tag() == "ci");
            heads.filter_map(|head| lambdas.get_index_of(head.texts().concat().as_str())).collect()
        };
        order::sorted(&Vec::from_iter(lambdas.values().map(callees))).map(drop).map_err(|cycle| {
            let ids = Vec::from_iter(lambdas.keys().copied());
            let error = definitions[cycle[0]].error(format!("the function `{}` calls itself", ids[cycle[0]]));
            error.help(order::describe(&cycle, |index| ids[index]))
        })
    }
}
