//! What the auditor asks for.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loyalty_rules::{CustomerId, Kind, Member, Position};
use mesh::panics::catch_panic;
use proto::{
    error::{invalid, status},
    input, loyalty as pb,
};
use store::json;
use tokio::time::timeout_at;
use tonic::{Code, Status};

use super::{Api, Call, Reply, errors, parse, present, writes::PATIENCE};
use crate::{digest, repair::Repair, storage::Stored};

impl Api {
    pub(super) async fn inspect_member(
        &self,
        request: pb::InspectMemberRequest,
        call: &Call,
    ) -> Reply<pb::InspectMemberResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let earlier = self.known_to_either_store(&id).await?;
        let inspected =
            timeout_at(call.deadline.just_before(PATIENCE), self.workflows.inspect(&id)).await;
        let (workflow, workflow_running) = inspected.map_err(unanswered)?.map_err(unanswered)?;
        let stored = self.storage.stored(&id).await?;
        Ok(pb::InspectMemberResponse {
            earlier_record: earlier.last_record.number as i64,
            workflow_stored_record: workflow.as_ref().map_or(0, |it| it.after.number as i64),
            workflow: workflow.map(|it| copy(Some(&it.member), it.last(), it.applied.number)),
            workflow_running,
            view: Some(copy(stored.member.as_ref(), stored.last_record, stored.last_command)),
            frozen: stored.frozen.unwrap_or_default(),
            unfinished_repair: stored.has_unfinished_repair,
        })
    }

    pub(super) async fn list_forgotten_members(
        &self,
        request: pb::ListForgottenMembersRequest,
        _: &Call,
    ) -> Reply<pb::ListForgottenMembersResponse> {
        let token = BASE64_URL_SAFE_NO_PAD.decode(request.page_token);
        let token =
            token.map_err(|_| invalid("page_token", "is not a next_page_token of this list"))?;
        let (ids, token) = self.workflows.members(token).await.map_err(unanswered)?;
        let unlisted: BTreeSet<_> =
            self.storage.unlisted(ids).await?.into_iter().map(|id| id.0).collect();
        let customer_ids = unlisted.into_iter().collect();
        Ok(pb::ListForgottenMembersResponse {
            customer_ids,
            next_page_token: BASE64_URL_SAFE_NO_PAD.encode(token),
        })
    }

    pub(super) async fn repair_member(
        &self,
        request: pb::RepairMemberRequest,
        _: &Call,
    ) -> Reply<pb::RepairMemberResponse> {
        let id = parse::customer_id(request.customer_id)?;
        if !request.redemption_ids.is_empty() {
            input::batch("redemption_ids", &request.redemption_ids)?;
        }
        let spends =
            request.redemption_ids.into_iter().map(|spend| parse::request_id(Kind::Spend, spend));
        let spends = spends.collect::<Reply<_>>()?;
        let before = self.known_to_either_store(&id).await?;

        // It goes on if the caller hangs up, and what it finds to be lost waits for the next one.
        let (api, member) = (self.clone(), id.clone());
        let repairing = tokio::spawn(async move {
            let (storage, workflows) = (&api.storage, &api.workflows);
            let mut repair =
                Repair { storage, workflows, id: &member, rebuilt: Vec::new(), lost: Vec::new() };
            catch_panic(repair.run(spends)).await??;
            api.dispatcher.hurry(&member);
            anyhow::Ok((repair.rebuilt, repair.lost))
        });
        let repaired = repairing.await.unwrap_or_else(|panic| Err(panic.into()));
        let (rebuilt, mut lost) = repaired
            .map_err(|error| status(Code::Unavailable, "REPAIR_FAILED", format!("{error:#}")))?;
        let is_current =
            self.storage.stored(&id).await?.member.is_some_and(|it| it.standing().is_current());
        if before.last_record.number == 0
            && is_current
            && self.customers.exists(&id).await == Ok(false)
        {
            lost.push("the customer's name, email and phone are gone: create it again".to_owned());
        }
        lost.extend(self.storage.take_losses(&id).await?);
        tracing::warn!(customer_id = %id, ?rebuilt, ?lost, "a member was repaired");
        Ok(pb::RepairMemberResponse { rebuilt, lost })
    }

    async fn known_to_either_store(&self, id: &CustomerId) -> Reply<Stored> {
        let stored = self.storage.stored(id).await?;
        if stored.last_command == 0
            && self.workflows.inspect(id).await.map_err(unanswered)?.0.is_none()
        {
            return Err(errors::member_not_found());
        }
        Ok(stored)
    }
}

fn copy(member: Option<&Member>, last_record: Position, last_command: u64) -> pb::MemberCopy {
    pb::MemberCopy {
        balance: member.and_then(|member| present::balance(&member.balance())),
        last_record: last_record.number as i64,
        token: last_record.token.to_string(),
        digest: digest::of(json::encode(&member)),
        last_command: last_command as i64,
    }
}

fn unanswered(cause: impl std::fmt::Display) -> Status {
    status(Code::Unavailable, "STORE_UNAVAILABLE", format!("the workflow cannot be read ({cause})"))
}
