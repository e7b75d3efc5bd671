//! Events as handlers, each in the plainest form that means the same.
//!
//! Most are a `when` that assigns. One that must wait, or keep values while others run, is a `when` that schedules an
//! `event`. Handlers that are due run in the order of the file, so those `when`s come first, and the rest by priority.
//! If that order is not known beforehand, the events join queues, and a last handler picks among them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::math::Math;
use super::model::{Assignment, Event, Model};
use super::names::Names;
use super::order::{Dependence, states_in};
use super::text::Text;

pub fn write(text: &mut Text, model: &Model, dependence: &Dependence, names: &mut Names) {
    let mut setters = FxHashMap::<_, usize>::default();
    for assignment in model.events.iter().flat_map(|event| &event.assignments) {
        *setters.entry(assignment.state.as_str()).or_default() += 1;
    }
    let order = Order::of(&model.events);
    let sizes = FxHashSet::from_iter(model.diluted.iter().map(|(_, compartment)| compartment.as_str()));
    let sizes = sizes.into_iter().map(|size| (size, states_in(model, &Math::name(size)))).collect();
    let mut writer = Writer { text, model, dependence, names, setters, sizes, order };
    let mut plans = Vec::from_iter(model.events.iter().map(|event| writer.plan(event)));

    if model.events.iter().any(|event| event.fires_at_start) {
        let started = writer.names.derive("started", "");
        writer.text.heading("A trigger that includes this counts as false before the start");
        writer.text.line(format!("state {started} = 0"));
        writer.text.line(format!("start {{ {started} = 1 }}"));
    }
    plans.iter().filter(|plan| plan.form != Form::Direct).for_each(|plan| writer.trigger(plan));
    if order == Order::Fixed {
        let rank = |plan: &Plan| constant_priority(plan.event).unwrap_or(f64::INFINITY);
        plans.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    }
    plans.iter().filter(|plan| plan.form != Form::Queued).for_each(|plan| writer.execution(plan));
    writer.dispatcher(&Vec::from_iter(plans.iter().filter(|plan| plan.form == Form::Queued)));
}

/// What the priorities say about events that are due at one time. An event without one may run at any point.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Free,
    /// They are numbers, and all differ.
    Fixed,
    Varying,
}

impl Order {
    fn of(events: &[Event]) -> Self {
        let ranked = Vec::from_iter(events.iter().filter(|event| event.priority.is_some()));
        // Adding 0 makes one number of 0 and −0.
        let numbers = ranked.iter().filter_map(|event| constant_priority(event)).map(|x| (x + 0.0).to_bits());
        match ranked.len() {
            0 | 1 => Self::Free,
            count if FxHashSet::from_iter(numbers).len() == count => Self::Fixed,
            _ => Self::Varying,
        }
    }
}

fn constant_priority(event: &Event) -> Option<f64> {
    if let Some(Math::Number(priority)) = event.priority { Some(priority) } else { None }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Direct,
    Scheduled,
    Queued,
}

struct Plan<'m> {
    event: &'m Event,
    form: Form,
    /// For each assignment, the field that keeps its value from the time of the trigger, if it needs one.
    fields: Vec<Option<String>>,
    /// Whether its trigger may turn false while it waits, and that calls it off.
    may_lapse: bool,
}

impl Plan<'_> {
    fn fields(&self) -> Vec<&str> {
        self.fields.iter().flatten().map(String::as_str).collect()
    }

    fn kept_values(&self) -> Vec<String> {
        let kept = self.event.assignments.iter().zip(&self.fields).filter(|(_, field)| field.is_some());
        kept.map(|(assignment, _)| assignment.value.to_string()).collect()
    }

    /// How many firings are in its queue, which is a mere count if they keep no values.
    fn length(&self, queue: &str) -> Math {
        if self.fields().is_empty() { Math::name(queue) } else { Math::call("len", [Math::name(queue)]) }
    }

    fn heading(&self) -> String {
        let Event { name, label, .. } = self.event;
        if label.is_empty() { format!("Event {name}") } else { format!("Event {name}: {label}") }
    }
}

struct Writer<'a> {
    text: &'a mut Text,
    model: &'a Model,
    dependence: &'a Dependence,
    names: &'a mut Names,
    /// For each state, how many events set it.
    setters: FxHashMap<&'a str, usize>,
    /// For each compartment that may dilute a state, the states that its size depends on.
    sizes: FxHashMap<&'a str, FxHashSet<&'a str>>,
    order: Order,
}

impl<'a> Writer<'a> {
    fn plan(&mut self, event: &'a Event) -> Plan<'a> {
        let own = FxHashSet::from_iter(event.assignments.iter().map(|assignment| assignment.state.as_str()));
        let is_set_by_another =
            |state| self.setters.get(state).is_some_and(|&count| count > usize::from(own.contains(state)));
        let is_disturbed = |math: &Math| states_in(self.model, math).into_iter().any(is_set_by_another);
        // Another firing of the same event may run first, if it was triggered again while it waited.
        let is_ranked = event.priority.is_some() && self.order != Order::Free;
        let may_fire_again = is_ranked && is_disturbed(&event.trigger);
        let may_change = |math: &Math| match event.delay.is_some() || may_fire_again {
            true => self.dependence.varies(math),
            false => is_disturbed(math),
        };
        let is_kept = |assignment: &Assignment| event.uses_values_from_trigger_time && may_change(&assignment.value);
        let kept = Vec::from_iter(event.assignments.iter().map(|it| is_kept(it).then_some(&it.state)));
        let may_lapse = !event.is_persistent && may_change(&event.trigger);
        let form = if is_ranked && self.order == Order::Varying {
            Form::Queued
        } else if event.delay.is_some() || may_fire_again || may_lapse || kept.iter().any(Option::is_some) {
            Form::Scheduled
        } else {
            Form::Direct
        };
        let fields = kept.into_iter().map(|state| state.map(|state| self.names.derive(state, "_new"))).collect();
        Plan { event, form, fields, may_lapse }
    }

    fn condition(&mut self, event: &Event) -> Math {
        let started = event.fires_at_start.then(|| Math::Name(self.names.derive("started", "")));
        Math::infix("and", Vec::from_iter(started.into_iter().chain([event.trigger.clone()])))
    }

    /// Notes that an event is to run, and calls that off if it is not persistent.
    fn trigger(&mut self, plan: &Plan) {
        let (Event { name, delay, .. }, fields) = (plan.event, plan.fields());
        let (values, lag) = (plan.kept_values(), delay.clone().unwrap_or(Math::Number(0.0)));
        let mut on_trigger = format!("schedule {} after {lag}", with_fields(name, &values));
        let (mut waiting, mut on_lapse) = (Vec::new(), Vec::new());
        if delay.is_some() || plan.form == Form::Scheduled {
            waiting.push(Math::call("pending", [Math::name(name)]));
            on_lapse.push(format!("cancel {name}"));
        }
        self.text.heading(plan.heading());
        if plan.form == Form::Queued {
            let due = self.names.derive(name, "_due");
            let (declaration, empty) = match fields.is_empty() {
                true => (format!("state {due} = 0"), format!("{due} = 0")),
                false => (format!("queue {}", with_fields(&due, &fields)), format!("remove {due}")),
            };
            let join = |values: &[&str]| match values {
                [] => format!("{due} += 1"),
                _ => format!("push {}", with_fields(&due, values)),
            };
            self.text.line(declaration);
            if delay.is_some() {
                self.text.block(format!("event {}", with_fields(name, &fields)), &[join(&fields)]);
            } else {
                on_trigger = join(&Vec::from_iter(values.iter().map(String::as_str)));
            }
            waiting.push(plan.length(&due));
            on_lapse.push(empty);
        }
        let condition = self.condition(plan.event);
        self.text.block(format!("when {condition}"), &[on_trigger]);
        if plan.may_lapse {
            let is_waiting = Math::infix(">", [Math::sum(waiting), Math::Number(0.0)]);
            let lapses = Math::infix("and", [is_waiting, plan.event.trigger.clone().not()]);
            self.text.block(format!("when {lapses}"), &on_lapse);
        }
    }

    fn execution(&mut self, plan: &Plan) {
        let head = match plan.form {
            Form::Direct => format!("when {}", self.condition(plan.event)),
            _ => format!("event {}", with_fields(&plan.event.name, &plan.fields())),
        };
        let statements = self.assignments(plan);
        self.text.heading(if plan.form == Form::Direct { plan.heading() } else { String::new() });
        self.text.block(head, &statements);
    }

    /// Runs one of the queued events.
    fn dispatcher(&mut self, plans: &[&Plan]) {
        if plans.is_empty() {
            return;
        }
        let [due, rank, next] = ["events_due", "priorities", "chosen"].map(|name| self.names.invent(name));
        let (mut counts, mut priorities, mut arms) = (Vec::new(), Vec::new(), Vec::new());
        let lowest = self.names.constant("inf", f64::INFINITY).negated();
        for plan in plans {
            let (queue, fields) = (self.names.derive(&plan.event.name, "_due"), plan.fields());
            let count = plan.length(&queue);
            let take = match fields.is_empty() {
                true => format!("{queue} -= 1"),
                false => format!("let {} = pop({queue})", fields.join(", ")),
            };
            let priority = plan.event.priority.iter().map(Math::to_string).collect::<String>();
            priorities.push(format!("if {count} > 0 then {priority} else {lowest}"));
            counts.push(count.to_string());
            arms.push(Vec::from_iter([take].into_iter().chain(self.assignments(plan))));
        }
        self.text
            .heading("Of the events that are due, the one of the highest priority runs next, or any of several such");
        self.text.line(format!("{due} = [{}]", counts.join(", ")));
        self.text.nested(format!("whenever sum({due}) > 0"), |text| {
            text.line(format!("let {rank} = [{}]", priorities.join(", ")));
            text.line(format!("let {next} = choice({due} * ({rank} == max({rank})))"));
            arms.iter().enumerate().for_each(|(index, arm)| text.block(format!("if {next} == {index}"), arm));
        });
    }

    /// SBML assigns all at once, so a value that an earlier statement would change is worked out first.
    fn assignments(&mut self, plan: &Plan) -> Vec<String> {
        let (mut first, mut statements, mut assigned) = (Vec::new(), Vec::new(), FxHashSet::default());
        for (Assignment { state, value, compartment }, field) in plan.event.assignments.iter().zip(&plan.fields) {
            let value = field.as_deref().map_or(value.clone(), Math::name);
            let mut value = Math::product([value].into_iter().chain(compartment.as_deref().map(Math::name)));
            if !states_in(self.model, &value).is_disjoint(&assigned) {
                let name = self.names.derive(state, "_next");
                first.push(format!("let {name} = {value}"));
                value = Math::Name(name);
            }
            statements.push(format!("{state} = {value}"));
            assigned.insert(state.as_str());
        }
        // A change of size leaves the amounts as they are.
        for (species, compartment) in &self.model.diluted {
            if !self.sizes[compartment.as_str()].is_disjoint(&assigned) {
                let before = self.names.derive(compartment, "_old");
                let remember = format!("let {before} = {compartment}");
                first.extend((!first.contains(&remember)).then_some(remember));
                statements.push(format!("{species} *= {before} / {compartment}"));
            }
        }
        [first, statements].concat()
    }
}

fn with_fields(name: &str, fields: &[impl std::borrow::Borrow<str>]) -> String {
    if fields.is_empty() { name.to_owned() } else { format!("{name}({})", fields.join(", ")) }
}
