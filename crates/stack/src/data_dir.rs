use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, bail};
use store::FORMAT_VERSION;
use tempfile::NamedTempFile;

use crate::tools;

/// All that one stack keeps on disk.
#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    /// Without a path, the user's default.
    pub fn new(path: Option<&Path>) -> anyhow::Result<Self> {
        let default = || Some(dirs::data_dir()?.join("loyalty-mesh"));
        let path = path.map(Path::to_owned).or_else(default);
        Ok(Self(std::path::absolute(path.context("there is no home directory: pass --data-dir")?)?))
    }

    /// That of the stack that was last started on this gateway port.
    pub fn of_port(port: u16) -> anyhow::Result<Self> {
        fs::read_link(port_link(port)?).map(Self).ok().with_context(|| {
            format!("`loyalty up` has not run on port {port}: pass its --address or --data-dir")
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self, process: &str) -> PathBuf {
        self.0.join("logs").join(format!("{process}.log"))
    }

    /// Holds what is written anew at each start.
    pub(crate) fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    /// Holds a directory for each Envoy, with its certificate.
    pub fn identities(&self) -> PathBuf {
        self.run().join("identity")
    }

    pub(crate) fn redis(&self) -> PathBuf {
        self.0.join("redis")
    }

    pub(crate) fn temporal(&self) -> PathBuf {
        self.0.join("temporal")
    }

    pub(crate) fn format(&self) -> PathBuf {
        self.0.join("format")
    }

    /// Creates the directory if need be. It is ours until every copy of the file is closed.
    pub(crate) fn acquire(&self) -> anyhow::Result<File> {
        let shown = self.0.display();
        // Customers' details are in there.
        let private = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        private(&self.0).with_context(|| format!("cannot create the data directory {shown}"))?;
        let lock = self.open_lock().with_context(|| format!("cannot write to {shown}"))?;
        // A stack that has just been killed takes a moment to let go.
        let is_ours = (0..20)
            .any(|_| lock.try_lock().inspect_err(|_| sleep(Duration::from_millis(50))).is_ok());
        if !is_ours {
            bail!(
                "{shown} is in use by another `loyalty up`: stop that one, or pass another --data-dir"
            );
        }

        self.check_format(&shown.to_string())?;
        for directory in [self.0.join("logs"), self.run(), self.redis(), self.temporal()] {
            private(&directory)?;
        }
        Ok(lock)
    }

    pub fn is_in_use(&self) -> bool {
        let lock = File::open(self.0.join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Lets [`DataDir::of_port`] find this directory.
    pub(crate) fn register(&self, port: u16) -> anyhow::Result<()> {
        let link = port_link(port)?;
        fs::create_dir_all(link.with_file_name(""))?;
        let _ = fs::remove_file(&link);
        Ok(symlink(&self.0, link)?)
    }

    fn open_lock(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.0.join("lock"))
    }

    /// Returns the directory's format version, or an error if this build cannot open that format. A
    /// directory with no version is given [`FORMAT_VERSION`].
    fn check_format(&self, display_name: &str) -> anyhow::Result<u32> {
        let file = self.format();
        let version = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.write_format()?;
                FORMAT_VERSION
            }
            text => text?.trim().parse().with_context(|| {
                format!("the `format` file of {display_name} is not a version number")
            })?,
        };
        store::check_format_version(display_name, version)?;
        Ok(version)
    }

    /// Marks an older directory with [`FORMAT_VERSION`], after which older builds reject it. Each
    /// service migrates its own keys when it starts. `display_name` is for error messages.
    pub(crate) fn upgrade_format(&self, display_name: &str) -> anyhow::Result<()> {
        if self.check_format(display_name)? < FORMAT_VERSION {
            self.write_format()?;
        }
        Ok(())
    }

    fn write_format(&self) -> io::Result<()> {
        // Synced before the rename, since a power failure must not leave the file empty.
        let mut temporary_file = NamedTempFile::new_in(&self.0)?;
        writeln!(temporary_file, "{FORMAT_VERSION}")?;
        temporary_file.as_file().sync_all()?;
        temporary_file.persist(self.format())?;
        Ok(())
    }
}

/// Writes a file so that a reader sees all of it or none.
pub(crate) fn replace(file: &Path, text: &str) -> io::Result<()> {
    let draft = file.with_extension("new");
    fs::write(&draft, text)?;
    fs::rename(draft, file)
}

fn port_link(port: u16) -> anyhow::Result<PathBuf> {
    Ok(tools::cache_dir()?.join("stacks").join(port.to_string()))
}
