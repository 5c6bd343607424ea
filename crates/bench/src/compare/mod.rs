//! The product beside the baseline, on one Temporal server, in rounds that alternate who goes first.
//! A shared machine's speed drifts, so the two halves of a ratio are measured one after the other.

mod report;

use std::time::Duration;

use anyhow::ensure;
use rand::random_range;

use self::report::{Sample, Samples};
use crate::{
    Options,
    baseline::Baseline,
    load::{self, Load},
    mesh::Mesh,
    shop::{Counter, Shop},
    table::verdict,
};

const MEMBERS: usize = 1_000;
const CALLERS: usize = 32;
const BURST: Duration = Duration::from_secs(20);
const BULK_CALLS: usize = 200;
const BULK_SIZE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Spread,
    Burst,
    Bulk,
    Read,
    Hot,
    Spend,
    LoneSpend,
    Mix,
    EarnBesideBacklog,
    ReadBesideBacklog,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// The baseline's earns over many members, whose rate is F.
    Ceiling,
    Product,
    Baseline,
    /// The product with no backlog.
    Idle,
}

const NAMES: [(Work, &str); 10] = [
    (Work::Spread, "EarnPoints, spread"),
    (Work::Burst, "RecordPurchases, one a call for 20 s"),
    (Work::Bulk, "RecordPurchases, 100,000 at 500 a call"),
    (Work::Read, "GetBalance"),
    (Work::Hot, "EarnPoints, one member, 64 callers"),
    (Work::Spend, "SpendPoints"),
    (Work::LoneSpend, "SpendPoints, one caller"),
    (Work::Mix, "Shop mix"),
    (Work::EarnBesideBacklog, "EarnPoints, one caller, a backlog draining"),
    (Work::ReadBesideBacklog, "GetBalance, one caller, a backlog draining"),
];

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let mesh = Mesh::start(&options.loyalty).await?;
    mesh.until_quiet().await?;
    let idle = mesh.megabytes()?;
    let shop = Shop::new(&mesh, MEMBERS);
    shop.import(&mesh, 0..MEMBERS).await?;
    let temporal = mesh.manifest()?.processes["temporal"].address;
    let (baseline, worker) = Baseline::start(temporal, MEMBERS).await?;

    let is_wanted =
        |name: &str| options.only.is_empty() || options.only.iter().any(|it| name.contains(it));
    let mut samples = Samples::default();
    for round in 1..=options.rounds {
        for (work, name) in NAMES.into_iter().filter(|it| is_wanted(it.1)) {
            eprintln!("round {round}: {name}");
            let mut sides = work.sides().to_vec();
            if round % 2 == 0 {
                sides.reverse();
            }
            for side in sides {
                let load = async {
                    Ok(match side {
                        Side::Ceiling => on_either(Work::Spread, &baseline, options).await,
                        Side::Product => on_product(work, &shop, options).await?,
                        Side::Baseline => on_either(work, &baseline, options).await,
                        Side::Idle => on_either(work, &shop, options).await,
                    })
                };
                let mut sample = measure(&mesh, &shop, load).await?;
                if (work, side) == (Work::Bulk, Side::Product) {
                    sample.operations *= BULK_SIZE as f64;
                }
                samples.0.entry((work, side)).or_default().push(sample);
            }
        }
    }
    worker.drain().await;
    samples.print_figures();
    samples.print_targets();
    let [services, envoys] = ["Services", "Envoys"].map(|group| idle[group]);
    println!(
        "\nReady in {:.1} s ({}). Idle, the services and `loyalty up` take {services:.0} MB ({}), and the Envoys {envoys:.0} MB.",
        mesh.seconds_to_ready,
        verdict(mesh.seconds_to_ready <= 5.0),
        verdict(services < 150.0),
    );
    shop.audit(&mesh).await?;
    println!("Every balance is what its callers were told, and the audit finds nothing.");
    Ok(())
}

impl Work {
    fn sides(self) -> &'static [Side] {
        use {Side::*, Work::*};
        match self {
            Spread | Spend | LoneSpend | Mix => &[Product, Baseline],
            Burst | Bulk => &[Ceiling, Product],
            Read | Hot => &[Ceiling, Product, Baseline],
            EarnBesideBacklog | ReadBesideBacklog => &[Idle, Product],
        }
    }
}

fn anyone() -> usize {
    random_range(0..MEMBERS)
}

async fn on_either(work: Work, counter: &impl Counter, options: &Options) -> Load {
    let callers = match work {
        Work::Hot => 64,
        Work::LoneSpend | Work::EarnBesideBacklog | Work::ReadBesideBacklog => 1,
        _ => CALLERS,
    };
    let counter = counter.clone();
    load::during(options.duration(), callers, move || call(work, counter.clone())).await
}

async fn call(work: Work, counter: impl Counter) -> anyhow::Result<()> {
    match work {
        Work::Read | Work::ReadBesideBacklog => counter.read(anyone()).await,
        Work::Hot => counter.earn(0).await,
        Work::Spend | Work::LoneSpend => counter.spend(anyone()).await,
        Work::Mix => {
            // Five members make a fifth of the calls.
            let member = if random_range(0..5) == 0 { random_range(1..=5) } else { anyone() };
            match random_range(0..100) {
                ..80 => counter.read(member).await,
                80..95 => counter.earn(member).await,
                _ => counter.spend(member).await,
            }
        }
        _ => counter.earn(anyone()).await,
    }
}

async fn on_product(work: Work, shop: &Shop, options: &Options) -> anyhow::Result<Load> {
    let record = |size| {
        let shop = shop.clone();
        move || shop.clone().record(std::iter::repeat_with(anyone).take(size).collect())
    };
    Ok(match work {
        Work::Burst => load::during(BURST, CALLERS, record(1)).await,
        Work::Bulk => load::times(BULK_CALLS, CALLERS, record(BULK_SIZE)).await,
        Work::EarnBesideBacklog | Work::ReadBesideBacklog => {
            load::times(BULK_CALLS, CALLERS, record(BULK_SIZE)).await;
            let before = shop.unapplied_purchases().await?;
            let load = on_either(work, shop, options).await;
            let after = shop.unapplied_purchases().await?;
            ensure!(after > 0.0, "the backlog ran out: pass fewer --seconds");
            eprintln!(
                "meanwhile {:.0} purchases a second were applied",
                (before - after) / load.seconds
            );
            load
        }
        _ => on_either(work, shop, options).await,
    })
}

async fn measure(
    mesh: &Mesh,
    shop: &Shop,
    load: impl Future<Output = anyhow::Result<Load>>,
) -> anyhow::Result<Sample> {
    mesh.until_quiet().await?;
    let (transitions, before) = (mesh.state_transitions().await?, mesh.processor_ms()?);
    let load = load.await?;
    let drain_seconds = shop.until_applied().await?;
    mesh.until_quiet().await?;
    let mut processor_ms = mesh.processor_ms()?;
    processor_ms.iter_mut().for_each(|(group, used)| *used -= before[group]);
    let transitions = mesh.state_transitions().await? - transitions;
    Ok(Sample {
        operations: load.latencies.len() as f64,
        load,
        drain_seconds,
        transitions,
        processor_ms,
    })
}
