//! Chaos experiments. One goes like this:
//!
//! 1. `clients` call the gateway at random, while `faults` follows a seeded `schedule`.
//! 2. Each call goes into a `recording`, with its times and what it was told.
//! 3. The faults are reset, and `settle` waits for each member's work to end and reads the result.
//! 4. `check` holds the recording against a model of its own, and `verdict` sums up.

mod check;
mod clients;
mod experiment;
mod faults;
mod figures;
mod final_state;
mod fixtures;
mod gateway;
mod outages;
mod programme;
mod recorder;
mod recording;
mod run;
mod scenario;
mod schedule;
mod settle;
mod verdict;

pub use experiment::Experiment;
pub use faults::Processes;
pub use gateway::Connection;
pub use recording::Recording;
pub use run::{Options, run};
pub use verdict::Verdict;
