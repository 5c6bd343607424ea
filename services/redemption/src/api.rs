//! `RedemptionService`.

use std::time::Duration;

use jiff::Timestamp;
use mesh::{Caller, Deadline, trace::Channel};
use proto::{
    error::{about, invalid},
    input,
    loyalty::loyalty_service_client::LoyaltyServiceClient,
    paging::Page,
    redemption::{self as pb, redemption_service_server::RedemptionService},
    time,
};
use store::Partition;
use tokio::time::{Instant, sleep};
use tonic::{Code, Request, Response, Status};
use uuid::Uuid;

use crate::{
    code,
    id_reuse::remove_erased_vouchers,
    storage::Redemptions,
    voucher::{Key, Spend, State, Use, Voucher},
};

/// A member has the code a moment before it is confirmed, and may be at the till already.
const CONFIRMATION_PATIENCE: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type Reply<T> = Result<Response<T>, Status>;

pub struct Api {
    pub redemptions: Redemptions,
    pub loyalty: LoyaltyServiceClient<Channel>,
}

#[tonic::async_trait]
impl RedemptionService for Api {
    async fn reserve(&self, request: Request<pb::ReserveRequest>) -> Reply<pb::ReserveResponse> {
        let request = request.into_inner();
        let (key, asked) = parse(pb::Voucher {
            code: code::new(Partition::of(&request.customer_id)),
            reserved_at: Some(time::encode(Timestamp::now())),
            customer_id: request.customer_id,
            redemption_id: request.redemption_id,
            points: request.points,
            value: request.value,
            currency: request.currency,
            reward_id: request.reward_id,
            reward_name: request.reward_name,
            ..Default::default()
        })?;

        let Some(voucher) = present(self.redemptions.reserve(key, &asked).await?) else {
            let code = Code::FailedPrecondition;
            return Err(about("redemption_id", code, "REDEMPTION_CANCELLED", "has been cancelled"));
        };
        if (voucher.points, &voucher.value, &voucher.currency, &voucher.reward_id)
            != (asked.points, &asked.value, &asked.currency, &asked.reward_id)
        {
            let problem = "has been reserved with other values";
            return Err(about("redemption_id", Code::AlreadyExists, "ID_CONFLICT", problem));
        }
        Ok(Response::new(pb::ReserveResponse { voucher: Some(voucher) }))
    }

    async fn confirm(&self, request: Request<pb::ConfirmRequest>) -> Reply<pb::ConfirmResponse> {
        let spends = parse_all(request.into_inner().vouchers)?;
        let spends = self.redemptions.advance(State::Confirmed, spends).await?;
        let conflicts = conflicts(spends, |state| state == State::Cancelled);
        Ok(Response::new(pb::ConfirmResponse { conflicts }))
    }

    async fn cancel(&self, request: Request<pb::CancelRequest>) -> Reply<pb::CancelResponse> {
        let keys = request.into_inner().redemptions;
        input::batch("redemptions", &keys)?;
        let spends =
            keys.into_iter().map(|key| Ok((parse_key(key.customer_id, key.redemption_id)?, None)));
        let spends = self
            .redemptions
            .advance(State::Cancelled, spends.collect::<Result<_, Status>>()?)
            .await?;
        let conflicts = conflicts(spends, |state| state != State::Cancelled);
        Ok(Response::new(pb::CancelResponse { conflicts }))
    }

    async fn void(&self, request: Request<pb::VoidRequest>) -> Reply<pb::VoidResponse> {
        let spends = self
            .redemptions
            .advance(State::Void, parse_all(request.into_inner().vouchers)?)
            .await?;
        let used =
            spends.into_iter().filter(|spend| spend.state == State::Used).map(key_of).collect();
        Ok(Response::new(pb::VoidResponse { used }))
    }

    async fn list_vouchers(
        &self,
        request: Request<pb::ListVouchersRequest>,
    ) -> Reply<pb::ListVouchersResponse> {
        let pb::ListVouchersRequest { customer_id, page_size, page_token, include_erased } =
            request.into_inner();
        input::id("customer_id", &customer_id)?;
        let page = Page::parse(format!("vouchers of {customer_id}"), page_size, &page_token)?;
        let (spends, next_page_token) = self.redemptions.issued(&customer_id, &page).await?;
        let vouchers = spends.into_iter().filter_map(present).collect();
        let mut response = pb::ListVouchersResponse { vouchers, next_page_token };
        if !include_erased {
            remove_erased_vouchers(self.loyalty.clone(), &mut response).await?;
        }
        Ok(Response::new(response))
    }

    async fn get_voucher(
        &self,
        request: Request<pb::GetVoucherRequest>,
    ) -> Reply<pb::GetVoucherResponse> {
        let spend = self.issued(&request.get_ref().code, Deadline::of(&request)).await?;
        Ok(Response::new(pb::GetVoucherResponse { voucher: present(spend) }))
    }

    async fn use_voucher(
        &self,
        request: Request<pb::UseVoucherRequest>,
    ) -> Reply<pb::UseVoucherResponse> {
        let (actor, deadline) = (Caller::of(&request).name, Deadline::of(&request));
        let pb::UseVoucherRequest { code, use_id } = request.into_inner();
        input::line("use_id", &use_id, input::ID_MAX_BYTES)?;
        let id = if use_id.is_empty() { Uuid::new_v4().to_string() } else { use_id };

        let Spend { key, voucher, .. } = self.issued(&code, deadline).await?;
        let used = Some(Use { at: Timestamp::now(), id: id.clone(), actor });
        let used = vec![(key, voucher.map(|voucher| Voucher { used, ..voucher }))];
        let voucher = self.redemptions.advance(State::Used, used).await?.pop().and_then(present);
        let (reason, problem) =
            match voucher.as_ref().map(|voucher| (voucher.state(), &voucher.use_id)) {
                Some((_, use_id)) if *use_id == id => {
                    return Ok(Response::new(pb::UseVoucherResponse { voucher }));
                }
                Some((pb::VoucherState::Used, _)) => ("VOUCHER_USED", "the voucher has been used"),
                _ => ("VOUCHER_VOID", "the voucher is void, since its points were refunded"),
            };
        Err(about("code", Code::FailedPrecondition, reason, problem))
    }
}

impl Api {
    async fn issued(&self, typed: &str, deadline: Deadline) -> Result<Spend, Status> {
        input::id("code", typed)?;
        let (code, until) = (code::respell(typed), deadline.just_before(CONFIRMATION_PATIENCE));
        loop {
            match self.redemptions.with_code(&code).await? {
                None => {
                    return Err(about(
                        "code",
                        Code::NotFound,
                        "VOUCHER_NOT_FOUND",
                        "no voucher has this code",
                    ));
                }
                Some(spend) if spend.state != State::Reserved => return Ok(spend),
                Some(_) if Instant::now() < until => sleep(POLL_INTERVAL).await,
                Some(_) => {
                    let problem = "the voucher is still being issued: try again shortly";
                    return Err(about("code", Code::Unavailable, "STILL_QUEUED", problem));
                }
            }
        }
    }
}

/// A conflict is no error: the caller would repeat the whole batch for ever.
fn conflicts(spends: Vec<Spend>, is_conflict: fn(State) -> bool) -> Vec<pb::RedemptionKey> {
    let conflicts = spends.into_iter().filter(|spend| is_conflict(spend.state));
    conflicts
        .inspect(|it| tracing::error!(key = ?it.key, "a spend was both confirmed and cancelled"))
        .map(key_of)
        .collect()
}

fn parse_key(customer_id: String, redemption_id: String) -> Result<Key, Status> {
    input::id("customer_id", &customer_id)?;
    input::id("redemption_id", &redemption_id)?;
    Ok(Key { customer_id, redemption_id })
}

fn parse_all(vouchers: Vec<pb::Voucher>) -> Result<Vec<(Key, Option<Voucher>)>, Status> {
    input::batch("vouchers", &vouchers)?;
    vouchers
        .into_iter()
        .map(|voucher| parse(voucher).map(|(key, voucher)| (key, Some(voucher))))
        .collect()
}

fn parse(voucher: pb::Voucher) -> Result<(Key, Voucher), Status> {
    let pb::Voucher { code, points, value, currency, reward_id, reward_name, .. } = voucher;
    let key = parse_key(voucher.customer_id, voucher.redemption_id)?;
    for (field, text) in [("code", &code), ("value", &value), ("currency", &currency)] {
        input::id(field, text)?;
    }
    if points <= 0 {
        return Err(invalid("points", "must be above zero"));
    }
    let reserved_at = voucher.reserved_at.ok_or_else(|| invalid("reserved_at", "is required"))?;
    let reserved_at = time::decode("reserved_at", reserved_at)?;
    Ok((
        key,
        Voucher { code, points, value, currency, reserved_at, reward_id, reward_name, used: None },
    ))
}

fn key_of(Spend { key, .. }: Spend) -> pb::RedemptionKey {
    pb::RedemptionKey { customer_id: key.customer_id, redemption_id: key.redemption_id }
}

fn present(Spend { key, state, voucher }: Spend) -> Option<pb::Voucher> {
    let Voucher { code, points, value, currency, reserved_at, reward_id, reward_name, used } =
        voucher?;
    let state = match state {
        State::Reserved | State::Cancelled => pb::VoucherState::Unspecified,
        State::Confirmed => pb::VoucherState::Usable,
        State::Used => pb::VoucherState::Used,
        State::Void => pb::VoucherState::Void,
    };
    let (used_at, use_id, used_by) =
        used.map(|it| (Some(time::encode(it.at)), it.id, it.actor)).unwrap_or_default();
    Some(pb::Voucher {
        customer_id: key.customer_id,
        redemption_id: key.redemption_id,
        code,
        points,
        value,
        currency,
        reserved_at: Some(time::encode(reserved_at)),
        state: state.into(),
        reward_id,
        reward_name,
        used_at,
        use_id,
        used_by,
    })
}
