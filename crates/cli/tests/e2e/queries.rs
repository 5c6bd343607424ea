//! Queries on a member's workflow while that member spends.

use std::fs;

use futures::future::join_all;
use proto::{
    chaos::SetStateRequest,
    loyalty::{InspectMemberRequest, RedemptionState},
};

use crate::harness::{DEFAULT_TEMPORAL_FLAG, Mesh};

const SPEND_COUNT: i64 = 15;
const CONCURRENT_QUERY_COUNT: usize = 3;

/// Runs on Temporal's default settings, so that every test run covers those too.
#[tokio::test]
async fn queries_during_slow_spends_neither_freeze_the_member_nor_meet_a_local_activity() {
    let config = "chaos.slow_delay = '400ms'\nloyalty.history_events = 60";
    let mesh = Mesh::start_with(config, &[DEFAULT_TEMPORAL_FLAG]).await;
    let ann = mesh.enrolled("ann", 1_000).await;
    let fault =
        SetStateRequest { service: "redemption".into(), state: "slow".into(), percent: Some(50) };
    mesh.chaos().set_state(fault).await.unwrap();

    let mut answered_query_counts = [0; CONCURRENT_QUERY_COUNT];
    let queries = join_all(answered_query_counts.iter_mut().map(async |answered_count| {
        loop {
            let request = InspectMemberRequest { customer_id: "ann".into() };
            // A query can fail while the workflow continues as new.
            if let Ok(inspected) = mesh.loyalty().inspect_member(request).await {
                assert_eq!(inspected.get_ref().frozen, "");
                *answered_count += 1;
            }
        }
    }));
    let writes = async {
        for index in 0..SPEND_COUNT {
            let spend = ann.spend(&index.to_string(), 10).await.unwrap();
            assert_eq!(spend.state(), RedemptionState::Completed);
            ann.earn(&index.to_string(), "1").await.unwrap();
        }
    };
    tokio::select! {
        _ = queries => unreachable!(),
        () = writes => {}
    }

    assert!(answered_query_counts.iter().sum::<i64>() >= SPEND_COUNT);
    assert_eq!(ann.points().await, (1_000 - 9 * SPEND_COUNT, 0));
    mesh.set("redemption", "on").await;
    mesh.until_delivered().await;
    assert!(mesh.cli(&["audit"]).await.status.success());
    let log = fs::read_to_string(mesh.data_dir().join("logs/loyalty.log")).unwrap().to_lowercase();
    assert!(!log.contains("nondeterminism") && !log.contains("panicked"), "{log}");

    let histories = mesh.all_histories().await;
    for activity in ["reserveReward", "confirmRewards", "findCustomers"] {
        assert!(histories.contains(activity), "{activity}");
    }
    assert!(!histories.contains("core_local_activity"));
}
