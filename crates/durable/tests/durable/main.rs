//! `virtual_time` needs no server. Each of the other tests starts a real Temporal.

#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own body would")]

mod engine;
mod examples;
#[path = "../../examples/loan/loan.rs"]
mod loan;
mod panics;
#[path = "../../examples/payment/payment.rs"]
mod payment;
mod server;
mod traps;
#[path = "../../examples/upgrade/upgrade.rs"]
mod upgrade;
mod virtual_time;
