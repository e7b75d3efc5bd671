//! When reactions leap, how far, and which of them do.
//!
//! A leap is made in the middle of the interval that it stands for, and all else goes on around it with the counts at
//! rest. That is Strang's splitting, which keeps the second order. No interval passes a time that can be foreseen.

use std::iter::zip;

use rustc_hash::FxHashSet;

use crate::ir::{Bool, Precision, Real, Var};
use crate::lang::model::Handler;
use crate::lang::source::Span;
use crate::lower::control::LeapSize;
use crate::lower::events::Latches;
use crate::lower::expr::{Counts, Scope};
use crate::lower::fault::{Cause, Pending};
use crate::lower::method::{Exposure, Leap};
use crate::lower::system::{Leaper, Leaping, System};
use crate::lower::time::{Time, TimeVar};

/// After so many single firings, it is time to see whether any reaction may leap.
const FIRINGS_BETWEEN_LOOKS: u32 = 32;
/// Firings that are due at a rate of all but 0 are taken as they are, and not in proportion to that rate.
const LONGEST_DURATION: f64 = 1e20;

pub struct Leaps<'p> {
    scope: &'p Scope<'p>,
    system: &'p System<'p>,
    leaping: &'p Leaping,
    leap: Leap<'p>,
    switches: Latches<'p>,
    reactions: FxHashSet<Span>,
    pub next: TimeVar<'p>,
    /// Up to which the reactions that leap have been simulated.
    reached: TimeVar<'p>,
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
            reactions: leaping.reactions.iter().map(|leaper| leaper.reaction.span).collect(),
            next: TimeVar::new(builder, "next_leap"),
            reached: TimeVar::new(builder, "leapt_to"),
            firings: builder.state("single_firings"),
            second_half: scope.settings.variant.finer.halves_leaps().then(|| builder.state("second_half")),
        }
    }

    /// What has been planned may no longer hold.
    pub fn review(&self) {
        self.next.set(self.scope.clock.now());
    }

    /// Another handler is about to run.
    pub fn note(&self, handler: &Handler) {
        if handler.is_internal || !self.reactions.contains(&handler.span) {
            return self.review();
        }
        self.firings.set(self.firings.get() + 1);
        self.scope.builder.when(self.firings.get().ge(FIRINGS_BETWEEN_LOOKS), || self.review());
    }

    /// Leaps if it is behind the clock, and plans the next leap. `stop` is the first row, end or appointment to come.
    pub fn run(&self, stop: Time<'p>) {
        let (builder, now) = (self.scope.builder, self.scope.clock.now());
        let switch = self.switches.latch(now.high);
        let stop = if self.leaping.has_backlogs() { stop.earliest(switch) } else { stop };
        let rates = self.checked_rates(now.high);
        let size = LeapSize::new(self.system, self.leaping, self.counts(), now.high);
        let (longest, longest_steady) = (size.longest(|_| true), size.longest(|leaper| leaper.backlog.is_none()));

        let was_leaping = Vec::from_iter(self.leapers().map(|leaper| self.state(leaper.weight).get().gt(0.0)));
        let behind = builder.any(was_leaping.iter().copied()).select(now.since(self.reached.get()), 0.0);
        let centred = behind.min(stop.since(now).max(0.0)).min(longest);
        // What has been planned may be far too long by now. It is then made up in several leaps.
        let ahead = behind.lt(0.0).select(-behind, centred.min(2.0 * longest_steady - behind));
        let is_level = behind.ge(0.0) & ahead.ge(0.0);
        self.leapers().for_each(|leaper| self.state(leaper.weight).set_if(is_level, size.weight(leaper)));

        let leaps = Vec::from_iter(self.leapers().map(|leaper| self.state(leaper.weight).get().gt(0.0)));
        let durations = zip(&was_leaping, &leaps).map(|(was, is)| was.select(behind, 0.0) + is.select(ahead, 0.0));
        self.leap_by(durations.collect(), &rates, is_level.select(ahead, 0.0));
        self.reached.set(now.after(ahead));
        self.plan(builder.any(leaps), (behind + ahead).gt(0.0), longest, stop);
        self.firings.set(0);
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
        let fault = |Leaper { reaction, .. }: &Leaper| {
            let rate = point.value(reaction.rate);
            // A rate such as x (x − 1) is negative between two whole counts.
            let lacking = reaction.reactants.iter().map(|&(state, needed)| self.state(state).get().lt(needed));
            let is_negative = rate.number().lt(0.0) & !(builder.any(lacking) & self.leaping.is_langevin);
            rate.fault.or(status.raise(is_negative | !rate.number().is_finite(), Cause::Rate, reaction.span))
        };
        status.fail(self.leapers().map(fault).collect::<Pending>(), elapsed);
        self.leap.rates(&self.counts(), elapsed)
    }

    /// A rate that changes between events has been integrated so far, and counts as constant for the time `ahead`.
    fn leap_by(&self, durations: Vec<Real<'p>>, rates: &[Real<'p>], ahead: Real<'p>) {
        let (builder, elapsed) = (self.scope.builder, self.scope.clock.now().high);
        let foreseen =
            |leaper: &Leaper, rate: Real<'p>| self.state(leaper.weight).get().gt(0.0).select(ahead * rate, 0.0);
        let expose = |((leaper, duration), &rate): ((&Leaper, Real<'p>), _)| {
            let Some(backlog) = leaper.backlog.map(|backlog| self.state(backlog)) else {
                return Exposure { duration, extra: builder.constant(0.0) };
            };
            let due = backlog.get() + foreseen(leaper, rate);
            backlog.set(due.min(0.0));
            let (due, has_rate) = (due.max(0.0), rate.gt(due.abs() / LONGEST_DURATION));
            Exposure { duration: has_rate.select(due / rate, 0.0), extra: has_rate.select(0.0, due) }
        };
        let exposures = Vec::from_iter(self.leapers().zip(durations).zip(rates).map(expose));
        let is_due = builder.any(exposures.iter().map(|it| it.duration.gt(0.0) | it.extra.gt(0.0)));
        builder.when(is_due, || {
            let counts = self.leap.take(&self.counts(), &exposures, elapsed);
            counts.into_iter().for_each(|(state, count)| self.state(state).set(count));
            self.guard_counts(elapsed);
        });
        for (leaper, rate) in zip(self.leapers(), self.leap.rates(&self.counts(), elapsed)) {
            leaper
                .backlog
                .map(|it| self.state(it))
                .inspect(|backlog| backlog.set(backlog.get() - foreseen(leaper, rate)));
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

    fn plan(&self, any_leaps: Bool<'p>, has_leapt: Bool<'p>, longest: Real<'p>, stop: Time<'p>) {
        const ENDLESS: f64 = 1e30;
        let (builder, now, origin) = (self.scope.builder, self.scope.clock.now(), self.scope.model.origin());
        let (left, never) = (stop.since(self.reached.get()), Time::never(builder));
        let rounding = 16.0 * builder.precision().epsilon() * self.reached.get().since(now).abs();
        let reached = Time::choose(left.abs().le(rounding), stop, self.reached.get());
        self.reached.set(reached);

        let length = self.halved(longest.min(left), has_leapt);
        let middle = Time::choose(length.lt(ENDLESS), reached.after(0.5 * length), never);
        // A review follows each row and handler. A backlog needs one before them, and one at each switch.
        let review = Time::choose(!now.has_reached(stop, origin) & self.leaping.has_backlogs(), stop, never);
        let later = Time::choose(reached.has_reached(stop, origin), review, middle);
        self.next.set(Time::choose(any_leaps, Time::choose(reached.is_before(now), now, later), never));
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
