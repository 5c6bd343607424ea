//! The spend saga, while the redemption service is broken in each way.

use std::time::Duration;

use futures::future::join_all;
use proto::{
    chaos::SetStateRequest,
    loyalty::{Redemption, RedemptionState, TransactionKind},
    redemption::{self as pb, redemption_service_client::RedemptionServiceClient},
};
use tonic::Code;

use crate::harness::{Member, Mesh, assert_refused};

const QUICK: &str = "
temporal.retry.spend = { attempt_timeout = '1500ms', first_backoff = '400ms' }
temporal.retry.until_heard = { attempt_timeout = '2s', max_backoff = '200ms' }
";

/// For a member who had 500 points, and has spent 100 in vain.
async fn assert_compensated(mesh: &Mesh, member: &Member, spend: Redemption, reason: &str) {
    assert_eq!((spend.state(), &spend.voucher), (RedemptionState::Compensated, &None));
    assert_eq!(spend.refusal.as_ref().unwrap().reason, reason);
    let ledger = member.ledger().await;
    let taken = ledger.iter().find(|entry| entry.kind() == TransactionKind::Spend).unwrap();
    assert_eq!(taken.redemption.as_ref(), Some(&spend));

    mesh.set("redemption", "on").await;
    assert_eq!(member.spend("gift", 100).await.unwrap(), spend, "its id stays used");
    assert_eq!(mesh.mailed(member).await, ["welcome", "tier_upgrade", "spend_failed"]);
    assert_eq!(member.vouchers().await, []);
}

#[tokio::test]
async fn off_holds_the_points_through_five_attempts_and_then_returns_them() {
    let mesh = Mesh::start(QUICK).await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "off").await;

    let spend = ann.begin_spend("gift", 100).await;
    let reserve = mesh.pending("loyalty-customer-ann", "reserveReward", 2).await;
    assert_eq!(reserve["lastFailure"]["message"], "Unavailable: chaos: redemption is off");
    assert_eq!(reserve["maximumAttempts"], 5);
    assert_eq!(ann.points().await, (400, 100));

    let spend = spend.await.unwrap().unwrap();
    assert_eq!((ann.points().await, mesh.count_reserve_attempts("ann").await), ((500, 0), 5));
    assert_compensated(&mesh, &ann, spend, "REDEMPTION_UNAVAILABLE").await;
}

#[tokio::test]
async fn a_spend_answers_pending_before_the_deadline_and_completes_when_turned_on() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "off").await;

    let pending = ann.spend_within("gift", 100, Duration::from_millis(2_500)).await.unwrap();
    assert_eq!(pending.state(), RedemptionState::Pending);
    assert_eq!(ann.get_redemption("gift").await.unwrap(), pending);

    mesh.set("redemption", "on").await;
    let spend = ann.spend("gift", 100).await.unwrap();
    assert_eq!((spend.state(), ann.points().await), (RedemptionState::Completed, (400, 0)));
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "tier_upgrade", "spend_completed"]);
    assert_eq!(ann.vouchers().await[0].code, spend.voucher.unwrap().code);
}

#[tokio::test]
async fn error_is_compensated_after_one_attempt() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "error").await;

    let spend = ann.spend("gift", 100).await.unwrap();
    assert_eq!((ann.points().await, mesh.count_reserve_attempts("ann").await), ((500, 0), 1));
    // The Cancel is refused too, and must be sent again all the same.
    mesh.pending("loyalty-delivery-rewards", "cancelRewards", 2).await;
    assert_compensated(&mesh, &ann, spend, "REDEMPTION_REFUSED").await;
}

#[tokio::test]
async fn slow_is_compensated_after_five_timeouts_and_the_member_earns_meanwhile() {
    let mesh = Mesh::start(QUICK).await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "slow").await;

    let spend = ann.begin_spend("gift", 100).await;
    let meanwhile = ann.earn("meanwhile", "25").await.unwrap().balance.unwrap();
    assert_eq!((meanwhile.points, meanwhile.held_points), (425, 100));

    let spend = spend.await.unwrap().unwrap();
    assert_eq!((ann.points().await, mesh.count_reserve_attempts("ann").await), ((525, 0), 5));
    assert_compensated(&mesh, &ann, spend, "REDEMPTION_UNAVAILABLE").await;
}

#[tokio::test]
async fn lost_replies_leave_the_points_or_the_voucher_and_never_both_or_neither() {
    let mesh = Mesh::start("temporal.retry.spend.max_backoff = '50ms'\ntemporal.retry.until_heard.max_backoff = '50ms'").await;
    let ann = mesh.enrolled("ann", 500).await;

    // Every reply is lost, though the voucher has been reserved.
    mesh.set("redemption", "lost_reply").await;
    let spend = ann.spend("gift", 100).await.unwrap();
    let stored: Vec<String> = mesh.redis(&["KEYS", "redemption:*:member:ann"]);
    assert_eq!((stored.len(), ann.points().await), (1, (500, 0)));
    assert_compensated(&mesh, &ann, spend, "REDEMPTION_UNAVAILABLE").await;

    // Nine in ten are lost, so that about half of the spends get through in six tries.
    let mostly = SetStateRequest {
        service: "redemption".into(),
        state: "lost_reply".into(),
        percent: Some(90),
    };
    mesh.chaos().set_state(mostly).await.unwrap();
    let spends =
        join_all((0..50).map(async |n| ann.spend(&n.to_string(), 10).await.unwrap())).await;
    mesh.set("redemption", "on").await;
    mesh.until_delivered().await;

    let mut promised: Vec<_> =
        spends.into_iter().filter_map(|spend| Some(spend.voucher?.code)).collect();
    let mut usable: Vec<_> = ann.vouchers().await.into_iter().map(|voucher| voucher.code).collect();
    promised.sort();
    usable.sort();
    assert_eq!(usable, promised);
    assert!((1..50).contains(&usable.len()), "both outcomes should occur");
    assert_eq!(ann.points().await, (500 - 10 * usable.len() as i64, 0));
    ann.ledger().await;
}

#[tokio::test]
async fn an_open_spend_is_resumed_by_the_next_run() {
    let mesh = Mesh::start("loyalty.history_events = 20").await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "slow").await;
    let spend = ann.begin_spend("gift", 100).await;

    for number in 0..25 {
        ann.earn(&number.to_string(), "1").await.unwrap();
    }
    mesh.until_runs("loyalty-customer-ann", 2).await;
    mesh.pending("loyalty-customer-ann", "reserveReward", 1).await;
    assert_eq!(ann.points().await, (425, 100));

    mesh.set("redemption", "on").await;
    assert_eq!(spend.await.unwrap().unwrap().state(), RedemptionState::Completed);
    assert_eq!(ann.points().await, (425, 0));
}

#[tokio::test]
async fn continuing_as_new_gives_a_spend_neither_more_attempts_nor_less_time() {
    let mesh = Mesh::start("loyalty.history_events = 20").await;
    let ann = mesh.enrolled("ann", 500).await;
    mesh.set("redemption", "off").await;
    let (began, spend) = (std::time::Instant::now(), ann.begin_spend("gift", 100).await);
    for number in (0..).take_while(|_| !spend.is_finished()) {
        ann.earn(&number.to_string(), "0.01").await.unwrap();
    }

    assert_eq!(spend.await.unwrap().unwrap().state(), RedemptionState::Compensated);
    mesh.until_runs("loyalty-customer-ann", 2).await;
    let counter: Vec<String> = mesh.redis(&["KEYS", "loyalty:*:attempts:*"]);
    // One that a run scheduled as it ended may be counted after the next run has looked.
    assert!((5..=7).contains(&mesh.redis::<u32>(&["LLEN", &counter[0]])));
    assert!(
        began.elapsed() > Duration::from_secs(4),
        "the backoffs come to 15 s, or 5 s if some overlap"
    );
}

#[tokio::test]
async fn a_reservation_is_usable_only_once_confirmed_and_a_cancelled_id_stays_cancelled() {
    let mesh = Mesh::start("").await;
    let redemption = || RedemptionServiceClient::new(mesh.inside("loyalty", "redemption"));
    let key = |id: &str| pb::RedemptionKey { customer_id: "ann".into(), redemption_id: id.into() };
    let reserve = async |id: &str, points| {
        let (customer_id, value, currency) = ("ann".into(), "1.00".into(), "USD".into());
        let request = pb::ReserveRequest {
            customer_id,
            redemption_id: id.into(),
            points,
            value,
            currency,
            ..Default::default()
        };
        redemption().reserve(request).await.map(|reply| reply.into_inner().voucher.unwrap())
    };
    let cancel = async |id| {
        redemption()
            .cancel(pb::CancelRequest { redemptions: vec![key(id)] })
            .await
            .unwrap()
            .into_inner()
            .conflicts
    };
    let confirm = async |vouchers| {
        redemption().confirm(pb::ConfirmRequest { vouchers }).await.unwrap().into_inner().conflicts
    };

    assert_eq!(cancel("overtaken").await, []);
    assert_refused(
        reserve("overtaken", 100).await,
        Code::FailedPrecondition,
        "REDEMPTION_CANCELLED",
    );

    let (kept, dropped) =
        (reserve("kept", 100).await.unwrap(), reserve("dropped", 100).await.unwrap());
    assert_eq!(reserve("kept", 100).await.unwrap(), kept);
    assert_refused(reserve("kept", 101).await, Code::AlreadyExists, "ID_CONFLICT");
    assert_eq!(mesh.member("ann").vouchers().await, []);

    assert_eq!(cancel("dropped").await, []);
    assert_eq!(confirm(vec![kept.clone(), dropped, kept.clone()]).await, [key("dropped")]);
    assert_eq!(cancel("kept").await, [key("kept")]);
    assert_eq!(
        mesh.member("ann").vouchers().await,
        [pb::Voucher { state: pb::VoucherState::Usable.into(), ..kept }]
    );

    let refused = mesh.enrolled("ann", 100).await.spend("overtaken", 100).await.unwrap();
    assert_eq!(refused.refusal.unwrap().reason, "REDEMPTION_REFUSED");
}
