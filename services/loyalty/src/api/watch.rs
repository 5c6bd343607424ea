//! `WatchMember`.

use async_stream::try_stream;
use futures::StreamExt;
use jiff::Timestamp;
use loyalty_rules::{CustomerId, Entry};
use proto::loyalty as pb;

use super::{Api, Call, Reply, Stream, errors, members::current, parse, present};
use crate::storage::Head;

const MAX_ENTRIES_A_MESSAGE: usize = 500;

impl Api {
    pub(super) async fn watch_member(
        &self,
        request: pb::WatchMemberRequest,
        call: &Call,
    ) -> Reply<Stream<pb::WatchMemberResponse>> {
        let id = parse::customer_id(request.customer_id)?;
        let place = self.place_for_stream()?;
        let mut changes = self.storage.listen(&id);
        let head = self.head(&id, call).await?;
        let mut last_entry = head.last_record;
        // Before the stream begins, so that an unknown member is an error over REST too.
        let mut shown = self.message(&id, head, Vec::new(), call).await?;

        let (api, mut call) = (self.clone(), call.clone());
        let messages = try_stream! {
            let _place = place;
            yield shown.clone();
            while !api.stopping.is_cancelled() {
                (call.at, call.rules) = (Timestamp::now(), api.storage.rules().await?);
                let (entries, head) = api.storage.entries_after(&id, last_entry, MAX_ENTRIES_A_MESSAGE).await?;
                last_entry = entries.last().map_or(last_entry, |entry| entry.number);
                let message = api.message(&id, head, entries, &call).await?;
                if message == shown {
                    api.stopping.run_until_cancelled(changes.next()).await;
                } else {
                    shown = pb::WatchMemberResponse { transactions: Vec::new(), ..message.clone() };
                    yield message;
                }
            }
            Err(errors::stopping())?;
        };
        Ok(messages.boxed())
    }

    async fn message(
        &self,
        id: &CustomerId,
        head: Head,
        entries: Vec<Entry>,
        call: &Call,
    ) -> Reply<pb::WatchMemberResponse> {
        let (status, member) = (self.status(id, &head).await?, current(head, call)?);
        Ok(pb::WatchMemberResponse {
            balance: present::balance(&member.balance()),
            status,
            transactions: present::transactions(id, self.storage.with_requests(id, entries).await?),
            expiring_soon: present::expiring_soon(&member, call),
        })
    }
}
