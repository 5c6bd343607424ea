//! `make bench`. Each part starts a `loyalty up` of its own, and prints Markdown tables.
//! `docs/performance.md` has the results. It reads `/proc`, and so needs Linux.

mod baseline;
mod breadth;
mod compare;
mod load;
mod mesh;
mod scale;
mod scenarios;
mod script;
mod shop;
mod table;
mod usage;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The product beside the baseline
    Compare,
    /// Old members, many members, and every method and command on a small and a large data set
    Scale,
    /// Scenario runs, and routing beside runs that wait
    Scenarios,
}

/// Times the product through its gateway
#[derive(Parser)]
struct Options {
    #[arg(value_enum, default_values = ["compare", "scale", "scenarios"])]
    parts: Vec<Part>,
    /// The binary to time
    #[arg(long)]
    loyalty: PathBuf,
    /// Each figure of `compare` is the median of this many rounds
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// How long each side of a row runs, unless the row says
    #[arg(long, default_value_t = 3)]
    seconds: u64,
    /// Only the rows of `compare` whose names have one of these
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// A command that times the dashboard's views. It is given the gateway's URL
    #[arg(long, value_name = "COMMAND")]
    views: Option<String>,
}

impl Options {
    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }
}

/// As the product's, for the baseline's sake.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    for part in &options.parts {
        match part {
            Part::Compare => compare::run(&options).await?,
            Part::Scale => scale::run(&options).await?,
            Part::Scenarios => scenarios::run(&options).await?,
        }
    }
    Ok(())
}
