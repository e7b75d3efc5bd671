//! The outlines of the region in which a function on a grid reaches a level, by marching squares.

use std::collections::BTreeMap;

use super::figure::Point;

/// A closed line.
pub(super) struct Contour {
    pub points: Vec<Point>,
    /// What it encloses, in cells of the grid. Negative around a hole in the region.
    pub area: f64,
}

/// A node of the grid, counted from 1: a rim of nodes outside the region closes every contour.
type Node = [usize; 2];

/// `f[i][j]` is the value at `x[i]`, `y[j]`.
pub(super) fn contours(x: &[f64], y: &[f64], f: &[Vec<f64>], level: f64) -> Vec<Contour> {
    let value = |[i, j]: Node| f.get(i.wrapping_sub(1))?.get(j.wrapping_sub(1)).copied().filter(|f| f.is_finite());
    let inside = |node: Node| value(node).is_some_and(|f| f >= level);

    // A crossing is an edge of the grid, as its (inside, outside) nodes. The region lies left of the way to the next.
    let mut next: BTreeMap<[Node; 2], [Node; 2]> = BTreeMap::new();
    for (i, j) in (0..=x.len()).flat_map(|i| (0..=y.len()).map(move |j| (i, j))) {
        let corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]];
        let within = corners.map(inside);
        for from in (0..4).filter(|&k| within[k] && !within[(k + 1) % 4]) {
            let to = (from + 2..).find(|k| within[k % 4]).expect("one corner is inside");
            next.insert([corners[from], corners[(from + 1) % 4]], [corners[to % 4], corners[(to - 1) % 4]]);
        }
    }

    let on_grid = |[inner, outer]: [Node; 2]| -> Point {
        let share = value(inner).zip(value(outer)).map_or(0.0, |(a, b)| (a - level) / (a - b));
        [0, 1].map(|k| inner[k] as f64 - 1.0 + share * (outer[k] as f64 - inner[k] as f64))
    };
    let mut found = Vec::new();
    while let Some((_, mut crossing)) = next.pop_first() {
        let mut ring = vec![on_grid(crossing)];
        while let Some(after) = next.remove(&crossing) {
            ring.push(on_grid(after));
            crossing = after;
        }
        let sides = ring.iter().zip(ring.iter().cycle().skip(1));
        let area = sides.map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum::<f64>() / 2.0;
        found.push(Contour { points: ring.iter().map(|&[i, j]| [between(x, i), between(y, j)]).collect(), area });
    }
    found
}

/// The value at a fractional index.
fn between(values: &[f64], index: f64) -> f64 {
    values[index.floor() as usize] * (1.0 - index.fract()) + values[index.ceil() as usize] * index.fract()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    fn of(f: impl Fn(f64) -> f64, level: f64) -> Vec<Contour> {
        let axis: Vec<f64> = (-50..=50).map(|k| f64::from(k) / 10.0).collect();
        let grid: Vec<Vec<f64>> = axis.iter().map(|x| axis.iter().map(|&y| f(x.hypot(y))).collect()).collect();
        contours(&axis, &axis, &grid, level)
    }

    #[test]
    fn a_ring_has_an_outline_and_a_hole() {
        let found = of(|r| -(r - 3.0).abs(), -1.0);
        assert_eq!(found.len(), 2);
        for (contour, radius) in found.iter().zip([4.0f64, -2.0]) {
            assert!(contour.points.iter().all(|[x, y]| (x.hypot(*y) - radius.abs()).abs() < 1e-3));
            assert!((contour.area / (100.0 * PI * radius * radius.abs()) - 1.0).abs() < 1e-3);
        }
    }

    #[test]
    fn a_region_ends_at_the_edge_of_the_grid() {
        let areas = |level| of(|_| 1.0, level).iter().map(|contour| contour.area).collect::<Vec<_>>();
        assert_eq!(areas(0.5), [100.0 * 100.0]);
        assert!(areas(2.0).is_empty() && areas(f64::NAN).is_empty());
    }
}
