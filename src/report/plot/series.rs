//! Series to shapes: broken where they are undefined, and thinned to what a picture can show.

use super::figure::{Point, Shape};

/// A series is cut into so many stretches at the most, about one for each column of pixels.
pub(super) const STRETCHES: usize = 600;

/// A line through the points. Each of so many stretches keeps its outermost points, so that no spike is lost.
pub(super) fn line(x: &[f64], y: &[f64], stretches: usize) -> Vec<Shape> {
    let point = |i: usize| [x[i], y[i]];
    let runs = runs(x.len().min(y.len()), stretches, |i| x[i].is_finite() && y[i].is_finite());
    let outermost = |stretch: &Vec<usize>| {
        let mut kept = [lowest(stretch, x), highest(stretch, x), lowest(stretch, y), highest(stretch, y)];
        kept.sort_unstable();
        kept.map(point)
    };
    let shape = |run: &Vec<Vec<usize>>| {
        let mut points: Vec<Point> = run.iter().flat_map(outermost).collect();
        points.dedup();
        if let [only] = points[..] { Shape::Dot(only) } else { Shape::Line(points) }
    };
    runs.iter().map(shape).collect()
}

/// The area between two series. At a point without neighbours it is a line from one to the other.
pub(super) fn band(x: &[f64], lower: &[f64], upper: &[f64]) -> Vec<Shape> {
    let runs = runs(x.len(), STRETCHES, |i| x[i].is_finite() && lower[i].is_finite() && upper[i].is_finite());
    let shape = |run: &Vec<Vec<usize>>| {
        let edge = |y: &[f64], outermost: fn(&[usize], &[f64]) -> usize| -> Vec<Point> {
            let across = |stretch: &Vec<usize>| {
                let level = y[outermost(stretch, y)];
                [[x[stretch[0]], level], [x[stretch[stretch.len() - 1]], level]]
            };
            run.iter().flat_map(across).collect()
        };
        let mut points = edge(upper, highest);
        points.extend(edge(lower, lowest).into_iter().rev());
        points.dedup();
        if points.len() <= 2 { Shape::Line(points) } else { Shape::Area(points) }
    };
    runs.iter().map(shape).collect()
}

/// A bar from 0 at each x. Of many that crowd together, only the highest is kept.
pub(super) fn bars(x: &[f64], height: &[f64], width: f64) -> Vec<Shape> {
    let runs = runs(x.len(), 4 * STRETCHES, |i| x[i].is_finite() && height[i].is_finite() && height[i] != 0.0);
    let bar = |i: usize| {
        let [left, right] = [x[i] - width / 2.0, x[i] + width / 2.0].map(|x| x.clamp(f64::MIN, f64::MAX));
        Shape::Area(vec![[left, 0.0], [left, height[i]], [right, height[i]], [right, 0.0]])
    };
    runs.iter().flatten().map(|stretch| bar(highest(stretch, height))).collect()
}

/// A straight line, if both ends are defined and differ.
pub(super) fn segment(from: Point, to: Point) -> Option<Shape> {
    (from != to && from.iter().chain(&to).all(|x| x.is_finite())).then(|| Shape::Line(vec![from, to]))
}

pub(super) fn dot(point: Point) -> Option<Shape> {
    point.iter().all(|x| x.is_finite()).then_some(Shape::Dot(point))
}

/// The defined indices, in stretches, in unbroken runs. A stretch without any is a gap between two runs.
fn runs(length: usize, stretches: usize, defined: impl Fn(usize) -> bool) -> Vec<Vec<Vec<usize>>> {
    let size = length.div_ceil(stretches).max(1);
    let mut runs = vec![Vec::new()];
    for start in (0..length).step_by(size) {
        let stretch: Vec<usize> = (start..length.min(start + size)).filter(|&i| defined(i)).collect();
        match runs.last_mut() {
            Some(run) if !stretch.is_empty() => run.push(stretch),
            _ => runs.push(Vec::new()),
        }
    }
    runs.retain(|run| !run.is_empty());
    runs
}

fn lowest(stretch: &[usize], values: &[f64]) -> usize {
    stretch.iter().fold(stretch[0], |best, &i| if values[i] < values[best] { i } else { best })
}

fn highest(stretch: &[usize], values: &[f64]) -> usize {
    stretch.iter().fold(stretch[0], |best, &i| if values[i] > values[best] { i } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undefined_values_leave_gaps() {
        let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [5.0, 6.0, f64::NAN, 7.0, f64::INFINITY]);
        assert_eq!(line(&x, &y, STRETCHES), [Shape::Line(vec![[0.0, 5.0], [1.0, 6.0]]), Shape::Dot([3.0, 7.0])]);
        let area = Shape::Area(vec![[0.0, 5.0], [1.0, 6.0], [1.0, 0.0], [0.0, 0.0]]);
        assert_eq!(band(&x, &[0.0; 5], &y), [area, Shape::Line(vec![[3.0, 7.0], [3.0, 0.0]])]);
    }

    #[test]
    fn a_million_points_keep_their_ends_and_their_spike() {
        let x: Vec<f64> = (0..1_000_000).map(f64::from).collect();
        let mut y = vec![0.0; x.len()];
        y[654_321] = 9.0;
        let [Shape::Line(points)] = &line(&x, &y, STRETCHES)[..] else { panic!("the line is unbroken") };
        assert!(points.len() <= 4 * STRETCHES);
        assert!([[0.0, 0.0], [654_321.0, 9.0], [999_999.0, 0.0]].iter().all(|point| points.contains(point)));
    }
}
