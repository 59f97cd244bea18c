//! Panels of horizontal bars, side by side in an SVG file.

use anyhow::Result;
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use psi_benches::table::figure;

const WIDTH: i32 = 960;
const MARGIN: i32 = 14;
const ROW: i32 = 24;
/// Room for one character of a name, and for the figure after the longest bar.
const CHARACTER: i32 = 7;
const FIGURE: i32 = 60;

const MARKED: RGBColor = RGBColor(31, 111, 200);
const PLAIN: RGBColor = RGBColor(160, 168, 178);
const INK: RGBColor = RGBColor(36, 41, 47);

pub(super) struct Panel {
    pub(super) title: &'static str,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) name: String,
    pub(super) value: f64,
    pub(super) marked: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Scale {
    Linear,
    /// Bars start at a third of the least value.
    Logarithmic,
}

/// A panel whose names are those of the one before does not repeat them.
pub(super) fn draw(path: &str, panels: &[Panel], scale: Scale, note: &str) -> Result<()> {
    let rows = panels.iter().map(|panel| panel.bars.len()).max().unwrap_or(0) as i32;
    let height = (rows + 3) * ROW;
    let canvas = SVGBackend::new(path, (WIDTH as u32, height as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let write = |text: &str, at, anchor, style| {
        let font = FontDesc::new(FontFamily::SansSerif, 16.0, style).color(&INK);
        canvas.draw_text(text, &font.pos(Pos::new(anchor, VPos::Center)), at)
    };

    let name_widths: Vec<i32> = (0..panels.len())
        .map(|index| match index > 0 && panels[index].names().eq(panels[index - 1].names()) {
            true => 0,
            false => panels[index].names().map(str::len).max().unwrap_or(0) as i32 * CHARACTER,
        })
        .collect();
    let width = (WIDTH - 2 * MARGIN - name_widths.iter().sum::<i32>()) / panels.len() as i32;
    let mut left = MARGIN;
    for (panel, name_width) in panels.iter().zip(name_widths) {
        left += name_width;
        write(panel.title, (left, ROW * 3 / 4), HPos::Left, FontStyle::Bold)?;
        for (bar, row) in panel.bars.iter().zip(2..) {
            let length = panel.share(bar.value, scale) * f64::from(width - FIGURE);
            let (right, middle) = (left + length.ceil() as i32, row * ROW - ROW / 4);
            let colour = if bar.marked { MARKED } else { PLAIN };
            let corners = [(left, middle - ROW / 3), (right, middle + ROW / 3)];
            canvas.draw(&Rectangle::new(corners, colour.filled()))?;
            write(&figure(bar.value), (right + 5, middle), HPos::Left, FontStyle::Normal)?;
            if name_width > 0 {
                write(&bar.name, (left - 7, middle), HPos::Right, FontStyle::Normal)?;
            }
        }
        left += width;
    }
    write(note, (MARGIN, height - ROW * 3 / 4), HPos::Left, FontStyle::Italic)?;
    Ok(canvas.present()?)
}

impl Panel {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.bars.iter().map(|bar| bar.name.as_str())
    }

    /// A bar's length as a part of the longest.
    fn share(&self, value: f64, scale: Scale) -> f64 {
        let values = self.bars.iter().map(|bar| bar.value);
        let (least, most) = (values.clone().fold(value, f64::min), values.fold(value, f64::max));
        match scale {
            Scale::Linear => value / most,
            Scale::Logarithmic => (3.0 * value / least).log(3.0 * most / least),
        }
    }
}
