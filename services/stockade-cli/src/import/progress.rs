//! Shows how far an import has come.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, if that is a terminal.
pub fn progress(stage: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:9} {wide_bar} {percent:>3}%  {eta:>3} left")
        .expect("a valid template");
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(stage)
        .with_finish(ProgressFinish::AndClear)
}
