//! Awards and the approval threshold.

use serde_json::json;

use super::trigger;
use crate::{
    harness::{Mesh, eventually},
    points::get_midday_time_zone,
};

#[tokio::test]
async fn an_award_that_takes_the_daily_total_above_the_threshold_waits_for_approval() {
    let mesh = Mesh::start("").await;
    mesh.change_rules(json!({ "time_zone": get_midday_time_zone() })).await;
    let ann = mesh.enrolled("ann", 0).await;
    let award = json!(["award_points", { "points": 600 }]);
    let nodes = json!({ "t": trigger("USER_REGISTERED"), "a": award, "b": award });
    mesh.activate("bonus", nodes, "t>a a.awarded>b").await;
    mesh.publish("ann", "1", "USER_REGISTERED", json!({})).await;
    let list_pending = async || mesh.listed("adjustments/pending", "adjustments").await;
    eventually(list_pending, |adjustments| adjustments.len() == 1).await;
    assert_eq!(ann.points().await, (600, 0));
}
