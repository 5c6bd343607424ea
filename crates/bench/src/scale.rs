//! Whether anything slows as members grow old or many.

use std::{ops::Range, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use crate::{
    Options,
    breadth::{Breadth, medians},
    load::{self, Load},
    mesh::Mesh,
    script::{Protocol, Timings},
    shop::{self, Counter, Shop},
    table::{self, median, number, verdict},
};

const FEW: usize = 3_000;
const MANY: usize = 30_000;
const ENTRIES: usize = 100_000;
/// Less than a member's inbox holds.
const ENTRIES_AT_ONCE: usize = 5_000;
/// How many calls, each an update, the members of each group have made.
const PASTS: [usize; 3] = [0, 20, 180];
const GROUP: usize = 20;
const PASSES: usize = 25;

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let mesh = Mesh::start(&options.loyalty).await?;
    let shop = Shop::new(&mesh, MANY);
    let mut rows = Vec::new();
    let mut look = async |name: &str, members: Range<usize>| {
        mesh.until_quiet().await?;
        let mut loads = Vec::new();
        for _ in 0..options.rounds {
            loads.push(reads(&shop, members.clone()).await);
        }
        let figures = [Load::rate, Load::p99].map(|figure| median(loads.iter().map(figure)));
        let figures = [figures[0], figures[1], mesh.megabytes()?["Services"]];
        rows.push([vec![name.to_owned()], figures.map(number).to_vec()].concat());
        anyhow::Ok(())
    };

    shop.import(&mesh, 0..FEW).await?;
    look("3,000 members", 0..FEW).await?;
    let small = Breadth::measure(&mesh, options).await?;

    shop.recount().await?;
    compare_pasts(&shop).await?;

    let before = mesh.stored_bytes()?;
    eprintln!("importing {} members, which takes minutes", MANY - FEW);
    let [accepted, applied] = shop.import(&mesh, FEW..MANY).await?;
    println!("\n27,000 rows were accepted in {accepted:.1} s, and applied in {applied:.0} s.");
    let member = each(before, mesh.stored_bytes()?, MANY - FEW);
    look("30,000 members", 0..MANY).await?;
    look("The first 1,000 of them, whom no worker has cached", 0..1_000).await?;
    table::print("GetBalance", &["Among", "A second", "p99, ms", "The services' MB"], rows);

    let before = mesh.stored_bytes()?;
    for _ in 0..ENTRIES / ENTRIES_AT_ONCE {
        for _ in 0..ENTRIES_AT_ONCE / 1_000 {
            shop.clone().record(vec![0; 1_000]).await?;
        }
        shop.until_applied().await?;
    }
    let entry = each(before, mesh.stored_bytes()?, ENTRIES);
    println!("\nA member with its customer takes {member}. A purchase takes {entry}.");

    compare_ages(&mesh).await?;
    Breadth::print(&small, &Breadth::measure(&mesh, options).await?);
    Ok(())
}

async fn reads(shop: &Shop, members: Range<usize>) -> Load {
    let shop = shop.clone();
    load::during(Duration::from_secs(2), 32, move || {
        shop.clone().read(rand::random_range(members.clone()))
    })
    .await
}

fn each(before: [f64; 2], after: [f64; 2], count: usize) -> String {
    let [redis, temporal] = [0, 1].map(|store| (after[store] - before[store]) / count as f64);
    format!("{redis:.0} bytes of Redis's memory and {temporal:.0} of Temporal's database")
}

/// What replaying a history adds to a call.
async fn compare_pasts(shop: &Shop) -> anyhow::Result<()> {
    let earn = |members: Range<usize>| {
        let earns = stream::iter(members).map(|member| shop.clone().earn(member));
        earns.buffer_unordered(32).try_collect::<()>()
    };
    let others = FEW - PASTS.len() * GROUP;
    let first_of = |group: usize| others + group * GROUP;
    for (group, calls) in PASTS.into_iter().enumerate() {
        for _ in 0..calls {
            earn(first_of(group)..first_of(group + 1)).await?;
        }
    }
    // These are more than a worker caches.
    earn(0..others).await?;

    let mut timings = PASTS.map(|_| [Vec::new(), Vec::new()]);
    for place in 0..GROUP {
        for (group, timings) in timings.iter_mut().enumerate() {
            for latencies in timings {
                let began = Instant::now();
                shop.clone().earn(first_of(group) + place).await?;
                latencies.push(load::milliseconds(began));
            }
        }
    }
    let rows = PASTS.iter().zip(timings).map(|(calls, timings)| {
        [vec![calls.to_string()], timings.map(|it| number(median(it))).to_vec()].concat()
    });
    table::print("EarnPoints, in ms", &["Calls in the history", "Not cached", "Cached"], rows);
    Ok(())
}

async fn compare_ages(mesh: &Mesh) -> anyhow::Result<()> {
    let mut timings = [Timings::new(), Timings::new()];
    mesh.until_quiet().await?;
    for _ in 0..PASSES {
        for (member, timings) in timings.iter_mut().enumerate() {
            mesh.play(Protocol::Grpc, (&shop::id(member), true), timings).await?;
        }
    }
    let [old, new] = timings.map(medians);
    let rows = old.into_iter().map(|(name, old)| {
        let (new, ratio) = (new[&name], old / new[&name]);
        vec![name, number(new), number(old), number(ratio), verdict(ratio <= 1.2)]
    });
    table::print(
        "A member with 100,000 entries, in ms",
        &["Method", "New", "Old", "Ratio", ""],
        rows,
    );
    Ok(())
}
