//! The workflows' bodies, and the activities that they call. No type of Temporal's appears here.

pub mod approval;
pub mod audit;
pub mod customer_check;
pub mod delivery;
pub mod member;
pub mod spend;
#[cfg(test)]
mod tests;
