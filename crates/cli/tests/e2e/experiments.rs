//! `loyalty chaos`: the mesh passes its experiments, and the checker can fail.

use std::{fs, path::PathBuf, process::Output};

use nix::sys::signal::Signal;
use proto::chaos::ListServicesRequest;
use serde_json::{Value, json};

use crate::harness::{Mesh, eventually, loyalty, send, text};

/// Lets a spend run out of attempts within a short experiment.
const HASTY: &str = "
temporal.retry.spend = { attempt_timeout = '700ms', max_backoff = '50ms' }
temporal.retry.until_heard.max_backoff = '200ms'
chaos.error_delay = '100ms'
";

impl Mesh {
    /// A path that is deleted with the stack.
    fn file(&self, name: &str) -> String {
        self.data_dir().with_file_name(name).display().to_string()
    }

    async fn faults(&self) -> usize {
        let listed = self.chaos().list_services(ListServicesRequest {}).await.unwrap();
        listed.into_inner().services.iter().filter(|service| service.state != "on").count()
    }
}

#[track_caller]
fn passed(output: &Output) -> Value {
    assert!(output.status.success(), "{}\n{}", text(&output.stderr), text(&output.stdout));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn a_minute_of_storm_loses_and_mints_nothing() {
    let storm = chaos_runner::Experiment::load("storm").unwrap().stack;
    let replicas = format!("--replicas={}", storm.replicas);
    let mesh = Mesh::start_with(&storm.settings.to_string(), &[&replicas]).await;
    let output = mesh.cli(&["chaos", "run", "--json", "--record", &mesh.file("storm.json")]).await;

    let figures = &passed(&output)["figures"];
    assert!(figures["faults"].as_u64() > figures["kills"].as_u64(), "{figures}");
    for (name, process) in mesh.manifest().processes {
        assert!(process.restarts > 0, "{name} was never killed");
    }
    let query = "WorkflowType = 'member' AND ExecutionStatus = 'ContinuedAsNew'";
    let renewed = mesh.workflow(&["list", "--query", query, "--limit=10"]).await.unwrap();
    assert_eq!(renewed.as_array().unwrap().len(), 10);
    assert_eq!(mesh.faults().await, 0);
    passed(&mesh.cli(&["audit", "--json"]).await);
}

#[tokio::test]
async fn the_teaching_experiments_pass_and_a_doctored_recording_does_not() {
    let mesh = Mesh::start(HASTY).await;
    // Each is several times as long as one of its spends takes.
    let runs = [
        ("email-outage", "6s"),
        ("redemption-off", "6s"),
        ("redemption-slow", "15s"),
        ("redemption-error", "6s"),
    ];
    for (name, duration) in runs {
        let options = ["--duration", duration, "--seed=1", "--json", "--record", &mesh.file(name)];
        let output = mesh.cli(&[&["chaos", "run", name], &options[..]].concat()).await;
        assert_eq!(passed(&output)["figures"]["faults"], 1);
        assert!(text(&output.stderr).contains(" ok "), "no timeline");
    }
    let honest = mesh.file("redemption-error");
    passed(&mesh.cli(&["chaos", "check", "--json", &honest]).await);

    let honest: Value = serde_json::from_slice(&fs::read(honest).unwrap()).unwrap();
    let mut members = honest["members"].as_object().unwrap().iter();
    let (id, _) = members.find(|(_, member)| entry(member, "compensation").is_some()).unwrap();
    for (number, (invariant, doctor)) in DOCTORS.into_iter().enumerate() {
        let mut recording = honest.clone();
        doctor(&mut recording["members"][id]);
        fs::write(mesh.file("doctored"), recording.to_string()).unwrap();

        let output = mesh.cli(&["chaos", "check", "--json", &mesh.file("doctored")]).await;
        let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
        let violations = verdict["violations"].as_array().unwrap();
        assert_eq!(output.status.code(), Some(1), "{number}");
        assert!(violations.iter().all(|it| it["member"] == **id), "{number}: {verdict:#}");
        assert!(violations.iter().any(|it| it["invariant"] == invariant), "{number}: {verdict:#}");
    }
}

/// Changes one member's part of a recording, as a fault in the mesh would have.
type Doctor = fn(&mut Value);

/// Each with the invariant that it breaks.
const DOCTORS: [(&str, Doctor); 18] = [
    ("conservation", |member| add(&mut member["end"]["balance"]["points"], 1)),
    ("conservation", |member| add(&mut member["end"]["balance"]["held"], 1)),
    ("conservation", |member| add(&mut member["end"]["ledger"][0]["points"], -1)),
    ("conservation", |member| append_entry(member, "earn", "never-sent", 5)),
    ("conservation", |member| drop(list(&mut member["end"]["vouchers"]).pop())),
    ("conservation", |member| {
        let refunded = entry(member, "compensation").unwrap();
        let voucher = json!({ "spend": refunded["id"], "points": refunded["points"], "code": "X" });
        list(&mut member["end"]["vouchers"]).push(voucher);
    }),
    ("exactly_once", |member| append_entry(member, "earn", "opening", 300)),
    ("exactly_once", |member| {
        append_call(
            member,
            purchase("opening", 30_025),
            json!({ "kind": "applied", "points": 301 }),
        );
    }),
    ("exactly_once", |member| {
        append_call(
            member,
            purchase("opening", 30_099),
            json!({ "kind": "applied", "points": 300 }),
        );
    }),
    ("durability", |member| {
        append_call(member, purchase("lost", 100), json!({ "kind": "applied", "points": 1 }));
    }),
    ("durability", |member| {
        append_call(member, purchase("lost", 100), json!({ "kind": "undecided" }))
    }),
    ("read_after_write", |member| {
        let before_opening = json!({ "points": 0, "held": 0, "lifetime": 0, "tier": "Basic" });
        let answer = json!({ "kind": "status", "balance": before_opening });
        append_call(member, json!({ "kind": "read" }), answer);
    }),
    ("read_after_write", |member| {
        let answer =
            json!({ "kind": "status", "balance": member["end"]["balance"], "left_at": "now" });
        append_call(member, json!({ "kind": "read" }), answer);
    }),
    ("no_overdraft", |member| {
        let spend = json!({ "kind": "spend", "id": "too-much", "points": 1_000_000 });
        append_call(member, spend, json!({ "kind": "unknown", "error": "Cancelled" }));
        append_entry(member, "spend", "too-much", -1_000_000);
    }),
    ("rules", |member| {
        let answer = json!({ "kind": "refused", "reason": "MEMBER_LEAVING" });
        append_call(member, purchase("turned-away", 100), answer);
    }),
    ("email", |member| add(&mut member["end"]["emails"]["spend_failed"], -1)),
    ("email", |member| add(&mut member["end"]["emails"]["welcome"], 1)),
    ("recovery", |member| member["end"] = json!({ "waited_for": "its open spends" })),
];

fn add(number: &mut Value, change: i64) {
    *number = (number.as_i64().unwrap() + change).into();
}

fn list(list: &mut Value) -> &mut Vec<Value> {
    list.as_array_mut().unwrap()
}

fn entry(member: &Value, kind: &str) -> Option<Value> {
    member["end"]["ledger"].as_array()?.iter().find(|entry| entry["kind"] == kind).cloned()
}

fn purchase(id: &str, cents: i64) -> Value {
    json!({ "kind": "purchase", "id": id, "cents": cents, "queued": false })
}

/// With a balance to match, so that the ledger still adds up.
fn append_entry(member: &mut Value, kind: &str, id: &str, points: i64) {
    let end = &mut member["end"];
    add(&mut end["balance"]["points"], points);
    let entry = json!({ "kind": kind, "id": id, "points": points, "points_after": end["balance"]["points"] });
    list(&mut end["ledger"]).push(entry);
}

fn append_call(member: &mut Value, request: Value, answer: Value) {
    let calls = list(&mut member["calls"]);
    let at = calls.last().unwrap()["ended"].as_u64().unwrap() + 1;
    calls.push(json!({ "by_client": true, "began": at, "ended": at, "request": request, "answer": answer }));
}

#[tokio::test]
async fn a_users_experiment_runs_with_a_key_on_a_stack_that_is_not_local() {
    let mesh = Mesh::start("access.required = true").await;
    let key = mesh.cli(&["key", "create", "--name=chaos", "--role=operator"]).await.stdout;
    let run = async |experiment: &str, key: &str| {
        fs::write(mesh.file("mine.toml"), experiment).unwrap();
        let mut command = loyalty();
        command.args([
            "chaos",
            "run",
            &mesh.file("mine.toml"),
            "--address",
            &mesh.address.to_string(),
        ]);
        // With another home it cannot find the stack's processes.
        command.envs(["HOME", "XDG_CACHE_HOME", "TMPDIR"].map(|name| (name, mesh.file(""))));
        command.env("LOYALTY_API_KEY", key).output().await.unwrap()
    };
    let mine = "duration = '2s'\nexpect.kills.at_least = 2\n[[kill]]\nprocesses = ['email']";
    assert!(text(&run(mine, "").await.stderr).contains("Set LOYALTY_API_KEY"));
    let said = run(&mine.replace("email", "redis"), text(&key)).await.stderr;
    assert!(text(&said).contains("redis can be killed only in a `loyalty up` on this machine"));

    let output = run(mine, text(&key)).await;
    let said = text(&output.stdout);
    assert!(
        said.contains("kills is 1, and should be at least 2") && !said.contains("BROKEN"),
        "{output:?}"
    );
    assert_eq!((output.status.code(), mesh.manifest().processes["email"].restarts), (Some(1), 1));
}

#[tokio::test]
async fn an_interrupted_run_resets_its_faults_and_an_unfit_stack_is_refused() {
    let mut mesh = Mesh::start("").await;
    let mut run = loyalty();
    run.args([
        "chaos",
        "run",
        "email-outage",
        "--duration=1h",
        "--address",
        &mesh.address.to_string(),
    ]);
    let run = run.stderr(std::process::Stdio::piped()).spawn().unwrap();
    eventually(async || mesh.faults().await, |faults| *faults == 1).await;
    assert!(
        text(&mesh.cli(&["chaos", "run"]).await.stderr).contains("email is set to off already")
    );

    send(run.id().unwrap(), Signal::SIGINT);
    let output = run.wait_with_output().await.unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("interrupted"));
    assert_eq!(mesh.faults().await, 0);

    mesh.stop(Signal::SIGINT).await;
    fs::write(mesh.file("config.toml"), "chaos.enabled = false").unwrap();
    mesh.start_again(&[]).await;
    let output = mesh.cli(&["chaos", "run"]).await;
    assert!(
        !output.status.success() && text(&output.stderr).contains("chaos service is not enabled")
    );
}

#[tokio::test]
async fn a_fresh_stack_is_as_the_experiment_asks_and_leaves_only_the_recording() {
    let directory = tempfile::tempdir().unwrap();
    let mine = directory.path().join("mine.toml");
    let experiment = "duration = '2s'\nstack.replicas = 2\n[[kill]]\nprocesses = ['loyalty-2']";
    fs::write(&mine, experiment).unwrap();
    let mut run = loyalty();
    run.args(["chaos", "run", "--fresh", "--json"]).arg(&mine).env("TMPDIR", directory.path());

    let verdict = passed(&run.output().await.unwrap());
    assert_eq!(verdict["figures"]["kills"], 1);
    let mut left: Vec<_> =
        fs::read_dir(&directory).unwrap().map(|file| file.unwrap().path()).collect();
    left.sort();
    assert_eq!(left, [PathBuf::from(verdict["recording"].as_str().unwrap()), mine]);
}
