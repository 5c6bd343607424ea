//! What callers see while a store is down or full, or the mesh is asked for too much.

use std::{
    cell::Cell,
    process::Stdio,
    time::{Duration, Instant},
};

use futures::{FutureExt, future::join_all};
use nix::sys::signal::Signal;
use proto::loyalty::{PurchaseState, RedemptionState};
use tokio::{process::Command, task::JoinSet, time::timeout};
use tonic::{Code, Request};

use crate::harness::{
    Member, Mesh, assert_invalid, assert_refused, eventually, purchase, redis_query, retrying, text,
};

/// Well below any timeout of the mesh's, and well above a busy machine's delays.
const AT_ONCE: Duration = Duration::from_secs(3);

async fn assert_writes_refused(mesh: &Mesh, member: &Member, code: Code, reason: &str) {
    let writes = [
        mesh.create("new", "", "new@example.com", "").map(|done| done.map(drop)).boxed_local(),
        member.earn("refused", "1").map(|done| done.map(drop)).boxed_local(),
        mesh.record(vec![purchase(&member.id, "refused", "1")])
            .map(|done| done.map(drop))
            .boxed_local(),
        member.spend("refused", 1).map(|done| done.map(drop)).boxed_local(),
        member.leave("").map(|done| done.map(drop)).boxed_local(),
    ];
    for write in writes {
        let status = assert_refused(timeout(AT_ONCE, write).await.unwrap(), code, reason);
        assert!(status.message().starts_with("Redis is "), "{status:?}");
    }
}

#[tokio::test]
async fn while_temporal_is_down_even_a_new_replica_reads_and_records() {
    let mesh = Mesh::start_with("", &["--external=loyalty"]).await;
    let command = shlex::split(mesh.manifest().processes["loyalty"].external.as_ref().unwrap());
    let command = command.unwrap();
    let start_loyalty = || {
        let mut loyalty = Command::new(&command[0]);
        loyalty.args(&command[1..]).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap()
    };
    let mut first = start_loyalty();
    mesh.until_healthy().await;
    let ann = mesh.enrolled("ann", 100).await;

    let outage = mesh.take_down(&["temporal"]).await;
    first.kill().await.unwrap();
    let _second = start_loyalty();
    let queued = retrying(async || mesh.record(vec![purchase("ann", "order", "10")]).await).await;
    assert_eq!(queued[0].state(), PurchaseState::Queued);
    assert_eq!(ann.get_purchase("order").await.unwrap().state(), PurchaseState::Queued);
    assert_eq!((ann.points().await, ann.ledger().await.len()), ((100, 0), 1));

    drop(outage);
    eventually(async || ann.points().await, |points| *points == (110, 0)).await;
}

#[tokio::test]
async fn while_redis_is_down_writes_are_refused_at_once() {
    for config in ["redis.cluster = false", "redis.cluster = true"] {
        let mesh = Mesh::start(config).await;
        let ann = mesh.enrolled("ann", 100).await;
        let outage = mesh.take_down(&mesh.redis_nodes()).await;
        assert_writes_refused(&mesh, &ann, Code::Unavailable, "STORE_UNAVAILABLE").await;

        drop(outage);
        retrying(async || ann.earn("later", "5").await).await;
        assert_eq!(ann.points().await, (105, 0));
    }
}

#[tokio::test]
async fn while_one_node_of_a_cluster_is_down_only_its_members_are_refused() {
    // So that the others do not give the cluster up, however slowly this runs.
    let mesh = Mesh::start("redis.cluster = true").await;
    mesh.redis::<()>(&["CONFIG", "SET", "cluster-require-full-coverage", "no"]);
    let ids: Vec<_> = (0..12).map(|number| format!("member-{number}")).collect();
    let members = join_all(ids.iter().map(|id| mesh.enrolled(id, 1))).await;
    let node = ["redis", "redis-2", "redis-3"].into_iter().find(|node| {
        redis_query::<Vec<String>>(mesh.address_of(node), &["KEYS", "*{all}*"]).is_empty()
    });
    let node = node.unwrap();
    let lost: Vec<String> = redis_query(mesh.address_of(node), &["KEYS", "loyalty:*:head:*"]);
    assert!((1..members.len()).contains(&lost.len()));

    let outage = mesh.take_down(&[node]).await;
    for member in &members {
        let earn = member.earn("order", "1");
        if lost.iter().any(|key| key.ends_with(&member.id)) {
            assert_refused(
                timeout(AT_ONCE, earn).await.unwrap(),
                Code::Unavailable,
                "STORE_UNAVAILABLE",
            );
        } else {
            earn.await.unwrap();
        }
    }
    drop(outage);
    for member in &members {
        assert_eq!(
            retrying(async || member.earn("order", "1").await).await.balance.unwrap().points,
            2
        );
    }
}

#[tokio::test]
async fn a_full_redis_refuses_writes_serves_reads_and_finishes_what_it_accepted() {
    let mesh = Mesh::start("temporal.retry.spend.max_backoff = '50ms'").await;
    let ann = mesh.enrolled("ann", 100).await;
    mesh.signal("temporal", Signal::SIGSTOP);
    mesh.record(vec![purchase("ann", "accepted", "10")]).await.unwrap();
    let spend = ann.spend_within("gift", 50, Duration::from_secs(2)).await.unwrap();
    assert_eq!(spend.state(), RedemptionState::Pending);

    mesh.redis::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_writes_refused(&mesh, &ann, Code::ResourceExhausted, "STORE_FULL").await;
    mesh.signal("temporal", Signal::SIGCONT);
    // There is no room for its voucher.
    let spend = async || ann.get_redemption("gift").await.unwrap().state();
    eventually(spend, |state| *state == RedemptionState::Compensated).await;
    assert_eq!(ann.get_purchase("accepted").await.unwrap().state(), PurchaseState::Applied);
    assert_eq!((ann.points().await, ann.ledger().await.len()), ((110, 0), 4));

    mesh.redis::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(ann.earn("refused", "1").await.unwrap().balance.unwrap().points, 111);
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "spend_failed"]);
}

#[tokio::test]
async fn ten_times_capacity_is_shed_and_neither_backlog_nor_memory_grows() {
    const BUSY_MEMBERS: usize = 8;
    const WAVE: Duration = Duration::from_secs(4);
    let mesh = Mesh::start(&format!("loyalty.max_busy_members = {BUSY_MEMBERS}")).await;
    let ids: Vec<_> = (0..16 * BUSY_MEMBERS).map(|number| format!("member-{number}")).collect();
    for some in ids.chunks(BUSY_MEMBERS / 2) {
        join_all(some.iter().map(|id| mesh.enrolled(id, 0))).await;
    }

    let (began, sent) = (Instant::now(), Cell::new(0));
    let next_id = || sent.replace(sent.get() + 1);
    join_all(ids[..BUSY_MEMBERS / 2].iter().map(async |id| {
        while began.elapsed() < WAVE / 2 {
            mesh.member(id).earn(&next_id().to_string(), "1").await.unwrap();
        }
    }))
    .await;
    let capacity = sent.get() as f64 / began.elapsed().as_secs_f64();

    // Callers come at their own pace and soon give up, so no limit on open calls would hold them back.
    let (mut applied, mut unknown, mut shed, mut memory_kib) = (sent.get(), 0, 0, Vec::new());
    for _ in 0..2 {
        let (mut calls, began) = (JoinSet::new(), tokio::time::Instant::now());
        for call in 0..(10.0 * capacity * WAVE.as_secs_f64()) as u32 {
            tokio::time::sleep_until(
                began + Duration::from_secs_f64(f64::from(call) / 10.0 / capacity),
            )
            .await;
            let (mut loyalty, number) = (mesh.loyalty(), next_id());
            let mut request =
                Request::new(purchase(&ids[number % ids.len()], &number.to_string(), "1"));
            request.set_timeout(AT_ONCE);
            calls.spawn(async move { loyalty.earn_points(request).await });
        }
        let (backlog, offered) = (mesh.backlog(), calls.len());
        assert!(backlog < offered / 4, "{backlog} of {offered} are queued");
        for answer in calls.join_all().await {
            match answer {
                Ok(_) => applied += 1,
                Err(status) if status.code() == Code::ResourceExhausted => shed += 1,
                Err(_) => unknown += 1,
            }
        }
        let mut ps = Command::new("ps");
        ps.args(["-o", "rss=", "-p", &mesh.pid_of("loyalty").unwrap().to_string()]);
        memory_kib.push(text(&ps.output().await.unwrap().stdout).trim().parse::<u64>().unwrap());
        println!("{capacity:.0} a second; {offered} offered, {backlog} queued, {memory_kib:?} KiB");
    }
    println!("{applied} applied, {shed} shed, {unknown} unknown");
    assert!(shed > sent.get() / 4 && memory_kib[1] < memory_kib[0] * 3 / 2);

    // A call that was shed has left nothing behind.
    eventually(async || mesh.backlog(), |backlog| *backlog == 0).await;
    let points =
        join_all(ids.iter().map(async |id| mesh.member(id).points().await.0 as usize)).await;
    assert!((applied..=applied + unknown).contains(&points.iter().sum()));
}

#[tokio::test]
async fn members_whose_commands_keep_failing_hold_up_nobody_and_are_counted() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;
    // Twice as many as are worked on at a time. No worker will ever answer for their workflows.
    let stuck: Vec<_> = (0..8).map(|number| format!("stuck-{number}")).collect();
    for id in &stuck {
        mesh.enrolled(id, 0).await;
        let id = format!("--workflow-id=loyalty-customer-{id}");
        let start = [
            "start",
            &id,
            "--type=member",
            "--task-queue=nowhere",
            "--id-conflict-policy=TerminateExisting",
        ];
        mesh.workflow(&start).await.unwrap();
    }
    let failures = async || mesh.metric("loyalty", "loyalty_dispatch_failures_total").await;
    assert_eq!(failures().await, 0.0);
    mesh.record(stuck.iter().map(|id| purchase(id, "order", "1")).collect()).await.unwrap();

    // Their first failures come after 15 s, when an update times out.
    for points in 1..=3 {
        mesh.record(vec![purchase("ann", &points.to_string(), "1")]).await.unwrap();
        eventually(async || ann.points().await.0, |now| *now == points).await;
    }
    ann.earn("waited for", "1").await.unwrap();
    assert_eq!(failures().await, 0.0, "ann waited for the others to fail");
    eventually(failures, |failures| *failures >= 8.0).await;
    assert!(text(&mesh.cli(&["logs", "loyalty"]).await.stdout).contains("stuck-7"));
}

#[tokio::test]
async fn sizes_past_a_limit_are_refused_at_once_even_without_temporal() {
    let mesh = Mesh::start("loyalty.max_backlog = 1600").await;
    let ann = mesh.enrolled("ann", 0).await;
    mesh.signal("temporal", Signal::SIGSTOP);

    let huge = "x".repeat(4 << 20);
    assert_refused(ann.leave(&huge).await, Code::ResourceExhausted, "REQUEST_TOO_LARGE");
    let (status, reply) =
        mesh.rest("POST", "/api/members/ann/leave", &format!(r#"{{"reason":"{huge}"}}"#)).await;
    assert_eq!((status, reply["details"][0]["reason"].as_str()), (413, Some("REQUEST_TOO_LARGE")));
    assert_invalid(mesh.create("bob", &"x".repeat(257), "bob@example.com", "").await, "name");

    // Her partition takes a sixteenth of the backlog, and a quarter more from callers who wait.
    let results =
        mesh.record((0..150).map(|number| purchase("ann", &number.to_string(), "1")).collect());
    let reasons: Vec<_> =
        results.await.unwrap().into_iter().map(|it| it.refusal.map(|why| why.reason)).collect();
    assert_eq!(reasons, [vec![None; 100], vec![Some("BACKLOG_FULL".to_owned()); 50]].concat());
    let spends = (0..25)
        .map(async |number| ann.spend_within(&number.to_string(), 1, AT_ONCE).await.unwrap());
    assert!(join_all(spends).await.iter().all(|spend| spend.state() == RedemptionState::Pending));
    let one_more = timeout(AT_ONCE, ann.earn("one more", "1")).await.unwrap();
    assert_refused(one_more, Code::ResourceExhausted, "BACKLOG_FULL");

    mesh.signal("temporal", Signal::SIGCONT);
    eventually(async || ann.points().await, |points| *points == (75, 0)).await;
}
