//! Mutual TLS between the sidecars, and who may call what.

use std::fs;

use mesh::{
    Node,
    identity::{Authority, DEFAULT_LIFETIME},
};
use stack::tools::Tool;
use tonic::Code;

use crate::harness::{Mesh, call_with_nothing, channel, loyalty, text};

const GET_BALANCE: &str = "/loyaltymesh.loyalty.v1.LoyaltyService/GetBalance";

#[tokio::test]
async fn a_sidecar_takes_each_call_only_from_the_one_who_needs_it() {
    let mesh = Mesh::start("").await;
    let calls = [
        ("redemption", "/loyaltymesh.redemption.v1.RedemptionService/Reserve", "loyalty"),
        ("redemption", "/loyaltymesh.redemption.v1.RedemptionService/Confirm", "loyalty"),
        ("redemption", "/loyaltymesh.redemption.v1.RedemptionService/Cancel", "loyalty"),
        ("email", "/loyaltymesh.email.v1.EmailService/Send", "loyalty scenario"),
        (
            "customer",
            "/loyaltymesh.customer.v1.CustomerService/BatchGetCustomers",
            "loyalty scenario",
        ),
        ("loyalty", "/loyaltymesh.loyalty.v1.LoyaltyService/AdjustPoints", "gateway scenario"),
        ("scenario", "/loyaltymesh.scenario.v1.ScenarioService/EraseRecipient", "customer"),
        ("scenario", "/loyaltymesh.scenario.v1.ScenarioService/BatchCheckSuppressions", "customer"),
        ("scenario", "/loyaltymesh.scenario.v1.ScenarioService/CheckEmailRecipient", "email"),
        ("customer", "/loyaltymesh.customer.v1.CustomerService/DeleteCustomer", "gateway"),
        ("loyalty", GET_BALANCE, "gateway"),
        ("access", "/loyaltymesh.access.v1.AccessService/CreateKey", "gateway"),
        ("access", "/loyaltymesh.access.v1.AccessService/CheckKey", "loyalty scenario"),
        ("chaos", "/loyaltymesh.chaos.v1.ChaosService/Kill", "gateway"),
        // That chaos may is shown wherever a test kills.
        ("email", "/loyaltymesh.chaos.v1.ProcessService/Die", "chaos"),
    ];
    for (callee, path, allowed) in calls {
        for caller in
            Node::all().map(Node::name).filter(|caller| (*caller, allowed) != ("chaos", "chaos"))
        {
            let code = call_with_nothing(mesh.inside(caller, callee), path, None).await;
            let has_arrived = [Code::InvalidArgument, Code::NotFound].contains(&code);
            assert_eq!(has_arrived, allowed.contains(caller), "{caller} to {path}: {code:?}");
        }
    }
    assert_eq!(mesh.manifest().processes["email"].restarts, 0);

    let send = "/loyaltymesh.email.v1.EmailService/Send";
    let forged = call_with_nothing(
        mesh.inside("loyalty", "email"),
        send,
        Some(("x-loyalty-caller", "key:boss")),
    )
    .await;
    assert_eq!(forged, Code::PermissionDenied);
}

#[tokio::test]
async fn a_sidecar_takes_no_call_without_a_certificate_of_this_mesh() {
    let mesh = Mesh::start("").await;
    let other = tempfile::tempdir().unwrap();
    Authority::generate().unwrap().issue_all(other.path(), DEFAULT_LIFETIME).unwrap();

    assert_eq!(
        call_with_nothing(mesh.inside("gateway", "loyalty"), GET_BALANCE, None).await,
        Code::InvalidArgument
    );
    let strangers = [
        channel(mesh.address_of("loyalty-sidecar")),
        mesh.sidecar_channel("loyalty", None),
        mesh.sidecar_channel("loyalty", Some(&other.path().join("gateway"))),
    ];
    for stranger in strangers {
        assert_ne!(call_with_nothing(stranger, GET_BALANCE, None).await, Code::InvalidArgument);
    }
    // The port without TLS is for health checks alone.
    assert_eq!(
        call_with_nothing(channel(mesh.manifest().health), GET_BALANCE, None).await,
        Code::Unimplemented
    );
}

#[tokio::test]
async fn envoy_takes_the_configuration_of_every_pod_and_an_open_gateway_gets_none() {
    let directory = tempfile::tempdir().unwrap();
    let run = async |arguments: &[&str], required: &str| {
        let mut command = loyalty();
        command.args(arguments).envs([
            ("POD_NAME", "pod"),
            ("POD_NAMESPACE", "loyalty"),
            ("LOYALTY_ACCESS__REQUIRED", required),
        ]);
        command.current_dir(&directory).output().await.unwrap()
    };
    let config = "
        chaos.enabled = true
        telemetry.otlp_endpoint = 'http://collector:4317'
        gateway = { host = '0.0.0.0', tls = { certificate = 'certs/gateway/tls.crt', key = 'certs/gateway/tls.key' } }
        access.jwt = { issuer = 'a \"b\"', audience = 'c', jwks_url = 'https://idp.example/jwks', ca_file = 'certs/gateway/ca.crt' }
    ";
    fs::write(directory.path().join("config.toml"), config).unwrap();
    assert!(run(&["certs", "certs"], "true").await.status.success());

    for node in Node::all().map(Node::name) {
        let arguments = [
            "envoy-config",
            node,
            "--out",
            node,
            "--config=config.toml",
            "--identity",
            &format!("certs/{node}"),
        ];
        assert!(text(&run(&arguments, "false").await.stderr).contains("must ask for credentials"));
        assert!(run(&arguments, "true").await.status.success());

        let mut envoy = tokio::process::Command::new(Tool::Envoy.ensure().unwrap());
        envoy
            .args(["--mode", "validate", "--config-path", "envoy.yaml"])
            .current_dir(directory.path().join(node));
        let validated = envoy.output().await.unwrap();
        assert!(validated.status.success(), "{node}: {}", text(&validated.stderr));
        let yaml = fs::read_to_string(directory.path().join(node).join("envoy.yaml")).unwrap();
        assert!(!yaml.contains("\nadmin:"), "{node} has an admin port");
    }
}
