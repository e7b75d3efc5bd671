// Drivers compile with fast math, so whatever concerns NaN goes by bits that they cannot see through.

alias Real = f32;

fn hidden_bits(x: f32) -> u32 { return bitcast<u32>(x) ^ dispatch.zero; }
fn special(bits: u32) -> f32 { return bitcast<f32>(bits ^ dispatch.zero); }
fn opaque(x: f32) -> f32 { return special(bitcast<u32>(x)); }
fn is_nan(x: f32) -> bool { return (hidden_bits(x) & 0x7fffffffu) > 0x7f800000u; }
fn is_finite(x: f32) -> bool { return (hidden_bits(x) & 0x7fffffffu) < 0x7f800000u; }

fn table_real(word: u32) -> f32 { return bitcast<f32>(tables[word]); }
fn load_real(column: u32) -> f32 { return bitcast<f32>(load_int(column)); }
fn store_real(column: u32, value: f32) { store_int(column, bitcast<u32>(value)); }
