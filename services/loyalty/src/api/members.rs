//! A membership, and what it has.

use durable::Failure;
use futures::future::try_join_all;
use loyalty_rules::{Action, CustomerId, Kind, Member, RequestKey, Standing};
use proto::{error::status, input, loyalty as pb, paging::Page, time};
use tonic::Code;

use super::{Api, Call, Reply, errors, parse, present, writes::PATIENCE};
use crate::storage::{Head, Urgency};

impl Api {
    pub(super) async fn enroll(
        &self,
        request: pb::EnrollRequest,
        call: &Call,
    ) -> Reply<pb::EnrollResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let mut head = self.storage.head(&id).await?;
        if head.member.as_ref().is_none_or(|member| *member.standing() != Standing::Active) {
            self.check_customer(&id).await?;
            let enrolment = call.without_id(Action::Enroll, String::new())?;
            head = self.apply(&id, enrolment.unless_erased_since(&head), call).await?.head;
        }
        Ok(pb::EnrollResponse { balance: present::balance(&current(head, call)?.balance()) })
    }

    pub(super) async fn leave_program(
        &self,
        request: pb::LeaveProgramRequest,
        call: &Call,
    ) -> Reply<pb::LeaveProgramResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let left = self.apply(&id, call.without_id(Action::Leave, request.reason)?, call).await?;
        Ok(pb::LeaveProgramResponse { status: self.status(&id, &left.head).await? })
    }

    pub(super) async fn rejoin_program(
        &self,
        request: pb::RejoinProgramRequest,
        call: &Call,
    ) -> Reply<pb::RejoinProgramResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let back = self.apply(&id, call.without_id(Action::Rejoin, String::new())?, call).await?;
        Ok(pb::RejoinProgramResponse { status: self.status(&id, &back.head).await? })
    }

    pub(super) async fn erase_member(
        &self,
        request: pb::EraseMemberRequest,
        call: &Call,
    ) -> Reply<pb::EraseMemberResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let erasure = parse::request_id(Kind::Erase, request.erasure_id)?;
        self.storage.note_erasure(&id, &erasure).await?;
        if self.storage.head(&id).await?.is_known {
            // Side by side, so that the text goes even while Temporal is down.
            let ending =
                self.apply(&id, call.submission(erasure, Action::Erase, String::new())?, call);
            let (ended, erased) = tokio::join!(ending, self.storage.erase_notes(&id));
            ended.and(erased.map_err(Into::into))?;

            let mut lapses = Vec::new();
            for adjustment in self.storage.pending_adjustment_ids(&id).await? {
                lapses
                    .push((id.clone(), call.submission(adjustment, Action::LAPSE, String::new())?));
            }
            self.storage.enqueue(&lapses, Urgency::Now).await?;
            self.dispatcher.hurry(&id);
        }
        Ok(pb::EraseMemberResponse {})
    }

    pub(super) async fn get_balance(
        &self,
        request: pb::GetBalanceRequest,
        call: &Call,
    ) -> Reply<pb::GetBalanceResponse> {
        let member =
            current(self.head(&parse::customer_id(request.customer_id)?, call).await?, call)?;
        Ok(pb::GetBalanceResponse {
            balance: present::balance(&member.balance()),
            expiring_soon: present::expiring_soon(&member, call),
        })
    }

    pub(super) async fn get_customer_status(
        &self,
        request: pb::GetCustomerStatusRequest,
        call: &Call,
    ) -> Reply<pb::GetCustomerStatusResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let head = self.head(&id, call).await?;
        let (status, member) = (self.status(&id, &head).await?, current(head, call)?);
        Ok(pb::GetCustomerStatusResponse {
            status,
            balance: present::balance(&member.balance()),
            expiring_soon: present::expiring_soon(&member, call),
        })
    }

    pub(super) async fn list_transactions(
        &self,
        request: pb::ListTransactionsRequest,
        call: &Call,
    ) -> Reply<pb::ListTransactionsResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let page = Page::parse(format!("ledger of {id}"), request.page_size, &request.page_token)?;
        let head = self.head(&id, call).await?;
        if head.member.is_none() {
            return Err(errors::no_member_in(&head));
        }
        let (mut entries, mut next_page_token) = self.storage.ledger(&id, &page).await?;
        if !request.include_erased
            && let Some(reused_at) = self.storage.get_id_reuse_time(&id, &head).await?
            && let Some(index) = entries.iter().position(|entry| entry.at <= reused_at)
        {
            entries.truncate(index);
            next_page_token.clear();
        }
        let transactions =
            present::transactions(&id, self.storage.with_requests(&id, entries).await?);
        Ok(pb::ListTransactionsResponse { transactions, next_page_token })
    }

    pub(super) async fn list_members(
        &self,
        request: pb::ListMembersRequest,
        call: &Call,
    ) -> Reply<pb::ListMembersResponse> {
        let page = Page::parse("members", request.page_size, &request.page_token)?;
        let (ids, next_page_token) = self.storage.member_ids(&page).await?;
        let members = ids.into_iter().map(async |id| match self.storage.head(&id).await {
            // A view that is damaged must not hide its page from the auditor.
            Ok(Head { member: None, .. }) | Err(store::Error::Unreadable(_)) => {
                Ok(pb::Member { customer_id: id.0, ..Default::default() })
            }
            head => summary(id, head?, call),
        });
        Ok(pb::ListMembersResponse { members: try_join_all(members).await?, next_page_token })
    }

    pub(super) async fn batch_get_members(
        &self,
        request: pb::BatchGetMembersRequest,
        call: &Call,
    ) -> Reply<pb::BatchGetMembersResponse> {
        input::batch("customer_ids", &request.customer_ids)?;
        request.customer_ids.iter().try_for_each(|id| input::id("customer_ids", id))?;
        let ids: Vec<_> = request.customer_ids.into_iter().map(CustomerId).collect();
        let heads = self.storage.heads(&ids).await?;
        let found = ids.into_iter().zip(heads).filter(|(_, head)| head.member.is_some());
        let members = found.map(async |(id, head)| {
            let id_reused_at = self.storage.get_id_reuse_time(&id, &head).await?.map(time::encode);
            Reply::Ok(pb::Member { id_reused_at, ..summary(id, head, call)? })
        });
        Ok(pb::BatchGetMembersResponse { members: try_join_all(members).await? })
    }

    /// A member who is still in an import's queue jumps it, since someone is at the till.
    pub(super) async fn head(&self, id: &CustomerId, call: &Call) -> Reply<Head> {
        self.dispatcher.note_call();
        let look = || async { Ok(self.storage.head(id).await?) };
        let is_ready = |head: &Head| head.member.is_some() || head.frozen || !head.is_known;
        let head = look().await?;
        if is_ready(&head) {
            return Ok(head);
        }
        let until = call.deadline.just_before(PATIENCE / 10);
        self.wait(id, self.storage.listen(id), until, look, is_ready).await
    }

    pub(super) async fn status(
        &self,
        id: &CustomerId,
        head: &Head,
    ) -> Reply<Option<pb::MemberStatus>> {
        let member = head.member.as_ref().ok_or_else(|| errors::no_member_in(head))?;
        let mut leave_reason = String::new();
        if let Some(departure) = member.standing().departure() {
            let leave = RequestKey(Kind::Leave, departure.request.clone());
            let (leave, _) = self.storage.request(id, &leave).await?;
            leave_reason = leave.map(|leave| leave.submission.note).unwrap_or_default();
        }
        Ok(Some(pb::MemberStatus { leave_reason, ..present::status(member, head.frozen) }))
    }

    pub(super) async fn check_customer(&self, id: &CustomerId) -> Reply<()> {
        let (code, cause) = match self.customers.exists(id).await {
            Ok(true) => return Ok(()),
            Ok(false) => return Err(errors::customer_not_found()),
            Err(Failure::Business { message, .. }) => (Code::FailedPrecondition, message),
            Err(failure) => (Code::Unavailable, failure.to_string()),
        };
        let message = format!("cannot check that the customer exists ({cause})");
        Err(status(code, "CUSTOMER_CHECK_FAILED", message))
    }
}

/// The member under today's rules, which may have changed since its last command.
pub fn current(mut head: Head, call: &Call) -> Reply<Member> {
    let mut member = head.member.take().ok_or_else(|| errors::no_member_in(&head))?;
    member.follow(&call.programme().terms);
    Ok(member)
}

fn summary(id: CustomerId, head: Head, call: &Call) -> Reply<pb::Member> {
    let (frozen, member) = (head.frozen, current(head, call)?);
    let mut lots_including_held = Vec::new();
    if !member.holds().is_empty() {
        lots_including_held = present::lots(member.get_lots_including_held().iter(), call);
    }
    Ok(pb::Member {
        lots_including_held,
        id_reused_at: None,
        customer_id: id.0,
        balance: present::balance(&member.balance()),
        status: Some(present::status(&member, frozen)),
        lots: present::lots(member.lots().iter(), call),
    })
}
