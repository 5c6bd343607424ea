//! Each example's happy, retry and compensation paths, on a real server.

use std::sync::Arc;

use durable::{Decision, Error, Failure, Worker};

use crate::{
    loan::{self, Application, Lender, Loan},
    payment::{self, Bank, Payment, PaymentWorkflow},
    server::Temporal,
    upgrade::{self, Messaging, Offer, UpgradeWorkflow},
};

fn failure(outcome: Result<(), Error>) -> Option<Failure> {
    outcome
        .err()
        .map(|error| if let Error::Failed(failure) = error { failure } else { panic!("{error}") })
}

#[tokio::test]
async fn a_payment_is_made_once_or_reversed() {
    let Temporal { engine, .. } = &Temporal::start().await;
    let closed = Some(Failure::business("ACCOUNT_CLOSED", "the account is closed"));
    for (to, lost_replies, expected, moved) in
        [("bob", 0, None, 500), ("bob", 1, None, 500), ("closed", 0, closed, 0)]
    {
        let bank = Bank::losing(lost_replies);
        let worker = Worker::start(engine, payment::register(&bank));
        let payment = Payment { from: "ann".into(), to: to.into(), cents: 500 };

        // The second call gets the outcome of the first.
        for _ in 0..2 {
            let outcome = engine
                .run(PaymentWorkflow::run, &format!("{to}-{lost_replies}"), payment.clone())
                .await;
            assert_eq!(failure(outcome), expected);
        }
        assert_eq!((bank.balance("ann"), bank.balance("bob")), (10_000 - moved, 10_000 + moved));
        worker.drain().await;
    }
}

#[tokio::test]
async fn a_payment_that_is_reset_after_its_debit_still_reverses_that_debit() {
    let temporal = Temporal::start().await;
    let bank = Bank::losing(0);
    let _worker = Worker::start(&temporal.engine, payment::register(&bank));
    let payment = Payment { from: "ann".into(), to: "closed".into(), cents: 500 };
    let reversals = async || {
        temporal.engine.run(PaymentWorkflow::run, "payment", payment.clone()).await.unwrap_err();
        let history: serde_json::Value =
            serde_json::from_str(&temporal.history("payment").await).unwrap();
        let scheduled = history["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|event| &event["activityTaskScheduledEventAttributes"]);
        let inputs = scheduled
            .filter(|activity| activity["activityType"]["name"] == "reverse")
            .map(|activity| activity["input"].clone());
        inputs.collect::<Vec<_>>()
    };

    let before = reversals().await;
    temporal.cli(&["workflow", "reset", "-w", "payment", "--event-id=10", "--reason=test"]).await;
    temporal.until_history_has("payment", "RESET_WORKFLOW").await;
    assert_eq!((before.len(), reversals().await), (2, before));
}

#[tokio::test]
async fn a_loan_is_paid_out_or_undone_or_left_for_a_person() {
    let temporal = Temporal::start().await;
    let engine = &temporal.engine;
    let run = async |lender, approved: Option<bool>| {
        let (lender, id) = (Arc::new(lender), &jiff::Timestamp::now().to_string());
        let outcome = engine
            .start(Loan::run, id, Application { id: "loan".into(), officer: "olu".into() })
            .await
            .unwrap();
        // These come before any worker has seen the workflow.
        for (request, approved) in [("other", Some(false)), ("loan", approved)] {
            if let Some(approved) = approved {
                engine
                    .signal(
                        id,
                        Loan::decide,
                        Decision {
                            request: request.into(),
                            approver: "mia".into(),
                            approved,
                            at: jiff::Timestamp::now(),
                        },
                    )
                    .await
                    .unwrap();
            }
        }
        let worker = Worker::start(engine, loan::register(&lender));
        if approved.is_none() {
            temporal.until_history_has(id, "\"172800s\"").await;
            engine.cancel(id).await.unwrap();
        }
        let outcome = failure(outcome.await);
        worker.drain().await;
        (outcome, lender.done.lock().join(" "))
    };

    let all = "reserveFunds checkFraud payOut scheduleRepayments tellBorrower".to_owned();
    assert_eq!(run(Lender::default(), Some(true)).await, (None, all.clone()));
    assert_eq!(
        run(Lender { flaky: "checkFraud", ..Lender::default() }, Some(true)).await,
        (None, all)
    );

    let undone = "reserveFunds checkFraud releaseFunds".to_owned();
    assert_eq!(
        run(Lender::default(), Some(false)).await,
        (Some(Failure::business("REJECTED", "mia said no")), undone.clone())
    );
    assert_eq!(run(Lender::default(), None).await, (Some(Failure::Cancelled), undone));

    let (outcome, done) =
        run(Lender { refused: "scheduleRepayments", ..Lender::default() }, Some(true)).await;
    assert!(
        matches!(outcome, Some(Failure::Compensation { step, .. }) if step == "scheduleRepayments")
    );
    assert_eq!(done, "reserveFunds checkFraud payOut dropRepayments");
}

#[tokio::test]
async fn an_upgrade_is_offered_or_its_link_revoked() {
    let Temporal { engine, .. } = &Temporal::start().await;
    let messaging = Arc::new(Messaging::default());
    let _worker = Worker::start(engine, upgrade::register(&messaging));
    let cases = [
        (
            "R-1",
            "SEA",
            "The Sea View Suite is free for your stay. Upgrade here: https://hotel.example/upgrade/R-1",
        ),
        (
            "R-2",
            "BUSY",
            "The Garden Room is free for your stay. Upgrade here: https://hotel.example/upgrade/R-2",
        ),
        ("opted-out", "SEA", "revoked the link of opted-out"),
    ];
    for (reservation, room_code, expected) in cases {
        let offer = Offer { reservation: reservation.into(), room_code: room_code.into() };
        let outcome = failure(engine.run(UpgradeWorkflow::run, reservation, offer).await);
        assert_eq!(outcome.is_some(), reservation == "opted-out");
        assert_eq!(std::mem::take(&mut *messaging.0.lock()), [expected]);
    }
}
