//! Makes a payment whose first reply is lost, and one to a closed account. With `--serve` it then
//! stays as a worker, until SIGTERM or Ctrl-C.

mod payment;
#[path = "../common/setup.rs"]
mod setup;

use payment::{Bank, Payment, PaymentWorkflow};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let bank = Bank::losing(1);
    let (engine, worker, telemetry) = setup::start("payments", payment::register(&bank)).await?;

    for to in ["bob", "closed"] {
        let payment = Payment { from: "ann".to_owned(), to: to.to_owned(), cents: 2_500 };
        let outcome = engine.run(PaymentWorkflow::run, &setup::fresh_id("payment"), payment).await;
        let outcome = outcome.map_or_else(|error| error.to_string(), |()| "paid".to_owned());
        println!(
            "to {to}: {outcome}; ann has {} and bob {}",
            bank.balance("ann"),
            bank.balance("bob")
        );
    }

    if std::env::args().any(|argument| argument == "--serve") {
        worker.run_until_signal().await?;
    } else {
        worker.drain().await;
    }
    telemetry.flush().await;
    Ok(())
}
