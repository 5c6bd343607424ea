//! Applies for two loans. One is approved and one rejected.

mod loan;
#[path = "../common/setup.rs"]
mod setup;

use std::sync::Arc;

use durable::Decision;
use loan::{Application, Lender, Loan};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let lender = Arc::new(Lender::default());
    let (engine, worker, telemetry) = setup::start("loans", loan::register(&lender)).await?;

    for (id, approved) in [("loan-1", true), ("loan-2", false)] {
        let application = Application { id: id.to_owned(), officer: "olu".to_owned() };
        let workflow_id = setup::fresh_id(id);
        let outcome = engine.start(Loan::run, &workflow_id, application).await?;
        engine
            .signal(
                &workflow_id,
                Loan::decide,
                Decision {
                    request: id.to_owned(),
                    approver: "mia".to_owned(),
                    approved,
                    at: jiff::Timestamp::now(),
                },
            )
            .await?;
        let outcome =
            outcome.await.map_or_else(|error| error.to_string(), |()| "paid out".to_owned());
        println!("{id}: {outcome}, after {}", std::mem::take(&mut *lender.done.lock()).join(", "));
    }

    worker.drain().await;
    telemetry.flush().await;
    Ok(())
}
