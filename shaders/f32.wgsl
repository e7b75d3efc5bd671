// Single precision. Fast math assumes that there is no NaN, so only the bits can tell.

alias Real = f32;

const LARGEST = 3.4028234e38f;

fn is_present(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7f800000u) != 0x7f800000u;
}

// One over the largest power of two that is at most |x|, within 2^±120.
fn scale_for(x: f32) -> f32 {
    return bitcast<f32>((254u - clamp((bitcast<u32>(x) >> 23u) & 0xffu, 7u, 247u)) << 23u);
}
