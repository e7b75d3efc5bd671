//! Species, and rates of change.
//!
//! An id is a concentration or an amount, as it is in the file's own formulas. What reactions change, and what stays
//! the same while a compartment grows, is the amount. So such a concentration is a formula of its amount.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Reader, id_of, reactions};
use crate::sbml::math::Math;
use crate::sbml::model::{Role, Section, Variable};
use crate::sbml::xml::Element;
use crate::sbml::{Error, Result};

pub struct Species {
    /// The variable that reactions and events change.
    pub state: String,
    /// If that is the amount, and the id the concentration.
    pub compartment: Option<String>,
    pub reacts: bool,
    pub conversion_factor: Option<Math>,
}

impl<'a> Reader<'a> {
    pub(super) fn all_species(&mut self) -> Result<()> {
        let root = self.root;
        let references = root.list("listOfReactions").flat_map(reactions::references);
        let in_reactions = FxHashSet::from_iter(references.filter_map(|(reference, _)| reference.attribute("species")));
        let compartments = FxHashMap::from_iter(root.list("listOfCompartments").map(|it| (it.attribute("id"), it)));
        for element in root.list("listOfSpecies") {
            let home = element.required("compartment")?;
            let compartment =
                compartments.get(&Some(home)).ok_or_else(|| element.error(format!("unknown compartment `{home}`")))?;
            self.one_species(element, *compartment, in_reactions.contains(id_of(element)?))?;
        }
        Ok(())
    }

    fn one_species(&mut self, element: Element<'a>, compartment: Element, is_in_reaction: bool) -> Result<()> {
        let (id, home) = (id_of(element)?, id_of(compartment)?);
        let (name, size) = (self.math.name_of(id, element)?.clone(), self.math.name_of(home, element)?.clone());
        let has_size = compartment.number("spatialDimensions")? != Some(0.0);
        let is_concentration = has_size && !element.flag("hasOnlySubstanceUnits", false)?;
        let reacts =
            is_in_reaction && !element.flag("boundaryCondition", false)? && !element.flag("constant", false)?;
        if let Some(rule) = self.rules.get(id).filter(|_| reacts) {
            let error = rule.error(format!("both this rule and reactions change `{id}`"));
            return Err(error.help("if the rule is meant, give the species `boundaryCondition=\"true\"`"));
        }
        let is_resized = is_concentration && self.changes(home);
        let has_amount = is_concentration && (reacts || is_resized) && !self.rules.contains_key(id);

        let amount = element.number("initialAmount")?.map(Math::Number);
        let concentration = element.number("initialConcentration")?.map(Math::Number);
        let value = match (amount.clone(), concentration) {
            (Some(amount), _) if is_concentration => amount.over(Math::name(&size)),
            (None, Some(concentration)) if !is_concentration => Math::product([concentration, Math::name(&size)]),
            (Some(value), _) | (None, Some(value)) => value,
            (None, None) => Math::Number(0.0),
        };
        let mut variable = self.variable(element, Some(value), Section::Species)?;
        let mut state = name.clone();
        if has_amount {
            state = self.math.names.derive(&name, "_amount");
            // A count of molecules stays the number that the file gives, with no rounding.
            let (role, initial) = match amount.filter(|_| !self.initial_assignments.contains_key(id)) {
                Some(amount) => (Role::State(None), variable.initial.take().map(|_| amount)),
                None => (Role::Amount, Some(Math::product([Math::name(&name), Math::name(&size)]))),
            };
            let (label, place) = (variable.label.clone(), variable.place.clone());
            self.model
                .variables
                .insert(state.clone(), Variable { role, initial, section: Section::Species, label, place });
            variable.role = Role::Formula(Math::name(&state).over(Math::name(&size)));
        } else if reacts {
            variable.role = Role::State(None);
        } else if is_resized && variable.is_state() {
            self.model.diluted.push((name.clone(), size.clone()));
        }
        self.model.variables.insert(name.clone(), variable);
        self.model.results.push(name);
        let conversion_factor = self.conversion_factor(element)?;
        self.species.insert(id, Species { state, compartment: has_amount.then_some(size), reacts, conversion_factor });
        Ok(())
    }

    fn conversion_factor(&mut self, species: Element) -> Result<Option<Math>> {
        let given = [species, self.root].into_iter().find_map(|it| Some((it.attribute("conversionFactor")?, it)));
        let Some((id, element)) = given else { return Ok(None) };
        let name = self.math.name_of(id, element)?.clone();
        self.math.used.insert(name.clone());
        Ok(Some(Math::Name(name)))
    }

    /// Declares what each `rateOf` stands for.
    pub(super) fn rates(&mut self) -> Result<()> {
        let fluxes = self.model.fluxes();
        let by_name = FxHashMap::from_iter(self.species.iter().map(|(id, species)| (&self.math.values[id], species)));
        let rate_of = |name: &str| match &self.model.variables.get(name)?.role {
            Role::State(Some(derivative)) => Some(derivative.clone()),
            Role::Formula(_) | Role::Rate(_) => None,
            _ => Some(Math::sum(fluxes.get(name).cloned().unwrap_or_default())),
        };
        let mut rates = Vec::new();
        for (name, place) in &self.math.rates {
            let rate = match by_name.get(name) {
                Some(Species { state, compartment: Some(size), .. }) => {
                    rate_of(state).zip(rate_of(size)).map(|(flux, growth)| {
                        let dilution =
                            (growth != Math::Number(0.0)).then(|| Math::product([Math::name(name), growth]).negated());
                        Math::sum([flux].into_iter().chain(dilution).collect()).over(Math::name(size))
                    })
                }
                _ => rate_of(name),
            };
            let refusal =
                || Error::new(format!("`rateOf` cannot take `{name}`, which follows from a formula"), place.clone());
            let (role, label, place) = (Role::Rate(rate.ok_or_else(refusal)?), String::new(), place.clone());
            let variable = Variable { role, initial: None, section: Section::Rules, label, place };
            rates.push((self.math.names.derive(name, "_rate"), variable));
        }
        self.model.variables.extend(rates);
        Ok(())
    }
}
