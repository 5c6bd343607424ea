//! The child process: one thread executes jobs, and the main thread enforces the limits.

use std::{
    io::{Write, stdin, stdout},
    process::exit,
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::Duration,
};

use nix::sys::{
    resource::{Resource, Usage, UsageWho, getrusage, setrlimit},
    time::TimeValLike,
};
use scenario_rules::TemplateJob;

use super::{CPU_TIME_LIMIT, EXIT_CODE_MEMORY_LIMIT, EXIT_CODE_TIME_LIMIT, MEMORY_LIMIT_MIB};

const STACK_BYTES: usize = 4 * 1_024 * 1_024;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Ends a deadlocked job, which uses no CPU time.
const MAX_POLLS_PER_JOB: usize = 2_000;
/// Memory is measured in 4 KiB page faults, because Linux reports a peak resident size that
/// includes the parent's.
const MAX_PAGE_FAULTS: i64 = MEMORY_LIMIT_MIB * 256;

/// Executes the jobs on standard input until the parent closes it.
pub fn run_template_worker() -> anyhow::Result<()> {
    // A core dump would contain personal data.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let (job_sender, jobs) = channel::<TemplateJob>();
    let (result_sender, results) = channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || jobs.iter().try_for_each(|job| result_sender.send(job.execute())))?;

    let initial_page_faults = getrusage(UsageWho::RUSAGE_SELF)?.minor_page_faults();
    writeln!(stdout())?;
    for line in stdin().lines() {
        let initial_cpu_time = get_cpu_time(&getrusage(UsageWho::RUSAGE_SELF)?);
        job_sender.send(serde_json::from_str(&line?)?)?;
        for poll_count in 1.. {
            let received = results.recv_timeout(POLL_INTERVAL);
            let usage = getrusage(UsageWho::RUSAGE_SELF)?;
            if usage.minor_page_faults() - initial_page_faults > MAX_PAGE_FAULTS {
                exit(EXIT_CODE_MEMORY_LIMIT);
            }
            if !matches!(received, Err(RecvTimeoutError::Timeout)) {
                writeln!(stdout(), "{}", serde_json::to_string(&received?)?)?;
                break;
            }
            let cpu_time = get_cpu_time(&usage).saturating_sub(initial_cpu_time);
            if cpu_time > CPU_TIME_LIMIT || poll_count == MAX_POLLS_PER_JOB {
                exit(EXIT_CODE_TIME_LIMIT);
            }
        }
    }
    Ok(())
}

fn get_cpu_time(usage: &Usage) -> Duration {
    let total = usage.user_time() + usage.system_time();
    Duration::from_micros(total.num_microseconds().unsigned_abs())
}
