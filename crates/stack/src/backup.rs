//! A stack's Redis and Temporal as they were at one instant, in a gzipped tar file.
//!
//! The mesh loses nothing when every process is killed at once. So a copy that is made while both
//! stores stand still is as good as one of a stack that was stopped in order.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, bail, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tempfile::{NamedTempFile, TempDir};
use walkdir::WalkDir;

use crate::{DataDir, Manifest};

/// A write that had begun when its process was paused can spoil the first copy.
const COPY_ATTEMPTS: usize = 3;

/// Returns how long a running stack was paused for.
pub fn save(data_dir: &DataDir, file: &Path) -> anyhow::Result<Option<Duration>> {
    let shown = file.display();
    ensure!(!file.exists(), "{shown} exists already: give the backup another name");
    ensure!(
        stores(data_dir).iter().all(|store| has_files(store)),
        "{} does not hold both a Redis and a Temporal. Back up a configured server with its own tools",
        data_dir.path().display()
    );
    let draft = NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""));
    let draft = draft.with_context(|| format!("cannot write {shown}"))?;

    let (copy, paused) = if data_dir.is_in_use() {
        let started = Instant::now();
        let _pause = Pause::stores_of(&Manifest::read(data_dir)?)?;
        (copy_at_rest(data_dir)?, Some(started.elapsed()))
    } else {
        let _lock = data_dir.acquire()?;
        (copy_at_rest(data_dir)?, None)
    };

    let mut archive = tar::Builder::new(GzEncoder::new(draft.as_file(), Compression::fast()));
    archive.append_dir_all("", &copy)?;
    archive.into_inner()?.finish()?.sync_all()?;
    draft.persist_noclobber(file).with_context(|| format!("cannot write {shown}"))?;
    Ok(paused)
}

/// With `replace`, data that is in the way is moved aside, and the result says where.
pub fn restore(file: &Path, data_dir: &DataDir, replace: bool) -> anyhow::Result<Option<PathBuf>> {
    let (shown, place) = (file.display(), data_dir.path().display());
    let archive = File::open(file).with_context(|| format!("cannot read {shown}"))?;
    ensure!(!data_dir.is_in_use(), "the stack in {place} is running: stop it first");
    let _lock = data_dir.acquire()?;
    let has_data = stores(data_dir).iter().any(|store| has_files(store));
    ensure!(
        replace || !has_data,
        "{place} has data already: pass --replace to move that aside, or another --data-dir"
    );

    let staging = workspace(data_dir)?;
    unpack(archive, staging.path())
        .with_context(|| format!("{shown} is damaged, or is not from `loyalty backup`"))?;
    let backup = DataDir::new(Some(staging.path()))?;
    ensure!(
        parts(&backup).iter().all(|part| part.exists()),
        "{shown} is not from `loyalty backup`"
    );
    backup.upgrade_format("the backup").with_context(|| format!("cannot restore {shown}"))?;

    let aside = has_data.then(|| move_aside(data_dir)).transpose()?;
    for store in stores(&backup) {
        fs::set_permissions(store, Permissions::from_mode(0o700))?;
    }
    move_parts(&backup, data_dir)?;
    Ok(aside)
}

fn stores(data_dir: &DataDir) -> [PathBuf; 2] {
    [data_dir.redis(), data_dir.temporal()]
}

fn parts(data_dir: &DataDir) -> [PathBuf; 3] {
    [data_dir.format(), data_dir.redis(), data_dir.temporal()]
}

fn has_files(directory: &Path) -> bool {
    fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some())
}

/// As private as the data, and on its file system.
fn workspace(data_dir: &DataDir) -> io::Result<TempDir> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(data_dir.run())
}

fn copy_at_rest(data_dir: &DataDir) -> anyhow::Result<TempDir> {
    for _ in 0..COPY_ATTEMPTS {
        let copy = workspace(data_dir)?;
        let copy_all = || {
            let before = list(data_dir)?;
            for (file, ..) in &before {
                let to = copy.path().join(file.strip_prefix(data_dir.path()).unwrap_or(file));
                fs::create_dir_all(to.with_file_name(""))?;
                fs::copy(file, to)?;
            }
            Ok::<_, io::Error>(list(data_dir)? == before)
        };
        match copy_all() {
            Ok(true) => return Ok(copy),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).context("cannot copy the stores");
            }
            _ => {}
        }
    }
    bail!("the stores kept changing while they were copied: try again, or stop the stack first")
}

/// Each file with its length and the time of its last change.
fn list(data_dir: &DataDir) -> io::Result<Vec<(PathBuf, u64, SystemTime)>> {
    let mut files = Vec::new();
    for entry in parts(data_dir).iter().flat_map(|part| WalkDir::new(part).sort_by_file_name()) {
        let entry = entry?;
        let (name, facts) = (entry.file_name().to_string_lossy(), entry.metadata()?);
        // Redis rewrites its log in a child process, which is not paused.
        if facts.is_file() && !name.starts_with("temp-rewriteaof-") {
            files.push((entry.path().to_owned(), facts.len(), facts.modified()?));
        }
    }
    Ok(files)
}

fn unpack(archive: File, into: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    archive.unpack(into)?;
    // The checksum is at the very end, past where tar stops.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    // The data that it replaces may be deleted next.
    WalkDir::new(into).into_iter().try_for_each(|entry| File::open(entry?.path())?.sync_all())
}

/// Into a data directory of its own, on which a stack can be started.
fn move_aside(data_dir: &DataDir) -> anyhow::Result<PathBuf> {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
    let aside = DataDir::new(Some(&data_dir.path().join(format!("replaced-{time}"))))?;
    let _lock = aside.acquire()?;
    move_parts(data_dir, &aside)?;
    Ok(aside.path().to_owned())
}

/// Renaming replaces only an empty directory.
fn move_parts(from: &DataDir, to: &DataDir) -> io::Result<()> {
    parts(from).into_iter().zip(parts(to)).try_for_each(|(from, to)| fs::rename(from, to))
}

/// Holds processes still. A shell does it, and lets them go on when its input closes, which happens
/// however this process ends.
struct Pause(Child);

impl Pause {
    fn stores_of(stack: &Manifest) -> anyhow::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        let script = r#"trap '' HUP INT TERM PIPE TSTP; kill -s STOP "$@" && echo paused; exec >&-; read _; kill -s CONT "$@""#;
        shell.args(["-c", script, "pause"]);
        for store in ["redis", "temporal"] {
            ensure!(
                stack.processes.contains_key(store),
                "this stack uses a configured {store}: back that up with its own tools"
            );
            for (name, process) in
                stack.processes.iter().filter(|(name, _)| name.starts_with(store))
            {
                let pid =
                    process.pid.with_context(|| format!("{name} is restarting: try again"))?;
                shell.arg(pid.to_string());
            }
        }
        let mut pause = Self(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let said = pause.0.stdout.take().and_then(|said| BufReader::new(said).lines().next());
        ensure!(said.is_some(), "cannot pause Redis and Temporal");
        Ok(pause)
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
