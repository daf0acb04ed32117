//! `make soak`.

use clap::Parser;
use redstone_tests::soak::{self, Plan};

/// Runs mixed work while daemons are killed at random, and fails if anything leaks.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 200)]
    kills: u32,
    /// Each round spares one daemon, and measures it
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Fixes the victims and the pauses between them
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() {
    let Arguments { kills, rounds, seed } = Arguments::parse();
    soak::run(Plan { kills, rounds, seed });
}
