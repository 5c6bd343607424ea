use std::{
    fs::File,
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

/// Leads the process group of all of a stack's processes, and kills that group when its standard
/// input closes. That happens however `loyalty up` ends, `kill -9` included. Being in a group of
/// their own also keeps Ctrl-C from the processes, so that they can be stopped in order.
pub struct Reaper {
    shell: Child,
    _lock: File,
}

impl Reaper {
    /// The reaper holds the data directory's `lock` too, so that no new stack can start on it while
    /// an old process may still be writing.
    pub fn start(lock: File) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).process_group(0);
        let shell =
            shell.stdin(Stdio::piped()).stdout(lock.try_clone()?).stderr(Stdio::null()).spawn()?;
        Ok(Self { shell, _lock: lock })
    }

    /// Returns if someone kills the reaper. Nothing would then stop the processes from being orphaned.
    pub async fn killed(&mut self) {
        while matches!(self.shell.try_wait(), Ok(None)) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    pub fn group(&self) -> i32 {
        self.shell.id() as i32
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.shell.wait();
    }
}
