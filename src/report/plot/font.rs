//! The built-in font, so that pictures are laid out alike on every machine.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, PxScaleFont, ScaleFont, point};

/// For SVG, whose reader supplies the letters. Verdana is about as wide.
pub(super) const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";

static FONT: LazyLock<FontRef> =
    LazyLock::new(|| FontRef::try_from_slice(include_bytes!("font/DejaVuSans.ttf")).expect("the font is valid"));

/// `size` is the em, as in CSS.
fn sized(size: f64) -> PxScaleFont<&'static FontRef<'static>> {
    let font = &*FONT;
    font.as_scaled(size as f32 * font.height_unscaled() / font.units_per_em().expect("the font is valid"))
}

pub(super) fn width(text: &str, size: f64) -> f64 {
    let font = sized(size);
    // A letter that the font lacks may be as wide as it is high in the reader's.
    text.chars().map(|c| font.glyph_id(c)).map(|id| if id.0 == 0 { size } else { font.h_advance(id).into() }).sum()
}

/// The text, with its end cut off if it is wider than `room`.
pub(super) fn fitted(text: &str, size: f64, room: f64) -> String {
    if width(text, size) <= room {
        return text.to_owned();
    }
    let mut used = width("…", size);
    let fits = |c: &char| {
        used += width(c.encode_utf8(&mut [0; 4]), size);
        used <= room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Gives each pixel's offset from the start of the baseline, and how much of it the text covers.
/// Plotters' own lettering drops the side bearings, which spaces the letters unevenly.
pub(super) fn rasterize(text: &str, size: f64, mut paint: impl FnMut(i32, i32, f64)) {
    let (font, mut pen) = (sized(size), 0.0);
    for c in text.chars() {
        let glyph = font.glyph_id(c).with_scale_and_position(font.scale, point(pen, 0.0));
        pen += font.h_advance(glyph.id);
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| paint(corner.x as i32 + x as i32, corner.y as i32 + y as i32, cover.into()));
        }
    }
}
