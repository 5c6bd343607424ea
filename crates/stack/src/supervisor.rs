//! Keeps processes running.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;
use tokio::{
    process::{Child, Command},
    sync::mpsc,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    DataDir, Manifest, ProcessEntry,
    log_rotation::rotate_periodically,
    plan::{Layer, Process},
    reaper::Reaper,
};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(3);
/// Longer than a service takes to drain.
const STOP_LIMIT: Duration = Duration::from_secs(15);

/// A process ended, or could not start. It will be started again.
pub struct Exit {
    pub name: String,
    pub status: io::Result<ExitStatus>,
}

pub struct Supervisor {
    shared: Arc<Shared>,
    layers: BTreeMap<Layer, (CancellationToken, TaskTracker)>,
    pub exits: mpsc::Receiver<Exit>,
    pub reaper: Reaper,
}

struct Shared {
    data_dir: DataDir,
    manifest: Mutex<Manifest>,
    exits: mpsc::Sender<Exit>,
}

impl Supervisor {
    pub fn new(data_dir: DataDir, manifest: Manifest, reaper: Reaper) -> Self {
        let (report, exits) = mpsc::channel(64);
        let shared = Arc::new(Shared { data_dir, manifest: manifest.into(), exits: report });
        Self { shared, layers: BTreeMap::new(), exits, reaper }
    }

    pub fn manifest(&self) -> Manifest {
        self.shared.manifest.lock().clone()
    }

    pub fn start(&mut self, process: Process) {
        let (stop, tasks) = self.layers.entry(process.layer).or_default();
        let rotation = rotate_periodically(self.shared.data_dir.log(&process.name));
        let supervision =
            self.shared.clone().keep_running(process, self.reaper.group(), stop.clone());
        tasks.spawn(async {
            tokio::select! {
                () = supervision => {}
                never = rotation => match never {},
            }
        });
    }

    pub async fn stop(&mut self) {
        for (stop, tasks) in self.layers.values() {
            stop.cancel();
            tasks.close();
            tasks.wait().await;
        }
    }
}

impl Shared {
    async fn keep_running(self: Arc<Self>, process: Process, group: i32, stop: CancellationToken) {
        let mut backoff = FIRST_BACKOFF;
        while !stop.is_cancelled() {
            let started = Instant::now();
            let status = self.run_once(&process, group, &stop).await;
            self.update(&process, |entry| (entry.pid, entry.restarts) = (None, entry.restarts + 1));
            let _ = self.exits.try_send(Exit { name: process.name.clone(), status });

            backoff = if started.elapsed() > MAX_BACKOFF {
                FIRST_BACKOFF
            } else {
                MAX_BACKOFF.min(backoff * 2)
            };
            stop.run_until_cancelled(sleep(backoff)).await;
        }
    }

    async fn run_once(
        &self,
        process: &Process,
        group: i32,
        stop: &CancellationToken,
    ) -> io::Result<ExitStatus> {
        let log =
            File::options().create(true).append(true).open(self.data_dir.log(&process.name))?;
        let mut command = Command::new(&process.program);
        command.args(&process.arguments).current_dir(&process.directory).process_group(group);
        let mut child =
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        self.update(process, |entry| entry.pid = child.id());
        match stop.run_until_cancelled(child.wait()).await {
            Some(status) => status,
            None => terminate(child).await,
        }
    }

    fn update(&self, process: &Process, change: impl FnOnce(&mut ProcessEntry)) {
        let mut manifest = self.manifest.lock();
        manifest.processes.entry(process.name.clone()).and_modify(change);
        if let Err(error) = manifest.write(&self.data_dir) {
            eprintln!("`loyalty status` will be out of date: {error}");
        }
    }
}

async fn terminate(mut child: Child) -> io::Result<ExitStatus> {
    if let Some(pid) = child.id() {
        kill(Pid::from_raw(pid as i32), Signal::SIGTERM)?;
    }
    if timeout(STOP_LIMIT, child.wait()).await.is_err() {
        child.kill().await?;
    }
    child.wait().await
}
