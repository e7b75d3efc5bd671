//! Events.

use rustc_hash::FxHashSet;

use super::Reader;
use crate::sbml::math::Math;
use crate::sbml::model::{Assignment, Event};
use crate::sbml::xml::Element;
use crate::sbml::{Result, names};

impl<'a> Reader<'a> {
    pub(super) fn event(&mut self, element: Element<'a>) -> Result<()> {
        let mut math_of = |tag| element.child(tag).map_or(Ok(None), |child| self.math.math_of(child));
        let (condition, delay, priority) = (math_of("trigger")?, math_of("delay")?, math_of("priority")?);
        let assignments = self.assignments(element)?;
        let Some((trigger, condition)) = element.child("trigger").zip(condition).filter(|_| !assignments.is_empty())
        else {
            return Ok(());
        };
        let name = match element.attribute("id") {
            Some(id) if names::is_reserved(id) => self.math.names.invent(id),
            Some(id) => id.to_owned(),
            None => self.math.names.invent(&format!("event_{}", self.model.events.len() + 1)),
        };
        self.model.events.push(Event {
            name,
            label: element.label(),
            trigger: condition,
            fires_at_start: !trigger.flag("initialValue", true)?,
            is_persistent: trigger.flag("persistent", true)?,
            uses_values_from_trigger_time: element.flag("useValuesFromTriggerTime", true)?,
            delay: delay.filter(|delay| *delay != Math::Number(0.0)),
            priority,
            assignments,
        });
        Ok(())
    }

    fn assignments(&mut self, event: Element<'a>) -> Result<Vec<Assignment>> {
        let (mut assignments, mut seen) = (Vec::new(), FxHashSet::default());
        for element in event.list("listOfEventAssignments") {
            let (id, Some(value)) = (element.required("variable")?, self.math.math_of(element)?) else { continue };
            if !seen.insert(id) {
                return Err(element.error(format!("this event sets `{id}` twice")));
            }
            assignments.push(match self.species.get(id) {
                Some(species) => {
                    Assignment { state: species.state.clone(), value, compartment: species.compartment.clone() }
                }
                None => Assignment { state: self.math.name_of(id, element)?.clone(), value, compartment: None },
            });
        }
        Ok(assignments)
    }
}
