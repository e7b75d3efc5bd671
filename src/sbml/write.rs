//! The imported text, section by section.

use rustc_hash::{FxHashMap, FxHashSet};

use super::events;
use super::math::Math;
use super::model::{Function, Model, Participant, Reaction, Role, Section, Variable};
use super::names::Names;
use super::order::Dependence;
use super::text::Text;

const SECTIONS: [(Section, &str); 6] = [
    (Section::Compartments, "Compartments"),
    (Section::Parameters, "Parameters"),
    (Section::InitialValues, "Initial values"),
    (Section::Species, "Species"),
    (Section::Variables, "Other variables"),
    (Section::Rules, "Rules"),
];

pub fn text(model: &Model, dependence: &Dependence, names: &mut Names) -> String {
    let mut text = Text::default();
    let title = if model.title.is_empty() { String::new() } else { format!("{}\n", model.title) };
    text.heading(format!(
        "{title}Imported from SBML, which does not say how long to run: add a line such as `time 0 to 100`."
    ));
    text.line("kinetics ode");

    text.heading("Functions");
    for Function { name, label, arguments, body } in &model.functions {
        text.labelled(format!("fn {name}({}) = {body}", arguments.join(", ")), label);
    }
    let mut sections = FxHashMap::<_, Vec<_>>::default();
    model.variables.iter().for_each(|entry| sections.entry(entry.1.section).or_default().push(entry));
    let declare = |text: &mut Text, section| {
        sections.get(&section).into_iter().flatten().for_each(|(name, variable)| declare(text, name, variable));
    };
    for (section, heading) in SECTIONS {
        text.heading(heading);
        declare(&mut text, section);
    }
    for (name, variable) in &model.variables {
        if let Role::State(Some(derivative)) = &variable.role {
            text.line(format!("d/dt {name} = {derivative}"));
        }
    }

    let participants = model.reactions.iter().flat_map(|reaction| &reaction.participants);
    let with_equation = participants.filter(|participant| !dependence.is_count(&participant.count));
    let with_equation = FxHashSet::from_iter(with_equation.map(|participant| participant.state.as_str()));
    for (index, reaction) in model.reactions.iter().enumerate() {
        text.heading(&reaction.label);
        declare(&mut text, Section::Reaction(index));
        scheme(&mut text, reaction, &with_equation);
    }
    text.heading("Species whose stoichiometry may vary or be negative");
    for (state, fluxes) in model.fluxes().into_iter().filter(|(state, _)| with_equation.contains(state)) {
        text.line(format!("d/dt {state} = {}", Math::sum(fluxes)));
    }

    events::write(&mut text, model, dependence, names);
    text.heading("The file's constraints, which a run does not check");
    model.constraints.iter().for_each(|constraint| text.line(format!("# {constraint}")));
    results(&mut text, model, dependence);
    text.finish()
}

fn declare(text: &mut Text, name: &str, variable: &Variable) {
    let Some(value) = variable.formula().or(variable.initial.as_ref()) else { return };
    let keyword = match variable.role {
        Role::State(_) | Role::Amount => "state ",
        // No param may be NaN.
        Role::Constant if !matches!(value, Math::Number(x) if x.is_nan()) => "param ",
        _ => "",
    };
    // The name of a species or a state stands beside its initial value.
    let is_labelled = variable.section == Section::Species && keyword != "param " || variable.is_state();
    text.labelled(format!("{keyword}{name} = {value}"), if is_labelled { "" } else { &variable.label });
}

fn scheme(text: &mut Text, reaction: &Reaction, with_equation: &FxHashSet<&str>) {
    let written = |Participant { state, count, .. }: &Participant| match count {
        Math::Number(1.0) => state.clone(),
        _ => format!("{} {state}", count.atom()),
    };
    let [reactants, products] = [false, true].map(|is_product| {
        let side = reaction.participants.iter().filter(|it| it.is_product == is_product);
        Vec::from_iter(side.filter(|it| !with_equation.contains(it.state.as_str())).map(written)).join(" + ")
    });
    if !reactants.is_empty() || !products.is_empty() {
        let words = ["reaction", &reactants, "->", &products, "rate", &reaction.name];
        text.line(Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join(" "));
    }
}

/// A model without species or rate rules shows whatever else varies.
fn results(text: &mut Text, model: &Model, dependence: &Dependence) {
    let mut results = Vec::from_iter(model.results.iter().map(String::as_str));
    if results.is_empty() {
        results.extend(model.variables.keys().map(String::as_str).filter(|name| dependence.varies(&Math::name(name))));
    }
    if !results.is_empty() {
        text.heading("Results");
        text.line(format!("output {}", results.join(", ")));
        text.line(format!("trace {}", results.join(", ")));
    }
}
