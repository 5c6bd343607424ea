//! Loyalty's events, as the catalogue has them.

use jiff::Timestamp;
use proto::{
    loyalty::{self, EventKind},
    time,
};
use scenario_rules::{Event, catalogue};

const TIER_REACHED: &str = "TIER_REACHED";
const TIER_LOST: &str = "TIER_LOST";
const NAMES: [(EventKind, &str); 12] = [
    (EventKind::Enrolled, "MEMBER_ENROLLED"),
    (EventKind::Left, "MEMBER_LEFT"),
    (EventKind::Rejoined, "MEMBER_REJOINED"),
    (EventKind::GraceEnded, "MEMBERSHIP_ENDED"),
    (EventKind::Earned, "POINTS_EARNED"),
    (EventKind::Returned, "PURCHASE_RETURNED"),
    (EventKind::Spent, "POINTS_SPENT"),
    (EventKind::Compensated, "SPEND_FAILED"),
    (EventKind::Refunded, "SPEND_REFUNDED"),
    (EventKind::Adjusted, catalogue::POINTS_ADJUSTED),
    (EventKind::ExpiryWarned, "POINTS_EXPIRING"),
    (EventKind::PointsExpired, "POINTS_EXPIRED"),
];

/// The types that come from loyalty.
pub fn names() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().map(|(_, name)| name).chain([TIER_REACHED, TIER_LOST])
}

/// None for what an import led to, and two for a change of tier.
pub fn translate(event: &loyalty::Event) -> Vec<Event> {
    let own = NAMES.iter().find(|(kind, _)| *kind == event.kind()).map(|(_, name)| *name);
    let tier = match event.kind() {
        _ if event.previous_tier.is_empty() => None,
        EventKind::Earned => Some(TIER_REACHED),
        EventKind::Returned => Some(TIER_LOST),
        _ => None,
    };
    let at = time_of(event);
    let types = own.into_iter().chain(tier).filter(|_| !event.from_import);
    let events = types.filter_map(catalogue::find).map(|known| Event {
        // With the time, since a store that has lost writes gives a number out again.
        id: format!("{}/{}/{}", known.topic, event.number, at.as_millisecond()),
        name: known.name.clone(),
        customer_id: event.customer_id.clone(),
        at,
        fields: known.fields.iter().map(|it| (it.name.clone(), value(event, &it.name))).collect(),
        trace: None,
    });
    events.collect()
}

fn time_of(event: &loyalty::Event) -> Timestamp {
    time::decode("recorded_at", event.recorded_at.unwrap_or_default()).unwrap_or_default()
}

fn value(event: &loyalty::Event, field: &str) -> String {
    let balance = event.balance.clone().unwrap_or_default();
    match field {
        "points" if event.kind() == EventKind::Adjusted => event.points.to_string(),
        "points" => event.points.abs().to_string(),
        "balance" => balance.points.to_string(),
        "tier" => balance.tier,
        "previous_tier" => event.previous_tier.clone(),
        _ => event.request_id.clone(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_catalogue_has_each_of_loyaltys_events() {
        for name in super::names() {
            assert!(scenario_rules::catalogue::find(name).is_some(), "{name}");
        }
    }
}
