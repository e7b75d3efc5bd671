//! Results as CSV tables: one for each kind of statistic, with one observation in each row.

use std::io::{self, Write};

use crate::Sweep;
use crate::results::{Density, Results, TestKind};

/// One of the files.
pub(super) struct Sheet {
    pub name: &'static str,
    pub applies: fn(&Results) -> bool,
    rows: fn(&Results, &mut Rows) -> io::Result<()>,
}

pub(super) const SHEETS: [Sheet; 8] = [
    Sheet { name: "outputs.csv", applies: |r| !r.outputs.is_empty(), rows: outputs },
    Sheet {
        name: "correlation.csv",
        applies: |r| r.correlation.values().any(|row| !row.is_empty()),
        rows: correlation,
    },
    Sheet { name: "regressions.csv", applies: |r| !r.regressions.is_empty(), rows: regressions },
    Sheet { name: "tests.csv", applies: |r| !r.tests.is_empty(), rows: tests },
    Sheet { name: "traces.csv", applies: |r| !r.traces.is_empty(), rows: traces },
    Sheet { name: "paths.csv", applies: |r| r.traces.values().any(|trace| !trace.paths.is_empty()), rows: paths },
    Sheet {
        name: "densities.csv",
        applies: |r| r.densities.values().any(|density| matches!(density, Density::Single(_))),
        rows: densities,
    },
    Sheet {
        name: "joint_densities.csv",
        applies: |r| r.densities.values().any(|density| matches!(density, Density::Joint(_))),
        rows: joint_densities,
    },
];

impl Sheet {
    pub fn write(&self, results: &Results, file: &mut dyn Write) -> io::Result<()> {
        let mut rows = Rows::new(file, Vec::new());
        (self.rows)(results, &mut rows)?;
        rows.file.flush()
    }

    pub fn write_sweep(&self, sweep: &Sweep, file: &mut dyn Write) -> io::Result<()> {
        let mut rows = Rows::new(file, sweep.varied.keys().cloned().collect());
        for (point, results) in sweep.points.iter().enumerate().filter(|(_, results)| (self.applies)(results)) {
            rows.point = sweep.values(point);
            (self.rows)(results, &mut rows)?;
        }
        rows.file.flush()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Text(&'a str),
    Count(Option<u64>),
    Number(f64),
}

use Cell::{Count, Number, Text};

pub(super) struct Rows<'a> {
    pub file: csv::Writer<&'a mut dyn Write>,
    /// The names of a sweep's params, until the header has been written.
    varied: Option<Vec<String>>,
    /// Their values, with which each row begins.
    point: Vec<f64>,
}

impl<'f> Rows<'f> {
    pub fn new(file: &'f mut dyn Write, varied: Vec<String>) -> Self {
        Self { file: csv::Writer::from_writer(file), varied: Some(varied), point: Vec::new() }
    }

    pub fn header<'a>(&mut self, names: &'a str, more: impl IntoIterator<Item = &'a String>) -> io::Result<()> {
        let Some(varied) = self.varied.take() else { return Ok(()) };
        let names: Vec<&str> = names.split(',').chain(more.into_iter().map(String::as_str)).collect();
        let distinct = |name: String| if names.contains(&&*name) { format!("param {name}") } else { name };
        Ok(self.file.write_record(varied.into_iter().map(distinct).chain(names.iter().map(ToString::to_string)))?)
    }

    pub fn row(&mut self, first: &[Cell], numbers: impl IntoIterator<Item = f64>) -> io::Result<()> {
        let field = |cell| match cell {
            // A spreadsheet would run such a text as a formula.
            Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
            Text(text) => text.to_owned(),
            Count(n) => n.map_or(String::new(), |n| n.to_string()),
            Number(x) if x.is_finite() => format!("{x:?}"),
            Number(_) => String::new(),
        };
        let cells = first.iter().copied().chain(numbers.into_iter().map(Number)).map(field);
        Ok(self.file.write_record(self.point.iter().map(|x| format!("{x:?}")).chain(cells))?)
    }
}

fn outputs(results: &Results, rows: &mut Rows) -> io::Result<()> {
    let names =
        "output,n,min_replica,max_replica,mean,se,ci95_low,ci95_high,sd,min,max,range,sum,sum_sq,skewness,kurtosis";
    let changes = if results.outputs[0].change.is_some() { ",change,change_se" } else { "" };
    rows.header(&format!("{names}{changes}"), results.outputs[0].quantiles.keys())?;
    results.outputs.iter().try_for_each(|(name, x)| {
        let first = [Text(name), Count(Some(x.n)), Count(x.min_replica), Count(x.max_replica)];
        let [low, high] = x.ci95;
        let numbers = [x.mean, x.se, low, high, x.sd, x.min, x.max, x.range, x.sum, x.sum_sq, x.skewness, x.kurtosis];
        rows.row(&first, numbers.into_iter().chain(x.change).chain(x.change_se).chain(x.quantiles.values().copied()))
    })
}

fn correlation(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("output,with,r", [])?;
    for (name, row) in &results.correlation {
        row.iter().try_for_each(|(other, &r)| rows.row(&[Text(name), Text(other)], [r]))?;
    }
    Ok(())
}

fn regressions(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("output,term,coefficient,se,r2", [])?;
    for (name, fit) in &results.regressions {
        rows.row(&[Text(name), Text("(intercept)")], [fit.intercept, fit.intercept_se, fit.r2])?;
        fit.slopes.iter().try_for_each(|(x, &slope)| rows.row(&[Text(name), Text(x)], [slope, fit.se[x], fit.r2]))?;
    }
    Ok(())
}

fn tests(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("output,kind,hypothesis,statistic,dof,p", [])?;
    results.tests.iter().try_for_each(|test| {
        let kind = match test.kind {
            TestKind::T => "t",
            TestKind::Chi2 => "chi2",
        };
        rows.row(&[Text(&test.output), Text(kind), Text(&test.hypothesis)], [test.statistic, test.dof, test.p])
    })
}

fn traces(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("trace,t,n,mean,se,sd,min,max", results.traces[0].quantiles.keys())?;
    for (name, trace) in &results.traces {
        for (i, (&t, &n)) in trace.t.iter().zip(&trace.n).enumerate() {
            let series = [&trace.mean, &trace.se, &trace.sd, &trace.min, &trace.max];
            let numbers = series.into_iter().chain(trace.quantiles.values()).map(|series| series[i]);
            rows.row(&[Text(name), Number(t), Count(Some(n))], numbers)?;
        }
    }
    Ok(())
}

fn paths(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("trace,replica,t,value", [])?;
    for (name, trace) in &results.traces {
        for (replica, path) in (0..).zip(&trace.paths) {
            trace.t.iter().zip(path).try_for_each(|(&t, &x)| rows.row(&[Text(name), Count(Some(replica))], [t, x]))?;
        }
    }
    Ok(())
}

fn densities(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("output,x,f,se", [])?;
    for (name, density) in &results.densities {
        let Density::Single(density) = density else { continue };
        (0..density.x.len()).try_for_each(|i| rows.row(&[Text(name)], [density.x[i], density.f[i], density.se[i]]))?;
    }
    Ok(())
}

fn joint_densities(results: &Results, rows: &mut Rows) -> io::Result<()> {
    rows.header("output_x,output_y,x,y,f", [])?;
    for density in results.densities.values() {
        let Density::Joint(density) = density else { continue };
        let names = density.outputs.each_ref().map(|name| Text(name));
        for (&x, column) in density.x.iter().zip(&density.f) {
            density.y.iter().zip(column).try_for_each(|(&y, &f)| rows.row(&names, [x, y, f]))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_keep_every_digit() {
        let mut file = Vec::new();
        let mut rows = Rows::new(&mut file, Vec::new());
        let texts = ["=1+1", "\t@sum", "-x", "a,\"b\"", "θ"].map(Text);
        rows.row(&texts, [-0.1, 1e300, f64::NAN, 0.1 + 0.2]).unwrap();
        drop(rows);
        let written = String::from_utf8(file).unwrap();
        assert_eq!(written, "'=1+1,'\t@sum,'-x,\"a,\"\"b\"\"\",θ,-0.1,1e300,,0.30000000000000004\n");
    }
}
