//! The main job: pilot, choice, the run itself, and the results.

use std::time::Instant;

use super::choice::Choice;
use super::pilot::{Pilot, Survey};
use super::results::{FORMAT, Results, TimeAxis, Timing, Warning};
use super::runner::{Order, Totals, Variant, shape};
use super::statistics::{self, Statistics};
use super::{Error, Study, together};
use crate::backend::Replicas;
use crate::digits::count;
use crate::ir::Precision;
use crate::stats::Layout;

/// `--paths` may keep so many values.
const MOST_PATH_VALUES: u64 = 10_000_000;

/// All that a run leaves behind.
struct Finished {
    choice: Choice,
    totals: Totals,
    /// When the main run began.
    began: Instant,
}

impl Study<'_> {
    /// Runs the ensemble, and computes all the statistics that the model asks for.
    ///
    /// # Errors
    /// Any [`Error`]. When replicas fail, the device is lost or the run is interrupted, [`Error::results`] still
    /// has what was found.
    pub fn run(self) -> Result<Results, Error> {
        let called = Instant::now();
        let mut finished = match self.pilot_and_run() {
            Err(Error::Interrupted(_)) => self.nothing_finished()?,
            finished => finished?,
        };
        let fault = finished.totals.outcome.fault.take();
        let results = self.results(finished, called)?;
        let tolerated = self.options.allow_failures && results.failed < results.replicas;
        match fault {
            Some(cause) => Err(Error::Device { cause, partial: Some(results.into()) }),
            None if results.partial && self.monitor.interrupted() => Err(Error::Interrupted(Some(results.into()))),
            None if results.failed > 0 && !tolerated => Err(Error::Failed(results.into())),
            None => Ok(results),
        }
    }

    fn pilot_and_run(self) -> Result<Finished, Error> {
        let survey = self.survey()?;
        self.check_paths(&survey)?;
        let (pilot, choice) = match survey.all_failed() && self.ends_if_pilot_fails(&survey) {
            true => (self.pilot(&survey)?, Choice::reference("only the pilot ran")),
            false => self.choose(&survey)?,
        };
        let main_run = || self.main_run(&survey, &pilot, choice);
        if !self.model.has_fixed_step() {
            return main_run();
        }
        let (finished, warning) = together(main_run, || self.coarse_step(&pilot));
        let mut finished = finished?;
        match warning {
            Err(Error::Interrupted(_)) => {}
            warning => finished.choice.warnings.extend(warning?),
        }
        Ok(finished)
    }

    fn ends_if_pilot_fails(self, survey: &Survey) -> bool {
        !self.options.allow_failures && survey.replicas().len() < self.options.replicas
    }

    fn main_run(self, survey: &Survey, pilot: &Pilot, mut choice: Choice) -> Result<Finished, Error> {
        let mut replicas = Replicas::Range(0..self.options.replicas);
        if pilot.all_failed() && self.ends_if_pilot_fails(survey) {
            replicas = survey.replicas();
            choice = Choice::reference("only the pilot ran");
            let ended = format!("all {} replicas of the pilot failed, so the run ended there", replicas.len());
            choice.warnings.push(Warning::new(ended).advise("`--allow-failures` runs the rest all the same"));
        }
        let cells: Vec<&[f64]> = pilot.samples.iter().map(|sample| &sample.cells[..]).collect();
        let shape = shape(&self.lowered(Precision::F64, pilot.variant)?.program);
        let layout = Layout::full(shape, &cells, &statistics::requests(self.model));
        let began = Instant::now();
        loop {
            let order =
                Order { target: &choice.target, replicas: replicas.clone(), layout: &layout, samples: self.paths() };
            let totals = self.execute(&order, pilot.variant)?;
            let is_open = choice.on_trial && totals.outcome.replicas == replicas.len();
            match if is_open { self.doubt_run(&totals) } else { Ok(None) } {
                Ok(Some(fault)) => self.retreat(&mut choice, &fault, pilot.variant)?,
                Ok(None) | Err(Error::Interrupted(_)) => return Ok(Finished { choice, totals, began }),
                Err(error) => return Err(error),
            }
        }
    }

    fn nothing_finished(self) -> Result<Finished, Error> {
        let layout = Layout::plain(shape(&self.lowered(Precision::F64, Variant::default())?.program));
        let choice = Choice::reference("the run was interrupted while it was being checked");
        Ok(Finished { choice, totals: Totals::empty(&layout, Variant::default()), began: Instant::now() })
    }

    fn paths(self) -> u64 {
        if self.model.traces.is_empty() { 0 } else { self.options.paths.min(self.options.replicas) }
    }

    fn check_paths(self, survey: &Survey) -> Result<(), Error> {
        let most = MOST_PATH_VALUES / survey.work.cells.max(1) as u64;
        if self.paths() <= most {
            return Ok(());
        }
        let (limit, most) = (count(MOST_PATH_VALUES), count(most));
        Err(Error::Input(format!("`--paths` may keep {limit} values\n  = keep at most {most} paths of these traces")))
    }

    fn results(self, finished: Finished, called: Instant) -> Result<Results, Error> {
        let Finished { choice: Choice { target, reasons, warnings, .. }, totals, began } = finished;
        let (model, outcome) = (self.model, &totals.outcome);
        let lowered = self.lowered(target.precision, totals.variant)?;
        let statistics = Statistics { model, lowered: &lowered, outcome };
        let mut results = Results {
            format: FORMAT,
            model: model.name().to_owned(),
            text: model.text().to_owned(),
            params: model.params.iter().cloned().collect(),
            seed: self.options.seed,
            replicas: outcome.replicas,
            requested: self.options.replicas,
            partial: outcome.replicas < self.options.replicas,
            stopped: outcome.stopped,
            failed: outcome.failed(),
            failures: self.failures(&target, &totals),
            backend: target.backend(),
            device: target.device(),
            precision: target.precision,
            draw: target.draw,
            method: statistics.method().map(str::to_owned),
            reasons,
            steps: outcome.steps,
            timing: Timing::default(),
            warnings,
            time: model.time.as_ref().map(|time| TimeAxis { name: time.name.clone(), unit: time.unit.clone() }),
            outputs: statistics.outputs(),
            correlation: statistics.correlation(),
            traces: statistics.traces(),
            against: statistics.against(),
            densities: statistics.densities(&target),
            regressions: statistics.regressions(),
            tests: statistics.tests(),
        };
        let more = self.warnings(&results, &statistics);
        results.warnings.splice(0..0, more);
        results.warnings.extend(totals.displacement());
        let (total_s, startup_s) = (called.elapsed().as_secs_f64(), (began - called).as_secs_f64());
        results.timing = Timing { total_s, startup_s, run_s: total_s - startup_s };
        Ok(results)
    }
}
