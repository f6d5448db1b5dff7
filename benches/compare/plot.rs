//! Line plots, side by side in one SVG file.

use anyhow::Result;
use plotters::prelude::*;

use crate::measure::scratch;

const PANEL_SIZE: (u32, u32) = (340, 280);

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(120, 120, 120),
];

pub struct Panel {
    title: &'static str,
    x_label: &'static str,
    lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}

impl Panel {
    pub fn new(title: &'static str, x_label: &'static str) -> Self {
        Self {
            title,
            x_label,
            lines: Vec::new(),
        }
    }

    pub fn add(&mut self, line: &'static str, x: f64, y: f64) {
        match self.lines.iter_mut().find(|(name, _)| *name == line) {
            Some((_, points)) => points.push((x, y)),
            None => self.lines.push((line, vec![(x, y)])),
        }
    }
}

/// The first panel has the legend for all.
pub fn draw(file: &str, panels: &[Panel]) -> Result<()> {
    let path = scratch(file);
    let canvas = SVGBackend::new(&path, (PANEL_SIZE.0 * panels.len() as u32, PANEL_SIZE.1))
        .into_drawing_area();
    canvas.fill(&WHITE)?;
    for (position, (area, panel)) in canvas
        .split_evenly((1, panels.len()))
        .iter()
        .zip(panels)
        .enumerate()
    {
        let points = panel.lines.iter().flat_map(|(_, points)| points);
        let (right, top) = points.fold((0.0, 0.0), |(right, top): (f64, f64), &(x, y)| {
            (right.max(x), top.max(y))
        });
        let mut chart = ChartBuilder::on(area)
            .caption(panel.title, ("sans-serif", 17))
            .margin(14)
            .x_label_area_size(36)
            .y_label_area_size(36)
            .build_cartesian_2d(0.0..right, 0.0..top * 1.05)?;
        let plain = |value: &f64| value.to_string();
        chart
            .configure_mesh()
            .x_desc(panel.x_label)
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .max_light_lines(0)
            .draw()?;
        for ((name, points), colour) in panel.lines.iter().zip(COLOURS) {
            let style = colour.stroke_width(2);
            let line = chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
            line.label(*name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
        }
        if position == 0 {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::MiddleLeft)
                .background_style(WHITE)
                .draw()?;
        }
    }
    canvas.present()?;
    println!("\nPlotted in {}", path.display());
    Ok(())
}
