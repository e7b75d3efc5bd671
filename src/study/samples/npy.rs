//! Samples as a NumPy array of records, in the format that `numpy.lib.format` describes.

use std::ops::Range;

use super::Rows;

const MAGIC: &[u8] = b"\x93NUMPY";
const ALIGNMENT: usize = 64;

/// Its length does not depend on the number of rows, so it can be written again as the file grows.
pub fn header(names: &[String], rows: u64) -> Vec<u8> {
    let fields: String = names.iter().map(|name| format!(",('{}','<f8')", escaped(name))).collect();
    let text =
        format!("{{'descr':[('replica','<i8'),('status','|u1'){fields}],'fortran_order':False,'shape':({rows:16},)}}");
    // Version 2 differs only in having four bytes for the length.
    let (version, length_bytes) = if text.len() + ALIGNMENT <= u16::MAX.into() { (1, 2) } else { (2, 4) };
    let preamble = MAGIC.len() + 2 + length_bytes;
    let length = (preamble + text.len() + 1).next_multiple_of(ALIGNMENT) - preamble;
    let padding = " ".repeat(length - text.len() - 1) + "\n";
    [MAGIC, &[version, 0], &(length as u32).to_le_bytes()[..length_bytes], text.as_bytes(), padding.as_bytes()].concat()
}

/// The header is Python in ASCII.
fn escaped(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '\'' | '\\');
    name.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("\\U{:08x}", c as u32) }).collect()
}

pub fn encode(rows: &Rows, places: Range<usize>, bytes: &mut Vec<u8>) {
    let (start, width) = (bytes.len(), 9 + 8 * rows.columns.len());
    bytes.resize(start + width * places.len(), 0);
    for (record, place) in bytes[start..].chunks_exact_mut(width).zip(places) {
        record[..8].copy_from_slice(&(rows.first + place as u64).to_le_bytes());
        record[8] = rows.statuses[place];
        for (field, column) in record[9..].chunks_exact_mut(8).zip(rows.columns) {
            field.copy_from_slice(&column[place].to_le_bytes());
        }
    }
}
