//! The chaos checker exercises every kind of operation, detects a violation of each of its checks,
//! and leaves a user's stack as it found it.

mod mutations;

use std::{fs, process::Output};

use chaos_runner::{Recording, Verdict};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use self::mutations::{MEMBER_MUTATIONS, RECORDING_MUTATIONS};
use crate::harness::{Mesh, eventually, loyalty, send, text};

/// Every action that the default mix lacks, without faults.
const EXPERIMENT: &str = "
pause = '0s'
members = 6
[mix]
enrol = 1
import = 1
expire_membership = 1
erase = 1
earn_expired = 4
return = 4
spend_reward = 4
spend_and_return = 6
refund = 2
use_voucher = 6
adjust = 10
publish = 4
change_policy = 2
inspect = 2
read = 10
repeat = 6
";
/// The figures that stay at zero without faults, or that depend on a race.
const FAULT_FIGURES: [&str; 7] =
    ["unanswered", "spends_compensated", "faults", "kills", "pauses", "cuts", "failovers"];

#[track_caller]
fn parse_passed_result(output: &Output) -> Value {
    assert!(output.status.success(), "{}\n{}", text(&output.stderr), text(&output.stdout));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Returns the recording of a run on a fresh stack, and the figures that it left at zero.
async fn record_experiment(duration: &str) -> (Value, Vec<String>) {
    let directory = tempfile::tempdir().unwrap();
    let experiment_path = directory.path().join("experiment.toml");
    fs::write(&experiment_path, EXPERIMENT).unwrap();
    let mut command = loyalty();
    command
        .args(["chaos", "run", "--fresh", "--json", "--duration", duration])
        .arg(experiment_path);
    let output = command.env("TMPDIR", directory.path()).output().await.unwrap();

    let result = parse_passed_result(&output);
    let recording = fs::read(result["recording"].as_str().unwrap()).unwrap();
    let figures = result["figures"].as_object().unwrap().iter();
    let missing =
        figures.filter(|(name, count)| **count == 0 && !FAULT_FIGURES.contains(&name.as_str()));
    (serde_json::from_slice(&recording).unwrap(), missing.map(|(name, _)| name.clone()).collect())
}

#[track_caller]
fn assert_violation(recording: Value, invariant: &str, expected_text: &str) {
    let recording: Recording = serde_json::from_value(recording).unwrap();
    let result = json!(Verdict::of(&recording));
    let is_reported = result["violations"].as_array().unwrap().iter().any(|violation| {
        violation["invariant"] == invariant
            && violation["what"].as_str().unwrap().contains(expected_text)
    });
    assert!(is_reported, "expected {invariant} with `{expected_text}`: {:#}", result["violations"]);
    assert_eq!(result["passed"], false);
}

#[tokio::test]
async fn every_operation_is_counted_and_every_mutated_recording_fails() {
    // The actions are random, so a slow machine may need a longer run for the rare ones.
    let (mut recording, mut missing_figures) = (Value::Null, Vec::new());
    for duration in ["20s", "60s", "180s"] {
        (recording, missing_figures) = record_experiment(duration).await;
        if missing_figures.is_empty() {
            break;
        }
    }
    assert_eq!(missing_figures, [""; 0]);

    // A read that precedes the enrolment's acknowledgement may find no member.
    let mut with_early_reads = recording.clone();
    for member in with_early_reads["members"].as_object_mut().unwrap().values_mut() {
        let answer = json!({ "kind": "refused", "reason": "MEMBER_NOT_FOUND" });
        let read = json!({ "by_client": true, "began": 0, "ended": 0, "request": { "kind": "read" }, "answer": answer });
        member["calls"].as_array_mut().unwrap().insert(0, read);
    }
    let result = json!(Verdict::of(&serde_json::from_value(with_early_reads).unwrap()));
    assert_eq!(result["violations"], json!([]));

    for (invariant, expected_text, mutate) in RECORDING_MUTATIONS {
        let mut mutated = recording.clone();
        mutate(&mut mutated).unwrap_or_else(|| panic!("nothing to mutate for `{expected_text}`"));
        assert_violation(mutated, invariant, expected_text);
    }

    // Each member is checked separately, so each mutated recording needs only that member.
    let members = std::mem::replace(&mut recording["members"], json!({}));
    for (invariant, expected_text, mutate) in MEMBER_MUTATIONS {
        let member = members.as_object().unwrap().values().find_map(|member| {
            let mut member = member.clone();
            mutate(&mut member).map(|()| member)
        });
        let mut mutated = recording.clone();
        mutated["members"]["mutated"] =
            member.unwrap_or_else(|| panic!("no member to mutate for `{expected_text}`"));
        assert_violation(mutated, invariant, expected_text);
    }
}

#[tokio::test]
async fn a_run_on_a_users_stack_keeps_its_programme_and_deletes_its_rewards_and_scenario() {
    let mesh = Mesh::start("").await;
    let policy = r#"{"return_policy": "RETURN_POLICY_STOP_AT_ZERO"}"#;
    assert_eq!(mesh.rest("PATCH", "/api/programme", policy).await.0, 200);
    let get_configuration = async || {
        let mut configuration = Vec::new();
        for path in ["/api/programme", "/api/rewards", "/api/scenarios"] {
            configuration.push(mesh.rest("GET", path, "").await);
        }
        configuration
    };
    let initial_configuration = get_configuration().await;
    let experiment_path = mesh.data_dir().with_file_name("experiment.toml");
    fs::write(&experiment_path, EXPERIMENT).unwrap();
    let create_command = |duration| {
        let mut command = loyalty();
        command.args(["chaos", "run", "--json", "--duration", duration]).arg(&experiment_path);
        command.arg(format!("--address={}", mesh.address));
        command.env("TMPDIR", mesh.data_dir().with_file_name(""));
        command
    };

    let output = create_command("5s").output().await.unwrap();
    assert_eq!(parse_passed_result(&output)["figures"]["policy_changes"], 0);
    assert!(text(&output.stderr).contains("skipping change_policy"));
    assert_eq!(get_configuration().await, initial_configuration);

    let run = create_command("2m").stderr(std::process::Stdio::piped()).spawn().unwrap();
    let list_scenarios = async || mesh.rest("GET", "/api/scenarios", "").await.1;
    eventually(list_scenarios, |list| list["scenarios"][0]["state"] == "SCENARIO_STATE_ACTIVE")
        .await;
    send(run.id().unwrap(), Signal::SIGINT);
    assert!(text(&run.wait_with_output().await.unwrap().stderr).contains("interrupted"));
    assert_eq!(get_configuration().await, initial_configuration);
}
