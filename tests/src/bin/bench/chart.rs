//! An SVG chart of the headline figures: a pair of bars for each, on a scale of its own.

use crate::report::{Figure, Row, grouped};

const WIDTH: usize = 760;
const LONGEST_BAR: f64 = 400.0;
const MARGIN: usize = 20;
const PAIR_HEIGHT: usize = 80;

pub fn draw(rows: &[Row]) -> String {
    let height = rows.len() * PAIR_HEIGHT + MARGIN;
    let pairs: String =
        rows.iter().enumerate().filter_map(|(n, row)| pair(row, n * PAIR_HEIGHT)).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' \
         role='img' font-family='system-ui, sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>Stockade beside its baselines</title>\n\
         <rect width='{WIDTH}' height='{height}' rx='6' fill='#fff'/>\n{pairs}</svg>\n"
    )
}

fn pair(row: &Row, top: usize) -> Option<String> {
    let (baseline, ratio) = (row.baseline.as_ref()?, row.ratio()?);
    let scale = LONGEST_BAR / row.figure.value.max(baseline.value);
    let bar = |Figure { name, value }: &Figure, y: usize, colour: &str| {
        let width = value * scale;
        format!(
            "<rect y='{y}' width='{width:.1}' height='18' fill='{colour}'/>\
             <text x='{:.1}' y='{}'>{} {}, {name}</text>\n",
            width + 8.0,
            y + 14,
            grouped(*value),
            row.unit,
        )
    };
    Some(format!(
        "<g transform='translate({MARGIN} {})'>\n\
         <text y='10' font-weight='600'>{}: {ratio:.2}×</text>\n{}{}</g>\n",
        top + MARGIN,
        row.figure.name,
        bar(&Figure::new("Stockade", row.figure.value), 18, "#0969da"),
        bar(baseline, 39, "#afb8c1"),
    ))
}
