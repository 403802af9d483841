//! Times subjects in turns, so that a change in the machine's mood hits them all alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 30;
const TURN: Duration = Duration::from_millis(25);

/// What was measured of one subject.
pub struct Figure {
    name: String,
    median: Duration,
    p99: Duration,
    samples: usize,
}

/// Prints the median and the p99 of `work` for each subject, and their ratios to the first one's.
pub fn compare<S>(
    title: &str,
    subjects: &mut [(String, S)],
    mut work: impl FnMut(&mut S),
) -> Vec<Figure> {
    compare_parts(title, subjects, |subject| {
        let began = Instant::now();
        work(subject);
        began.elapsed()
    })
}

/// Like [`compare`], where `work` times the part of itself that counts.
pub fn compare_parts<S>(
    title: &str,
    subjects: &mut [(String, S)],
    mut work: impl FnMut(&mut S) -> Duration,
) -> Vec<Figure> {
    let mut samples = vec![Vec::new(); subjects.len()];
    // The first round only warms up.
    for round in 0..=ROUNDS {
        for ((_, subject), samples) in subjects.iter_mut().zip(&mut samples) {
            let began = Instant::now();
            while began.elapsed() < TURN {
                samples.extend(Some(work(subject)).filter(|_| round > 0));
            }
        }
    }
    println!("\n{title}");
    let mut figures = Vec::new();
    for ((name, _), mut samples) in subjects.iter().zip(samples) {
        samples.sort();
        let [median, p99] = [50, 99].map(|percent| samples[samples.len() * percent / 100]);
        figures.push(Figure { name: name.clone(), median, p99, samples: samples.len() });
    }
    for figure in &figures {
        print_row(figure, &figures[0]);
    }
    figures
}

/// Prints again the subjects whose names end in `ending`, as ratios to the one named `base`.
pub fn against(figures: &[Figure], base: &str, ending: &str) {
    println!("  Against {base}");
    let base = figures.iter().find(|figure| figure.name == base).unwrap();
    for figure in figures.iter().filter(|figure| figure.name.ends_with(ending)) {
        print_row(figure, base);
    }
}

fn print_row(figure: &Figure, base: &Figure) {
    let Figure { name, median, p99, samples } = figure;
    let (ratio, tail) = (median.div_duration_f64(base.median), p99.div_duration_f64(base.p99));
    println!(
        "  {name:<38} {median:>10.1?} {ratio:>9.2}×   p99 {p99:>9.1?} {tail:>8.2}×   n = {samples}"
    );
}

pub fn megabytes(bytes: Option<f64>) -> String {
    bytes.map_or_else(|| "not measured".to_owned(), |bytes| format!("{:.1} MB", bytes / 1e6))
}
