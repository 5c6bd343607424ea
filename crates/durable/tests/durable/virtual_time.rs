//! Presets, sagas and approvals, mostly through the examples.

use std::{cell::RefCell, sync::Arc, time::Duration};

use durable::{Approval, Decision, Failure, Flow, Gate, Retry, Saga, Verdict, testing::TestFlow};
use tokio::time::sleep;

use crate::{loan::*, payment::*, upgrade::*};

const HOUR: Duration = Duration::from_secs(3_600);

#[derive(serde::Serialize, serde::Deserialize)]
struct Work;
durable::activities! { Work = "work" -> (); }

#[tokio::test(start_paused = true)]
async fn each_preset_makes_all_its_attempts_within_its_overall_limit_even_if_each_times_out() {
    let presets: [(Retry, u64, &[f64]); 7] = [
        (Retry::Financial, 300, &[2.0, 4.0, 8.0, 16.0]),
        (Retry::Notification, 120, &[5.0, 5.0]),
        (Retry::InternalService, 60, &[0.5, 1.0, 2.0, 4.0, 8.0, 10.0, 10.0, 10.0, 10.0]),
        (Retry::LongRunning, 24 * 3_600, &[10.0, 20.0]),
        (Retry::Interactive, 30, &[0.25, 0.5, 1.0]),
        (Retry::Spend, 95, &[1.0, 2.0, 4.0, 8.0]),
        (Retry::SingleAttempt, 5, &[]),
    ];
    for (preset, overall_seconds, backoffs) in presets {
        let flow = TestFlow::new(());
        let outcome = flow.hangs::<Work>().call(Work, preset).await;

        let is_timeout = |message: &str| message.contains("timed out after");
        assert!(
            matches!(&outcome, Err(Failure::Retryable(it)) if is_timeout(it)),
            "{preset:?}: {outcome:?}"
        );
        assert!(flow.elapsed() < Duration::from_secs(overall_seconds), "{preset:?}");
        let attempts = flow.attempts::<Work>();
        let waits = attempts
            .windows(2)
            .map(|pair| (pair[1].at - pair[0].at - pair[0].attempt.timeout).as_secs_f64());
        assert_eq!(waits.collect::<Vec<_>>(), backoffs, "{preset:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_retried_only_until_heard() {
    let refusals = || std::iter::repeat_n(Err(Failure::business("NO", "no")), 500).chain([Ok(())]);
    for (preset, attempts) in [(Retry::Financial, 1), (Retry::UntilHeard, 501)] {
        let flow = TestFlow::new(());
        let _ = flow.answers::<Work>(refusals()).call(Work, preset).await;
        assert_eq!(flow.attempts::<Work>().len(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_payment_moves_the_money_once_or_not_at_all() {
    let reversed = ["debit", "credit", "reverse", "reverse"];
    for (to, lost_replies, calls, moved) in [
        ("bob", 0, &reversed[..2], 500),
        ("bob", 4, &reversed[..2], 500),
        ("bob", 5, &reversed, 0),
        ("closed", 0, &reversed, 0),
    ] {
        let (flow, bank) = (TestFlow::new(()), Bank::losing(lost_replies));
        flow.handles::<Debit>(&bank).handles::<Credit>(&bank).handles::<Reverse>(&bank);

        let paid = pay(&flow, Payment { from: "ann".into(), to: to.into(), cents: 500 }).await;
        assert_eq!((paid.is_ok(), flow.calls()), (moved > 0, calls.to_vec()));
        assert_eq!((bank.balance("ann"), bank.balance("bob")), (10_000 - moved, 10_000 + moved));
    }
}

fn loan_flow(lender: Lender) -> TestFlow<Loan> {
    let (flow, lender) = (TestFlow::new(Loan::default()), &Arc::new(lender));
    flow.handles::<ReserveFunds>(lender)
        .handles::<ReleaseFunds>(lender)
        .handles::<CheckFraud>(lender);
    flow.handles::<PayOut>(lender).handles::<RecallPayout>(lender).handles::<TellBorrower>(lender);
    flow.handles::<ScheduleRepayments>(lender).handles::<DropRepayments>(lender);
    flow
}

fn decide(flow: &TestFlow<Loan>, request: &str, approver: &str, approved: bool) {
    let decision =
        Decision { request: request.into(), approver: approver.into(), approved, at: flow.now() };
    flow.write(|loan| AsMut::<Gate>::as_mut(loan).record(decision));
}

async fn apply(flow: &TestFlow<Loan>) -> Result<(), Failure> {
    disburse(flow, Application { id: "loan".into(), officer: "olu".into() }).await
}

#[tokio::test(start_paused = true)]
async fn failing_each_step_of_a_loan_in_turn_undoes_it_back_to_the_pivot_last_in_first_out() {
    let steps = ["reserveFunds", "checkFraud", "payOut", "scheduleRepayments", "tellBorrower"];
    let undone: [&[&str]; 4] = [
        &["releaseFunds"],
        &["releaseFunds"],
        &["recallPayout", "releaseFunds"],
        &["dropRepayments"],
    ];
    for (index, step) in steps.into_iter().enumerate().take(undone.len()) {
        let flow = loan_flow(Lender { flaky: step, ..Lender::default() });
        decide(&flow, "loan", "mia", true);
        assert_eq!((apply(&flow).await, flow.calls()), (Ok(()), steps.to_vec()));

        let flow = loan_flow(Lender { refused: step, ..Lender::default() });
        decide(&flow, "loan", "mia", true);
        let failure = apply(&flow).await.unwrap_err();
        assert_eq!(flow.calls(), [&steps[..=index], undone[index]].concat());
        match failure {
            Failure::Compensation { saga, step: at, .. } => {
                assert_eq!((&*saga, &*at, index > 2), ("loan", step, true))
            }
            failure => assert!(index <= 2 && matches!(failure, Failure::Business { .. })),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_compensation_that_fails_is_retried_and_reported_and_the_others_still_run() {
    let flow = loan_flow(Lender { refused: "payOut", ..Lender::default() });
    flow.answers::<RecallPayout>([Err(Failure::retryable("the line is down"))]);
    decide(&flow, "loan", "mia", true);

    let Err(Failure::Compensation { saga, step, message }) = apply(&flow).await else { panic!() };
    assert_eq!((&*saga, &*step), ("loan", "payOut"));
    assert!(
        message.contains("the line is down") && message.contains("payOut was refused"),
        "{message}"
    );
    assert_eq!(
        (flow.attempts::<RecallPayout>().len(), flow.calls().pop()),
        (5, Some("releaseFunds"))
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_right_person_on_the_right_request_in_time_decides_a_loan() {
    let cases = [
        ("loan", "mia", true, 47, None),
        ("loan", "mia", false, 1, Some("REJECTED")),
        ("other", "mia", true, 1, Some("NOT_APPROVED")),
        ("loan", "olu", true, 1, Some("NOT_APPROVED")),
        ("loan", "mia", true, 48, Some("NOT_APPROVED")),
    ];
    for (request, approver, approved, hours, refusal) in cases {
        let flow = loan_flow(Lender::default());
        // The decision goes first, as a signal does when it meets a timer.
        let ((), outcome) = tokio::join!(biased; async { sleep(HOUR * hours).await; decide(&flow, request, approver, approved) }, apply(&flow));
        let code = outcome.err().map(|failure| {
            if let Failure::Business { code, .. } = failure { code } else { panic!() }
        });
        assert_eq!(code.as_deref(), refusal);
        assert_eq!(flow.calls().contains(&"releaseFunds"), refusal.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_loan_from_before_the_fraud_check_goes_on_without_it() {
    let flow = loan_flow(Lender::default());
    decide(flow.predates(FRAUD_CHECK), "loan", "mia", true);
    apply(&flow).await.unwrap();
    assert_eq!(flow.calls()[..2], ["reserveFunds", "payOut"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_interrupts_a_wait_at_once_but_lets_a_running_attempt_end() {
    let cancel_after = async |flow: &TestFlow<Loan>, wait| {
        sleep(wait).await;
        flow.cancel();
    };
    let flow = loan_flow(Lender::default());
    assert_eq!(tokio::join!(apply(&flow), cancel_after(&flow, HOUR)).0, Err(Failure::Cancelled));
    assert_eq!(
        (flow.calls(), flow.elapsed()),
        (vec!["reserveFunds", "checkFraud", "releaseFunds"], HOUR)
    );

    let flow = loan_flow(Lender::default());
    flow.hangs::<ReserveFunds>();
    assert_eq!(
        tokio::join!(apply(&flow), cancel_after(&flow, Duration::from_secs(1))).0,
        Err(Failure::Cancelled)
    );
    assert_eq!(flow.attempts::<ReserveFunds>().len(), 1);
    assert_eq!(flow.attempts::<ReleaseFunds>()[0].at, Duration::from_secs(50));

    let flow = TestFlow::new(());
    flow.cancel();
    let begun =
        Saga::run(&flow, "late", async |saga| saga.step(Work, Work, Retry::Financial).await).await;
    assert_eq!((begun, flow.calls()), (Err(Failure::Cancelled), vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_undoes_an_inner_saga_first_and_stops_short_of_the_pivot() {
    let flow = loan_flow(Lender::default());
    flow.answers::<Work>([Ok(())]);
    let nested = Saga::run(&flow, "outer", async |saga| {
        saga.step(Work, Work, Retry::Financial).await?;
        apply(&flow).await
    });
    assert_eq!(
        tokio::join!(nested, async {
            sleep(HOUR).await;
            flow.cancel()
        })
        .0,
        Err(Failure::Cancelled)
    );
    assert_eq!(flow.calls(), ["work", "reserveFunds", "checkFraud", "releaseFunds", "work"]);

    let flow = loan_flow(Lender::default());
    flow.on::<PayOut>(async |_, _| {
        sleep(Duration::from_secs(2)).await;
        Ok(())
    });
    decide(&flow, "loan", "mia", true);
    assert_eq!(
        tokio::join!(apply(&flow), async {
            sleep(Duration::from_secs(1)).await;
            flow.cancel()
        })
        .0,
        Err(Failure::Cancelled)
    );
    assert_eq!(flow.calls()[2..], ["payOut", "recallPayout", "releaseFunds"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_approvers_early_decision_outlasts_the_first_approval() {
    let flow = TestFlow::new(Loan::default());
    decide(&flow, "loan", "director", false);
    decide(&flow, "loan", "manager", true);
    let ask = async |who| {
        Approval { request: "loan", timeout: HOUR, approver: &|approver| approver == who }
            .wait(&flow)
            .await
    };

    assert_eq!(ask("manager").await, Verdict::Approved { by: "manager".into() });
    assert_eq!(ask("director").await, Verdict::Rejected { by: "director".into() });
    assert_eq!(ask("manager").await, Verdict::TimedOut);
}

/// The next link of a chain, which notes what it is given.
#[derive(Default)]
struct Spy(RefCell<Vec<String>>);

impl Link<(Offer, String)> for Spy {
    async fn handle(&self, _: &impl Flow, (_, text): (Offer, String)) -> Result<(), Failure> {
        self.0.borrow_mut().push(text);
        Ok(())
    }
}

fn offer() -> Offer {
    Offer { reservation: "R-1".into(), room_code: "SEA".into() }
}

#[tokio::test(start_paused = true)]
async fn fetching_hands_on_the_room_name_and_nothing_if_there_is_none() {
    let (flow, link) = (TestFlow::new(()), FetchRoomName(Spy::default()));
    flow.answers::<GetRoomName>([
        Err(Failure::retryable("busy")),
        Ok("Loft".into()),
        Err(Failure::business("NO", "no")),
    ]);

    assert!(
        link.handle(&flow, offer()).await.is_ok() && link.handle(&flow, offer()).await.is_err()
    );
    assert_eq!(*link.0.0.borrow(), ["Loft"]);
    assert_eq!(flow.attempts::<GetRoomName>()[1].at, Duration::from_millis(500));
}

#[tokio::test]
async fn composing_names_the_room() {
    let link = Compose(Spy::default());
    link.handle(&TestFlow::new(()), (offer(), "Loft".into())).await.unwrap();
    assert_eq!(*link.0.0.borrow(), ["The Loft is free for your stay. Upgrade here:"]);
}

#[tokio::test(start_paused = true)]
async fn sending_adds_the_link_and_revokes_it_after_three_failures() {
    let flow = TestFlow::new(());
    flow.answers::<CreateLink>([Ok("link".into())]).answers::<RevokeLink>([Ok(())]);
    flow.answers::<SendMessage>([Ok(()), Err(Failure::retryable("down"))]);

    for succeeds in [true, false] {
        assert_eq!(SendWithLink.handle(&flow, (offer(), "Go:".into())).await.is_ok(), succeeds);
    }
    assert_eq!(flow.attempts::<SendMessage>()[0].input["text"], "Go: link");
    assert_eq!(flow.attempts::<SendMessage>().len(), 1 + 3);
    assert_eq!(
        flow.calls(),
        ["createLink", "sendMessage", "createLink", "sendMessage", "revokeLink"]
    );
}
