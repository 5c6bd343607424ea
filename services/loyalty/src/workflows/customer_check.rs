//! Asks the customer service which customers exist, before they are enrolled. This is a workflow of
//! its own so that a mistyped id leaves no member behind.

use durable::{Change, ChangeSet, Failure, Flow, Retry};
use loyalty_rules::CustomerId;
use serde::{Deserialize, Serialize};

/// Runs of format 2 made a first attempt as a local activity.
const NO_LOCAL_ACTIVITY: Change = Change::new("no-local-activity");

/// Its output is those that exist.
#[derive(Serialize, Deserialize)]
pub struct FindCustomers(pub Vec<CustomerId>);

durable::activities! {
    FindCustomers = "findCustomers" -> Vec<CustomerId>;
}

pub async fn run(flow: &impl Flow, ids: Vec<CustomerId>) -> Result<Vec<CustomerId>, Failure> {
    if ChangeSet::declare(flow, &[NO_LOCAL_ACTIVITY]).has(NO_LOCAL_ACTIVITY) {
        return flow.call(FindCustomers(ids), Retry::Interactive).await;
    }
    match flow.execute_local_activity(FindCustomers(ids.clone())).await {
        Err(Failure::Retryable(_)) => flow.call(FindCustomers(ids), Retry::Interactive).await,
        answer => answer,
    }
}
