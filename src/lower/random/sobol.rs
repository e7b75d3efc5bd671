//! Sobol's sequence with the direction numbers of Joe and Kuo (2008), under Owen's nested scrambling.
//!
//! Each round of [`SCRAMBLES`] consecutive replicas is one point of the sequence, in that many independent scrambles.
//! So the first `n` replicas hold the beginning of every scramble, whatever `n` is.

use super::generator::{key, scramble as hash};
use crate::ir::Int;

pub const DIMENSIONS: usize = 1024;
pub const SCRAMBLES: u64 = 1 << SCRAMBLE_BITS;
const SCRAMBLE_BITS: u32 = 5;
/// 2³² over the golden ratio.
const GOLDEN: u32 = 0x9e37_79b9;

/// How far the scrambles are rotated in a round, so that none keeps to a period in the replicas or their rows.
fn turn(round: u64) -> u64 {
    ((round as u32).wrapping_mul(GOLDEN) >> (32 - SCRAMBLE_BITS)).into()
}

/// The scramble that a replica belongs to.
pub fn scramble_of(replica: u64) -> u64 {
    (replica + turn(replica / SCRAMBLES)) % SCRAMBLES
}

/// The replica of a round that belongs to this scramble.
pub fn member_of(scramble: u64, round: u64) -> u64 {
    round * SCRAMBLES + (scramble + SCRAMBLES - turn(round)) % SCRAMBLES
}

/// One coordinate of a replica's point, in 32 bits. By itself it is exactly uniform.
pub fn coordinate(seed: u64, dimension: usize, [low, high]: [Int; 2]) -> Int {
    let builder = low.builder();
    let round = (low >> SCRAMBLE_BITS) ^ (high << (32 - SCRAMBLE_BITS));
    let scramble = (low + ((round * GOLDEN) >> (32 - SCRAMBLE_BITS))) & (SCRAMBLES as u32 - 1);
    // After 2³² rounds the sequence starts again, scrambled afresh.
    let scramble = hash(scramble ^ (high & !(SCRAMBLES as u32 - 1)));
    let keys = builder.ints(key(seed, &format!("dimension {dimension}")).to_vec());
    let [shift, factor, more] = [0, 1, 2].map(|word| hash(scramble ^ keys.get(word)));

    let sums = builder.ints(sums_by_byte(&directions(dimension)));
    let sum = |byte: u32| sums.get(((round >> (8 * byte)) & 0xff) + 256 * byte);
    let reversed = sum(0) ^ sum(1) ^ sum(2) ^ sum(3);
    reverse_bits(nested(nested(reversed, shift, factor), more, factor >> 13))
}

/// A permutation in which each bit is flipped or not according to those below it (Laine and Karras, 2011), in the
/// form and with the constants of Vegdahl (2021). On reversed bits that is Owen's scrambling.
fn nested<'p>(x: Int<'p>, shift: Int<'p>, factor: Int<'p>) -> Int<'p> {
    let x = ((x ^ (x * 0x3d20_adea)) + shift) * ((factor << 1) + 1);
    let x = x ^ (x * 0x0552_6c56);
    x ^ (x * 0x53a2_2864)
}

fn reverse_bits(x: Int) -> Int {
    let swaps = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff)];
    swaps
        .into_iter()
        .fold(x, |x, (places, mask): (u32, u32)| ((x >> places) & mask) ^ ((x & mask) << places))
        .rotate_left(16)
}

/// For each value of each byte of an index, the sum of its bits' direction numbers, with the bits reversed.
fn sums_by_byte(directions: &[u32]) -> Vec<u32> {
    directions.chunks(8).flat_map(|eight| (0..256).map(|byte| sum(eight, byte).reverse_bits())).collect()
}

fn sum(directions: &[u32], index: u32) -> u32 {
    directions.iter().zip(0..).filter(|(_, bit)| index >> bit & 1 == 1).fold(0, |sum, (direction, _)| sum ^ direction)
}

/// By the recurrence of Bratley and Fox (1988).
fn directions(dimension: usize) -> Vec<u32> {
    let mut lines = include_str!("sobol/directions.txt").lines().filter(|line| !line.starts_with('#'));
    let Some(line) = dimension.checked_sub(1).and_then(|place| lines.nth(place)) else {
        return (0..32).map(|bit| 1 << (31 - bit)).collect();
    };
    let mut numbers = line.split(' ').map(|number| number.parse::<u32>().expect("the table holds numbers"));
    let polynomial = numbers.next().expect("each line has a polynomial");
    let mut directions: Vec<u32> = numbers.zip(0..).map(|(m, bit)| m << (31 - bit)).collect();
    let degree = directions.len();
    for bit in degree..32 {
        let earlier = &directions[bit - degree..];
        directions.push(sum(earlier, polynomial) ^ (earlier[0] >> degree));
    }
    directions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::probe::Probe;

    #[test]
    fn points_are_those_of_scipy() {
        // SciPy visits them in the order of the Gray code.
        let point = |k: u32| [0, 1, 2, 9, DIMENSIONS - 1].map(|dimension| sum(&directions(dimension), k ^ (k >> 1)));
        assert_eq!(point(12_345), [2752774144, 3493593088, 688652288, 1845231616, 2478571520]);
        assert_eq!(point(65_535), [65536, 4294901760, 2421489664, 703922176, 1974403072]);
    }

    #[test]
    fn each_scramble_has_one_point_in_every_square_of_a_grid() {
        for probe in Probe::all() {
            let columns = probe.evaluate(0..256 * SCRAMBLES, |b| {
                [0, 1].map(|dimension| (coordinate(7, dimension, b.replica()) >> 28).to_real()).to_vec()
            });
            for scramble in 0..SCRAMBLES {
                let members = (0..256).map(|round| member_of(scramble, round));
                assert!(members.clone().all(|replica| scramble_of(replica) == scramble));
                let square = |replica: u64| (16.0 * columns[0][replica as usize] + columns[1][replica as usize]) as u32;
                let mut squares: Vec<u32> = members.map(square).collect();
                squares.sort_unstable();
                assert!(squares.into_iter().eq(0..256));
            }
        }
    }
}
