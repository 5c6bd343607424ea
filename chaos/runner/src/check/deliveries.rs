//! Checks the programme's emails, and that an erasure removed the customer's data.

use std::collections::BTreeMap;

use super::{Findings, Invariant::*, membership::Membership, model::Model};
use crate::recording::{End, EntryKind};

/// For a member that was not erased.
pub fn check_emails(
    end: &End,
    model: &Model<'_>,
    membership: &Membership<'_>,
    findings: &mut Findings,
) {
    let count_emails = |template: &str| end.emails.get(template).copied().unwrap_or(0);
    let exactly = |count| (count, count);
    // A membership that has not ended is active in the final state.
    let has_rejoined_import = membership.is_imported_leaving() && !membership.has_ended();
    let expected_counts = [
        ("welcome", exactly((!membership.is_imported()).into())),
        ("tier_upgrade", exactly(model.upgrade_count)),
        ("spend_completed", exactly(list_completed_spends(model).len())),
        ("spend_failed", exactly(model.list_entries(EntryKind::Compensation).count())),
        ("left", membership.get_departure_bounds()),
        ("rejoined", exactly(count_emails("left") + usize::from(has_rejoined_import))),
        // An import that is applied after the end of its grace period sends no email.
        ("expired", (0, membership.has_ended().into())),
    ];
    for (template, (minimum, maximum)) in expected_counts {
        let count = count_emails(template);
        if !(minimum..=maximum).contains(&count) {
            let expected = if minimum == maximum {
                minimum.to_string()
            } else {
                format!("{minimum} to {maximum}")
            };
            findings.add(Email, format!("has {count} {template} emails, expected {expected}"));
        }
    }
}

pub fn check_erasure(end: &End, has_erasure: bool, findings: &mut Findings) {
    for (field, value) in
        [("is_customer_deleted", end.is_customer_deleted), ("is_erased", end.is_erased)]
    {
        if value != has_erasure {
            findings.add(Erasure, format!("{field} is {value}, expected {has_erasure}"));
        }
    }
    if has_erasure && (!end.emails.is_empty() || end.message_count > 0) {
        let End { emails, message_count, .. } = end;
        let description =
            format!("was erased, but has the emails {emails:?} and {message_count} messages");
        findings.add(Erasure, description);
    }
}

/// The points of each spend that was not compensated, by id.
pub fn list_completed_spends<'a>(model: &Model<'a>) -> BTreeMap<&'a str, i64> {
    let spends = model.list_entries(EntryKind::Spend);
    let completed =
        spends.filter(|(id, _)| model.find_entry_index(EntryKind::Compensation, id).is_none());
    completed.map(|(id, index)| (id, -model.get_entry_points(index))).collect()
}
