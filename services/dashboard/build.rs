//! Builds the dashboard with npm, and leaves `node_modules/` and `gen/` for `make dev` and the checks.

use std::{
    env,
    fs::{self, File},
    io::stderr,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use tools::Tool;

const LOCK_FILE: &str = "package-lock.json";
const SOURCES: [&str; 6] =
    ["src", "index.html", "generate.js", "vite.config.ts", "package.json", LOCK_FILE];
/// A copy of the lock file that `node_modules/` was installed from.
const INSTALLED: &str = "node_modules/.installed";
const CONTRACTS: &str = "gen/descriptors.pb";

fn main() -> anyhow::Result<()> {
    let descriptors = env::var("DEP_LOYALTYMESH_PROTO_DESCRIPTORS")?;
    for path in SOURCES.into_iter().chain([&descriptors, INSTALLED, CONTRACTS]) {
        println!("cargo:rerun-if-changed={path}");
    }
    // A debug and a release build share this directory.
    let turn = File::open("build.rs")?;
    turn.lock()?;

    if fs::read(INSTALLED).ok() != Some(fs::read(LOCK_FILE)?) {
        npm(&["ci", "--include=dev"])?;
        copy_backdated(LOCK_FILE, INSTALLED)?;
    }
    let _ = fs::remove_dir_all("gen");
    fs::create_dir("gen")?;
    copy_backdated(&descriptors, CONTRACTS)?;
    npm(&["run", "build", "--", "--emptyOutDir", "--outDir", &(env::var("OUT_DIR")? + "/site")])
}

fn npm(arguments: &[&str]) -> anyhow::Result<()> {
    let [node, npm] = [Tool::Node, Tool::Npm]
        .map(|tool| tool.ensure().context("building the dashboard needs Node.js, with npm"));
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::split_paths(&path).chain(node?.parent().map(PathBuf::from));
    let mut command = Command::new(npm?);
    let status = command.args(arguments).env("PATH", env::join_paths(path)?).stdout(stderr());
    ensure!(status.status()?.success(), "`npm {}` failed: its messages are above", arguments[0]);
    Ok(())
}

/// So that cargo runs this script again if the copy is deleted, but not because it is new.
fn copy_backdated(from: impl AsRef<Path>, to: &str) -> anyhow::Result<()> {
    fs::copy(from, to)?;
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
    Ok(File::options().write(true).open(to)?.set_modified(long_ago)?)
}
