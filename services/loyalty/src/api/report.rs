//! `GetReport`.

use jiff::{ToSpan, civil::Date};
use loyalty_rules::{Movement, Points};
use proto::{error::invalid, loyalty as pb};

use super::{Api, Call, Reply, parse};
use crate::storage::Moved;

const DEFAULT_DAYS: i32 = 30;
const MAX_DAYS: usize = 1_000;

impl Api {
    pub(super) async fn get_report(
        &self,
        request: pb::GetReportRequest,
        call: &Call,
    ) -> Reply<pb::GetReportResponse> {
        let (programme, terms) = (call.programme(), &call.programme().terms);
        let days: Vec<_> =
            [None].into_iter().chain(days(&request, call)?.into_iter().map(Some)).collect();
        let (moved, reached) = self.storage.totals(&days, &terms.tiers).await?;

        let outstanding_points = moved[0].net();
        let worth = terms.value_of(Points(outstanding_points));
        let tiers = terms.tiers.iter().enumerate().map(|(place, tier)| pb::TierCount {
            tier: tier.name.clone(),
            members: reached[place] - reached.get(place + 1).unwrap_or(&0),
        });
        let mut movements = days.into_iter().zip(moved).map(|(day, moved)| present(day, &moved));
        Ok(pb::GetReportResponse {
            outstanding_points,
            outstanding_value: worth.value.to_string(),
            currency: worth.currency,
            time_zone: programme.time_zone.iana_name().unwrap_or_default().to_owned(),
            tiers: tiers.collect(),
            all_time: movements.next(),
            days: movements.collect(),
        })
    }
}

fn days(request: &pb::GetReportRequest, call: &Call) -> Reply<Vec<Date>> {
    let day_or = |field, text: &str, default| {
        if text.is_empty() { Ok(default) } else { parse::day(field, text) }
    };
    let last = day_or("last_day", &request.last_day, call.programme().day_of(call.at))?;
    let first =
        day_or("first_day", &request.first_day, last.saturating_sub((DEFAULT_DAYS - 1).days()))?;
    let days: Vec<_> =
        first.series(1.day()).take_while(|day| *day <= last).take(MAX_DAYS + 1).collect();
    match days.len() {
        0 => Err(invalid("first_day", "is after last_day")),
        1..=MAX_DAYS => Ok(days),
        _ => Err(invalid("first_day", format!("a report can have {MAX_DAYS} days at most"))),
    }
}

fn present(day: Option<Date>, moved: &Moved) -> pb::Movements {
    pb::Movements {
        day: day.map(|day| day.to_string()).unwrap_or_default(),
        earned: moved.by(Movement::Earned),
        returned: -moved.by(Movement::Returned),
        spent: -moved.by(Movement::Spent),
        refunded: moved.by(Movement::Refunded),
        adjusted: moved.by(Movement::Adjusted),
        imported: moved.by(Movement::Imported),
        expired: -moved.by(Movement::Expired),
        forfeited: -moved.by(Movement::Forfeited),
    }
}
