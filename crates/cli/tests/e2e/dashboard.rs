//! How the gateway serves the dashboard. What the dashboard does is tested in `services/dashboard/tests`.

use serde_json::json;

use crate::harness::Mesh;

#[tokio::test]
async fn the_dashboard_loads_without_credentials_and_opens_nothing_else() {
    let config = "access.required = true\ndashboard.temporal_ui = 'https://temporal.example.com/'";
    let mesh = Mesh::start(config).await;
    let get = async |path: &str| mesh.http("GET", path).send().await.unwrap();

    let root = get("/").await;
    let headers = root.headers().clone();
    assert_eq!(headers["content-type"], "text/html; charset=utf-8");
    assert_eq!(headers["cache-control"], "no-cache");
    assert_eq!(headers["x-content-type-options"], "nosniff");
    let policy = headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'self';") && !policy.contains("script-src"),
        "{policy}"
    );
    let page = root.text().await.unwrap();
    assert_eq!(get("/programme/rewards?x=/api/").await.text().await.unwrap(), page);

    let script = page.split('"').find(|part| part.ends_with(".js")).unwrap();
    let script = get(script).await;
    assert_eq!(script.headers()["cache-control"], "public, max-age=31536000, immutable");
    assert_eq!(script.headers()["content-encoding"], "gzip");
    assert!(script.bytes().await.unwrap().starts_with(b"\x1f\x8b"));

    assert_eq!(
        mesh.rest("GET", "/settings.json", "").await.1,
        json!({ "temporalUi": "https://temporal.example.com/", "temporalNamespace": "default" })
    );
    assert_eq!(mesh.rest("GET", "/openapi.json", "").await.1, proto::openapi::document());

    for (method, path, status) in [
        ("GET", "/api/customers", 401),
        ("GET", "/loyaltymesh.chaos.v1.ChaosService/Reset", 401),
        ("GET", "/api/nothing", 404),
        ("GET", "/assets/gone.js", 404),
        ("POST", "/", 404),
    ] {
        assert_eq!(mesh.http(method, path).send().await.unwrap().status(), status, "{path}");
    }
}

#[tokio::test]
async fn another_website_may_link_to_the_dashboard_and_no_more() {
    let mesh = Mesh::start("").await;
    for (path, destination, host, status) in [
        ("/member?id=ann", "document", "localhost", 200),
        ("/member?id=ann", "document", "shop.example", 403),
        ("/member?id=ann", "iframe", "localhost", 403),
        ("/settings.json", "script", "localhost", 403),
        ("/api/chaos/services/email/kill", "document", "localhost", 403),
        ("/loyaltymesh.chaos.v1.ChaosService/Reset", "document", "localhost", 403),
    ] {
        let request = mesh.http("GET", path).header("sec-fetch-site", "cross-site");
        let request = request.header("sec-fetch-dest", destination).header("host", host);
        assert_eq!(request.send().await.unwrap().status(), status, "{path} as {destination}");
    }
}
