//! One replica, told in full.

use std::iter::zip;

use indexmap::IndexMap;
use serde::Serialize;

use super::plan::Constraints;
use super::results::{Backend, FORMAT, Failure, TimeAxis, Warning};
use super::runner::Target;
use super::{Error, Holding, Options, Records, Story, Study};
use crate::backend::Replicas;
use crate::digits::count;
use crate::ir::{Precision, status};
use crate::lang::Model;
use crate::lang::model::{Refinement, StateOrigin, Trigger};
use crate::lower::{Capacities, Entry, JournalPlan, STORY_LINES, Variant};

/// What [`Study::replay`] found. It serialises to the JSON of `replay --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The version of the JSON layout.
    pub format: u32,
    /// The model's name.
    pub model: String,
    /// The replica's number.
    pub replica: u64,
    /// The ID whose rows it takes, if the model has `data … by`.
    pub id: Option<String>,
    /// The seed of all random streams.
    pub seed: u64,
    /// The model's time variable, if it has one.
    pub time: Option<TimeAxis>,
    /// The time at which the replica ended.
    pub end: f64,
    /// Whether it ended by `stop`.
    pub stopped: bool,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// The value of each input.
    pub inputs: IndexMap<String, f64>,
    /// How many events there were.
    pub event_count: u64,
    /// All of them in order, or the first and the last if they are many.
    pub events: Vec<Event>,
    /// The states over time.
    pub trajectory: Trajectory,
    /// The value of each output: NaN if its `where` does not hold, or the replica failed.
    pub outputs: IndexMap<String, f64>,
    /// The rows of each `record`.
    pub records: IndexMap<String, Records>,
    /// The story of each process, in the order in which they began.
    pub stories: Vec<Story>,
    /// Who held each resource when, in the order in which they got it.
    pub holdings: Vec<Holding>,
    /// The time at which `stories` and `holdings` break off, if they are too long to tell in full.
    pub told_until: Option<f64>,
    /// What looks doubtful in the model.
    pub warnings: Vec<Warning>,
}

/// One run of a handler. That of a `step` handler counts only if it has an effect.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Its place among all the replica's events, from 1.
    pub number: u64,
    /// When it ran.
    pub time: f64,
    /// The handler's heading, such as `when y < 0`. For a process, the statement at which it went on.
    pub handler: String,
    /// The file, or the option, that holds the handler.
    pub file: String,
    /// The handler's line, from 1.
    pub line: usize,
    /// For an `at` over `data`, the row as `file:line`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<String>,
    /// The value before and after, for each state and each queue's length that it changed.
    pub changes: IndexMap<String, [f64; 2]>,
}

/// A replica's path, from its start to its end, thinned if it is long. At an event, a time comes twice.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trajectory {
    /// The times, in the order of travel.
    pub t: Vec<f64>,
    /// One value for each time: of each state, and of each queue's length as `len(NAME)`.
    pub states: IndexMap<String, Vec<f64>>,
}

impl Study<'_> {
    /// Runs one replica on the reference, with the draws that it has in [`run`](Self::run). Its failure is no error:
    /// see [`Replay::failure`].
    ///
    /// ```
    /// use grapeshot::{Engine, Model, Options, Overrides};
    ///
    /// let text = "input gift = uniform(1, 2); state x = 0; at 3 { x += gift }; time 0 to 5; output x";
    /// let (engine, model) = (Engine::new(), Model::parse("gift.shot", text, &Overrides::default())?);
    /// let replay = engine.study(&model, &Options::default()).replay(4711)?;
    /// assert_eq!(replay.events[0].time, 3.0);
    /// assert_eq!(replay.events[0].changes["x"], [0.0, replay.inputs["gift"]]);
    /// # Ok::<(), grapeshot::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Model`], [`Error::Input`] or [`Error::Interrupted`].
    pub fn replay(self, replica: u64) -> Result<Replay, Error> {
        self.check_replica(replica)?;
        let (model, plan) = (self.model, JournalPlan::of(self.model));
        let variant = Variant {
            refinement: self.replayed_refinement()?,
            careful: true,
            journal: true,
            records: true,
            capacities: Capacities::AMPLE,
            ..Variant::default()
        };
        let totals = self.sample(&Target::REFERENCE, variant, Replicas::List(vec![replica]))?;
        let (lowered, sample) = (self.lowered(Precision::F64, variant)?, &totals.outcome.samples[0]);
        let (outputs, journal) = sample.cells.split_at(lowered.program.outputs as usize);

        let (names, (event_count, entries)) = (plan.names(model), plan.entries(journal));
        let trajectory = Trajectory::new(model, &names, plan.trajectory(journal).collect());
        let failure = self.failures(&Target::REFERENCE, &totals, true).pop();
        let end = failure.as_ref().map_or(trajectory.t[trajectory.t.len() - 1], |failure| failure.time);
        let (records, lines) = model.read_logs(&totals.outcome.logs);
        let told_until = lines.get(STORY_LINES as usize - 1).map(|&(elapsed, _)| model.time_at(elapsed));
        let (stories, holdings) = model.stories_in(&lines, told_until.unwrap_or(end));
        Ok(Replay {
            format: FORMAT,
            model: model.name().to_owned(),
            replica,
            id: model.id_of(replica).map(str::to_owned),
            seed: self.options.seed,
            time: model.time_axis(),
            end,
            stopped: sample.status == status::STOPPED,
            failure,
            inputs: zip(&model.inputs, plan.inputs(journal)).map(|(input, &x)| (input.name.clone(), x)).collect(),
            event_count: event_count.into(),
            events: entries.map(|entry| Event::new(model, &names, &entry)).collect(),
            trajectory,
            outputs: zip(&model.outputs, outputs).map(|(output, &x)| (output.name.clone(), x)).collect(),
            records,
            stories,
            holdings,
            told_until,
            warnings: model.lowering_warnings(&lowered),
        })
    }

    /// Under noise or leaps the step decides the path, so it must be the run's own. A tolerance need only be about as tight.
    fn replayed_refinement(self) -> Result<Refinement, Error> {
        let options =
            Options { backend: Some(Backend::Cpu), device: None, draw: None, precision: None, ..self.options.clone() };
        let study = Study { options: &options, ..self };
        let survey = match self.model.has_open_method() {
            _ if self.model.has_open_step() || self.model.may_leap() => study.surveyed_plan()?.0,
            true => Constraints::default().until_valid(|constraints| study.validated_survey(constraints))?,
            false => return Ok(Refinement::default()),
        };
        Ok(survey.variant.refinement)
    }

    fn check_replica(self, replica: u64) -> Result<(), Error> {
        self.options.check()?;
        let mistake = if replica >= Options::MOST_REPLICAS {
            "`--replica` must be below 2^53".to_owned()
        } else if replica >= self.options.replicas && self.model.uses_replicas() {
            let all = count(self.options.replicas);
            format!("the model uses `replicas`, and {all} of them have no replica {replica}\n  = give the run's `-n`")
        } else {
            return Ok(());
        };
        Err(Error::Input(mistake))
    }
}

/// The watched values that the model's text declares, each with its place among them all.
fn shown<'a>(model: &Model, names: &'a [String]) -> impl Iterator<Item = (usize, &'a String)> {
    names
        .iter()
        .enumerate()
        .filter(|&(place, _)| model.states.get(place).is_none_or(|state| state.origin != StateOrigin::Internal))
}

impl Event {
    fn new(model: &Model, names: &[String], entry: &Entry) -> Self {
        let (sources, (heading, span)) =
            (&model.sources, model.heading_of(&model.handlers[entry.handler], entry.after));
        let values = shown(model, names).map(|(place, name)| (name.clone(), [entry.before[place], entry.after[place]]));
        let dataset = match &model.handlers[entry.handler].trigger {
            Trigger::Rows(rows) => Some(&model.data.datasets[rows.dataset]),
            _ => None,
        };
        Self {
            number: u64::from(entry.number) + 1,
            time: model.time_at(entry.elapsed),
            handler: heading.split_whitespace().collect::<Vec<_>>().join(" "),
            file: sources.title(span.source).into_owned(),
            line: sources.line(span),
            row: dataset.and_then(|dataset| Some(dataset.location(entry.after[dataset.row?] as usize))),
            changes: values.filter(|(_, [before, after])| before != after).collect(),
        }
    }
}

impl Trajectory {
    fn new(model: &Model, names: &[String], mut points: Vec<&[f64]>) -> Self {
        points.dedup();
        let column = |place: usize| points.iter().map(move |point| point[place]);
        let states = shown(model, names).map(|(place, name)| (name.clone(), column(1 + place).collect())).collect();
        Self { t: column(0).map(|distance| model.time_at(distance)).collect(), states }
    }
}
