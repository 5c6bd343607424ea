//! Opening balances, for the customer service's import.

use futures::future::join_all;
use loyalty_rules::{Action, CustomerId, Event, Lots, Opening, Points, RequestId};
use prost::Message;
use proto::{error::invalid, input, loyalty as pb, time};

use super::{Api, Call, Reply, errors, parse, writes::admitted};
use crate::{
    digest,
    storage::{Head, Queue, Submission, Urgency},
};

const MAX_LOTS: usize = 4_000;

enum Plan {
    Present(Points),
    Queue(Box<Submission>),
}

impl Api {
    pub(super) async fn open_members(
        &self,
        request: pb::OpenMembersRequest,
        call: &Call,
    ) -> Reply<pb::OpenMembersResponse> {
        input::batch("members", &request.members)?;
        let call = &Call { actor: request.actor, role: request.actor_role, ..call.clone() };
        let ids =
            request.members.iter().map(|member| parse::customer_id(member.customer_id.clone()));
        let ids: Vec<CustomerId> = ids.collect::<Reply<_>>()?;
        let heads = self.storage.heads(&ids).await?;

        let plans =
            request.members.into_iter().zip(&ids).zip(heads).map(async |((member, id), head)| {
                let was_erased = !head.erasure.is_empty();
                let plan = plan(
                    id,
                    member.opening.unwrap_or_default(),
                    head,
                    request.add_to_existing,
                    call,
                )?;
                // That may have been since the customer service saw the customer.
                if was_erased && !request.validate_only && matches!(plan, Plan::Queue(_)) {
                    self.check_customer(id).await?;
                }
                Ok(plan)
            });
        let plans: Vec<Reply<Plan>> = join_all(plans).await;

        let (mut results, mut queued, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (id, plan) in ids.into_iter().zip(plans) {
            let mut result = pb::ImportResult { customer_id: id.0.clone(), ..Default::default() };
            match plan {
                Ok(Plan::Present(points)) => {
                    (result.state, result.points) = (pb::ImportState::Present.into(), points.0)
                }
                Ok(Plan::Queue(import)) => {
                    result.set_state(pb::ImportState::Queued);
                    queued.push((id, *import));
                    places.push(results.len());
                }
                Err(error) => result = pb::ImportResult::refused(&error),
            }
            results.push(result);
        }

        if !request.validate_only {
            let admissions = self.storage.enqueue(&queued, Urgency::Idle).await?;
            self.dispatcher.wake(Queue::Idle);
            for ((place, (_, import)), admission) in places.into_iter().zip(&queued).zip(admissions)
            {
                if let Err(error) = admitted(import, admission) {
                    results[place] = pb::ImportResult::refused(&error);
                }
            }
        }
        Ok(pb::OpenMembersResponse { results })
    }
}

/// The workflow decides, but asking its rules first spares it every row that would change nothing.
fn plan(
    customer_id: &CustomerId,
    given: pb::Opening,
    head: Head,
    adds: bool,
    call: &Call,
) -> Reply<Plan> {
    let opening = opening(given, call)?;
    let points = opening.points;
    // The same row has the same id for as long as it waits.
    let id = RequestId(format!("{}-{}-{adds}", head.last_record, opening.fingerprint));
    let mut import = call
        .submission(id, Action::Import { opening, adds }, String::new())?
        .unless_erased_since(&head);
    import.command.grantor = call.build_staff_grantor(customer_id);

    match call.foresee(&head.member.unwrap_or_default(), &import.command).0 {
        Event::Unchanged => Ok(Plan::Present(points)),
        Event::Refused(refusal) => Err(errors::refused(&refusal)),
        _ if head.frozen => Err(errors::frozen()),
        _ => Ok(Plan::Queue(import.into())),
    }
}

fn opening(given: pb::Opening, call: &Call) -> Reply<Opening> {
    let programme = call.programme();
    let fingerprint = digest::of(
        pb::Opening { tier: given.tier.to_lowercase(), ..given.clone() }.encode_to_vec(),
    );
    let points = parse::points("points", given.points, -Points::MAX.0)?;
    let mut lifetime_points =
        parse::points("lifetime_points", given.lifetime_points.unwrap_or(points.0.max(0)), 0)?;
    if !given.tier.trim().is_empty() {
        lifetime_points =
            lifetime_points.max(parse::tier("tier", &given.tier, &programme.terms)?.from);
    }

    if given.lots.len() > MAX_LOTS {
        return Err(invalid("lots", format!("can have {MAX_LOTS} at most")));
    }
    let mut lots = Lots::new();
    for lot in given.lots {
        let end = programme.end_of(parse::day("lots.last_day", &lot.last_day)?);
        *lots.entry(end).or_default() += parse::points("lots.points", lot.points, 1)?;
    }
    if lots.values().copied().sum::<Points>() > points.max(Points::ZERO) {
        return Err(invalid("lots", "more points expire than the member has"));
    }

    let enrolled_at = given.enrolled_at.map(|at| time::decode("enrolled_at", at)).transpose()?;
    let grace_ends_at =
        given.grace_ends_at.map(|at| time::decode("grace_ends_at", at)).transpose()?;
    Ok(Opening { fingerprint, points, lifetime_points, lots, enrolled_at, grace_ends_at })
}
