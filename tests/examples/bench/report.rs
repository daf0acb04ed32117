//! Takes samples in turns, and prints each measure as a row.

use std::time::Instant;

#[derive(Default)]
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        Self(Vec::from_iter(samples))
    }
}

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.push(sample);
    }

    /// By nearest rank, so with few samples the p95 is the largest.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    fn cell(&self) -> String {
        format!("{:.1} / {:.1}", self.median(), self.percentile(95))
    }
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

/// The same, once the host is idle.
pub fn when_idle(work: impl FnOnce()) -> f64 {
    crate::host::settle();
    milliseconds(work)
}

/// Runs each contender once a round, after one round that warms caches and is not counted. Every
/// other round is in reverse, so that none always follows the same one.
pub fn in_turns<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut(usize) -> f64; N],
) -> [Samples; N] {
    let mut samples = std::array::from_fn(|_| Samples::default());
    for round in 0..=rounds {
        let mut turns: Vec<_> = contenders.iter_mut().zip(&mut samples).collect();
        if round % 2 == 1 {
            turns.reverse();
        }
        for (contender, samples) in turns {
            let sample = contender(round);
            if round > 0 {
                samples.push(sample);
            }
        }
    }
    samples
}

pub fn heading() {
    println!(
        "| Measure | Redstone, median / p95 | Baseline, median / p95 | Ratio (quartiles by round) | Difference | Target |"
    );
    println!("|---|---|---|---|---|---|");
}

pub fn compare(measure: &str, ours: &Samples, baseline: &Samples, target: &str) {
    let (ratio, difference) =
        (ours.median() / baseline.median(), ours.median() - baseline.median());
    // The spread of each round's own ratio says how far the medians' can be trusted.
    let by_round = Samples(ours.0.iter().zip(&baseline.0).map(|(a, b)| a / b).collect());
    let (low, high) = (by_round.percentile(25), by_round.percentile(75));
    println!(
        "| {measure} | {} | {} | {ratio:.3} ({low:.3} to {high:.3}) | {difference:+.1} | {target} |",
        ours.cell(),
        baseline.cell()
    );
}

pub fn alone(measure: &str, ours: &Samples, target: &str) {
    println!("| {measure} | {} | | | | {target} |", ours.cell());
}

pub fn figure(measure: &str, value: f64, target: &str) {
    println!("| {measure} | {value:.1} | | | | {target} |");
}
