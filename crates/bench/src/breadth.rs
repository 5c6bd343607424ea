//! Every method, command and view, once on a small data set and once on a large one.

use std::collections::BTreeMap;

use anyhow::ensure;
use tokio::process::Command;

use crate::{
    Options,
    mesh::Mesh,
    script::{Protocol, Timings},
    shop::{self, new_id},
    table::{self, median, number},
};

const PASSES: usize = 3;
const AUDITED: usize = 500;

/// Medians in milliseconds, by name.
pub struct Breadth {
    grpc: BTreeMap<String, f64>,
    rest: BTreeMap<String, f64>,
    others: BTreeMap<String, f64>,
}

impl Breadth {
    pub async fn measure(mesh: &Mesh, options: &Options) -> anyhow::Result<Self> {
        let (mut grpc, mut rest) = (Timings::new(), Timings::new());
        for pass in 0..PASSES {
            mesh.play(Protocol::Grpc, (&shop::id(pass + 10), false), &mut grpc).await?;
            mesh.play(Protocol::Rest, (&shop::id(pass + 20), false), &mut rest).await?;
        }
        let mut others = commands(mesh).await?;
        if let Some(views) = &options.views {
            let output =
                Command::new("sh").args(["-c", &format!("{views} {}", mesh.url)]).output().await?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let views: BTreeMap<String, f64> = serde_json::from_slice(&output.stdout)?;
            others.extend(views.into_iter().map(|(path, took)| (format!("The view {path}"), took)));
        }
        Ok(Self { grpc: medians(grpc), rest: medians(rest), others })
    }

    /// The slowest first.
    pub fn print(small: &Self, large: &Self) {
        let rows = |columns: &[&BTreeMap<String, f64>]| {
            let last = columns[columns.len() - 1];
            let mut names = Vec::from_iter(last.keys().cloned());
            names.sort_by(|a, b| last[b].total_cmp(&last[a]));
            let row = |name: String| {
                let figures: Vec<_> = columns.iter().map(|column| number(column[&name])).collect();
                [vec![name], figures].concat()
            };
            names.into_iter().map(row).collect::<Vec<_>>()
        };
        let header = ["Method", "gRPC, small", "REST, small", "gRPC, large", "REST, large"];
        table::print(
            "Each method, in ms",
            &header,
            rows(&[&small.grpc, &small.rest, &large.grpc, &large.rest]),
        );
        table::print(
            "Commands and views, in ms",
            &["", "Small", "Large"],
            rows(&[&small.others, &large.others]),
        );
    }
}

pub fn medians(timings: Timings) -> BTreeMap<String, f64> {
    timings.into_iter().map(|(name, latencies)| (name, median(latencies))).collect()
}

async fn commands(mesh: &Mesh) -> anyhow::Result<BTreeMap<String, f64>> {
    let (name, members) =
        (new_id(), (100..100 + AUDITED).map(shop::id).collect::<Vec<_>>().join(" "));
    let mut timings = BTreeMap::new();
    for (command, rest) in [
        ("status", ""),
        ("logs", "loyalty"),
        ("report", ""),
        ("export members", ""),
        ("export ledger", ""),
        ("import --dry-run", "members.csv"),
        ("audit", &members),
        ("key create", &format!("--name {name} --role till")),
        ("key list", ""),
        ("key revoke", &name),
        ("backup", &name),
        ("restore", &format!("{name} --data-dir restored-{name}")),
        ("chaos list", ""),
        ("openapi", ""),
        ("restart", "email"),
    ] {
        let words: Vec<_> = command.split(' ').chain(rest.split_whitespace()).collect();
        timings.insert(format!("`loyalty {command}`"), mesh.command(&words).await? * 1_000.0);
    }
    Ok(timings)
}
