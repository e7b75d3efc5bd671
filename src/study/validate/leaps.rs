//! Whether reactions must leap, and the error of their leaps, which are halved until it moves no result.

use super::method::{Standard, halvings_for};
use super::{OPEN_SHARE, PINNED_SHARE};
use crate::lang::model::Refinement;
use crate::lower::{Cause, Finer};
use crate::study::Study;
use crate::study::pilot::Survey;
use crate::study::plan::{Amendment, Halt, Plan};
use crate::study::results::{Warning, WarningKind};
use crate::study::runner::Totals;

const ORDER: f64 = 2.0;
/// By then the error of a smooth model has fallen a millionfold.
const MOST_LEVELS: u8 = 10;

impl Totals {
    /// Whether a replica had too many reactions for `kinetics auto` to stay exact.
    pub(in crate::study) fn needs_leaps(&self) -> bool {
        self.failures().any(|(fault, _)| fault.cause == Cause::ManyReactions)
    }
}

pub(in crate::study) fn leap_if(is_needed: bool, now: Refinement) -> Result<(), Halt> {
    if is_needed { Err(with_leaps(now, 0)) } else { Ok(()) }
}

impl Study<'_> {
    pub(in crate::study) fn validate_leaps(
        self,
        plan: &mut Plan,
        survey: &Survey,
        effective_size: u64,
    ) -> Result<(), Halt> {
        let Some(level) = self.model.leap_level(survey.variant.refinement) else { return Ok(()) };
        let standard = Standard { finer: Finer::Leap, share: OPEN_SHARE, effective_size };
        let measurement = self.measure(&plan.target, survey, standard, None)?;
        if let Some(gap) = self.gap_to_close(&measurement, true).filter(|_| !plan.is_final) {
            let affordable = (f64::from(self.options.max_steps) / (4.0 * survey.steps)).log2();
            match (halvings_for(gap, ORDER).min(affordable) as u8).min(MOST_LEVELS.saturating_sub(level)) {
                0 => {}
                more => return Err(with_leaps(survey.variant.refinement, level + more)),
            }
        }
        let message = match measurement.fault(PINNED_SHARE) {
            Some(found) => Some(format!("the leaps are too long: halving them {}", found.in_words(PINNED_SHARE))),
            None if measurement.replicas == 0 => {
                Some("the error of the leaps is unknown: halving them takes too many steps".to_owned())
            }
            None => None,
        };
        let warning = message.map(|message| {
            Warning::new(WarningKind::MethodError, message).advise("compare with `--with 'kinetics exact'`")
        });
        plan.accuracy.add(&measurement);
        plan.warnings.extend(warning);
        Ok(())
    }
}

fn with_leaps(now: Refinement, level: u8) -> Halt {
    Halt::Amend(Amendment::Refine(Refinement { leaps: Some(level), ..now }))
}
