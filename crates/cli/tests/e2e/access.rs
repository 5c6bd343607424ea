//! Credentials and roles at the gateway.

use std::fs;

use axum::{Router, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mesh::Service;
use prost_reflect::MethodDescriptor;
use proto::descriptors;
use rcgen::{KeyPair, SigningKey};
use serde_json::{Value, json};
use tonic::Code;

use crate::{
    harness::{Mesh, Port, call_with_nothing, eventually, text},
    streams::{open_rest_stream, read_until_aborted},
};

const ROLES: [&str; 4] = ["till", "support", "manager", "operator"];

/// What each role may call, besides all that those before it may. Written out again here, so that
/// a change to the service's table is a decision.
const GRANTS: [&str; 4] = [
    "CreateCustomer GetCustomer FindCustomers Enroll EarnPoints RecordPurchases SpendPoints GetBalance \
     GetCustomerStatus GetPurchase GetRedemption GetCaller PreviewPoints ReturnPurchase GetProgramme \
     ListRewards GetVoucher UseVoucher Publish GetCatalogue",
    "ListCustomers UpdateCustomer LeaveProgram RejoinProgram WatchMember ListTransactions \
     ListRefusedPurchases ListVouchers ListEmails RefundRedemption ListMembers BatchGetMembers \
     AdjustPoints GetAdjustment ListPendingAdjustments StreamEvents GetReport GetScenario \
     ListScenarios GetCounts ListRuns GetRun CancelRun ListMessages Suppress Unsuppress \
     ListSuppressions GetSendingPolicy ListReadyMade RecordOptOut FindOptOut DeleteOptOut",
    "DeleteCustomer ExportMembers ImportMembers ReadImportFile UpdateProgramme PutReward DeleteReward \
     ApproveAdjustment RejectAdjustment ExportLedger SaveScenario ValidateGraph DeleteScenario \
     ActivateScenario PauseScenario CancelRuns DryRun PutSendingPolicy ListSetAside StreamOutbound \
     AcknowledgeMessage DeleteSetAside",
    "CreateKey ListKeys RevokeKey ListServices GetTraffic SetState Reset Kill InspectMember \
     ListForgottenMembers RepairMember",
];
const PROVIDERS_GRANT: [&str; 1] = ["GetCaller StreamOutbound AcknowledgeMessage RecordOptOut"];

pub async fn create_key(mesh: &Mesh, name: &str, role: &str) -> String {
    let output = mesh.cli(&["key", "create", "--name", name, "--role", role]).await;
    assert!(output.status.success(), "{output:?}");
    text(&output.stdout).trim().to_owned()
}

async fn caller(mesh: &Mesh, secret: &str) -> (u16, Value) {
    let response = mesh.http("GET", "/api/caller").bearer_auth(secret).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// The status of an empty call by gRPC, by gRPC-Web, and by each REST route.
async fn try_every_way(mesh: &Mesh, method: &MethodDescriptor, secret: Option<&str>) -> Vec<Code> {
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let bearer = secret.map(|secret| format!("Bearer {secret}"));
    let header = bearer.as_deref().map(|bearer| ("authorization", bearer));
    let send = async |request: reqwest::RequestBuilder| {
        header
            .into_iter()
            .fold(request, |request, (name, value)| request.header(name, value))
            .send()
            .await
            .unwrap()
    };
    let mut codes = vec![call_with_nothing(mesh.gateway.clone(), &path, header).await];

    let web = send(
        mesh.http("POST", &path)
            .header("content-type", "application/grpc-web+proto")
            .body(vec![0; 5]),
    )
    .await;
    assert_eq!(web.status(), 200, "{path}");
    codes.push(
        web.headers().get("grpc-status").map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes())),
    );

    let mut rules = Vec::from_iter(descriptors::http_rule(method));
    let more = rules
        .first()
        .map(|rule| rule.get_field_by_name("additional_bindings").unwrap().into_owned());
    rules.extend(
        more.iter()
            .flat_map(|more| more.as_list().unwrap())
            .map(|rule| rule.as_message().unwrap().clone()),
    );
    let mut routes = vec![];
    for rule in rules {
        let (verb, template) = rule.fields().next().unwrap();
        let parts = template
            .as_str()
            .unwrap()
            .split('/')
            .map(|part| if part.starts_with('{') { "nothing" } else { part });
        routes.push((verb.name().to_uppercase(), parts.collect::<Vec<_>>().join("/")));
    }
    if routes.is_empty() {
        routes.push(("POST".to_owned(), path));
    }
    for (verb, route) in routes {
        codes.push(match send(mesh.http(&verb, &route)).await.status().as_u16() {
            200 => Code::Ok,
            400 => Code::InvalidArgument,
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            404 => Code::NotFound,
            other => panic!("{verb} {route}: {other}"),
        });
    }
    codes
}

#[tokio::test]
async fn every_method_is_open_to_its_roles_and_no_others_by_every_protocol() {
    let mesh = Mesh::start("access.required = true").await;
    let provider = Some(create_key(&mesh, "provider", "provider").await);
    let mut callers = vec![(None, &GRANTS[..0]), (provider, &PROVIDERS_GRANT)];
    for (rank, role) in ROLES.into_iter().enumerate() {
        callers.push((Some(create_key(&mesh, role, role).await), &GRANTS[..=rank]));
    }
    let ours = descriptors::pool()
        .services()
        .filter(|service| service.full_name().starts_with("loyaltymesh."));
    let methods: Vec<_> = ours.flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    assert!(
        methods.len() > GRANTS.join(" ").split_whitespace().count(),
        "some methods are for no role"
    );

    for method in methods {
        for (rank, (secret, grants)) in callers.iter().enumerate() {
            let is_granted = grants
                .iter()
                .any(|grant| grant.split_whitespace().any(|name| name == method.name()));
            let expected: &[Code] = match (secret, is_granted) {
                _ if descriptors::http_rule(&method).is_none() => {
                    &[Code::Unimplemented, Code::NotFound]
                }
                // Its token is its credential.
                _ if method.name() == "Unsubscribe" => &[Code::InvalidArgument, Code::NotFound],
                (None, _) => &[Code::Unauthenticated],
                (Some(_), false) => &[Code::PermissionDenied],
                (Some(_), true) => &[Code::Ok, Code::InvalidArgument, Code::NotFound],
            };
            let codes = try_every_way(&mesh, &method, secret.as_deref()).await;
            assert!(
                codes.iter().all(|code| expected.contains(code)),
                "{} as rank {rank}: {codes:?}",
                method.name()
            );
        }
    }

    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    assert_eq!(
        call_with_nothing(mesh.gateway.clone(), reflection, None).await,
        Code::Unauthenticated
    );
    assert!(
        mesh::is_serving(mesh.gateway.clone(), Service::Loyalty).await,
        "health needs no credentials"
    );
}

#[tokio::test]
async fn a_key_is_stored_hashed_names_its_caller_and_stops_when_revoked() {
    let mesh = Mesh::start_with("access.required = true", &["--demo"]).await;
    let (operator, till) =
        (create_key(&mesh, "first", "Operator").await, create_key(&mesh, "till-1", "till").await);
    let as_holder = async |secret: &str, arguments: &[&str]| {
        let mut key = crate::harness::loyalty();
        key.arg("key").args(arguments).args(["--address", &mesh.address.to_string()]);
        key.env("LOYALTY_API_KEY", secret).output().await.unwrap()
    };

    let spend = mesh
        .http("POST", "/api/members/demo-ada/spend")
        .body(r#"{"redemption_id":"x","points":1}"#);
    let spend =
        spend.bearer_auth(&till).header("x-loyalty-caller", "key:first").send().await.unwrap();
    assert_eq!(spend.json::<Value>().await.unwrap()["redemption"]["actor"], "key:till-1");

    assert!(text(&as_holder(&till, &["list"]).await.stderr).contains("needs the role operator"));
    for (name, role, problem) in [
        ("till-1", "till", "belongs to another key"),
        ("a b", "till", "name:"),
        ("x", "boss", "role:"),
    ] {
        let refused = as_holder(&operator, &["create", "--name", name, "--role", role]).await;
        assert!(text(&refused.stderr).contains(problem), "{refused:?}");
    }
    let (_, me) = caller(&mesh, &till).await;
    assert_eq!((&me["caller"], &me["role"]), (&json!("key:till-1"), &json!("till")));
    let needed = me["rolesNeeded"].as_object().unwrap();
    assert_eq!(needed["loyaltymesh.chaos.v1.ChaosService/Kill"], "operator");
    assert_eq!(needed.len(), GRANTS[1..].join(" ").split_whitespace().count());
    assert!(as_holder(&operator, &["revoke", "till-1"]).await.status.success());
    assert_eq!(caller(&mesh, &till).await.1["details"][0]["reason"], "CREDENTIALS_REQUIRED");
    let listed: Value =
        serde_json::from_slice(&as_holder(&operator, &["list", "--json"]).await.stdout).unwrap();
    assert!(
        listed["keys"][0]["revoked_at"].is_null() && listed["keys"][1]["revoked_at"].is_string(),
        "{listed}"
    );

    let on_disk = |text: &str| {
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rqF", "--", text]).arg(mesh.data_dir()).status().unwrap().success()
    };
    assert!(on_disk("till-1") && !on_disk(&till) && !on_disk(&operator));

    // A call outlasts a stall of the access service, but without that service nothing gets in.
    mesh.signal("access", nix::sys::signal::Signal::SIGSTOP);
    let stall = async {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        mesh.signal("access", nix::sys::signal::Signal::SIGCONT);
    };
    assert_eq!(tokio::join!(caller(&mesh, &operator), stall).0.0, 200);
    mesh.signal("access", nix::sys::signal::Signal::SIGSTOP);
    let (status, reply) = caller(&mesh, &operator).await;
    assert_eq!((status, &reply["details"][0]["reason"]), (503, &"SERVICE_UNAVAILABLE".into()));
}

#[tokio::test]
async fn a_client_cannot_say_who_it_is_where_no_credentials_are_asked_for() {
    let mesh = Mesh::start("").await;
    let request = mesh
        .http("GET", "/api/caller")
        .header("x-loyalty-caller", "key:boss")
        .header("x-loyalty-role", "operator");
    let request = request.header("x-forwarded-for", "127.0.0.1").header("x-envoy-internal", "true");
    assert_eq!(
        request.send().await.unwrap().json::<Value>().await.unwrap(),
        json!({ "caller": "", "role": "", "rolesNeeded": {} })
    );
}

#[tokio::test]
async fn a_token_counts_only_if_the_identity_provider_signed_it_for_us() {
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let [provider, stranger] =
        [(); 2].map(|()| KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
    let jwks = json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "x": encode(provider.public_key_raw()) }] });
    let port = Port::free();
    let listener = tokio::net::TcpListener::bind(port.address).await.unwrap();
    tokio::spawn(async move {
        axum::serve(listener, Router::new().route("/jwks", get(jwks.to_string()))).await
    });
    let mesh = Mesh::start(&format!(
        "access.required = true
         access.jwt = {{ issuer = 'https://idp.example', audience = 'loyalty', jwks_url = 'http://{}/jwks', roles_claim = 'realm.roles' }}",
        port.address
    ))
    .await;

    let token = |signer: &KeyPair, claim: &str, value: Value| {
        let mut claims = json!({
            "iss": "https://idp.example", "aud": "loyalty", "sub": "Zoë & co=1", "exp": 9_000_000_000u64,
            "realm": { "roles": ["till", "other", "Manager"] },
        });
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let signed =
            format!("{}.{}", encode(br#"{"alg":"EdDSA"}"#), encode(claims.to_string().as_bytes()));
        format!("{signed}.{}", encode(&signer.sign(signed.as_bytes()).unwrap()))
    };
    let good = token(&provider, "none", Value::Null);
    let (_, me) = caller(&mesh, &good).await;
    assert_eq!((&me["caller"], &me["role"]), (&json!("jwt:Zoë & co=1"), &json!("manager")));
    assert_eq!(
        mesh.http("GET", "/api/keys").bearer_auth(&good).send().await.unwrap().status(),
        403
    );
    assert_eq!(caller(&mesh, &create_key(&mesh, "beside", "till").await).await.0, 200);

    let lower_case =
        mesh.http("GET", "/api/caller").header("authorization", format!("bearer {good}"));
    assert_eq!(lower_case.send().await.unwrap().status(), 200);

    let unsigned = format!("{}.{}.", encode(br#"{"alg":"none"}"#), good.split('.').nth(1).unwrap());
    let bad = [
        (token(&stranger, "none", Value::Null), 401),
        (unsigned, 401),
        (token(&provider, "iss", "https://other.example".into()), 401),
        (token(&provider, "aud", "other".into()), 401),
        (token(&provider, "exp", 1_000.into()), 401),
        (token(&provider, "exp", Value::Null), 401),
        (token(&provider, "sub", Value::Null), 401),
        (token(&provider, "realm", json!({ "roles": ["other"] })), 403),
    ];
    for (number, (token, status)) in bad.into_iter().enumerate() {
        // Twice, since the gateway caches tokens.
        assert_eq!(
            [caller(&mesh, &token).await.0, caller(&mesh, &token).await.0],
            [status; 2],
            "token {number}"
        );
    }

    // With the 60 s of leeway, this token is accepted for 14 s more.
    let expiry = jiff::Timestamp::now().as_second() - 46;
    let stream = open_rest_stream(&mesh, "events", &token(&provider, "exp", expiry.into())).await;
    read_until_aborted(stream).await;
    assert!(jiff::Timestamp::now().as_second() >= expiry + 60);
}

#[tokio::test]
async fn a_gateway_with_tls_answers_to_its_allowed_hosts_and_takes_up_a_new_certificate() {
    let directory = tempfile::tempdir().unwrap();
    let [certificate, key, draft] =
        ["tls.crt", "tls.key", "draft"].map(|name| directory.path().join(name));
    let issue = || {
        let issued =
            rcgen::generate_simple_self_signed(["shop.example".to_owned(), "localhost".to_owned()])
                .unwrap();
        for (file, pem) in
            [(&key, issued.signing_key.serialize_pem()), (&certificate, issued.cert.pem())]
        {
            fs::write(&draft, pem).unwrap();
            fs::rename(&draft, file).unwrap();
        }
    };
    issue();
    let mesh = Mesh::start(&format!(
        "access.required = true
         gateway = {{ allowed_hosts = ['Shop.example'], tls = {{ certificate = {certificate:?}, key = {key:?} }} }}"
    ))
    .await;
    let secret = create_key(&mesh, "first", "operator").await;
    let url = format!("https://localhost:{}", mesh.address.port());
    let status_as = async |host: &str| {
        let mut curl = tokio::process::Command::new(stack::tools::Tool::Curl.ensure().unwrap());
        curl.args([
            "-s",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
            "--oauth2-bearer",
            &secret,
            "--cacert",
        ])
        .arg(&certificate);
        text(
            &curl
                .args(["-H", &format!("host: {host}"), &format!("{url}/api/caller")])
                .output()
                .await
                .unwrap()
                .stdout,
        )
        .to_owned()
    };

    assert_eq!([status_as("shop.example").await, status_as("other.example").await], ["200", "403"]);
    assert!(mesh.http("GET", "/api/caller").send().await.is_err(), "plain HTTP gets no answer");
    let mut list = crate::harness::loyalty();
    list.args(["key", "list", "--address", &url])
        .env("LOYALTY_API_KEY", &secret)
        .env("SSL_CERT_FILE", &certificate);
    assert!(text(&list.output().await.unwrap().stdout).contains("first"));

    issue();
    eventually(async || status_as("shop.example").await, |status| status == "200").await;
}
