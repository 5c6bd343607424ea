//! Tests with no server, and the replay of recorded histories.

mod replay;
mod test_flow;

pub use replay::replay;
pub use test_flow::{Call, TestFlow};
