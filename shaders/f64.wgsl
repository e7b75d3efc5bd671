// Double precision. Fast math assumes that there is no NaN, so only the bits can tell.

alias Real = f64;

const LARGEST = 1.7976931348623157e308lf;

fn exponent_of(x: f64) -> u32 {
    return u32(bitcast<u64>(x) >> 52u) & 0x7ffu;
}

fn is_present(x: f64) -> bool {
    return exponent_of(x) != 0x7ffu;
}

// One over the largest power of two that is at most |x|, within 2^±1000.
fn scale_for(x: f64) -> f64 {
    return bitcast<f64>(u64(2046u - clamp(exponent_of(x), 23u, 2023u)) << 52u);
}
