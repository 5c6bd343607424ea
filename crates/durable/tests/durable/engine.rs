//! Connections, schedules, change sets, replay and telemetry.

use std::{
    fs,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use durable::{
    Attempt, Change, ChangeSet, Config, Engine, Failure, Flow, Handler, Registry, Retry, Saga, Tls,
    When, Worker, log, testing::replay,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
    trace_service_server::{TraceService, TraceServiceServer},
};
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowResult};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming};

use crate::{
    payment::{self, Bank, Payment, PaymentWorkflow},
    server::{Temporal, eventually},
};

const EXTRA_SLEEP: Change = Change::new("extra-sleep");
/// Stand for a deployment that changes the code. Only one test uses them.
static IS_NEW_CODE: AtomicBool = AtomicBool::new(false);
static BONUS: AtomicU32 = AtomicU32::new(0);
static LOGGED: AtomicU32 = AtomicU32::new(0);

#[workflow]
#[derive(Default)]
pub struct Evolving {
    count: u32,
}

#[workflow_methods]
impl Evolving {
    #[run]
    pub async fn run(flow: &mut WorkflowContext<Self>) -> WorkflowResult<bool> {
        let changes = IS_NEW_CODE.load(SeqCst).then(|| ChangeSet::declare(flow, &[EXTRA_SLEEP]));
        log!(flow, ERROR, count = LOGGED.fetch_add(1, SeqCst), "began");
        flow.until(|state| state.count >= 2).await;
        let is_new = changes.is_some_and(|changes| changes.has(EXTRA_SLEEP));
        if is_new {
            flow.sleep(Duration::from_millis(1)).await;
        }
        Ok(is_new)
    }

    #[update]
    pub fn add(&mut self, _: &mut SyncWorkflowContext<Self>, amount: u32) -> u32 {
        self.count += amount + BONUS.load(SeqCst);
        self.count
    }
}

fn evolving(registry: &mut Registry) {
    registry.workflow::<Evolving>();
}

#[tokio::test]
async fn a_run_keeps_the_code_it_began_with_logs_once_and_replays_only_if_its_replies_stay() {
    // A field is computed only if some subscriber wants the event.
    tracing_subscriber::fmt().with_writer(std::io::sink).init();
    let temporal = Temporal::start().await;
    let engine = &temporal.engine;
    let old_worker = Worker::start(engine, evolving);
    let old = engine.start(Evolving::run, "old", ()).await.unwrap();
    engine.update("old", Evolving::add, 1).await.unwrap();
    old_worker.drain().await;

    IS_NEW_CODE.store(true, SeqCst);
    let _worker = Worker::start(engine, evolving);
    let new = engine.start(Evolving::run, "new", ()).await.unwrap();
    engine.update("old", Evolving::add, 1).await.unwrap();
    engine.update("new", Evolving::add, 2).await.unwrap();
    assert_eq!((old.await.unwrap(), new.await.unwrap(), LOGGED.load(SeqCst)), (false, true, 2));

    let history = temporal.history("new").await;
    replay(evolving, history.as_bytes()).await.unwrap();
    BONUS.store(1, SeqCst);
    assert!(
        replay(evolving, history.as_bytes())
            .await
            .unwrap_err()
            .to_string()
            .contains("replied 2, and now replies 3")
    );
    assert_eq!(LOGGED.load(SeqCst), 2);
}

#[tokio::test]
async fn a_schedule_is_created_changed_and_deleted_however_often_that_is_asked() {
    let temporal = Temporal::start().await;
    let (engine, bank) = (&temporal.engine, Bank::losing(0));
    let _worker = Worker::start(engine, payment::register(&bank));
    let payment = Payment { from: "ann".into(), to: "bob".into(), cents: 1 };
    let describe = async || temporal.cli(&["schedule", "describe", "-s", "rent"]).await;

    let yearly =
        When::Cron { expression: "0 3 29 2 *".into(), time_zone: "Europe/Stockholm".into() };
    for _ in 0..2 {
        engine
            .schedule("rent", yearly.clone(), PaymentWorkflow::run, payment.clone())
            .await
            .unwrap();
    }
    assert!(describe().await.contains("Europe/Stockholm"));
    engine
        .schedule("rent", When::Every(Duration::from_secs(1)), PaymentWorkflow::run, payment)
        .await
        .unwrap();
    eventually(async || bank.balance("bob") > 10_000).await;

    for _ in 0..2 {
        engine.unschedule("rent").await.unwrap();
    }
    assert_eq!(describe().await, "");
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Crunch {
    is_undo: bool,
}
durable::activities! { Crunch = "crunch" -> (); }

#[derive(Default)]
struct Cruncher(Mutex<Vec<bool>>);

impl Handler<Crunch> for Cruncher {
    async fn run(&self, Crunch { is_undo }: Crunch, _: Attempt) -> Result<(), Failure> {
        self.0.lock().push(is_undo);
        if is_undo { Ok(()) } else { std::future::pending().await }
    }
}

#[workflow]
#[derive(Default)]
pub struct Batch;

#[workflow_methods]
impl Batch {
    #[run]
    pub async fn run(flow: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let [step, undo] = [false, true].map(|is_undo| Crunch { is_undo });
        Ok(Saga::run(flow, "batch", async |saga| saga.step(step, undo, Retry::LongRunning).await)
            .await?)
    }
}

#[tokio::test]
async fn a_long_running_step_hears_of_a_cancellation_through_its_heartbeats() {
    let Temporal { engine, .. } = &Temporal::start().await;
    let cruncher = Arc::new(Cruncher::default());
    let handler = cruncher.clone();
    let _worker = Worker::start(engine, move |registry| {
        _ = registry.workflow::<Batch>().activity::<Crunch>(&handler)
    });
    let ended = engine.start(Batch::run, "batch", ()).await.unwrap();
    eventually(async || !cruncher.0.lock().is_empty()).await;

    engine.cancel("batch").await.unwrap();
    assert!(matches!(ended.await, Err(durable::Error::Failed(Failure::Cancelled))));
    assert_eq!(*cruncher.0.lock(), [false, true]);
}

#[tokio::test]
async fn an_api_key_travels_only_over_tls_and_a_client_certificate_is_shown() {
    let directory = tempfile::tempdir().unwrap();
    let [server, client] = ["server", "client"].map(|name| {
        let issued = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        fs::write(directory.path().join(format!("{name}.crt")), issued.cert.pem()).unwrap();
        fs::write(directory.path().join(format!("{name}.key")), issued.signing_key.serialize_pem())
            .unwrap();
        issued
    });
    let seen = Arc::new(Mutex::new(Vec::new()));
    let serve = |tls: Option<ServerTlsConfig>| {
        let seen = seen.clone();
        let note = axum::Router::new().fallback(async move |headers: axum::http::HeaderMap| {
            seen.lock().extend(headers.get("authorization").cloned());
            tonic::Status::permission_denied("").into_http::<axum::body::Body>()
        });
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap();
        let mut builder = tls
            .into_iter()
            .fold(Server::builder(), |builder, tls| builder.tls_config(tls).unwrap());
        tokio::spawn(builder.add_routes(note.into()).serve_with_incoming(incoming));
        address
    };
    let identity = Identity::from_pem(server.cert.pem(), server.signing_key.serialize_pem());
    let (plain, secure) = (
        serve(None),
        serve(Some(
            ServerTlsConfig::new()
                .identity(identity)
                .client_ca_root(Certificate::from_pem(client.cert.pem())),
        )),
    );
    let file = |name| Some(directory.path().join(name));
    let mutual = Tls {
        ca_file: file("server.crt"),
        certificate: file("client.crt"),
        key: file("client.key"),
        server_name: Some("server".into()),
    };

    for (address, tls, arrives) in
        [(plain, None, false), (secure, None, false), (secure, Some(mutual), true)]
    {
        let config = Config { api_key: Some("secret".into()), tls, ..Config::at(address) };
        assert!(Engine::new(config, "tests").unwrap().ping().await.is_err());
        assert_eq!(seen.lock().contains(&"Bearer secret".parse().unwrap()), arrives);
    }
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        let spans = request
            .into_inner()
            .resource_spans
            .into_iter()
            .flat_map(|batch| batch.scope_spans)
            .flat_map(|scope| scope.spans);
        self.0.lock().extend(spans);
        Ok(tonic::Response::new(Default::default()))
    }
}

/// `cargo test` builds the examples into the profile's directory, which is an ancestor of the test binary.
fn find_example(name: &str) -> std::path::PathBuf {
    let test_binary = std::env::current_exe().unwrap();
    let mut candidates = test_binary.ancestors().map(|path| path.join("examples").join(name));
    candidates.find(|path| path.is_file()).expect("run `cargo test` without --test or --lib")
}

#[tokio::test]
async fn the_payment_example_serves_metrics_exports_spans_and_drains_on_sigterm() {
    let mut temporal = Temporal::start().await;
    let [otlp, metrics] = [(); 2].map(|()| temporal.ports.claim_any().unwrap());
    let collector = Collector::default();
    tokio::spawn(
        Server::builder()
            .add_service(TraceServiceServer::new(collector.clone()))
            .serve_with_incoming(TcpIncoming::bind(otlp).unwrap()),
    );

    let mut example = tokio::process::Command::new(find_example("payment"));
    example
        .arg("--serve")
        .env("TEMPORAL_ADDRESS", temporal.address.to_string())
        .env("RUST_LOG", "payment=info");
    example
        .env("OTLP_ENDPOINT", format!("http://{otlp}"))
        .env("METRICS_LISTEN", metrics.to_string());
    let mut example =
        example.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(example.stdout.take().unwrap()).lines();
    for expected in [
        "to bob: paid; ann has 7500 and bob 12500",
        "to closed: the account is closed; ann has 7500 and bob 12500",
    ] {
        assert_eq!(lines.next_line().await.unwrap().unwrap(), expected);
    }

    let (mut scrape, mut page) =
        (tokio::net::TcpStream::connect(metrics).await.unwrap(), String::new());
    scrape.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
    scrape.read_to_string(&mut page).await.unwrap();
    assert!(
        page.contains(r#"durable_activity_attempts_total{activity="credit",result="retryable"} 1"#),
        "{page}"
    );

    // By the time that it has run another payment, it is listening for the signal.
    let payments = Engine::new(Config::at(temporal.address), "payments").unwrap();
    payments
        .run(
            PaymentWorkflow::run,
            "more",
            Payment { from: "closed".into(), to: "bob".into(), cents: 1 },
        )
        .await
        .unwrap_err();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {}", example.id().unwrap())])
            .status()
            .unwrap()
            .success()
    );
    let output = example.wait_with_output().await.unwrap();
    assert!(output.status.success());
    let logged: serde_json::Value =
        serde_json::from_slice(output.stderr.split(|byte| *byte == b'\n').next().unwrap()).unwrap();
    assert_eq!((&logged["message"], &logged["cents"]), (&"debited".into(), &2_500.into()));

    let spans = collector.0.lock().clone();
    let trace_of = |name: &str| {
        &spans
            .iter()
            .find(|span| span.name == name)
            .unwrap_or_else(|| panic!("{name}: {spans:?}"))
            .trace_id
    };
    assert_eq!(trace_of("StartWorkflow:payment"), trace_of("RunActivity:credit"));
}
