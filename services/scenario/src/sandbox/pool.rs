//! The parent's side: a pool of reusable child processes.

use std::{
    cell::OnceCell,
    env,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use proto::error::status;
use scenario_rules::{TemplateExecutor, TemplateJob, TemplateResult};
use store::json;
use tokio::{sync::Semaphore, task::block_in_place};
use tonic::{Code, Status};

use super::{
    CPU_TIME_LIMIT, EXIT_CODE_MEMORY_LIMIT, EXIT_CODE_TIME_LIMIT, MEMORY_LIMIT_MIB,
    TEMPLATE_WORKER_COMMAND,
};

const MAX_PROCESSES: usize = 2;
/// Bounds each read and write, and the time after which one caller may start no further job.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct SandboxPool {
    idle_workers: Mutex<Vec<Worker>>,
    permits: Semaphore,
}

impl SandboxPool {
    pub fn new() -> Self {
        Self { idle_workers: Mutex::default(), permits: Semaphore::new(MAX_PROCESSES) }
    }

    /// Calls `task` with a sandboxed executor. A failure that no template caused, such as a failed
    /// spawn, discards the output of `task` and returns a retryable error.
    pub async fn run_task<T>(&self, task: impl FnOnce(TemplateExecutor) -> T) -> Result<T, Status> {
        let _permit = self.permits.acquire().await;
        let (started_at, failure) = (Instant::now(), OnceCell::<io::Error>::new());
        let executor = |job: &TemplateJob| {
            if started_at.elapsed() > TIMEOUT {
                failure.get_or_init(|| io::Error::other(format!("timed out after {TIMEOUT:?}")));
            }
            if let Some(error) = failure.get() {
                return Err(error.to_string());
            }
            self.execute_job(job)
                .unwrap_or_else(|error| Err(failure.get_or_init(|| error).to_string()))
        };
        let output = block_in_place(|| task(&executor));
        failure.into_inner().map_or(Ok(output), |error| {
            let message = format!("cannot execute templates: {error}");
            Err(status(Code::Unavailable, "TEMPLATE_WORKER_UNAVAILABLE", message))
        })
    }

    fn execute_job(&self, job: &TemplateJob) -> io::Result<TemplateResult> {
        let mut idle_worker = self.idle_workers.lock().pop();
        loop {
            let is_reused = idle_worker.is_some();
            let mut worker = idle_worker.take().map_or_else(Worker::spawn, Ok)?;
            match worker.execute_job(job) {
                Ok(result) => {
                    self.idle_workers.lock().push(worker);
                    return Ok(result);
                }
                Err(error) if is_disconnect(&error) => {}
                Err(error) => return Err(error),
            }
            let exit_status = worker.process.wait()?;
            let signal = exit_status.signal().and_then(|number| Signal::try_from(number).ok());
            let message = match (exit_status.code(), signal) {
                (Some(EXIT_CODE_TIME_LIMIT), _) => {
                    format!("exceeds the CPU time limit of {CPU_TIME_LIMIT:?}")
                }
                // An earlier job may have leaked the memory, or the process was killed while idle.
                _ if is_reused => continue,
                (Some(EXIT_CODE_MEMORY_LIMIT), _) => {
                    format!("exceeds the memory limit of {MEMORY_LIMIT_MIB} MiB")
                }
                (_, Some(Signal::SIGABRT | Signal::SIGSEGV | Signal::SIGBUS)) | (Some(_), _) => {
                    "exceeds the stack limit or crashes the template engine".to_owned()
                }
                _ => return Err(io::Error::other(format!("the worker ended with {exit_status}"))),
            };
            return Ok(Err(message));
        }
    }
}

fn is_disconnect(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

/// A child process, which is killed on drop.
struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

impl Worker {
    fn spawn() -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        // The link still resolves after the executable has been replaced on disk.
        let executable =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        let process = Command::new(executable)
            .arg0("loyalty")
            .arg(TEMPLATE_WORKER_COMMAND)
            .env("TOKIO_WORKER_THREADS", "1")
            .stdin(OwnedFd::from(child_socket.try_clone()?))
            .stdout(OwnedFd::from(child_socket))
            // A panic message can quote personal data.
            .stderr(Stdio::null())
            .spawn()?;
        let mut worker = Self { process, socket: BufReader::new(socket) };
        worker.read_line()?;
        Ok(worker)
    }

    fn execute_job(&mut self, job: &TemplateJob) -> io::Result<TemplateResult> {
        self.socket.get_mut().write_all((json::encode(job) + "\n").as_bytes())?;
        json::decode(&self.read_line()?).map_err(io::Error::other)
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.socket.read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // These fail only if the process has already been reaped.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
