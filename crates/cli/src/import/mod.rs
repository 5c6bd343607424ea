//! `loyalty import`.

mod tally;

use std::{fs::File, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use proto::{
    customer::{
        FileOptions, FileRow, ImportMembersRequest, customer_service_client::CustomerServiceClient,
    },
    input::BATCH_MAX_ITEMS,
    loyalty::{ImportResult, ImportState},
};
use serde_json::json;
use sheets::MemberFile;
use tokio::time::sleep;

use self::tally::Tally;
use crate::target::{Connection, Target, patiently};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The refusals that pass by themselves.
const PASSING: [&str; 2] = ["BACKLOG_FULL", "CONTENDED"];

#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV file with a header, a balance, and an id, email or phone for each member
    file: PathBuf,
    /// Tell what would happen, and change nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until every member is applied, then compare the stored totals with the file's
    #[arg(long)]
    wait: bool,
    /// Add the balance to what a member has earned here already, instead of refusing the row
    #[arg(long)]
    add: bool,
    /// Name a column that is not recognised, or none to ignore one. The fields are id, name, first_name,
    /// last_name, email, phone, consent, points, held_points, lifetime_points, tier, expiry, enrolled_at and grace_ends_at
    #[arg(long = "column", value_name = "FIELD=HEADER")]
    columns: Vec<String>,
    /// Give one of the file's tiers a name from the programme
    #[arg(long = "tier", value_name = "THEIRS=OURS")]
    tiers: Vec<String>,
    /// For dates like 01/02/2027, if the file does not tell
    #[arg(long, value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    /// For numbers like 1.234, if the file does not tell
    #[arg(long, value_parser = [".", ","])]
    decimal_mark: Option<String>,
    /// Such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long)]
    encoding: Option<String>,
    #[command(flatten)]
    target: Target,
}

struct Import {
    file: MemberFile<File>,
    customers: CustomerServiceClient<Connection>,
    adds: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    DryRun,
    Send,
    /// Goes on only once a batch has been applied.
    Reconcile,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { file, target, .. } = &arguments;
    let options = FileOptions {
        columns: arguments.columns.clone(),
        tiers: arguments.tiers.clone(),
        date_order: arguments.date_order.clone().unwrap_or_default(),
        decimal_mark: arguments.decimal_mark.clone().unwrap_or_default(),
        encoding: arguments.encoding.clone().unwrap_or_default(),
    };
    let open = || {
        let source = File::open(file)?;
        ensure!(
            source.metadata()?.is_file(),
            "it is read more than once, so it must be a plain file"
        );
        Ok(MemberFile::open(source, &options)?)
    };
    let file = open().with_context(|| format!("cannot read {}", file.display()))?;
    let (used, unused): (Vec<_>, Vec<_>) =
        file.columns().into_iter().partition(|column| !column.field.is_empty());
    let unused: Vec<_> = unused.into_iter().map(|column| column.header).collect();
    let mut import = Import {
        file,
        customers: CustomerServiceClient::new(target.gateway().await?),
        adds: arguments.add,
    };

    let sent = import
        .pass(if arguments.dry_run { Pass::DryRun } else { Pass::Send }, !target.json)
        .await?;
    let mut lines = vec![format!(
        "columns      {}",
        used.iter()
            .map(|it| format!("{} as {}", it.header, it.field))
            .collect::<Vec<_>>()
            .join(", ")
    )];
    lines.extend((!unused.is_empty()).then(|| format!("not used     {}", unused.join(", "))));
    lines.extend(sent.summary(arguments.dry_run));
    let columns: serde_json::Map<_, _> =
        used.into_iter().map(|it| (it.field, it.header.into())).collect();
    let mut json = json!({ "dry_run": arguments.dry_run, "columns": columns, "unused_columns": unused, "rows": sent });

    let mut is_reconciled = true;
    if arguments.wait {
        let stored = import.pass(Pass::Reconcile, false).await?;
        is_reconciled = stored.present == sent.accepted();
        lines.push(stored.reconciliation(&sent));
        json["reconciliation"] = json!({ "matches": is_reconciled, "file": sent.accepted(), "stored": stored.present, "errors": stored.errors_beyond(&sent) });
    }
    target.print(json, &lines.join("\n"));
    ensure!(is_reconciled, "what is stored does not match the file");
    ensure!(
        sent.errors.is_empty(),
        "{} of {} rows cannot be imported: mend them, and run this again",
        sent.errors.len(),
        import.file.row_count()
    );
    Ok(())
}

impl Import {
    async fn pass(&mut self, pass: Pass, prints_errors: bool) -> anyhow::Result<Tally> {
        let style = ProgressStyle::with_template(
            "{msg:10} {wide_bar} {human_pos}/{human_len} rows, {eta} left",
        )?;
        let label = if pass == Pass::Reconcile { "applying" } else { "reading" };
        let bar = ProgressBar::new(self.file.row_count()).with_style(style).with_message(label);

        let (mut tally, mut rows) = (Tally::default(), self.file.rows()?);
        loop {
            let batch: Vec<FileRow> =
                rows.by_ref().take(BATCH_MAX_ITEMS).collect::<Result<_, _>>()?;
            if batch.is_empty() {
                bar.finish_and_clear();
                return Ok(tally);
            }
            let members = batch.iter().filter_map(|row| row.member.clone()).collect();
            let request = ImportMembersRequest {
                members,
                validate_only: pass != Pass::Send,
                add_to_existing: self.adds,
            };
            let mut results = send(&mut self.customers, request, pass).await?.into_iter();
            for row in batch {
                let result = row.member.as_ref().and_then(|_| results.next());
                if let Some(error) = tally.count(row, result).filter(|_| prints_errors) {
                    bar.suspend(|| println!("{error}"));
                }
                bar.inc(1);
            }
        }
    }
}

/// Sends again the members that have no last result yet.
async fn send(
    customers: &mut CustomerServiceClient<Connection>,
    all: ImportMembersRequest,
    pass: Pass,
) -> anyhow::Result<Vec<ImportResult>> {
    let is_open = |result: &ImportResult| match &result.refusal {
        Some(refusal) => PASSING.contains(&refusal.reason.as_str()),
        None => pass == Pass::Reconcile && result.state() == ImportState::Queued,
    };
    let mut results = vec![ImportResult::default(); all.members.len()];
    let mut open: Vec<_> = (0..results.len()).collect();
    while !open.is_empty() {
        let members = open.iter().map(|place| all.members[*place].clone()).collect();
        let request = ImportMembersRequest { members, ..all };
        let reply = patiently(async || customers.import_members(request.clone()).await).await;
        let reply =
            reply.context("the import stopped. Run it again to go on: nobody is imported twice")?;
        open.iter().zip(reply.results).for_each(|(place, result)| results[*place] = result);
        open.retain(|place| is_open(&results[*place]));
        if !open.is_empty() {
            sleep(POLL_INTERVAL).await;
        }
    }
    Ok(results)
}
