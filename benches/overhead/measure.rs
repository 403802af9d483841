//! Times subjects in turns, so that a change in the machine's mood hits them all alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 30;
const TURN: Duration = Duration::from_millis(25);

/// Prints the median time of `work` for each subject, and its ratio to the first one's.
pub fn compare<S>(title: &str, subjects: &mut [(String, S)], mut work: impl FnMut(&mut S)) {
    compare_parts(title, subjects, |subject| {
        let began = Instant::now();
        work(subject);
        began.elapsed()
    });
}

/// Like [`compare`], where `work` times the part of itself that counts.
pub fn compare_parts<S>(
    title: &str,
    subjects: &mut [(String, S)],
    mut work: impl FnMut(&mut S) -> Duration,
) {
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
    let mut first = None;
    for ((name, _), mut samples) in subjects.iter().zip(samples) {
        samples.sort();
        let [median, tail] = [50, 99].map(|percent| samples[samples.len() * percent / 100]);
        let ratio = median.as_secs_f64() / first.get_or_insert(median).as_secs_f64();
        println!(
            "  {name:<38} {median:>10.1?} {ratio:>9.2}×   p99 {tail:>9.1?}   n = {}",
            samples.len()
        );
    }
}

pub fn megabytes(bytes: Option<f64>) -> String {
    bytes.map_or_else(|| "not measured".to_owned(), |bytes| format!("{:.1} MB", bytes / 1e6))
}
