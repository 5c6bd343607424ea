//! `loyalty audit`.

use std::time::Duration;

use ::audit::{Audit, Auditor, Finding};
use anyhow::ensure;
use indicatif::ProgressBar;
use proto::{
    input::BATCH_MAX_ITEMS,
    loyalty::{
        InspectMemberRequest, RepairMemberRequest, loyalty_service_client::LoyaltyServiceClient,
    },
    redemption::redemption_service_client::RedemptionServiceClient,
};
use serde::Serialize;
use serde_json::json;

use crate::target::{Connection, Target, explain, patiently};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only these members
    #[arg(value_name = "CUSTOMER_ID")]
    members: Vec<String>,
    /// Rebuild what can be rebuilt, and list what cannot
    #[arg(long)]
    repair: bool,
    /// How long a difference may last, and still be taken for a write on its way
    #[arg(long, value_name = "SECONDS", default_value_t = ::audit::PATIENCE.as_secs())]
    patience: u64,
    #[command(flatten)]
    target: Target,
}

#[derive(Default, Serialize)]
struct Report {
    members: u64,
    discrepancies: Vec<Finding>,
    repairs: Vec<Repair>,
    /// What is still wrong after the repairs.
    remaining: Vec<Finding>,
}

#[derive(Serialize)]
struct Repair {
    customer_id: String,
    rebuilt: Vec<String>,
    lost: Vec<String>,
}

struct Session {
    auditor: Auditor<Connection>,
    repairs: bool,
    /// `None` where the output is JSON.
    progress: Option<ProgressBar>,
    report: Report,
}

pub async fn run(Arguments { members, repair, patience, target }: Arguments) -> anyhow::Result<()> {
    let gateway = target.gateway().await?;
    let auditor = Auditor {
        loyalty: LoyaltyServiceClient::new(gateway.clone()),
        redemption: RedemptionServiceClient::new(gateway),
        patience: Duration::from_secs(patience),
    };
    // A key that may not inspect would otherwise make a finding of every member.
    let probe = auditor.loyalty.clone().inspect_member(InspectMemberRequest::default()).await;
    if let Err(refusal) = probe
        .map(drop)
        .or_else(|it| if it.code() == tonic::Code::InvalidArgument { Ok(()) } else { Err(it) })
    {
        return Err(explain(refusal));
    }

    let progress = (!target.json).then(ProgressBar::new_spinner);
    let mut session = Session { auditor, repairs: repair, progress, report: Report::default() };
    if members.is_empty() {
        let mut audit = Audit::default();
        while let Some(findings) =
            patiently(async || session.auditor.advance(&mut audit).await.map(tonic::Response::new))
                .await?
        {
            session.report.members = audit.members;
            session.deal_with(findings).await;
        }
    } else {
        session.report.members = members.len() as u64;
        let findings = session.auditor.check(members).await;
        session.deal_with(findings).await;
    }

    session.progress.iter().for_each(ProgressBar::finish_and_clear);
    let Report { members, discrepancies, repairs, remaining } = &session.report;
    let lost: usize = repairs.iter().map(|repair| repair.lost.len()).sum();
    let mut verdict = format!("{members} members audited, {} discrepancies", discrepancies.len());
    if repair && !discrepancies.is_empty() {
        verdict +=
            &format!(". After the repair {} remain, and {lost} things are lost", remaining.len());
    }
    target.print(json!(session.report), &verdict);
    ensure!(
        repair || discrepancies.is_empty(),
        "the stores disagree: `loyalty audit --repair` rebuilds what it can"
    );
    ensure!(remaining.is_empty() && lost == 0, "not everything could be rebuilt");
    Ok(())
}

impl Session {
    async fn deal_with(&mut self, findings: Vec<Finding>) {
        findings.iter().for_each(|finding| self.say(finding));
        if self.repairs {
            let mut repaired = Vec::new();
            for member in findings.chunk_by(|a, b| a.customer_id == b.customer_id) {
                match member[0].customer_id.as_str() {
                    "" => self.report.remaining.extend_from_slice(member),
                    id => repaired.push(self.repair(id, member).await),
                }
            }
            let remaining = self.auditor.check(repaired).await;
            remaining.iter().for_each(|it| {
                self.say(format!("{}: NOT REPAIRED: {}", it.customer_id, it.detail))
            });
            self.report.remaining.extend(remaining);
        }
        self.report.discrepancies.extend(findings);
        self.progress
            .iter()
            .for_each(|bar| bar.set_message(format!("{} members audited", self.report.members)));
    }

    /// Returns the member's id. If it fails, the member's discrepancies remain.
    async fn repair(&mut self, id: &str, findings: &[Finding]) -> String {
        let spends = findings.iter().filter_map(|finding| finding.redemption_id.clone());
        let request = RepairMemberRequest {
            customer_id: id.to_owned(),
            redemption_ids: spends.take(BATCH_MAX_ITEMS).collect(),
        };
        match self.auditor.loyalty.repair_member(request).await.map(tonic::Response::into_inner) {
            Ok(done) => {
                done.rebuilt.iter().for_each(|what| self.say(format!("{id}: {what}")));
                done.lost.iter().for_each(|what| self.say(format!("{id}: LOST: {what}")));
                self.report.repairs.push(Repair {
                    customer_id: id.to_owned(),
                    rebuilt: done.rebuilt,
                    lost: done.lost,
                });
            }
            Err(error) => eprintln!("{id}: cannot be repaired: {}", error.message()),
        }
        id.to_owned()
    }

    fn say(&self, line: impl std::fmt::Display) {
        self.progress.iter().for_each(|bar| bar.suspend(|| println!("{line}")));
    }
}
