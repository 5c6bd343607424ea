//! This crate's traits on Temporal's SDK.

pub mod activity;
pub mod failure;
pub mod flow;
