//! What reads are served from. None of it involves Temporal.

use futures::future::try_join_all;
use loyalty_rules::{
    Action, CustomerId, Entry, Event, Facts, Kind, Member, Points, RequestId, RequestKey,
};
use proto::paging::Page;
use redis::Cmd;
use store::{Error, Partition, index, json};

use super::{
    Request, Storage,
    keys::{self, field},
};

/// A reply of `XRANGE` on a stream whose items have one field: id, then field and value.
pub(super) type StreamItems = Vec<(String, (String, String))>;
type HeadFields = (Option<String>, Option<u64>, Option<u64>, Option<String>, Option<String>);

/// A member as it is stored now.
#[derive(Clone)]
pub struct Head {
    /// `None` until an enrolment or an import has been applied.
    pub member: Option<Member>,
    /// Whether one has been queued.
    pub is_known: bool,
    pub last_record: u64,
    pub frozen: bool,
    /// The id of the last erasure, or empty.
    pub erasure: String,
}

impl Storage {
    pub async fn head(&self, id: &CustomerId) -> Result<Head, Error> {
        decode_head(self.redis.query(&read_head(id)).await?)
    }

    pub async fn heads(&self, ids: &[CustomerId]) -> Result<Vec<Head>, Error> {
        try_join_all(ids.iter().map(|id| self.head(id))).await
    }

    /// A page of all who are or were members, and the token of the next.
    pub async fn member_ids(&self, page: &Page) -> Result<(Vec<CustomerId>, String), Error> {
        let (ids, token) =
            index::by_id(&self.redis, Partition::all().map(keys::members), "", page).await?;
        Ok((ids.into_iter().map(CustomerId).collect(), token))
    }

    /// Those of `ids` that [`Storage::member_ids`] does not have.
    pub async fn unlisted(&self, ids: Vec<CustomerId>) -> Result<Vec<CustomerId>, Error> {
        let reads = ids.into_iter().map(async |id| {
            let read = Cmd::zscore(keys::members(Partition::of(&id.0)), index::entry("", &id.0));
            Ok::<_, Error>(self.redis.query::<Option<f64>>(&read).await?.is_none().then_some(id))
        });
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    /// A request, refused or not, and its member at the same moment.
    pub async fn request(
        &self,
        id: &CustomerId,
        key: &RequestKey,
    ) -> Result<(Option<Request>, Head), Error> {
        let mut read = redis::pipe();
        read.atomic().hmget(keys::requests(id), &Request::fields(key));
        let (rows, head): (Vec<Option<String>>, _) =
            self.redis.pipeline(read.add_command(read_head(id))).await?;
        let mut request = Request::assemble(key, &rows)?;
        self.load_currencies(id, request.iter_mut().collect()).await?;
        Ok((request, decode_head(head)?))
    }

    /// What undoing a request needs. `None` unless it is a credited purchase or a completed spend.
    pub async fn facts(&self, id: &CustomerId, key: &RequestKey) -> Result<Option<Facts>, Error> {
        let (Some(request), _) = self.request(id, key).await? else { return Ok(None) };
        Ok(match (request.submission.command.action, request.outcome.map(|it| it.event)) {
            (Action::Earn { amount, .. }, Some(Event::Earned(earning))) => {
                let mut lapsed = None;
                if let Some(lot) = earning.lot {
                    let read = Cmd::hget(keys::requests(id), field::lapsed(lot));
                    lapsed = self.redis.query(&read).await?;
                }
                let (returned, lapsed) =
                    (request.returned.unwrap_or_default(), Points(lapsed.unwrap_or(0)));
                Some(Facts::Purchase { amount, earning, returned, lapsed })
            }
            (_, Some(Event::Spent { voucher, payment })) => Some(Facts::Spend { voucher, payment }),
            _ => None,
        })
    }

    /// A page of the ledger, newest first, and the token of the next.
    pub async fn ledger(
        &self,
        id: &CustomerId,
        page: &Page,
    ) -> Result<(Vec<Entry>, String), Error> {
        let from = page.after().map_or("+".to_owned(), |number| format!("({number}-0"));
        let mut read = redis::cmd("XREVRANGE");
        read.arg(keys::ledger(id)).arg(from).arg("-").arg("COUNT").arg(page.read_ahead());
        let mut entries = decode_entries(self.redis.query(&read).await?)?;
        let token = page.cut(&mut entries, |entry| entry.number.to_string());
        Ok((entries, token))
    }

    /// Up to `count` entries after record `number`, oldest first, and their member at the same moment.
    pub async fn entries_after(
        &self,
        id: &CustomerId,
        number: u64,
        count: usize,
    ) -> Result<(Vec<Entry>, Head), Error> {
        let mut read = redis::pipe();
        read.atomic().cmd("XRANGE").arg(keys::ledger(id));
        read.arg(number.saturating_add(1)).arg("+").arg("COUNT").arg(count);
        let (items, head) = self.redis.pipeline(read.add_command(read_head(id))).await?;
        Ok((decode_entries(items)?, decode_head(head)?))
    }

    /// Pairs each entry with the request that it is about, if any. A refund's is the spend.
    pub async fn with_requests(
        &self,
        id: &CustomerId,
        entries: Vec<Entry>,
    ) -> Result<Vec<(Entry, Option<Request>)>, Error> {
        let subject = |entry: &Entry| match entry.request.clone()? {
            RequestKey(Kind::Refund, spend) => Some(RequestKey(Kind::Spend, spend)),
            key => Some(key),
        };
        let fields: Vec<_> =
            entries.iter().filter_map(subject).flat_map(|key| Request::fields(&key)).collect();
        let rows = self.redis.fields(&keys::requests(id), &fields).await?;
        let mut rows = rows.chunks(Request::FIELDS);
        let pairs = entries.into_iter().map(|entry| {
            let request =
                subject(&entry).and_then(|key| Some(Request::assemble(&key, rows.next()?)));
            Ok((entry, request.transpose()?.flatten()))
        });
        let mut pairs: Vec<(Entry, Option<Request>)> = pairs.collect::<Result<_, Error>>()?;
        let requests = pairs.iter_mut().filter_map(|(_, request)| request.as_mut()).collect();
        self.load_currencies(id, requests).await?;
        Ok(pairs)
    }

    /// A page of the purchases whose last outcome is a refusal, and the token of the next.
    pub async fn refused_purchases(
        &self,
        page: &Page,
    ) -> Result<(Vec<(CustomerId, Request)>, String), Error> {
        let (listed, token) =
            index::newest_first(&self.redis, Partition::all().map(keys::refused), "", page).await?;
        let is_refused = |event: &Event| matches!(event, Event::Refused(_));
        let listed = listed.into_iter().map(|(_, ids)| ids).collect();
        Ok((self.listed(Kind::Earn, listed, is_refused).await?, token))
    }

    /// A page of the adjustments that wait for approval, and the token of the next.
    pub async fn pending_adjustments(
        &self,
        page: &Page,
    ) -> Result<(Vec<(CustomerId, Request)>, String), Error> {
        let (listed, token) =
            index::by_id(&self.redis, Partition::all().map(keys::approvals), "", page).await?;
        let is_pending = |event: &Event| matches!(event, Event::ApprovalRequested { .. });
        Ok((self.listed(Kind::Adjust, listed, is_pending).await?, token))
    }

    /// Up to a thousand of one member's.
    pub async fn pending_adjustment_ids(&self, id: &CustomerId) -> Result<Vec<RequestId>, Error> {
        let (key, page) = (keys::approvals(Partition::of(&id.0)), Page::following(None, 1_000));
        let (ids, _) = index::by_id(&self.redis, [key], &index::entry("", &id.0), &page).await?;
        Ok(ids.into_iter().map(RequestId).collect())
    }

    /// Leaves out those that have moved on since the index was read.
    async fn listed(
        &self,
        kind: Kind,
        listed: Vec<String>,
        is_current: fn(&Event) -> bool,
    ) -> Result<Vec<(CustomerId, Request)>, Error> {
        let reads = listed.iter().map(async |ids| {
            let (id, request) = ids.split_once('\0').unwrap_or_default();
            let (id, key) = (CustomerId(id.into()), RequestKey(kind, RequestId(request.into())));
            let (request, _) = self.request(&id, &key).await?;
            let request = request.filter(|request| request.event().is_some_and(is_current));
            Ok::<_, Error>(request.map(|request| (id, request)))
        });
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }
}

fn read_head(id: &CustomerId) -> Cmd {
    Cmd::hmget(keys::head(id), &["view", "command", "record", "frozen", "erasure"])
}

fn decode_head((view, command, last_record, frozen, erasure): HeadFields) -> Result<Head, Error> {
    Ok(Head {
        member: view.as_deref().map(json::decode).transpose()?,
        is_known: command.is_some(),
        last_record: last_record.unwrap_or(0),
        frozen: frozen.is_some(),
        erasure: erasure.unwrap_or_default(),
    })
}

fn decode_entries(items: StreamItems) -> Result<Vec<Entry>, Error> {
    items.iter().map(|(_, (_, entry))| json::decode(entry)).collect()
}
