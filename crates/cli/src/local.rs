//! `loyalty status`, `logs` and `restart`: the commands that look after a `loyalty up` on this machine.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use futures::future::join_all;
use mesh::Service;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use proto::chaos::{ListServicesRequest, chaos_service_client::ChaosServiceClient};
use serde::Serialize;
use serde_json::json;
use stack::{Manifest, ProcessEntry, log_rotation::get_rotated_path};
use tokio::time::{Instant, sleep, timeout};

use crate::target::Target;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const RESTART_LIMIT: Duration = Duration::from_secs(60);

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    process: &'a ProcessEntry,
    healthy: bool,
    fault: Option<&'a String>,
}

pub async fn status(target: &Target) -> anyhow::Result<()> {
    let data_dir = target.data_dir()?;
    let manifest = Manifest::read(&data_dir)?;
    let faults = faults(&manifest).await;
    let reports = manifest.processes.iter().map(async |(name, process)| {
        let fault = process.service.as_ref().and_then(|service| faults.get(service));
        (name, Report { process, healthy: manifest.is_healthy(process).await, fault })
    });
    let reports: BTreeMap<_, _> = join_all(reports).await.into_iter().collect();

    if target.json {
        let Manifest { gateway, temporal_ui, .. } = manifest;
        let data_dir = data_dir.path();
        println!(
            "{:#}",
            json!({ "gateway": gateway, "temporal_ui": temporal_ui, "data_dir": data_dir, "processes": reports })
        );
    } else {
        println!(
            "{:<20}{:<11}{:<17}{:<10}{:<10}FAULT",
            "NAME", "HEALTH", "ADDRESS", "PID", "RESTARTS"
        );
        for (name, Report { process, healthy, fault }) in &reports {
            let health = if *healthy { "healthy" } else { "unhealthy" };
            let no_pid = if process.external.is_some() { "external" } else { "-" };
            let pid = process.pid.map_or(no_pid.to_owned(), |pid| pid.to_string());
            let fault = fault.map_or("-", String::as_str);
            println!(
                "{name:<20}{health:<11}{:<17}{pid:<10}{:<10}{fault}",
                process.address, process.restarts
            );
        }
    }
    ensure!(reports.values().all(|report| report.healthy), "not every process is healthy");
    Ok(())
}

pub async fn logs(target: &Target, name: &str, follow: bool) -> anyhow::Result<()> {
    let data_dir = target.data_dir()?;
    if let Ok(manifest) = Manifest::read(&data_dir) {
        own_process(&manifest, name)?;
    }
    let path = data_dir.log(name);
    let mut log = BufReader::new(
        File::open(&path).with_context(|| format!("cannot read {}", path.display()))?,
    );
    let (mut line, mut is_reading_rotated_log) = (Vec::new(), false);
    loop {
        log.read_until(b'\n', &mut line)?;
        if let Some(text) = line.strip_suffix(b"\n").map(String::from_utf8_lossy) {
            let shown = if target.json { json!({ "line": text }).to_string().into() } else { text };
            match writeln!(io::stdout(), "{shown}") {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
            line.clear();
        } else if !follow {
            return Ok(());
        } else if is_reading_rotated_log {
            (log, is_reading_rotated_log) = (BufReader::new(File::open(&path)?), false);
        } else {
            sleep(POLL_INTERVAL).await;
            let position = log.stream_position()?;
            // The log has been rotated, so the rest of its old contents is in the rotated file.
            if log.get_ref().metadata()?.len() < position {
                match File::open(get_rotated_path(&path)) {
                    Ok(file) => (log, is_reading_rotated_log) = (BufReader::new(file), true),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(error.into()),
                }
                log.seek(SeekFrom::Start(if is_reading_rotated_log { position } else { 0 }))?;
            }
        }
    }
}

pub async fn restart(target: &Target, name: &str) -> anyhow::Result<()> {
    let data_dir = target.data_dir()?;
    let old = own_process(&Manifest::read(&data_dir)?, name)?.pid;
    if let Some(pid) = old {
        // `loyalty up` starts again whatever ends.
        kill(Pid::from_raw(pid.try_into()?), Signal::SIGTERM)?;
    }
    let give_up = Instant::now() + RESTART_LIMIT;
    while Instant::now() < give_up {
        sleep(POLL_INTERVAL).await;
        let manifest = Manifest::read(&data_dir)?;
        if let Some(pid) = own_process(&manifest, name)?.pid.filter(|pid| Some(*pid) != old)
            && manifest.is_healthy(&manifest.processes[name]).await
        {
            target.print(
                json!({ "name": name, "pid": pid }),
                &format!("{name} is back, as process {pid}"),
            );
            return Ok(());
        }
    }
    bail!("{name} is not healthy after a minute: see `loyalty logs {name}`")
}

/// The faults that are set, by service. Empty if the chaos service does not answer.
pub async fn faults(manifest: &Manifest) -> BTreeMap<String, String> {
    let list = async {
        let mut chaos = ChaosServiceClient::new(manifest.channel_to(Service::Chaos).ok()?);
        Some(chaos.list_services(ListServicesRequest {}).await.ok()?.into_inner().services)
    };
    let services = timeout(Duration::from_secs(3), list).await.ok().flatten().unwrap_or_default();
    let broken = services.into_iter().filter(|service| service.state != "on");
    broken
        .map(|service| (service.service, format!("{} {}%", service.state, service.percent)))
        .collect()
}

fn own_process<'a>(manifest: &'a Manifest, name: &str) -> anyhow::Result<&'a ProcessEntry> {
    let Some(process) = manifest.processes.get(name) else {
        let names: Vec<_> = manifest.processes.keys().map(String::as_str).collect();
        bail!("there is no process named {name}: choose from {}", names.join(", "));
    };
    ensure!(process.external.is_none(), "{name} is external, so it is yours to look after");
    Ok(process)
}
