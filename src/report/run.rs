//! A run as tables for a terminal.

use std::fmt::{self, Display};
use std::iter::{once, zip};

use super::table::{Table, backend, page, precision, printable, replicas, table, time_label, value};
use crate::digits::{count, duration, short, significant, within};
use crate::listing::spaced;
use crate::results::{Accuracy, Density, Discrepancy, Draw, Ellipse, Output, Results, TestKind, Trace};

/// A trace is listed at so many of its times.
const TIMES_SHOWN: usize = 6;
/// So many of the strongest correlations are listed.
const PAIRS_SHOWN: usize = 10;

/// The tables that `grapeshot run` prints. Warnings are not among them.
impl Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&page(once(heading(self)).chain(statistics(self).iter().map(Table::to_string))))
    }
}

pub(super) fn statistics(results: &Results) -> [Table; 11] {
    [means, percentiles, shortfalls, shapes, correlations, regressions, tests, densities, dispersions, traces, clock]
        .map(|part| part(results))
}

pub(super) fn heading(results: &Results) -> String {
    let mut counts = format!("{}: {}", printable(&results.model), replicas(results.replicas));
    if results.partial {
        counts += &format!(" of {} (partial)", count(results.requested));
    }
    for (n, what) in [(results.stopped, "stopped"), (results.failed, "failed")].into_iter().filter(|(n, _)| *n > 0) {
        counts += &format!(", {} {what}", count(n));
    }
    format!("{counts}, {}", how(results))
}

/// The seed, the machine, and the grounds for it.
pub(super) fn how(results: &Results) -> String {
    let steps = match &results.method {
        Some(method) => format!("{} steps of {method} ", count(results.steps)),
        None if results.steps > 0 => format!("{} events ", count(results.steps)),
        None => String::new(),
    };
    let kinetics = results.kinetics.as_ref().map_or(String::new(), |name| format!("under kinetics {name} "));
    let (precision, took) = (precision(results.precision), duration(results.timing.total_s));
    let drawn = if results.draw == Draw::Host { "drawn on the host" } else { "drawn on the GPU" };
    let reasons = &results.reasons;
    let choices =
        [(backend(results.backend), &reasons.backend), (precision, &reasons.precision), (drawn, &reasons.draw)];
    let choices =
        choices.into_iter().filter_map(|(choice, why)| Some(format!("\n  {choice}, since {}", why.as_ref()?)));
    let checked = accuracy(&results.accuracy).map_or(String::new(), |found| format!("\n  compared {found}"));
    format!(
        "seed {}\n{steps}{kinetics}in {precision} on {}: {took}{}{checked}",
        results.seed,
        results.device,
        String::from_iter(choices)
    )
}

/// What was compared, and the largest difference beside its standard error. `None` if nothing was.
pub(super) fn accuracy(Accuracy { compared, replicas: most, largest, .. }: &Accuracy) -> Option<String> {
    let found = match largest {
        Some(Discrepancy { statistic, difference, difference_se, se, .. }) if *difference > 0.0 => {
            let own =
                if *difference_se > 0.0 { format!(" ± {}", significant(*difference_se, 1)) } else { String::new() };
            let beside = if *se > 0.0 {
                format!("beside an se of {}", significant(*se, 2))
            } else {
                "which has no spread".to_owned()
            };
            format!("{}{own} in the {statistic}, {beside}", significant(*difference, 2))
        }
        _ => "no difference".to_owned(),
    };
    (!compared.is_empty()).then(|| format!("{} on {}: {found}", compared.join(" and "), replicas(*most)))
}

/// The mean, its standard error and its interval.
pub(super) fn estimate(output: &Output) -> [String; 3] {
    let Output { mean, se, ci95: [lo, hi], .. } = *output;
    let error = if output.condition { (hi - lo) / 4.0 } else { se };
    let interval = if lo.is_nan() { short(lo) } else { format!("{} to {}", within(lo, error), within(hi, error)) };
    [within(mean, error), significant(se, 2), interval]
}

fn means(results: &Results) -> Table {
    let row = |(name, output): (&String, &Output)| {
        let ([mean, se, interval], sd) = (estimate(output), output.sd);
        let unless_condition = |text: String| if output.condition { String::new() } else { text };
        vec![
            name.clone(),
            if results.outputs.values().all(|output| output.n == results.replicas) {
                String::new()
            } else {
                count(output.n)
            },
            mean,
            se,
            interval,
            unless_condition(significant(sd, 4)),
            unless_condition(value(output.min, sd)),
            unless_condition(value(output.max, sd)),
        ]
    };
    table(&["output", "n", "mean", "se", "95% interval", "sd", "min", "max"], 1, results.outputs.iter().map(row))
}

/// The outputs of which there is more to say than a mean.
fn spread_outputs(results: &Results) -> impl Iterator<Item = (&String, &Output)> {
    results.outputs.iter().filter(|(_, output)| !output.condition && output.sd > 0.0)
}

fn percentiles(results: &Results) -> Table {
    let keys = results.outputs.values().take(1).flat_map(|output| output.quantiles.keys());
    let row = |(name, output): (&String, &Output)| {
        // A heavy tail swells the sd, but not the distance between the quartiles.
        let middle = output.quantiles["p75"] - output.quantiles["p25"];
        let spread = if middle > 0.0 { middle } else { output.sd };
        let quantiles = output.quantiles.values().map(|&x| value(x, spread.max(x.abs().min(output.sd))));
        let errors = output.quantile_se.values().map(|&se| significant(se, 2));
        [once(name.clone()).chain(quantiles).collect(), once("  se".to_owned()).chain(errors).collect()]
    };
    let header = Vec::from_iter(once("quantiles").chain(keys.map(String::as_str)));
    table(&header, 1, spread_outputs(results).flat_map(row))
}

fn shortfalls(results: &Results) -> Table {
    let rows = results.outputs.iter().flat_map(|(name, output)| {
        zip(&output.shortfalls, output.shortfall_se.values())
            .map(|((key, &mean), &se)| vec![name.clone(), beyond(key), within(mean, se), significant(se, 2)])
    });
    table(&["shortfall", "of the values", "mean", "se"], 2, rows)
}

/// The tail of the percentile with this key.
pub(super) fn beyond(key: &str) -> String {
    format!("{} {key}", if key[1..].parse().is_ok_and(|percent: f64| percent < 50.0) { "below" } else { "above" })
}

fn shapes(results: &Results) -> Table {
    let row = |(name, output): (&String, &Output)| {
        let [skewness, kurtosis] = [output.skewness, output.kurtosis].map(|x| significant(x, 3));
        let [lowest, highest] =
            [output.min_replica, output.max_replica].map(|replica| replica.map_or(String::new(), |n| n.to_string()));
        let range = value(output.range, output.sd);
        vec![name.clone(), skewness, kurtosis, range, short(output.sum), short(output.sum_sq), lowest, highest]
    };
    let header = ["shape", "skewness", "kurtosis", "range", "sum", "sum of squares", "min replica", "max replica"];
    table(&header, 1, spread_outputs(results).map(row))
}

fn correlations(results: &Results) -> Table {
    let rows = results.correlation.iter().enumerate();
    let pairs = rows.flat_map(|(place, (a, row))| row.iter().skip(place).map(move |(b, &r)| (a, b, r)));
    let mut pairs: Vec<_> = pairs.filter(|(.., r)| !r.is_nan()).collect();
    pairs.sort_by(|(.., r), (.., s)| s.abs().total_cmp(&r.abs()));
    let title = if pairs.len() > PAIRS_SHOWN { "strongest correlations" } else { "correlation" };
    let rows = pairs.into_iter().take(PAIRS_SHOWN).map(|(a, b, r)| vec![format!("{a}, {b}"), format!("{r:.4}")]);
    table(&[title, "r"], 1, rows)
}

fn regressions(results: &Results) -> Table {
    let rows = results.regressions.iter().flat_map(|(name, fit)| {
        let term = |name: &str, term: &str, x: f64, se: f64, r2| {
            vec![name.into(), term.into(), within(x, se), significant(se, 2), r2]
        };
        let slopes = fit.slopes.iter().map(move |(x, &slope)| term("", x, slope, fit.se[x], String::new()));
        once(term(name, "intercept", fit.intercept, fit.intercept_se, significant(fit.r2, 5))).chain(slopes)
    });
    table(&["regression", "term", "coefficient", "se", "R²"], 2, rows)
}

fn tests(results: &Results) -> Table {
    let rows = results.tests.iter().map(|test| {
        let symbol = if test.kind == TestKind::T { "t" } else { "χ²" };
        let statistic = format!("{symbol} = {}", significant(test.statistic, 4));
        let p = if test.p < 1e-300 { "< 1e-300".to_owned() } else { significant(test.p, 2) };
        vec![format!("{} {}", test.output, test.hypothesis), statistic, short(test.dof), p]
    });
    table(&["test", "statistic", "dof", "p"], 1, rows)
}

fn densities(results: &Results) -> Table {
    let highest = |f: &[f64]| (0..f.len()).max_by(|&a, &b| f[a].total_cmp(&f[b]));
    let rows = results.densities.iter().map(|(name, density)| {
        let (kernel, widths, peak): (_, &[f64], _) = match density {
            Density::Single(one) => (&one.kernel, &[one.width], highest(&one.f).map(|i| vec![one.x[i]])),
            Density::Joint(two) => {
                let peak = highest(&two.f.concat()).map(|i| vec![two.x[i / two.y.len()], two.y[i % two.y.len()]]);
                (&two.kernel, &two.width, peak)
            }
        };
        let peak = peak.map(|peak| peak.iter().zip(widths).map(|(&x, &width)| within(x, width)).collect::<Vec<_>>());
        let widths: Vec<_> = widths.iter().filter(|&&width| width > 0.0).map(|&width| significant(width, 3)).collect();
        vec![name.clone(), kernel.clone(), widths.join(", "), peak.map_or(short(f64::NAN), |peak| peak.join(", "))]
    });
    table(&["density", "kernel", "width", "highest at"], 2, rows)
}

fn dispersions(results: &Results) -> Table {
    let rows = results.joint_densities().map(|(name, density)| {
        let Ellipse { angle, semi_axes: [size, _], .. } = density.ellipses[0];
        let mean = density.mean.map(|x| value(x, size)).join(", ");
        let angle = if angle.is_nan() { short(angle) } else { format!("{:.1}°", angle.to_degrees()) };
        let axes = density.ellipses.iter().map(|ellipse| ellipse.semi_axes.map(|x| significant(x, 4)).join(" × "));
        let circle = [name.clone(), mean, within(density.cep, density.cep_se), significant(density.cep_se, 2)];
        circle.into_iter().chain(axes).chain([angle]).collect()
    });
    table(&["scatter", "mean", "CEP", "se", "semi-axes, 50%", "90%", "99%", "angle"], 1, rows)
}

fn clock(results: &Results) -> Table {
    let rows = results.clock.iter().map(|clock| {
        let grouped = if clock.grouped.is_nan() { short(f64::NAN) } else { format!("{:.1}%", 100.0 * clock.grouped) };
        vec!["fixed".to_owned(), short(clock.interval), significant(clock.mean_gap, 3), grouped]
    });
    table(&["clock", "interval", "mean gap between events", "grouped"], 1, rows)
}

fn traces(results: &Results) -> Table {
    let time = time_label(results.time.as_ref());
    let all_count = results.traces.values().flat_map(|trace| &trace.n).all(|&n| n == results.replicas);
    let row = |name: &str, trace: &Trace, i: usize| {
        let n = if all_count { String::new() } else { count(trace.n[i]) };
        let mean =
            [name.to_owned(), short(trace.t[i]), n, within(trace.mean[i], trace.se[i]), significant(trace.se[i], 2)];
        let [p5, p50, p95] = ["p5", "p50", "p95"].map(|key| value(trace.quantiles[key][i], trace.sd[i]));
        let spread =
            [significant(trace.sd[i], 4), p5, p50, p95].map(|text| if trace.condition { String::new() } else { text });
        [&mean[..], &spread].concat()
    };
    let rows = results.traces.iter().flat_map(|(name, trace)| {
        let (all, shown) = (trace.t.len(), trace.t.len().min(TIMES_SHOWN));
        (0..shown).map(move |k| row(if k == 0 { name } else { "" }, trace, spaced(k, shown, all)))
    });
    table(&["trace", &time, "n", "mean", "se", "sd", "p5", "p50", "p95"], 1, rows)
}
