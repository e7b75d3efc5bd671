//! Reactions, with their local parameters and stoichiometries.

use super::{Reader, id_of};
use crate::sbml::Result;
use crate::sbml::math::Math;
use crate::sbml::mathml::Scope;
use crate::sbml::model::{Participant, Reaction, Role, Section, Variable};
use crate::sbml::xml::Element;

/// Each `<speciesReference>`, and whether it is a product.
pub fn references(reaction: Element<'_>) -> impl Iterator<Item = (Element<'_>, bool)> {
    let reactants = reaction.list("listOfReactants").map(|reference| (reference, false));
    reactants.chain(reaction.list("listOfProducts").map(|reference| (reference, true)))
}

/// Only in Level 3 does the id of a `<speciesReference>` stand for its stoichiometry.
pub fn has_variable(reference: Element) -> bool {
    reference.attribute("id").is_some() && reference.is_level_3()
}

fn local_parameters(reaction: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    let law = reaction.child("kineticLaw").into_iter();
    law.flat_map(|law| law.list("listOfParameters").chain(law.list("listOfLocalParameters")))
}

impl<'a> Reader<'a> {
    pub(super) fn name_local_parameters(&mut self, reaction: Element<'a>) -> Result<()> {
        let owner = id_of(reaction)?;
        for parameter in local_parameters(reaction) {
            let id = id_of(parameter)?;
            if self.local_names.insert((owner, id), self.math.names.invent(&format!("{owner}_{id}"))).is_some() {
                return Err(parameter.error(format!("the id `{id}` is declared twice")));
            }
        }
        Ok(())
    }

    pub(super) fn reaction(&mut self, element: Element<'a>) -> Result<()> {
        let (id, section) = (id_of(element)?, Section::Reaction(self.model.reactions.len()));
        let mut scope = Scope::default();
        for parameter in local_parameters(element) {
            let name = self.local_names[&(id, id_of(parameter)?)].clone();
            let (initial, label, place) =
                (parameter.number("value")?.map(Math::Number), parameter.label(), parameter.place());
            scope.locals.insert(id_of(parameter)?.to_owned(), Math::name(&name));
            self.model.variables.insert(name, Variable { role: Role::Constant, initial, section, label, place });
        }
        let mut participants = Vec::new();
        for (reference, is_product) in references(element) {
            participants.extend(self.participant(reference, is_product, section)?);
        }
        let law = element.child("kineticLaw");
        let (rate, label) = match law.and_then(Element::math) {
            Some(math) => (self.math.read(math, &scope)?, String::new()),
            None => (Math::Number(0.0), "the file gives no rate".to_owned()),
        };
        let (name, place) = (self.math.name_of(id, element)?.clone(), law.unwrap_or(element).place());
        self.model
            .variables
            .insert(name.clone(), Variable { role: Role::Formula(rate), initial: None, section, label, place });
        self.model.reactions.push(Reaction { name, label: element.label(), participants });
        Ok(())
    }

    /// `None` for a species that reactions do not change.
    fn participant(
        &mut self,
        reference: Element<'a>,
        is_product: bool,
        section: Section,
    ) -> Result<Option<Participant>> {
        let given = reference.number("stoichiometry")?.unwrap_or(1.0);
        let stoichiometry = match reference.child("stoichiometryMath") {
            Some(formula) => self.math.math_of(formula)?.unwrap_or(Math::Number(given)),
            None if has_variable(reference) => Math::Name(self.quantity(reference, Some(given), section)?),
            None => Math::Number(given),
        };
        let id = reference.required("species")?;
        let species = self.species.get(id).ok_or_else(|| reference.error(format!("unknown species `{id}`")))?;
        let count = Math::product(species.conversion_factor.iter().cloned().chain([stoichiometry]));
        Ok(species.reacts.then(|| Participant { state: species.state.clone(), count, is_product }))
    }
}
