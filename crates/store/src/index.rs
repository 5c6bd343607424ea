//! Paged lists over sorted sets whose scores are all 0, so that entries sort as text. One set holds
//! many lists, each under its own scope, and one list may be spread over several sets.

use futures::future::try_join_all;
use jiff::Timestamp;
use proto::paging::Page;

use crate::{Error, Redis};

const STAMP_DIGITS: usize = 20;

/// The entry that lists `id` under `scope`, for [`by_id`]. Neither may contain a NUL.
pub fn entry(scope: &str, id: &str) -> String {
    format!("{scope}\0{id}")
}

/// The entry that lists `id` under `scope`, for [`newest_first`].
pub fn timed_entry(scope: &str, at: Timestamp, id: &str) -> String {
    entry(scope, &format!("{:0STAMP_DIGITS$}{id}", at.as_nanosecond()))
}

/// A page of ids in ascending order, merged from all of `keys`, and the token of the next.
pub async fn by_id(
    redis: &Redis,
    keys: impl IntoIterator<Item = String>,
    scope: &str,
    page: &Page,
) -> Result<(Vec<String>, String), Error> {
    let from = format!("({}", entry(scope, page.after().unwrap_or_default()));
    let mut ids = range(redis, keys, scope, &[&from, &end_of(scope), "BYLEX"], page).await?;
    ids.sort_unstable();
    let token = page.cut(&mut ids, String::clone);
    Ok((ids, token))
}

/// A page of ids with their times, merged from all of `keys`, and the token of the next.
pub async fn newest_first(
    redis: &Redis,
    keys: impl IntoIterator<Item = String>,
    scope: &str,
    page: &Page,
) -> Result<(Vec<(Timestamp, String)>, String), Error> {
    let from =
        page.after().map_or_else(|| end_of(scope), |after| format!("({}", entry(scope, after)));
    let to = format!("({}", entry(scope, ""));
    let mut positions = range(redis, keys, scope, &[&from, &to, "BYLEX", "REV"], page).await?;
    positions.sort_unstable_by(|a, b| b.cmp(a));
    let token = page.cut(&mut positions, String::clone);

    let split = |position: &String| {
        let (stamp, id) = position.split_at_checked(STAMP_DIGITS)?;
        Some((Timestamp::from_nanosecond(stamp.parse().ok()?).ok()?, id.to_owned()))
    };
    let ids = positions.iter().map(split).collect::<Option<_>>();
    Ok((ids.ok_or_else(|| Error::Unreadable("an index entry".to_owned()))?, token))
}

fn end_of(scope: &str) -> String {
    format!("({scope}\x01")
}

async fn range(
    redis: &Redis,
    keys: impl IntoIterator<Item = String>,
    scope: &str,
    bounds: &[&str],
    page: &Page,
) -> Result<Vec<String>, Error> {
    let reads = keys.into_iter().map(|key| async move {
        let mut read = redis::cmd("ZRANGE");
        read.arg(key).arg(bounds).arg("LIMIT").arg(0).arg(page.read_ahead());
        redis.query::<Vec<String>>(&read).await
    });
    let entries = try_join_all(reads).await?.concat();
    Ok(entries.into_iter().map(|mut entry| entry.split_off(scope.len() + 1)).collect())
}
