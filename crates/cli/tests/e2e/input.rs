//! Bad input names its field and changes nothing, and odd input stays text.

use prost_types::Timestamp;
use proto::loyalty::{self as pb, spend_points_request::Price};
use tonic::Code;

use crate::harness::{Mesh, assert_invalid, assert_refused, purchase};

#[tokio::test]
async fn bad_input_names_its_field_and_changes_nothing() {
    let mesh = Mesh::start("").await;
    let (ann, nobody) = (mesh.enrolled("ann", 100).await, mesh.member("nobody"));
    mesh.until_delivered().await;
    let data = || {
        mesh.redis::<Vec<String>>(&["KEYS", "*"])
            .into_iter()
            .filter(|key| !key.starts_with("chaos:{all}:traffic"))
            .map(|key| (mesh.redis::<Vec<u8>>(&["DUMP", &key]), key))
    };
    let before: std::collections::BTreeSet<_> = data().collect();

    for amount in [
        "",
        "-5",
        "0",
        "0.00",
        "ten",
        "1,50",
        "1e3",
        "NaN",
        "1.005",
        "1000000001",
        &"9".repeat(100_000),
    ] {
        assert_invalid(ann.earn("order", amount).await, "amount");
    }
    for points in [0, -5, i64::MIN, i64::MAX] {
        assert_invalid(ann.spend("gift", points).await, "points");
    }
    for id in ["", " ", &"x".repeat(129), &"é".repeat(65), "two\nlines", "nul\0"] {
        assert_invalid(ann.earn(id, "1").await, "purchase_id");
        assert_invalid(ann.get_purchase(id).await, "purchase_id");
        assert_invalid(ann.spend(id, 1).await, "redemption_id");
        assert_invalid(mesh.member(id).enroll().await, "customer_id");
        assert_invalid(mesh.member(id).earn("order", "1").await, "customer_id");
        assert_invalid(mesh.member(id).try_balance().await, "customer_id");
    }
    for seconds in [-1, 32_000_000_000, i64::MAX] {
        let request = pb::EarnPointsRequest {
            occurred_at: Some(Timestamp { seconds, nanos: 0 }),
            ..purchase("ann", "order", "1")
        };
        assert_invalid(mesh.loyalty().earn_points(request).await, "occurred_at");
    }
    assert_invalid(ann.leave(&"x".repeat(513)).await, "reason");
    assert_invalid(mesh.record(vec![]).await, "purchases");
    assert_invalid(mesh.record(vec![purchase("ann", "order", "1"); 1_001]).await, "purchases");

    let priced = async |price| {
        mesh.loyalty()
            .spend_points(pb::SpendPointsRequest { price, ..ann.spend_request("gift", 1) })
            .await
    };
    assert_invalid(priced(None).await, "points");
    assert_refused(
        priced(Some(Price::RewardId("mug".into()))).await,
        Code::NotFound,
        "REWARD_NOT_FOUND",
    );
    let page = async |id: &str, page_size, token: &str| {
        let request = pb::ListTransactionsRequest {
            customer_id: id.into(),
            page_size,
            page_token: token.into(),
            include_erased: false,
        };
        mesh.loyalty().list_transactions(request).await
    };
    assert_invalid(page("ann", -1, "").await, "page_size");
    assert_invalid(page("ann", 0, "garbage").await, "page_token");

    let unknown = [
        assert_refused(nobody.enroll().await, Code::NotFound, "CUSTOMER_NOT_FOUND"),
        assert_refused(nobody.earn("order", "1").await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(nobody.spend("gift", 1).await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(nobody.leave("").await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(nobody.rejoin().await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(nobody.try_balance().await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(nobody.get_purchase("order").await, Code::NotFound, "MEMBER_NOT_FOUND"),
        assert_refused(page("nobody", 0, "").await, Code::NotFound, "MEMBER_NOT_FOUND"),
    ];
    assert!(unknown.iter().all(|status| status.message().starts_with("customer_id")));
    assert_refused(ann.get_purchase("order").await, Code::NotFound, "PURCHASE_NOT_FOUND");
    assert_refused(ann.get_redemption("gift").await, Code::NotFound, "REDEMPTION_NOT_FOUND");

    assert!(data().collect::<std::collections::BTreeSet<_>>() == before, "Redis has changed");
    assert!(mesh.workflow(&["describe", "-w", "loyalty-customer-nobody"]).await.is_err());
}

#[tokio::test]
async fn any_printable_text_works_as_an_id_by_grpc_and_by_rest() {
    let mesh = Mesh::start("").await;
    let ids = [
        "a/b c?d#e%2F&f=+",
        "{p1}:*",
        "\"quoted\" \\ 'x'",
        "refused earn:x",
        "订单 №7 🎁",
        "order:find",
        &"x".repeat(128),
    ];
    for (number, id) in ids.into_iter().enumerate() {
        mesh.create(id, "", &format!("{number}@example.com"), "").await.unwrap();
        let member = mesh.member(id);
        member.enroll().await.unwrap();
        member.earn(id, "30").await.unwrap();
        member.spend(id, 10).await.unwrap();

        let escaped: String = id.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let (status, reply) =
            mesh.rest("GET", &format!("/api/members/{escaped}/purchases/{escaped}"), "").await;
        assert_eq!((status, reply["purchase"]["purchaseId"].as_str()), (200, Some(id)), "{reply}");
    }
    for member in ids.map(|id| mesh.member(id)) {
        assert_eq!(mesh.mailed(&member).await, ["welcome", "spend_completed"]);
        assert_eq!(
            (member.points().await, &member.vouchers().await[0].redemption_id),
            ((20, 0), &member.id)
        );
    }
}
