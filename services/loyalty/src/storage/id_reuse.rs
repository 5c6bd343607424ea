//! When an erased customer's id passed to another customer. The time is derived from the stored
//! outcomes of erasures and enrolments, so it is also available for data of format 2.

use jiff::Timestamp;
use loyalty_rules::{CustomerId, Event};
use redis::Cmd;
use store::{Error, json};

use super::{Head, Request, Storage, keys};

/// The field of the head that caches the result, with the membership number that it is valid for.
const CACHE_FIELD: &str = "id_reuse";
/// Matches the request keys `enroll:*` and `erase:*`.
const REQUEST_PATTERN: &str = "e[nr][ra]*";
const SCAN_BATCH_SIZE: usize = 1_000;

impl Storage {
    /// Returns the time of the latest enrolment that directly followed an erasure, if there is one.
    pub async fn get_id_reuse_time(
        &self,
        id: &CustomerId,
        head: &Head,
    ) -> Result<Option<Timestamp>, Error> {
        let membership = head.member.as_ref().map_or(0, |member| member.membership());
        if head.erasure.is_empty() || membership < 2 {
            return Ok(None);
        }
        let cached: Option<String> =
            self.redis.query(&Cmd::hget(keys::head(id), CACHE_FIELD)).await?;
        let cached: Option<(u32, Option<Timestamp>)> =
            cached.as_deref().map(json::decode).transpose()?;
        if let Some((_, time)) = cached.filter(|(valid_for, _)| *valid_for == membership) {
            return Ok(time);
        }

        let time = self.scan_id_reuse_time(id).await?;
        let write = Cmd::hset(keys::head(id), CACHE_FIELD, json::encode(&(membership, time)));
        // A read must succeed while Redis refuses writes.
        if let Err(error) = self.redis.query::<()>(&write).await {
            tracing::warn!(customer_id = %id, %error, "cannot cache the id reuse time");
        }
        Ok(time)
    }

    async fn scan_id_reuse_time(&self, id: &CustomerId) -> Result<Option<Timestamp>, Error> {
        let (mut erasure_times, mut enrolment_times) = (Vec::new(), Vec::new());
        let mut cursor = 0u64;
        loop {
            let mut scan = redis::cmd("HSCAN");
            scan.arg(keys::requests(id)).arg(cursor);
            scan.arg("MATCH").arg(REQUEST_PATTERN).arg("COUNT").arg(SCAN_BATCH_SIZE);
            let rows: Vec<(String, String)>;
            (cursor, rows) = self.redis.query(&scan).await?;
            for (_, row) in rows {
                let Some(outcome) = Request::decode(&row)?.outcome else { continue };
                match outcome.event {
                    Event::Erased => erasure_times.push(outcome.at),
                    Event::Enrolled => enrolment_times.push(outcome.at),
                    _ => {}
                }
            }
            if cursor == 0 {
                break;
            }
        }
        let find_next_enrolment = |erased_at: Timestamp| {
            enrolment_times.iter().copied().filter(|enrolled_at| *enrolled_at > erased_at).min()
        };
        Ok(erasure_times.into_iter().filter_map(find_next_enrolment).max())
    }
}
