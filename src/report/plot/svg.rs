//! A picture as SVG.

use maud::html;
use plotters::prelude::{Color, DrawingBackend, FontTransform, IntoFont, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figure::{Figure, Point};
use super::font;
use super::picture::{Align, FULL_SIZE, Mark, Picture, Words};

/// Plotters draws at whole coordinates, so a pixel has this many.
const UNITS: f64 = 10.0;
/// Plotters divides a font's size by this.
const LEADING: f64 = 1.24;

impl Figure {
    /// The figure as an SVG document of 640 × 400 pixels, which may also stand inside HTML.
    pub fn svg(&self) -> String {
        self.svg_of_size(FULL_SIZE)
    }

    pub(crate) fn svg_of_size(&self, size: Point) -> String {
        let (width, height) = whole(size);
        let mut drawn = String::new();
        let mut backend = SVGBackend::with_string(&mut drawn, (width as u32, height as u32));
        for mark in &Picture::new(self, size).marks {
            draw(&mut backend, mark);
        }
        drop(backend);

        // Plotters' opening tag knows no scale, no title and no round corners.
        let (_, body) = drawn.split_once('\n').expect("the opening tag has a line of its own");
        let ([shown_width, shown_height], title) = (size, html! { title { (self.title) } }.into_string());
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{shown_width}\" height=\"{shown_height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             {title}\n{body}"
        )
    }
}

fn whole([x, y]: Point) -> (i32, i32) {
    ((x * UNITS).round() as i32, (y * UNITS).round() as i32)
}

fn draw(backend: &mut SVGBackend, mark: &Mark) {
    let drawn = match mark {
        Mark::Stroke { points, colour, width } => {
            backend.draw_path(points.iter().copied().map(whole), &colour.stroke_width((width * UNITS).round() as u32))
        }
        Mark::Fill { points, colour } => backend.fill_polygon(points.iter().copied().map(whole), colour),
        Mark::Disc { centre, colour, radius } => {
            backend.draw_circle(whole(*centre), (radius * UNITS) as u32, colour, true)
        }
        Mark::Words(Words { text, at, align, size, colour }) => {
            let (anchor, turn) = match align {
                Align::Start => (HPos::Left, FontTransform::None),
                Align::Middle => (HPos::Center, FontTransform::None),
                Align::End => (HPos::Right, FontTransform::None),
                Align::Upwards => (HPos::Center, FontTransform::Rotate270),
            };
            let style = (font::FAMILY, size * UNITS * LEADING).into_font().transform(turn).color(colour);
            backend.draw_text(text, &style.pos(Pos::new(anchor, VPos::Center)), whole(*at))
        }
    };
    drawn.expect("drawing in memory cannot fail");
}
