//! Offers an upgrade to two guests, of whom one has opted out.

#[path = "../common/setup.rs"]
mod setup;
mod upgrade;

use std::sync::Arc;

use upgrade::{Messaging, Offer, UpgradeWorkflow};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let messaging = Arc::new(Messaging::default());
    let (engine, worker, telemetry) =
        setup::start("upgrades", upgrade::register(&messaging)).await?;

    for reservation in ["R-1042", "opted-out"] {
        let offer = Offer { reservation: reservation.to_owned(), room_code: "SEA".to_owned() };
        let outcome = engine.run(UpgradeWorkflow::run, &setup::fresh_id("upgrade"), offer).await;
        let outcome = outcome.map_or_else(|error| error.to_string(), |()| "sent".to_owned());
        println!("{reservation}: {outcome}: {}", messaging.0.lock().pop().unwrap_or_default());
    }

    worker.drain().await;
    telemetry.flush().await;
    Ok(())
}
