//! The document to a [`Model`].

mod events;
mod functions;
mod reactions;
mod species;

use rustc_hash::{FxHashMap, FxHashSet};

use super::math::Math;
use super::mathml::MathReader;
use super::model::{Model, Role, Section, Variable};
use super::names::{self, Names};
use super::xml::Element;
use super::{Error, Result, operators};
use species::Species;

pub fn read(root: Element) -> Result<(Model, Names)> {
    refuse_unsupported(root)?;
    let mut reader = Reader {
        root,
        math: MathReader::default(),
        model: Model::default(),
        rules: FxHashMap::default(),
        initial_assignments: FxHashMap::default(),
        assigned: FxHashSet::default(),
        species: FxHashMap::default(),
        local_names: FxHashMap::default(),
    };
    reader.model.title = Some(root.label())
        .filter(|label| !label.is_empty())
        .unwrap_or_else(|| root.attribute("id").filter(|id| names::is_valid(id)).unwrap_or_default().to_owned());
    reader.declare_ids()?;
    reader.functions()?;
    reader.find_assignments()?;
    for compartment in root.list("listOfCompartments") {
        reader.quantity(compartment, Some(compartment.number("size")?.unwrap_or(1.0)), Section::Compartments)?;
    }
    reader.all_species()?;
    for parameter in root.list("listOfParameters") {
        reader.quantity(parameter, parameter.number("value")?, Section::Parameters)?;
    }
    root.list("listOfReactions").try_for_each(|reaction| reader.reaction(reaction))?;
    root.list("listOfEvents").try_for_each(|event| reader.event(event))?;
    for constraint in root.list("listOfConstraints") {
        reader.model.constraints.extend(reader.math.math_of(constraint)?);
    }
    reader.rates()?;
    reader.require_values()?;
    reader.model.functions.append(&mut reader.math.helpers);
    Ok((reader.model, reader.math.names))
}

fn refuse_unsupported(root: Element) -> Result<()> {
    if let Some(rule) = root.list("listOfRules").find(|rule| rule.tag() == "algebraicRule") {
        let error = rule.error("algebraic rules are not supported");
        return Err(error.help("solve it for one of its variables, and write that as an assignment rule"));
    }
    for reaction in root.list("listOfReactions") {
        if reaction.flag("fast", false)? {
            let error = reaction.error("fast reactions are not supported");
            return Err(error.help("give it large rate constants instead, and remove `fast`"));
        }
    }
    Ok(())
}

struct Reader<'a> {
    root: Element<'a>,
    math: MathReader<'a>,
    model: Model,
    /// By the id that each defines, as are the next three.
    rules: FxHashMap<&'a str, Element<'a>>,
    initial_assignments: FxHashMap<&'a str, Element<'a>>,
    /// What events assign to.
    assigned: FxHashSet<&'a str>,
    species: FxHashMap<&'a str, Species>,
    /// By the ids of the reaction and of its local parameter.
    local_names: FxHashMap<(&'a str, &'a str), String>,
}

impl<'a> Reader<'a> {
    /// Gives each id its name. Those that can keep their own come first, so no made-up name takes one of theirs.
    fn declare_ids(&mut self) -> Result<()> {
        let root = self.root;
        let lists = ["listOfCompartments", "listOfSpecies", "listOfParameters", "listOfReactions"];
        let references = root.list("listOfReactions").flat_map(reactions::references).map(|(it, _)| it);
        let values = lists.into_iter().flat_map(|list| root.list(list));
        let values = values.chain(references.filter(|&reference| reactions::has_variable(reference)));
        let events = root.list("listOfEvents").filter(|event| event.attribute("id").is_some());
        let (mut seen, mut declared) = (FxHashSet::default(), Vec::new());
        for element in root.list("listOfFunctionDefinitions").chain(values).chain(events) {
            let id = id_of(element)?;
            if !seen.insert(id) {
                return Err(element.error(format!("the id `{id}` is declared twice")));
            }
            self.math.names.take(id);
            declared.push((id, element));
        }
        for (id, element) in declared {
            let is_function = element.tag() == "functionDefinition";
            let must_change = names::is_reserved(id) || is_function && operators::is_built_in(id);
            let name = if must_change { self.math.names.invent(id) } else { id.to_owned() };
            if is_function {
                self.declare_function(id, name, element)?;
            } else if element.tag() != "event" {
                self.math.values.insert(id, name);
            }
        }
        root.list("listOfReactions").try_for_each(|reaction| self.name_local_parameters(reaction))
    }

    /// Notes what rules, initial assignments and events set.
    fn find_assignments(&mut self) -> Result<()> {
        let root = self.root;
        let reactions = FxHashSet::from_iter(root.list("listOfReactions").filter_map(|it| it.attribute("id")));
        let of_events = root.list("listOfEvents").flat_map(|event| event.list("listOfEventAssignments"));
        for element in root.list("listOfRules").chain(root.list("listOfInitialAssignments")).chain(of_events) {
            let id = element.required(if element.tag() == "initialAssignment" { "symbol" } else { "variable" })?;
            self.math.name_of(id, element)?;
            let has_formula = self.rules.get(id).is_some_and(|rule| rule.tag() == "assignmentRule");
            let conflict = match element.tag() {
                _ if reactions.contains(id) => Some("is a reaction"),
                _ if element.math().is_none() => None,
                _ if has_formula => Some("has an assignment rule"),
                "initialAssignment" => {
                    self.initial_assignments.insert(id, element).map(|_| "has an initial assignment")
                }
                "eventAssignment" => {
                    self.assigned.insert(id);
                    None
                }
                _ => self.rules.insert(id, element).map(|_| "has a rate rule"),
            };
            if let Some(conflict) = conflict {
                return Err(element.error(format!("`{id}` {conflict}, so this cannot set it")));
            }
        }
        Ok(())
    }

    fn changes(&self, id: &str) -> bool {
        self.rules.contains_key(id) || self.assigned.contains(id)
    }

    /// Declares a compartment, a parameter or a stoichiometry, whose own element gives it this value.
    fn quantity(&mut self, element: Element<'a>, value: Option<f64>, section: Section) -> Result<String> {
        let mut variable = self.variable(element, value.map(Math::Number), section)?;
        let name = self.math.name_of(id_of(element)?, element)?.clone();
        if let Role::State(derivative) = &variable.role {
            self.model.results.extend(derivative.is_some().then(|| name.clone()));
            variable.section = Section::Variables;
        }
        self.model.variables.insert(name.clone(), variable);
        Ok(name)
    }

    /// What an element's id is, going by its rule, its initial assignment and the events.
    fn variable(&mut self, element: Element<'a>, value: Option<Math>, section: Section) -> Result<Variable> {
        let id = id_of(element)?;
        let (rule, assignment) = (self.rules.get(id).copied(), self.initial_assignments.get(id).copied());
        let mut math_of = |element: Option<Element<'a>>| element.map_or(Ok(None), |element| self.math.math_of(element));
        let (formula, initial, label) = (math_of(rule)?, math_of(assignment)?.or(value), element.label());
        Ok(match rule.filter(|rule| rule.tag() == "assignmentRule").zip(formula.clone()) {
            Some((rule, formula)) => Variable {
                role: Role::Formula(formula),
                initial: None,
                section: Section::Rules,
                label,
                place: rule.place(),
            },
            None => {
                let role = if self.changes(id) { Role::State(formula) } else { Role::Constant };
                Variable { role, initial, section, label, place: assignment.unwrap_or(element).place() }
            }
        })
    }

    /// A parameter needs no value as long as nothing uses it.
    fn require_values(&mut self) -> Result<()> {
        for (name, variable) in self.model.variables.iter_mut().filter(|(_, variable)| variable.at_start().is_none()) {
            if variable.is_state() || self.math.used.contains(name) {
                let error = Error::new(format!("`{name}` has no value"), variable.place.clone());
                return Err(error.help("give it a `value`, or an initial assignment"));
            }
            variable.initial = Some(Math::Number(f64::NAN));
        }
        Ok(())
    }
}

fn id_of(element: Element<'_>) -> Result<&str> {
    element.required("id").and_then(|id| valid(id, element))
}

fn valid<'a>(id: &'a str, element: Element) -> Result<&'a str> {
    // Made-up names repeat it.
    const LONGEST: usize = 1000;
    if id.len() > LONGEST {
        return Err(element.error(format!("this id is too long: the limit is {LONGEST} characters")));
    } else if names::is_valid(id) {
        return Ok(id);
    }
    let error = element.error(format!("`{}` is not a valid id", id.escape_debug()));
    Err(error.help("an id has only letters, digits and `_`, and does not start with a digit"))
}
