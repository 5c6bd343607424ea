//! A member's life: enrolling, tiers, leaving, and coming back.

use nix::sys::signal::Signal;
use proto::loyalty::{MemberState, RedemptionState, TransactionKind, WatchMemberRequest};
use serde_json::json;
use tonic::Code;

use crate::harness::{Mesh, assert_refused, eventually};

#[tokio::test]
async fn a_member_climbs_the_tiers_and_keeps_the_last_after_spending() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;

    for (id, amount, points, tier) in
        [("a", "499", 499, "Basic"), ("b", "1", 500, "Gold"), ("c", "500", 1_000, "Platinum")]
    {
        let balance = ann.earn(id, amount).await.unwrap().balance.unwrap();
        assert_eq!((balance.points, balance.tier.as_str()), (points, tier));
    }
    let spend = ann.spend("gift", 600).await.unwrap();
    assert_eq!(spend.state(), RedemptionState::Completed);
    let voucher = spend.voucher.unwrap();
    assert_eq!((voucher.value.as_str(), voucher.currency.as_str()), ("6.00", "USD"));

    let balance = ann.balance().await;
    assert_eq!((balance.points, balance.held_points, balance.lifetime_points), (400, 0, 1_000));
    assert_eq!(balance.tier, "Platinum");
    assert_eq!(ann.enroll().await.unwrap(), balance, "enrolling again changes nothing");

    assert_eq!(
        mesh.mailed(&ann).await,
        ["welcome", "tier_upgrade", "tier_upgrade", "spend_completed"]
    );
    let emails = ann.emails().await;
    assert_eq!(
        [&emails[1].subject, &emails[2].subject],
        ["You have reached Gold", "You have reached Platinum"]
    );
    assert!(emails[3].body.contains(&voucher.code));
    assert_eq!(
        ann.vouchers().await.iter().map(|v| (&v.code, v.points)).collect::<Vec<_>>(),
        [(&voucher.code, 600)]
    );
    assert_eq!(ann.ledger().await.len(), 4);
}

#[tokio::test]
async fn rejoining_in_time_restores_everything() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 600).await;
    let before = ann.balance().await;

    let left = ann.leave("Moving away").await.unwrap();
    assert_eq!((left.state(), left.leave_reason.as_str()), (MemberState::Leaving, "Moving away"));
    assert_eq!(
        left.grace_ends_at.unwrap().seconds - left.left_at.unwrap().seconds,
        30 * 24 * 3_600
    );
    assert_eq!(ann.leave("Really").await.unwrap(), left, "leaving again extends nothing");
    assert_refused(ann.earn("away", "10").await, Code::FailedPrecondition, "MEMBER_LEAVING");
    assert_refused(ann.spend("away", 10).await, Code::FailedPrecondition, "MEMBER_LEAVING");
    assert_refused(ann.enroll().await, Code::FailedPrecondition, "MEMBER_LEAVING");

    assert_eq!(ann.rejoin().await.unwrap().state(), MemberState::Active);
    assert_eq!(ann.rejoin().await.unwrap().grace_ends_at, None);
    assert_eq!(ann.balance().await, before);
    // A refused purchase frees its id, and a refused spend keeps it.
    assert_eq!(ann.earn("away", "20").await.unwrap().points_earned, 20);
    assert_refused(ann.spend("away", 10).await, Code::FailedPrecondition, "MEMBER_LEAVING");
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "tier_upgrade", "left", "rejoined"]);
}

#[tokio::test]
async fn an_expired_member_enrols_from_zero_and_an_old_purchase_earns_nothing() {
    let mesh = Mesh::start("").await;
    mesh.change_rules(json!({ "grace_period": "1s" })).await;
    let ann = mesh.enrolled("ann", 600).await;

    ann.leave("").await.unwrap();
    eventually(async || ann.status().await.state(), |state| *state == MemberState::Expired).await;
    let forfeit = ann.ledger().await.pop().unwrap();
    assert_eq!(
        (forfeit.kind(), forfeit.points, forfeit.points_after),
        (TransactionKind::Forfeit, -600, 0)
    );
    assert_refused(ann.rejoin().await, Code::FailedPrecondition, "MEMBER_EXPIRED");
    assert_refused(ann.earn("late", "5").await, Code::FailedPrecondition, "MEMBER_EXPIRED");

    let fresh = ann.enroll().await.unwrap();
    assert_eq!((fresh.points, fresh.lifetime_points, fresh.tier.as_str()), (0, 0, "Basic"));
    ann.earn("opening", "600").await.unwrap();
    assert_eq!(ann.balance().await, fresh);
    assert_eq!(ann.ledger().await.len(), 2);
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "tier_upgrade", "left", "expired", "welcome"]);
}

#[tokio::test]
async fn a_rejoin_in_time_holds_through_an_outage_that_outlasts_the_grace_period() {
    let mesh = Mesh::start("").await;
    mesh.change_rules(json!({ "grace_period": "3s" })).await;
    let ann = mesh.enrolled("ann", 500).await;
    let grace_ends_at = ann.leave("").await.unwrap().grace_ends_at.unwrap();
    mesh.signal("temporal", Signal::SIGSTOP);

    let rejoin = mesh.http("POST", "/api/members/ann/rejoin").header("grpc-timeout", "1S");
    assert_eq!(rejoin.send().await.unwrap().status(), 503);
    // The update that is on its way is lost, so the timer reaches the workflow first.
    mesh.signal("loyalty", Signal::SIGKILL);
    let now = async || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    eventually(now, |now| *now > grace_ends_at.seconds).await;
    mesh.signal("temporal", Signal::SIGKILL);

    mesh.until_healthy().await;
    eventually(async || ann.status().await.state(), |state| *state != MemberState::Leaving).await;
    assert_eq!(ann.earn("after", "1").await.unwrap().balance.unwrap().points, 501);
}

#[tokio::test]
async fn the_forfeit_waits_for_an_open_spend() {
    let mesh = Mesh::start("").await;
    mesh.change_rules(json!({ "grace_period": "1s" })).await;
    let ann = mesh.enrolled("ann", 300).await;
    mesh.set("redemption", "off").await;
    let spend = ann.begin_spend("gift", 100).await;

    ann.leave("").await.unwrap();
    eventually(async || ann.status().await.state(), |state| *state == MemberState::Expired).await;
    assert_eq!(ann.points().await, (200, 100));
    assert_refused(ann.enroll().await, Code::FailedPrecondition, "FORFEIT_PENDING");

    mesh.set("redemption", "on").await;
    assert_eq!(spend.await.unwrap().unwrap().state(), RedemptionState::Completed);
    assert_eq!(
        ann.ledger().await.iter().map(|entry| entry.points).collect::<Vec<_>>(),
        [300, -100, -200]
    );
    assert_eq!(ann.enroll().await.unwrap().points, 0);
}

#[tokio::test]
async fn a_watch_shows_the_member_now_and_then_every_entry() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100).await;
    let request = WatchMemberRequest { customer_id: "ann".into() };
    let mut watch = mesh.loyalty().watch_member(request).await.unwrap().into_inner();
    let first = watch.message().await.unwrap().unwrap();
    assert_eq!((first.balance.unwrap().points, first.transactions.len()), (100, 0));

    ann.earn("a", "5").await.unwrap();
    ann.spend("b", 30).await.unwrap();
    ann.leave("").await.unwrap();
    let mut changes = Vec::new();
    while {
        let message = watch.message().await.unwrap().unwrap();
        changes.extend(message.transactions.iter().map(|entry| entry.points));
        message.status.unwrap().state() != MemberState::Leaving
    } {}
    assert_eq!(changes, [5, -30]);

    assert!(mesh.cli(&["restart", "loyalty"]).await.status.success());
    assert_refused(watch.message().await, Code::Unavailable, "SERVICE_UNAVAILABLE");
}
