//! Compares, member by member, the workflow's state, the ledger, the view and the vouchers. It only
//! reads, so it is safe under traffic. What a write on its way could explain is looked at again, and
//! is a discrepancy only if that very difference stays.

mod finding;
mod ledger;
mod member;
mod stores;
mod vouchers;

use std::{pin::pin, time::Duration};

use futures::{StreamExt, stream};
use proto::{
    json::Json,
    loyalty::{self as pb, loyalty_service_client::LoyaltyServiceClient},
    redemption::redemption_service_client::RedemptionServiceClient,
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use tonic::{
    Status,
    body::Body,
    client::GrpcService,
    codegen::{self, StdError},
};

pub use self::finding::{Finding, Kind};

/// Well beyond the longest wait between attempts at a delivery.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Few, since each costs Temporal a query.
const AT_ONCE: usize = 4;
/// An interrupted audit repeats at most this many members.
const MEMBERS_PER_PAGE: i32 = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Any channel of tonic's.
pub trait Transport:
    GrpcService<Body, ResponseBody: Replies, Error: Into<StdError>, Future: Send> + Clone + Send + Sync
{
}

impl<
    T: GrpcService<Body, ResponseBody: Replies, Error: Into<StdError>, Future: Send>
        + Clone
        + Send
        + Sync,
> Transport for T
{
}

#[doc(hidden)]
pub trait Replies:
    codegen::Body<Data = codegen::Bytes, Error: Into<StdError> + Send> + Send + 'static
{
}

impl<B: codegen::Body<Data = codegen::Bytes, Error: Into<StdError> + Send> + Send + 'static> Replies
    for B
{
}

pub struct Auditor<T> {
    pub loyalty: LoyaltyServiceClient<T>,
    pub redemption: RedemptionServiceClient<T>,
    /// How long a difference may last, and still be taken for a write on its way.
    pub patience: Duration,
}

/// The progress of an audit. A serialized copy resumes it.
#[derive(Default, Serialize, Deserialize)]
pub struct Audit {
    pub members: u64,
    /// Those of the members so far, held points included.
    points: i64,
    stage: Stage,
    has_findings: bool,
    totals_before: Option<Json<pb::GetReportResponse>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Begin,
    Members(String),
    Forgotten(String),
    Totals,
    End,
}

impl<T: Transport> Auditor<T> {
    /// The findings of the next part of the mesh, or `None` once all of it has been audited. After an
    /// error it can be called again.
    pub async fn advance(&self, audit: &mut Audit) -> Result<Option<Vec<Finding>>, Status> {
        let mut loyalty = self.loyalty.clone();
        let (ids, next) = match &audit.stage {
            Stage::Begin => {
                audit.totals_before = Some(Json(self.totals().await?));
                (Vec::new(), Stage::Members(String::new()))
            }
            Stage::Members(token) => {
                let (page, points) = self.members(token.clone()).await?;
                audit.points += points;
                let next = match page.next_page_token {
                    token if token.is_empty() => Stage::Forgotten(token),
                    token => Stage::Members(token),
                };
                (page.members.into_iter().map(|member| member.customer_id).collect(), next)
            }
            Stage::Forgotten(token) => {
                let request = pb::ListForgottenMembersRequest { page_token: token.clone() };
                let page = loyalty.list_forgotten_members(request).await?.into_inner();
                let token = page.next_page_token;
                (
                    page.customer_ids,
                    if token.is_empty() { Stage::Totals } else { Stage::Forgotten(token) },
                )
            }
            Stage::Totals => {
                let finding = self.check_totals(audit).await?;
                audit.stage = Stage::End;
                return Ok(Some(Vec::from_iter(finding)));
            }
            Stage::End => return Ok(None),
        };
        (audit.members, audit.stage) = (audit.members + ids.len() as u64, next);
        let findings = self.check(ids).await;
        audit.has_findings |= !findings.is_empty();
        Ok(Some(findings))
    }

    /// What is wrong with these members.
    pub async fn check(&self, ids: Vec<String>) -> Vec<Finding> {
        let (mut findings, mut suspects) = (Vec::new(), self.look_at(ids).await);
        let (give_up, mut pause) = (Instant::now() + self.patience, FIRST_PAUSE);
        loop {
            let is_last = Instant::now() >= give_up;
            for seen in
                suspects.extract_if(.., |seen| is_last || seen.iter().any(|it| it.is_certain))
            {
                findings.extend(seen.into_iter().filter(|it| is_last || it.is_certain));
            }
            if suspects.is_empty() {
                return findings;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);

            let ids = suspects.iter().map(|seen| seen[0].customer_id.clone()).collect();
            let before = std::mem::replace(&mut suspects, self.look_at(ids).await).concat();
            for seen in &mut suspects {
                seen.retain(|it| it.is_certain || before.iter().any(|earlier| it.follows(earlier)));
            }
            suspects.retain(|seen| !seen.is_empty());
        }
    }

    /// The findings of each member that has any.
    async fn look_at(&self, ids: Vec<String>) -> Vec<Vec<Finding>> {
        let mut looks = pin!(stream::iter(ids).map(|id| self.look_at_member(id)).buffered(AT_ONCE));
        let mut suspects = Vec::new();
        while let Some(seen) = looks.next().await {
            suspects.extend((!seen.is_empty()).then_some(seen));
        }
        suspects
    }

    async fn totals(&self) -> Result<pb::GetReportResponse, Status> {
        Ok(self.loyalty.clone().get_report(pb::GetReportRequest::default()).await?.into_inner())
    }

    /// A page, and its members' points.
    async fn members(&self, page_token: String) -> Result<(pb::ListMembersResponse, i64), Status> {
        let mut loyalty = self.loyalty.clone().max_decoding_message_size(usize::MAX);
        let page = loyalty
            .list_members(pb::ListMembersRequest { page_size: MEMBERS_PER_PAGE, page_token })
            .await?
            .into_inner();
        let points = page
            .members
            .iter()
            .filter_map(|member| member.balance.as_ref())
            .map(|it| it.points + it.held_points)
            .sum();
        Ok((page, points))
    }

    /// Only if no point has moved since the audit began, and no member explains a difference.
    async fn check_totals(&self, audit: &Audit) -> Result<Option<Finding>, Status> {
        let Some(Json(before)) = audit.totals_before.as_ref() else { return Ok(None) };
        let (reported, counted) = (before.outstanding_points, audit.points);
        if audit.has_findings || reported == counted {
            return Ok(None);
        }
        // Movements that cancel out leave the totals as they were, so the members are counted again.
        let (mut page, mut recounted) = self.members(String::new()).await?;
        while !page.next_page_token.is_empty() {
            let points;
            (page, points) = self.members(page.next_page_token).await?;
            recounted += points;
        }
        let is_still = recounted == counted && self.totals().await?.all_time == before.all_time;
        let detail =
            format!("the report has {reported} points outstanding, and the members have {counted}");
        Ok(is_still.then(|| Finding::certain("", Kind::Totals, detail)))
    }
}
