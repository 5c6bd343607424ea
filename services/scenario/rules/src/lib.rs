//! What scenarios mean. Everything here is pure, and is handed the time: a workflow and a dry run
//! take the same [`Walk`] through a [`Chart`].

pub mod catalogue;
mod chart;
mod condition;
mod dry_run;
mod event;
mod person;
mod policy;
mod recipient;
mod run;
mod template_job;
mod templates;
pub mod validation;
mod walk;

pub use chart::{Channel, Chart, Kind, Output};
use condition::Facts;
pub use dry_run::DryRun;
pub use event::{Event, Fields, Position};
pub use person::Person;
pub use policy::Policy;
pub use recipient::{Live, Recipient, Suppression};
pub use run::{Ending, Progress, Run, Step, Tally};
pub use template_job::{TemplateExecutor, TemplateJob, TemplateResult};
use templates::Letter;
pub use walk::{News, Next, Outcome, Receipt, Walk};
