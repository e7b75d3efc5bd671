//! When reactions leap, how far, and which of them do.
//!
//! A leap is made in the middle of the interval that it stands for, and all else goes on around it with the counts at
//! rest. That is Strang's splitting, which keeps the second order. No interval passes a time that can be foreseen.

use std::iter::zip;

use crate::ir::{Bool, Precision, Real, Var};
use crate::lang::model::{ExprId, Handler, Reaction, Trigger};
use crate::lower::control::LeapSize;
use crate::lower::events::Latches;
use crate::lower::expr::{Counts, Scope};
use crate::lower::fault::{Cause, Pending};
use crate::lower::method::{Exposure, Leap};
use crate::lower::system::{Leaper, Leaping, System};
use crate::lower::time::{Time, TimeVar};

/// After so many single firings, it is time to see whether any reaction may leap.
const FIRINGS_BETWEEN_LOOKS: u32 = 32;

pub struct Leaps<'p> {
    scope: &'p Scope<'p>,
    system: &'p System<'p>,
    leaping: &'p Leaping,
    leap: Leap<'p>,
    switches: Latches<'p>,
    pub next: TimeVar<'p>,
    /// Up to which the reactions that leap have been simulated.
    reached: TimeVar<'p>,
    /// Whether the next is out of turn, and the rates that were planned with.
    is_review: Var<'p, bool>,
    planned_rates: Vec<Var<'p, f64>>,
    largest_rates: Vec<Var<'p, f64>>,
    firings: Var<'p, u32>,
    /// Where leaps are halved: the length of the second half, if that is next.
    second_half: Option<Var<'p, f64>>,
}

impl<'p> Leaps<'p> {
    /// Belongs in `init`. The first is due at once.
    pub fn new(system: &'p System<'p>, leaping: &'p Leaping) -> Self {
        let (scope, builder) = (system.scope, system.scope.builder);
        Self {
            scope,
            system,
            leaping,
            leap: Leap::new(system, leaping),
            switches: Latches::new(system),
            next: TimeVar::new(builder, "next_leap"),
            reached: TimeVar::new(builder, "leapt_to"),
            is_review: builder.state("is_review"),
            planned_rates: leaping.reactions.iter().map(|_| builder.state("planned_rate")).collect(),
            largest_rates: leaping.reactions.iter().map(|_| builder.state("largest_rate")).collect(),
            firings: builder.state("single_firings"),
            second_half: scope.settings.variant.finer.halves_leaps().then(|| builder.state("second_half")),
        }
    }

    /// What has been planned may no longer hold.
    pub fn review(&self) {
        self.next.set(self.scope.clock.now());
        self.is_review.set(true);
    }

    /// Another handler is about to run.
    pub fn note(&self, handler: &Handler) {
        let of_reactions = &self.scope.model.handlers[self.leaping.handlers.clone()];
        if !of_reactions.as_ptr_range().contains(&std::ptr::from_ref(handler)) {
            return self.review();
        }
        self.firings.set(self.firings.get() + 1);
        self.scope.builder.when(self.firings.get().ge(FIRINGS_BETWEEN_LOOKS), || self.review());
    }

    /// Makes up for the time since the last leap's end, goes as far again ahead of the clock unless this is a review,
    /// and plans the next leap. `stop` is the first row, end or appointment to come.
    pub fn run(&self, stop: Time<'p>) {
        let (builder, now) = (self.scope.builder, self.scope.clock.now());
        let switch = self.switches.latch(now.high);
        let stop = if self.leaping.any_flows() { stop.earliest(switch) } else { stop };
        let rates = self.checked_rates(now.high);
        let size = LeapSize::new(self.system, self.leaping, self.counts(), now.high);
        let (behind, longest) = (self.any_leaps().select(now.since(self.reached.get()), 0.0), size.longest());
        let ahead = self.is_review.get().select(0.0, behind.min(stop.since(now)).min(longest).max(0.0));

        let expose = |((leaper, rate), planned): ((&Leaper, Real<'p>), &Var<'p, f64>)| {
            let past = self.leaps(leaper).select(behind, 0.0);
            self.state(leaper.weight).set(size.weight(leaper));
            let (future, backlog) =
                (self.leaps(leaper).select(self.foreseen(leaper, ahead, rate), 0.0), self.state(leaper.backlog));
            // A handler may just have changed the rate, which counts only from now on.
            let past_rate = self.is_review.get().select(planned.get(), rate);
            let due =
                backlog.get() + future * rate + if leaper.flows { builder.constant(0.0) } else { past * past_rate };
            backlog.set(due.min(0.0));
            (Exposure::of(due.max(0.0), rate, (past + future).max(0.0)), future)
        };
        let (exposures, futures): (Vec<_>, Vec<_>) =
            self.leapers().zip(rates).zip(&self.planned_rates).map(expose).unzip();
        self.leap_by(&exposures, &futures);
        self.reached.set(now.after(ahead));
        self.plan(ahead.gt(0.0), longest, stop);
        self.is_review.set(false);
        self.firings.set(0);
    }

    /// For how much of the time `ahead` a reaction fires in advance. That cannot be undone, so a rate that flows is
    /// trusted no further than it has come, nor than a quarter of the way to where it would end.
    fn foreseen(&self, leaper: &Leaper, ahead: Real<'p>, rate: Real<'p>) -> Real<'p> {
        if !leaper.flows {
            return ahead;
        }
        let mut point = self.system.within(self.scope.clock.now().high, &self.scope.states.continuous_values());
        let derivatives = self.system.derivatives_at(&mut point).0;
        let fall = -point.speeds(&[[leaper.reaction.rate, ExprId::ZERO]], &derivatives)[0];
        let trusted = ahead.min(self.state(leaper.backlog).get().max(0.0) / rate);
        rate.gt(0.0).select(fall.gt(0.0).select(trusted.min(0.25 * rate / fall), trusted), 0.0)
    }

    fn leaps(&self, leaper: &Leaper) -> Bool<'p> {
        self.state(leaper.weight).get().gt(0.0)
    }

    fn any_leaps(&self) -> Bool<'p> {
        self.scope.builder.any(self.leapers().map(|leaper| self.leaps(leaper)))
    }

    fn leapers(&self) -> impl Iterator<Item = &'p Leaper> + use<'p> {
        self.leaping.reactions.iter()
    }

    fn state(&self, state: usize) -> Var<'p, f64> {
        self.scope.states.all[state]
    }

    fn counts(&self) -> Counts<'p> {
        self.leaping.species.iter().map(|&state| (state, self.state(state).get())).collect()
    }

    fn checked_rates(&self, elapsed: Real<'p>) -> Vec<Real<'p>> {
        let (status, builder) = (&self.scope.status, self.scope.builder);
        let mut point = self.system.within(elapsed, &self.scope.states.continuous_values());
        let fault = |(Leaper { reaction, flows, .. }, largest): (&Leaper, &Var<'p, f64>)| {
            let rate = point.value(reaction.rate);
            largest.set(largest.get().max(rate.number()));
            // A state that decays to 0 may overshoot by the method's error.
            let least = if *flows { -1e-6 * largest.get() } else { builder.constant(0.0) };
            // A rate such as x (x − 1) is negative between two whole counts.
            let lacking = reaction.reactants.iter().map(|&(state, needed)| self.state(state).get().lt(needed));
            let is_negative = rate.number().lt(least) & !(builder.any(lacking) & self.leaping.is_langevin);
            let lacks = |&(state, _): &(usize, f64)| {
                let why = Cause::Asked(Reaction::lacking(&self.scope.model.states[state].name));
                status.raise(
                    self.state(state).get().le(0.0) & rate.number().gt(0.0) & self.leaping.is_langevin,
                    why,
                    reaction.span,
                )
            };
            let is_invalid = is_negative | !rate.number().is_finite();
            rate.fault.or(status.raise(is_invalid, Cause::Rate, reaction.span)).or(reaction
                .reactants
                .iter()
                .map(lacks)
                .collect())
        };
        status.fail(self.leapers().zip(&self.largest_rates).map(fault).collect::<Pending>(), elapsed);
        self.leap.rates(&self.counts(), elapsed)
    }

    fn leap_by(&self, exposures: &[Exposure<'p>], futures: &[Real<'p>]) {
        let (builder, elapsed) = (self.scope.builder, self.scope.clock.now().high);
        let is_due = builder.any(exposures.iter().map(|it| it.duration.gt(0.0) | it.extra.gt(0.0)));
        builder.when(is_due, || {
            let counts = self.leap.take(&self.counts(), exposures, elapsed);
            counts.into_iter().for_each(|(state, count)| self.state(state).set(count));
            self.guard_counts(elapsed);
        });
        let rates = self.leap.rates(&self.counts(), elapsed);
        for ((leaper, &future), (rate, planned)) in zip(zip(self.leapers(), futures), zip(rates, &self.planned_rates)) {
            planned.set(rate);
            // The method is about to integrate a time for which the firings have been made.
            if leaper.flows {
                self.state(leaper.backlog).set(self.state(leaper.backlog).get() - future * rate);
            }
        }
    }

    fn guard_counts(&self, elapsed: Real<'p>) {
        const EXACT_IN_F32: f64 = (1 << 24) as f64;
        let Scope { builder, model, settings, status, .. } = self.scope;
        let is_guarded = builder.precision() == Precision::F32 && !settings.variant.unguarded;
        for &species in self.leaping.species.iter().filter(|_| is_guarded) {
            let (state, is_lost) = (&model.states[species], self.state(species).get().ge(EXACT_IN_F32));
            status.fail_if(is_lost, Cause::LostIncrement(state.name.clone()), state.span, elapsed);
        }
    }

    fn plan(&self, has_leapt: Bool<'p>, longest: Real<'p>, stop: Time<'p>) {
        const ENDLESS: f64 = 1e30;
        let (builder, now, origin) = (self.scope.builder, self.scope.clock.now(), self.scope.model.origin());
        let (left, never) = (stop.since(self.reached.get()), Time::never(builder));
        let rounding = 16.0 * builder.precision().epsilon() * self.reached.get().since(now).abs();
        let reached = Time::choose(left.abs().le(rounding), stop, self.reached.get());
        self.reached.set(reached);

        let length = self.halved(longest.min(left), has_leapt);
        // Under `step` handlers each leap is a review, which goes no further than the clock.
        let has_steps = self.scope.model.handlers.iter().any(|handler| matches!(handler.trigger, Trigger::Step));
        let middle =
            Time::choose(length.lt(ENDLESS), reached.after(if has_steps { length } else { 0.5 * length }), never);
        // A review follows each row and handler. A rate that flows needs one before them, and one at each switch.
        let review = Time::choose(!now.has_reached(stop, origin) & self.leaping.any_flows(), stop, never);
        // The clock could not tell the middle of a shorter interval from its start.
        let has_arrived = reached.has_reached(reached.after(0.125 * left), origin);
        let later = Time::choose(has_arrived, review, middle);
        self.next.set(Time::choose(self.any_leaps(), later, never));
    }

    /// Where leaps are halved, two of them cover each interval of the other run.
    fn halved(&self, length: Real<'p>, has_leapt: Bool<'p>) -> Real<'p> {
        let Some(second_half) = self.second_half else { return length };
        let is_second = has_leapt & second_half.get().gt(0.0);
        let half = is_second.select(second_half.get().min(length), 0.5 * length);
        second_half.set(is_second.select(0.0, half));
        half
    }
}
