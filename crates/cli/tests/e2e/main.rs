//! Tests against the real stack. Each starts a `loyalty up` of its own, with real Temporal, Redis
//! and Envoy, and shortens durations through its configuration. They share one binary, since
//! linking is slow.

#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own body would")]

mod access;
mod audit;
mod backup;
mod chaos;
mod checker;
mod customers;
mod dashboard;
mod degraded;
mod docs;
mod durability;
mod email;
mod erasure;
mod events;
mod experiments;
mod gateway;
mod harness;
mod identity;
mod import;
mod input;
mod ledger;
mod maintenance;
mod membership;
mod migrations;
mod outbox;
mod points;
mod programme;
mod queries;
mod redis_failover;
mod returns;
mod rewards;
mod scenarios;
mod scheduled_audit;
mod smtp;
mod spends;
mod streams;
mod support;
mod telemetry;
mod up;
mod upgrade;
mod workflow;
