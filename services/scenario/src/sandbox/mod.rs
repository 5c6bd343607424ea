//! Executes templates in child processes, so that a stack overflow, a panic or excessive CPU or
//! memory use terminates the child and not the service.
//!
//! The protocol has one JSON value per line. The child writes an empty line when it is ready, and
//! then one `TemplateResult` for each `TemplateJob`. It reports an exceeded limit by its exit code.

mod child;
mod pool;

use std::time::Duration;

pub use self::{child::run_template_worker, pool::SandboxPool};

/// The subcommand of the current executable that calls [`run_template_worker`].
pub const TEMPLATE_WORKER_COMMAND: &str = "template-worker";

/// Per job. CPU time, unlike wall-clock time, does not depend on the machine's load.
const CPU_TIME_LIMIT: Duration = Duration::from_secs(1);
/// Per process, so that it also bounds memory that reference cycles leak over several jobs.
const MEMORY_LIMIT_MIB: i64 = 64;

const EXIT_CODE_TIME_LIMIT: i32 = 3;
const EXIT_CODE_MEMORY_LIMIT: i32 = 4;
