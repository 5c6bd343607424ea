//! Checks that customers exist. Callers who come while one check runs share the next, since a
//! workflow costs as much for one id as for hundreds.

use std::time::Duration;

use durable::Failure;
use loyalty_rules::CustomerId;
use proto::input::BATCH_MAX_ITEMS;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::temporal::Workflows;

/// A check that takes longer is retrying, and the next does not wait for it.
const LONGEST_GATHERING: Duration = Duration::from_millis(500);

type Question = (CustomerId, oneshot::Sender<Result<bool, Failure>>);

#[derive(Clone)]
pub struct CustomerChecks(mpsc::Sender<Question>);

impl CustomerChecks {
    /// The checks are made for as long as the future runs.
    pub fn new(workflows: Workflows) -> (Self, impl Future<Output = ()>) {
        let (ask, mut asked) = mpsc::channel::<Question>(BATCH_MAX_ITEMS);
        let answering = async move {
            let mut questions = Vec::new();
            while asked.recv_many(&mut questions, BATCH_MAX_ITEMS).await > 0 {
                let check = tokio::spawn(answer(workflows.clone(), std::mem::take(&mut questions)));
                let _ = timeout(LONGEST_GATHERING, check).await;
            }
        };
        (Self(ask), answering)
    }

    pub async fn exists(&self, id: &CustomerId) -> Result<bool, Failure> {
        let (answer, answered) = oneshot::channel();
        self.0.send((id.clone(), answer)).await.map_err(Failure::retryable)?;
        answered.await.map_err(Failure::retryable)?
    }
}

async fn answer(workflows: Workflows, questions: Vec<Question>) {
    let existing =
        workflows.existing_customers(questions.iter().map(|(id, _)| id.clone()).collect()).await;
    for (id, answer) in questions {
        let _ = answer.send(existing.as_ref().map(|ids| ids.contains(&id)).map_err(Failure::clone));
    }
}
