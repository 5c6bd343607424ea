use std::time::Duration;

use temporalio_client::schedules::{
    CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleSpec,
};
use temporalio_common::HasWorkflowDefinition;
use tonic::Code;

use crate::{Engine, Error};

/// When a schedule starts its workflow. A start is skipped while the one before is still running.
#[derive(Clone, Debug)]
pub enum When {
    Every(Duration),
    /// Such as `0 3 * * *` in `Europe/Stockholm`.
    Cron {
        expression: String,
        time_zone: String,
    },
}

impl Engine {
    /// Creates the schedule `id`, or makes the one that exists like this. Safe to call at every start.
    /// One that a person has paused stays paused.
    pub async fn schedule<W>(
        &self,
        id: &str,
        when: When,
        workflow: W,
        input: W::Input,
    ) -> Result<(), Error>
    where
        W: HasWorkflowDefinition<Input: Send + Sync>,
    {
        let spec = match when {
            When::Every(interval) => ScheduleSpec::from_interval(interval),
            When::Cron { expression, time_zone } => ScheduleSpec::builder()
                .cron_strings(vec![expression])
                .timezone_name(time_zone)
                .build(),
        };
        let action = ScheduleAction::start_workflow(workflow, input, self.task_queue, id);
        let options =
            CreateScheduleOptions::builder().action(action.clone()).spec(spec.clone()).build();
        let client = self.client().await?;
        match client.create_schedule(id, options).await {
            Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => {
                let schedule = client.get_schedule_handle(id);
                let updated = schedule.update(
                    move |old| _ = old.set_spec(spec).set_action(action),
                    Default::default(),
                );
                updated.await.map_err(Error::temporal)
            }
            created => created.map(drop).map_err(Error::temporal),
        }
    }

    /// Deletes the schedule `id`, if there is one. Workflows that it has started run on.
    pub async fn unschedule(&self, id: &str) -> Result<(), Error> {
        match self.client().await?.get_schedule_handle(id).delete(Default::default()).await {
            Err(ScheduleError::Rpc(status)) if status.code() == Code::NotFound => Ok(()),
            deleted => deleted.map_err(Error::temporal),
        }
    }
}
