//! `loyalty up`, and the commands that look after it.

use std::{ffi::OsStr, fs, net::TcpListener, process::Stdio};

use nix::sys::signal::Signal;
use proto::{chaos::ListServicesRequest, loyalty::MemberState};
use serde_json::Value;
use stack::tools::Tool;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpStream,
    process::Command,
};
use tonic::Code;

use crate::harness::{
    Mesh, Port, assert_refused, eventually, http_client, loyalty, redis_query, start_redis, text,
};

const DURABLE: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];

/// What a `loyalty up` that cannot start says.
async fn refusal(arguments: &[impl AsRef<OsStr>], environment: &[(&str, &str)]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let mut up = loyalty();
    up.arg("up").args(arguments).envs(environment.iter().copied()).current_dir(&directory);
    let output = up.output().await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    text(&output.stderr).to_owned()
}

#[tokio::test]
async fn the_demo_has_members_and_the_printed_call_works() {
    let mut mesh = Mesh::start_with("", &["--demo"]).await;
    let output = mesh.output();
    let words =
        shlex::split(output.lines().find(|line| line.contains("grpcurl -plaintext")).unwrap())
            .unwrap();
    let reply =
        Command::new(Tool::Grpcurl.ensure().unwrap()).args(&words[1..]).output().await.unwrap();
    assert!(text(&reply.stdout).contains(r#""tier": "Gold""#), "{reply:?}");
    let ui = format!("http://localhost:{}", mesh.manifest().temporal_ui.unwrap().port());
    assert!(
        output.contains(&ui) && http_client().get(ui).send().await.unwrap().status().is_success()
    );

    mesh.member("demo-emil").rejoin().await.unwrap();
    mesh.stop(Signal::SIGTERM).await;
    mesh.start_again(&["--demo"]).await;
    assert_eq!(mesh.member("demo-emil").status().await.state(), MemberState::Active);
    assert_eq!(mesh.member("demo-ada").points().await, (423, 0));
}

#[tokio::test]
async fn no_process_is_left_after_ctrl_c_or_kill() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let mut mesh = Mesh::start("").await;
        let processes = mesh.manifest().processes;
        assert_eq!(processes.len(), 16 + mesh.redis_nodes().len());
        assert_eq!(mesh.stop(signal).await.success(), signal == Signal::SIGINT);

        let pids: Vec<_> =
            processes.values().map(|process| process.pid.unwrap().to_string()).collect();
        let states = async || {
            Command::new("ps")
                .args(["-o", "stat=", "-p", &pids.join(",")])
                .output()
                .await
                .unwrap()
                .stdout
        };
        eventually(states, |states| {
            text(states).lines().all(|state| state.trim().starts_with('Z'))
        })
        .await;
        assert!(
            text(
                &mesh
                    .cli(&["status", "--data-dir", mesh.data_dir().to_str().unwrap()])
                    .await
                    .stderr
            )
            .contains("not running")
        );
    }
}

#[tokio::test]
async fn the_stack_stops_if_nothing_is_left_to_clean_up_after_it() {
    let mut mesh = Mesh::start("").await;
    let reaper = nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(
        mesh.pid_of("redis").unwrap() as i32,
    )))
    .unwrap();
    let redis = mesh.address_of("redis");
    nix::sys::signal::kill(reaper, Signal::SIGKILL).unwrap();

    assert_eq!(mesh.up.wait().await.unwrap().code(), Some(1));
    assert!(
        mesh.output().contains("was killed: start it again")
            && TcpStream::connect(redis).await.is_err()
    );
}

#[tokio::test]
async fn what_stands_in_the_way_is_named_with_what_to_do() {
    let mut mesh = Mesh::start("redis.cluster = false").await;
    let (busy, data) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        format!("--data-dir={}", mesh.data_dir().display()),
    );
    let busy = format!("--port={}", busy.local_addr().unwrap().port());
    let fresh = ["--port=0", "--data-dir=new"];
    let empty = tempfile::tempdir().unwrap();
    let empty = empty.path().to_str().unwrap();
    let closed = Port::free();

    let broken = mesh.data_dir().with_file_name("broken.toml");
    fs::write(&broken, "[redis]\nurl = \"redis://:hunter2@host\n").unwrap();
    let said = refusal(&[format!("--config={}", broken.display())], &[]).await;
    assert!(said.contains("line 2") && !said.contains("hunter2"), "{said}");

    let cases = [
        (
            refusal(&[&busy, "--data-dir=new"], &[]).await,
            "is in use: stop what has it, or pass another --port",
        ),
        (refusal(&["--port=0", &data], &[]).await, "is in use by another `loyalty up`"),
        (
            refusal(&fresh, &[("PATH", empty), ("HOME", empty), ("XDG_CACHE_HOME", empty)]).await,
            "put `redis-server` on PATH, or install one of micromamba, mamba, conda",
        ),
        (
            refusal(&fresh, &[("LOYALTY_GATEWAY__HOST", "0.0.0.0")]).await,
            "must ask for credentials",
        ),
        (refusal(&["--config=missing.toml"], &[]).await, "missing.toml"),
        (refusal(&fresh, &[("LOYALTY_LOYALTY__GRACE", "1s")]).await, "unknown field `grace`"),
        (
            refusal(&fresh, &[("LOYALTY_EMAIL__SMTP_URL", "smtp://127.0.0.1")]).await,
            "email.smtp_url needs email.from",
        ),
        (
            refusal(&fresh, &[("LOYALTY_REDIS__URL", &format!("redis://{}", closed.address))])
                .await,
            "cannot reach redis.url",
        ),
    ];
    for (said, expected) in cases {
        assert!(said.contains(expected), "{said}");
    }

    mesh.redis::<()>(&["SET", "loyaltymesh:format", r#"{"version":99}"#]);
    mesh.stop(Signal::SIGINT).await;
    let said = refusal(&["--port=0", &data], &[("LOYALTY_REDIS__CLUSTER", "true")]).await;
    assert!(said.contains("was made with redis.cluster = false"), "{said}");
    let said = refusal(&["--port=0", &data], &[]).await;
    assert!(
        said.contains("Redis holds data in format 99") && said.contains("upgrade loyalty"),
        "{said}"
    );
    fs::write(mesh.data_dir().join("format"), "98").unwrap();
    let said = refusal(&["--port=0", &data], &[]).await;
    assert!(said.contains("holds data in format 98") && said.contains("upgrade loyalty"), "{said}");
}

#[tokio::test]
async fn a_redis_that_could_lose_points_is_refused() {
    let evicting =
        [&DURABLE[..], &["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"]].concat();
    for (settings, expected) in
        [(&DURABLE[..2], "`appendfsync always`"), (&evicting, "`maxmemory-policy noeviction`")]
    {
        let (port, directory) = (Port::free(), tempfile::tempdir().unwrap());
        let _redis = start_redis(&port, directory.path(), settings).await;
        let url = format!("redis://{}", port.address);
        let said = refusal(&["--port=0", "--data-dir=new"], &[("LOYALTY_REDIS__URL", &url)]).await;
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test]
async fn configured_stores_are_used_and_redis_may_be_a_cluster() {
    // A stack with no loyalty service lends its stores.
    let lender =
        Mesh::start_with("chaos.enabled = false\nredis.cluster = true", &["--external=loyalty"])
            .await;
    assert_refused(
        lender.chaos().list_services(ListServicesRequest {}).await,
        Code::Unimplemented,
        "NO_SUCH_METHOD",
    );
    let (url, third) =
        (format!("redis://{}", lender.address_of("redis")), lender.address_of("redis-3"));
    let fresh = ["--port=0", "--data-dir=new"];
    let said = refusal(&fresh, &[("LOYALTY_REDIS__URL", &url)]).await;
    assert!(said.contains("set redis.cluster = true"), "{said}");
    redis_query::<()>(third, &["CONFIG", "SET", "appendfsync", "everysec"]);
    let said =
        refusal(&fresh, &[("LOYALTY_REDIS__URL", &url), ("LOYALTY_REDIS__CLUSTER", "true")]).await;
    assert!(said.contains(&format!("node {third} could lose acknowledged points")), "{said}");
    redis_query::<()>(third, &["CONFIG", "SET", "appendfsync", "always"]);

    // One node that answers is enough to find the others.
    let closed = Port::free();
    let config = format!(
        "redis.url = 'redis://{},{url}'\nredis.cluster = true\ntemporal.address = '{}'",
        closed.address,
        lender.address_of("temporal")
    );
    let mesh = Mesh::start_with(&config, &["--demo"]).await;
    assert!(
        ["redis", "temporal"].iter().all(|store| !mesh.manifest().processes.contains_key(*store))
    );

    mesh.set("email", "on").await;
    let ada = mesh.member("demo-ada");
    eventually(
        async || (ada.vouchers().await.len(), ada.emails().await.len()),
        |counts| *counts == (1, 3),
    )
    .await;
    assert!(mesh.member("demo-emil").earn("refused", "1").await.is_err());
    assert_eq!(ada.ledger().await.len(), 4);
    assert_eq!(lender.redis::<Vec<String>>(&["KEYS", "loyalty:*:head:*"]).len(), 5);
    for node in lender.redis_nodes() {
        assert!(redis_query::<u32>(lender.address_of(&node), &["DBSIZE"]) > 0, "{node}");
    }
    lender.workflow(&["describe", "-w", "loyalty-customer-demo-ada"]).await.unwrap();
}

#[tokio::test]
async fn an_external_service_joins_when_its_printed_command_is_run() {
    let mesh = Mesh::start_with("", &["--external", "email"]).await;
    let ann = mesh.enrolled("ann", 0).await;
    assert!(!mesh.cli(&["status"]).await.status.success());
    assert!(TcpStream::connect(mesh.address_of("email")).await.is_err());
    assert!(text(&mesh.cli(&["restart", "email"]).await.stderr).contains("email is external"));

    let words =
        shlex::split(mesh.output().lines().find(|line| line.contains("serve email")).unwrap())
            .unwrap();
    let _email = Command::new(&words[0])
        .args(&words[1..])
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    mesh.until_healthy().await;
    assert_eq!(mesh.mailed(&ann).await, ["welcome"]);
}

#[tokio::test]
async fn status_logs_and_restart_look_after_a_service() {
    let mesh = Mesh::start("").await;
    mesh.set("email", "slow").await;
    let status: Value =
        serde_json::from_slice(&mesh.cli(&["status", "--json"]).await.stdout).unwrap();
    let email = &status["processes"]["email"];
    assert_eq!((&email["healthy"], &email["fault"]), (&true.into(), &"slow 100%".into()));
    assert!(text(&mesh.cli(&["logs", "email"]).await.stdout).contains("email is listening"));
    assert!(text(&mesh.cli(&["logs", "mail"]).await.stderr).contains("choose from access,"));

    let mut follow = loyalty();
    follow
        .args(["logs", "-f", "email", "--address", &mesh.address.to_string()])
        .stdout(Stdio::piped());
    let mut follow = follow.spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    assert!(lines.next_line().await.unwrap().is_some());
    assert!(mesh.cli(&["restart", "email"]).await.status.success());
    assert_ne!(Value::from(mesh.pid_of("email")), email["pid"]);
    while !lines.next_line().await.unwrap().unwrap().contains("draining") {}
}

#[tokio::test]
async fn a_service_that_is_told_to_stop_answers_its_calls_first() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100).await;
    mesh.set("redemption", "slow").await;
    let spend = ann.begin_spend("gift", 10).await;

    assert!(mesh.cli(&["restart", "loyalty"]).await.status.success());
    assert_eq!(spend.await.unwrap().unwrap().state(), proto::loyalty::RedemptionState::Pending);
    assert!(mesh.output().contains("loyalty ended (exit status: 0)"));
}

#[tokio::test]
async fn replicas_share_the_calls_and_the_faults_and_stand_in_for_each_other() {
    let mesh = Mesh::start_with("", &["--replicas=2"]).await;
    let ann = mesh.enrolled("ann", 0).await;
    for number in 0..10 {
        ann.earn(&number.to_string(), "1").await.unwrap();
    }
    for replica in ["loyalty", "loyalty-2"] {
        assert!(mesh.metrics(replica).await.contains("EarnPoints"), "{replica}");
    }

    mesh.set("loyalty", "off").await;
    for _ in 0..10 {
        assert_refused(ann.try_balance().await, Code::Unavailable, "FAULT_INJECTED");
    }
    let status = async || {
        serde_json::from_slice::<Value>(&mesh.cli(&["status", "--json"]).await.stdout).unwrap()
    };
    assert_eq!(status().await["processes"]["loyalty-2"]["fault"], "off 100%");
    mesh.set("loyalty", "on").await;
    assert!(mesh.cli(&["restart", "loyalty-2"]).await.status.success());
    assert!(text(&mesh.cli(&["logs", "loyalty-2"]).await.stdout).contains("draining"));

    let outage = mesh.take_down(&["loyalty"]).await;
    let processes = &status().await["processes"];
    assert_eq!(
        [&processes["loyalty"]["healthy"], &processes["loyalty-2"]["healthy"]],
        [false, true]
    );
    for number in 10..20 {
        ann.earn(&number.to_string(), "1").await.unwrap();
    }
    drop(outage);
    mesh.until_healthy().await;
    assert_eq!(ann.points().await, (20, 0));
}
