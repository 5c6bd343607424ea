//! gRPC, gRPC-Web and REST on one port, and what the gateway keeps out.

use prost::Message;
use proto::{
    chaos::{DieRequest, process_service_client::ProcessServiceClient},
    customer::BatchGetCustomersRequest,
    email::{SendRequest, email_service_client::EmailServiceClient},
    loyalty::{GetBalanceRequest, GetBalanceResponse},
    redemption::{self, redemption_service_client::RedemptionServiceClient},
};
use serde_json::Value;
use stack::tools::Tool;
use tokio::process::Command;
use tonic::Code;

use crate::harness::{Mesh, assert_refused, text};

async fn grpcurl(mesh: &Mesh, arguments: &[&str]) -> String {
    let mut command = Command::new(Tool::Grpcurl.ensure().unwrap());
    let output = command
        .args(["-plaintext", &mesh.address.to_string()])
        .args(arguments)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout).to_owned()
}

#[tokio::test]
async fn grpcurl_lists_and_describes_every_public_service_even_while_one_is_down() {
    let mesh = Mesh::start_with("", &["--external=customer"]).await;
    let expected = [
        "grpc.health.v1.Health",
        "loyaltymesh.access.v1.AccessService",
        "loyaltymesh.chaos.v1.ChaosService",
        "loyaltymesh.customer.v1.CustomerService",
        "loyaltymesh.email.v1.EmailService",
        "loyaltymesh.loyalty.v1.LoyaltyService",
        "loyaltymesh.redemption.v1.RedemptionService",
        "loyaltymesh.scenario.v1.ScenarioService",
    ];
    // Often enough to be sent to each sidecar first.
    for _ in 0..10 {
        assert_eq!(grpcurl(&mesh, &["list"]).await.lines().collect::<Vec<_>>(), expected);
    }
    let described = grpcurl(&mesh, &["describe", "loyaltymesh.loyalty.v1.Balance"]).await;
    assert!(described.contains("// What can be spent now."), "{described}");
    assert!(grpcurl(&mesh, &["grpc.health.v1.Health/Check"]).await.contains("\"SERVING\""));
}

#[tokio::test]
async fn a_member_can_be_run_over_rest_and_read_over_grpc_web() {
    let mesh = Mesh::start("").await;
    let calls = [
        (
            "POST",
            "/api/customers",
            r#"{"customer_id":"ann","email":"ann@example.com"}"#,
            "/customer/id",
            "ann",
        ),
        ("PATCH", "/api/customers/ann", r#"{"name":"Ann"}"#, "/customer/name", "Ann"),
        ("PATCH", "/api/customers/ann?update_mask=name", "{}", "/customer/name", ""),
        ("GET", "/api/customers/ann", "", "/customer/email", "ann@example.com"),
        ("GET", "/api/customers?page_size=1", "", "/customers/0/id", "ann"),
        ("GET", "/api/customers:find?email=ANN@example.com", "", "/customers/0/id", "ann"),
        ("POST", "/api/members/ann/enroll", "", "/balance/points", "0"),
        (
            "POST",
            "/api/members/ann/earn",
            r#"{"purchaseId":"1","amount":"19.99"}"#,
            "/pointsEarned",
            "19",
        ),
        (
            "POST",
            "/api/members/ann/spend",
            r#"{"redemption_id":"2","points":9}"#,
            "/redemption/voucher/value",
            "0.09",
        ),
        ("GET", "/api/members/ann/balance", "", "/balance/points", "10"),
        ("GET", "/api/members/ann/transactions", "", "/transactions/1/purchase/amount", "19.99"),
        (
            "GET",
            "/api/members/ann/redemptions/2",
            "",
            "/redemption/state",
            "REDEMPTION_STATE_COMPLETED",
        ),
        ("GET", "/api/members/ann/vouchers", "", "/nextPageToken", ""),
        (
            "POST",
            "/api/members/ann/leave",
            r#"{"reason":"a \"b\": {c}"}"#,
            "/status/leaveReason",
            "a \"b\": {c}",
        ),
        ("POST", "/api/members/ann/rejoin", "", "/status/state", "MEMBER_STATE_ACTIVE"),
        ("GET", "/api/members/ann/status", "", "/balance/tier", "Basic"),
        (
            "POST",
            "/api/purchases",
            r#"{"purchases":[{"customer_id":"ann","purchase_id":"3","amount":"0.5"}]}"#,
            "/results/0/state",
            "PURCHASE_STATE_QUEUED",
        ),
        ("GET", "/api/purchases/refused", "", "/nextPageToken", ""),
    ];
    for (method, path, body, pointer, expected) in calls {
        let (status, reply) = mesh.rest(method, path, body).await;
        assert_eq!(
            (status, reply.pointer(pointer).and_then(Value::as_str)),
            (200, Some(expected)),
            "{path}: {reply}"
        );
    }
    let mut watch = mesh.http("GET", "/api/members/ann/watch").send().await.unwrap();
    assert!(
        text(&watch.chunk().await.unwrap().unwrap()).starts_with(r#"{"balance":{"points":"10""#)
    );

    let message = GetBalanceRequest { customer_id: "ann".into() }.encode_to_vec();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let request =
        mesh.http("POST", "/loyaltymesh.loyalty.v1.LoyaltyService/GetBalance").body(frame);
    let reply = request
        .header("content-type", "application/grpc-web+proto")
        .send()
        .await
        .unwrap()
        .bytes()
        .await
        .unwrap();
    let (message, trailers) = reply[5..].split_at(reply[4] as usize);
    assert_eq!(GetBalanceResponse::decode(message).unwrap().balance.unwrap().points, 10);
    assert!(String::from_utf8_lossy(trailers).contains("grpc-status:0"));
    assert_eq!(mesh.rest("DELETE", "/api/customers/ann", "").await.0, 200);
}

#[tokio::test]
async fn a_rest_call_cannot_cause_a_write_that_was_not_meant() {
    let mesh = Mesh::start("").await;
    let (ann, bob) = (mesh.enrolled("ann", 100).await, mesh.enrolled("bob", 100).await);
    let huge = format!(r#"{{"reason":"{}"}}"#, "x".repeat(5 << 20));
    let calls = [
        (
            "POST",
            "/api/members/ann/earn",
            r#"{"customer_id":"bob","purchase_id":"1","amount":"5"}"#,
            "customer_id",
        ),
        (
            "POST",
            "/api/members/ann/earn",
            r#"{"customerId":"bob","purchase_id":"1","amount":"5"}"#,
            "customer_id",
        ),
        (
            "POST",
            "/api/members/ann/earn?customer_id=bob",
            r#"{"purchase_id":"1","amount":"5"}"#,
            "customer_id",
        ),
        (
            "POST",
            "/api/members/ann/earn",
            r#"{"purchase_id":"1","amount":"5","ocurred_at":"x"}"#,
            "ocurred_at",
        ),
        ("POST", "/api/members/ann/earn", "{purchase_id:'1', amount:'5', when:'x'}", "when"),
        ("POST", "/api/members/ann/earn", r#"{"purchase_id":"1","amount":5.5}"#, "amount"),
        ("POST", "/api/members/ann/spend", r#"{"redemption_id":"1","pointz":5}"#, "pointz"),
        ("POST", "/api/members/ann/spend", r#"{"redemption_id":"1","points":1.5}"#, "points"),
        ("DELETE", "/api/customers/ann?customerId=bob", "", "customerId"),
        ("DELETE", "/api/customers/ann?customer%5Fid=bob", "", "customer"),
        ("DELETE", "/api/customers/ann", r#"{"customer_id":"bob"}"#, "customer_id"),
        ("PATCH", "/api/customers/ann?customer.id=bob", r#"{"name":"Changed"}"#, "customer.id"),
        ("GET", "/api/chaos/services/email/kill?service=customer", "", "service"),
        ("POST", "/api/members/ann/leave?dry_run=true", "{}", "dry_run"),
        (
            "POST",
            "/api/purchases",
            r#"{"purchases":[{"customer_id":"ann","purchase_id":"1","amount":"5"},{"sum":"5"}]}"#,
            "purchases.sum",
        ),
        ("PATCH", "/api/customers/ann", r#"{"id":"bob","name":"Changed"}"#, "id"),
        ("PATCH", "/api/customers/ann", r#"{"name":"Changed","e-mail":"x@example.com"}"#, "e?mail"),
        ("POST", "/api/chaos/services/email/state", r#"{"state":"off","percnt":1}"#, "percnt"),
        (
            "POST",
            "/api/chaos/services/email/state",
            r#"{"state":"off","service":"loyalty"}"#,
            "service",
        ),
    ];
    for (method, path, body, field) in calls {
        let (status, reply) = mesh.rest(method, path, body).await;
        assert_eq!((status, &reply["code"]), (400, &3.into()), "{path} {body}: {reply}");
        assert!(reply["message"].as_str().unwrap().contains(field), "{body}: {reply}");
        assert!(reply["details"][0]["reason"].is_string(), "{reply}");
    }
    // The gateway may hang up before all of it is sent.
    if let Ok(response) = mesh.http("POST", "/api/members/ann/leave").body(huge).send().await {
        assert_eq!(response.status(), 413);
    }

    assert_eq!((ann.ledger().await.len(), bob.ledger().await.len()), (1, 1));
    assert_eq!(ann.status().await.left_at, None);
    assert!(!mesh.rest("GET", "/api/customers", "").await.1.to_string().contains("Changed"));
    assert_eq!(mesh.rest("GET", "/api/emails", "").await.0, 200);
}

#[tokio::test]
async fn the_methods_for_inside_the_mesh_are_not_exposed() {
    let mesh = Mesh::start("").await;
    let mut rewards = RedemptionServiceClient::new(mesh.gateway.clone());
    let calls = [
        rewards.reserve(redemption::ReserveRequest::default()).await.map(drop),
        rewards.confirm(redemption::ConfirmRequest::default()).await.map(drop),
        rewards.cancel(redemption::CancelRequest::default()).await.map(drop),
        EmailServiceClient::new(mesh.gateway.clone()).send(SendRequest::default()).await.map(drop),
        mesh.customers().batch_get_customers(BatchGetCustomersRequest::default()).await.map(drop),
        ProcessServiceClient::new(mesh.gateway.clone()).die(DieRequest {}).await.map(drop),
    ];
    for call in calls {
        assert_refused(call, Code::Unimplemented, "NO_SUCH_METHOD");
    }
    for content_type in ["application/json", "application/grpc-web+proto"] {
        let request = mesh
            .http("POST", "/loyaltymesh.email.v1.EmailService/Send")
            .header("content-type", content_type);
        let response = request.body(vec![0; 5]).send().await.unwrap();
        assert!(
            response.status() == 404 || response.headers()["grpc-status"] == "12",
            "{response:?}"
        );
    }
}

#[tokio::test]
async fn another_website_cannot_act_through_the_users_browser() {
    let mesh = Mesh::start("").await;
    assert!(mesh.address.ip().is_loopback());
    let own = format!("http://{}", mesh.address);
    let headers = [
        ("host", "shop.example", 403),
        ("host", "localhost.shop.example:8080", 403),
        ("origin", "https://shop.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("host", "LOCALHOST:9000", 200),
        ("origin", &own, 200),
        ("sec-fetch-site", "same-origin", 200),
        ("sec-fetch-site", "none", 200),
    ];
    for (number, (name, value, status)) in headers.into_iter().enumerate() {
        let body = format!(r#"{{"customer_id":"{number}","phone":"5550100"}}"#);
        let response = mesh
            .http("POST", "/api/customers")
            .header(name, value)
            .body(body)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), status, "{name}: {value}");
        assert_eq!(
            mesh.rest("GET", &format!("/api/customers/{number}"), "").await.0 == 200,
            status == 200
        );
    }
    let path = "/loyaltymesh.chaos.v1.ChaosService/Reset";
    let foreign = ("origin", "https://shop.example");
    assert_eq!(
        crate::harness::call_with_nothing(mesh.gateway.clone(), path, Some(foreign)).await,
        Code::PermissionDenied
    );
    let web = mesh
        .http("POST", path)
        .header("content-type", "application/grpc-web")
        .header(foreign.0, foreign.1);
    assert_eq!(web.body(vec![0; 5]).send().await.unwrap().headers()["grpc-status"], "7");
    let image =
        mesh.http("GET", "/api/chaos/services/email/kill").header("sec-fetch-site", "cross-site");
    assert_eq!(image.send().await.unwrap().status(), 403);
}
