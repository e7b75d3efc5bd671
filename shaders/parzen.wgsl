// Sums a kernel and its square over one line of weighted bins, at one point for each workgroup. Distances are in
// widths. The twin of `src/stats/kernel.rs`.
//
// job.a: the kernel. job.b: the lines. job.stride: the bins in a line.

struct Point {
    at: f32,
    // The bins within reach.
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<storage> bins: array<vec2<f32>>;
@group(0) @binding(1) var<storage> weights: array<vec2<f32>>;
@group(0) @binding(2) var<storage> points: array<Point>;
// The two sums, and the threads that reached the last bin.
@group(0) @binding(4) var<storage, read_write> records: array<array<f32, 3>>;

// Abramowitz and Stegun, 7.1.26, for x ≥ 0: good to 1.5e-7.
fn erfc(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.3275911 * x);
    return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

fn height(u: f32) -> f32 {
    switch job.a {
        case PARZEN: { return 0.39894228 * exp(-0.5 * u * u); }
        case TRIANGLE: { return max(1.0 - abs(u), 0.0); }
        default: { return select(0.0, 0.5, abs(u) <= 1.0); }
    }
}

// The integrals from u ≥ 0 outwards.
fn tail(u: f32) -> vec2<f32> {
    let left = max(1.0 - u, 0.0);
    switch job.a {
        case PARZEN: { return vec2(0.5 * erfc(0.70710678 * u), 0.14104740 * erfc(u)); }
        case TRIANGLE: { return left * left * vec2(0.5, left / 3.0); }
        default: { return left * vec2(0.5, 0.25); }
    }
}

fn mean_over(bin: vec2<f32>, point: f32) -> vec2<f32> {
    let ends = bin - point;
    if bin.y - bin.x < NARROW {
        let k = height(0.5 * (ends.x + ends.y));
        return vec2(k, k * k);
    }
    let a = tail(abs(ends.x));
    let b = tail(abs(ends.y));
    return select(abs(a - b), 2.0 * tail(0.0) - a - b, ends.x < 0.0 && ends.y > 0.0) / (bin.y - bin.x);
}

@compute @workgroup_size(LANES)
fn main(thread: Thread) {
    let group = group_of(thread);
    if group >= job.groups {
        return;
    }
    let point = points[group / job.b];
    let line = (group % job.b) * job.stride;
    var sums = vec2(0.0);
    var bin = point.first + thread.lane;
    for (; bin < point.end; bin += LANES) {
        sums += weights[line + bin] * mean_over(bins[bin], point.at);
    }
    let all = sum_across(thread, vec4(sums, f32(bin >= point.end), 0.0));
    if thread.lane == 0u {
        records[group] = array(all.x, all.y, all.z);
    }
}
