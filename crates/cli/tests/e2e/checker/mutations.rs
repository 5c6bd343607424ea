//! Changes to a valid recording that simulate faults in the services.

use serde_json::{Value, json};

/// The invariant that must be reported, a part of the violation's text, and the change. The change
/// returns `None` if its argument lacks the operation that it needs.
type Mutation = (&'static str, &'static str, fn(&mut Value) -> Option<()>);

/// Each takes the whole recording.
pub const RECORDING_MUTATIONS: &[Mutation] = &[
    ("stock", "remaining", |recording| {
        add_to_number(recording["remaining_stock"].as_object_mut()?.values_mut().next()?, 1)
    }),
    ("stock", "was OUT_OF_STOCK after", |recording| {
        let mut rewards = recording["rules"]["rewards"].as_array_mut()?.iter_mut();
        rewards.try_for_each(|reward| add_to_number(&mut reward["stock"], 1_000_000))
    }),
    ("read_after_write", "after version 1000000 was acknowledged", |recording| {
        let change = json!({ "acknowledged_at": 0, "version": 1_000_000 });
        append_item(&mut recording["rules"]["policy_changes"], change)
    }),
    // The services applied the other return policy.
    ("conservation", "should be of", |recording| {
        recording["rules"]["stops_at_zero"] = true.into();
        Some(())
    }),
];

/// Each takes one member's history.
pub const MEMBER_MUTATIONS: &[Mutation] = &[
    // Frozen members, and queries.
    ("not_frozen", "MEMBER_FROZEN", |member| {
        let answer = json!({ "kind": "unknown", "error": "MEMBER_FROZEN" });
        append_call(member, json!({ "kind": "rejoin" }), answer)
    }),
    ("rules", "MEMBER_NOT_FOUND", |member| {
        find_call(member, "read", "status")?;
        let answer = json!({ "kind": "refused", "reason": "MEMBER_NOT_FOUND" });
        append_call(member, json!({ "kind": "read" }), answer)
    }),
    ("not_frozen", "is_frozen: true", |member| {
        set_field(&mut find_call(member, "read", "status")?["answer"], "is_frozen", json!(true))
    }),
    ("not_frozen", "diverged", |member| {
        let answer = &mut find_call(member, "inspect", "inspected")?["answer"];
        set_field(answer, "frozen_reason", json!("diverged"))
    }),
    ("read_after_write", "no balance after ledger entries", |member| {
        let balance = &mut find_call(member, "inspect", "inspected")?["answer"]["balance"];
        add_to_number(balance.get_mut("points")?, 1_000_000)
    }),
    ("conservation", "the workflow has", |member| {
        add_to_number(member["end"]["workflow_balance"].get_mut("points")?, 1)
    }),
    // Refunds and vouchers.
    ("exactly_once", "a second Refund", |member| duplicate_entry(member, "refund")),
    ("durability", "no such refund", |member| {
        let spend = find_call(member, "refund", "refunded")?["request"]["spend"].clone();
        let ledger = member["end"]["ledger"].as_array_mut()?;
        ledger.retain(|entry| entry["kind"] != "refund" || entry["id"] != spend);
        Some(())
    }),
    ("exactly_once", "another outcome", |member| {
        let answer = &mut find_call(member, "refund", "refunded")?["answer"];
        add_to_number(&mut answer["balance"]["points"], 1)
    }),
    ("exactly_once", "refunded before", |member| {
        repeat_call(member, ("refund", "refunded"), build_refusal("NOT_REFUNDABLE"))
    }),
    ("rules", "NOT_REFUNDABLE", |member| {
        let request = json!({ "kind": "refund", "spend": find_closing_voucher(member)?["spend"] });
        append_call(member, request, build_refusal("NOT_REFUNDABLE"))
    }),
    ("conservation", "has a refund, but its voucher is Usable", |member| {
        let voucher = find_item(&mut member["end"]["vouchers"], |it| it["state"] == "void")?;
        set_field(voucher, "state", json!("usable"))
    }),
    ("conservation", "has no refund, but its voucher is Void", |member| {
        set_field(find_closing_voucher(member)?, "state", json!("void"))
    }),
    ("conservation", "never sent", |member| {
        set_field(find_closing_voucher(member)?, "state", json!({ "used": "use-0" }))
    }),
    ("conservation", "but got Some", |member| {
        set_field(find_closing_voucher(member)?, "reward", json!("other-reward"))
    }),
    ("exactly_once", "another final state or use_id", |member| {
        let mut request = find_call(member, "use_voucher", "done")?["request"].clone();
        request["use_id"] = "use-0".into();
        append_call(member, request, json!({ "kind": "done" }))
    }),
    ("durability", "the voucher is usable", |member| {
        let spend = find_call(member, "use_voucher", "done")?["request"]["spend"].clone();
        let voucher = find_item(&mut member["end"]["vouchers"], |it| it["spend"] == spend)?;
        set_field(voucher, "state", json!("usable"))
    }),
    // Shortfalls and expiry.
    ("conservation", "ShortfallRecovery of", |member| remove_entry(member, "shortfall_recovery")),
    ("conservation", "Expiry of", |member| remove_entry(member, "expiry")),
    ("conservation", "no request or rule causes", |member| duplicate_entry(member, "expiry")),
    // Adjustments.
    ("rules", "without approval", |member| append_adjustment(member, 1_000_000)),
    ("no_overdraft", "ticket-0 took", |member| append_adjustment(member, -1_000_000)),
    ("exactly_once", "the ledger has that adjustment", |member| {
        repeat_call(member, ("adjust", "applied"), json!({ "kind": "declined" }))
    }),
    ("read_after_write", "reported before", |member| {
        repeat_call(member, ("adjust", "applied"), json!({ "kind": "undecided" }))
    }),
    ("durability", "ADJUSTMENT_NOT_FOUND", |member| {
        repeat_call(member, ("decide", "applied"), build_refusal("ADJUSTMENT_NOT_FOUND"))
    }),
    ("durability", "the ledger does not have it", |member| {
        repeat_call(member, ("decide", "declined"), json!({ "kind": "applied", "points": 1 }))
    }),
    ("rules", "no rule or decision", |member| {
        let request = json!({ "kind": "adjust", "id": "ticket-0", "points": 1 });
        append_call(member, request, build_refusal("INSUFFICIENT_POINTS"))
    }),
    ("rules", "it was still pending", |member| {
        find_closing_voucher(member)?;
        let request = json!({ "kind": "adjust", "id": "ticket-0", "points": 1_000 });
        append_call(member, request, json!({ "kind": "undecided" }))?;
        let rejection = json!({ "kind": "decide", "id": "ticket-0", "approves": false });
        append_call(member, rejection, build_refusal("ALREADY_DECIDED"))
    }),
    // Imports.
    ("exactly_once", "a second Import", |member| duplicate_entry(member, "import")),
    ("durability", "the import was acknowledged", |member| remove_entry(member, "import")),
    // The end of a membership.
    ("rules", "without a forfeit entry", |member| remove_entry(member, "forfeit")),
    ("rules", "no reason for it", |member| {
        find_closing_voucher(member)?;
        append_entry(member, "forfeit", "", 0)
    }),
    ("rules", "follows the forfeit", |member| {
        find_entry(member, "forfeit")?;
        append_adjustment(member, 1)
    }),
    ("rules", "applied after the membership had ended", |member| {
        append_erased_status(member)?;
        append_adjustment(member, 1)
    }),
    ("rules", "but the membership had ended", |member| {
        append_erased_status(member)?;
        append_call(member, json!({ "kind": "rejoin" }), json!({ "kind": "done" }))
    }),
    ("rules", "MEMBER_EXPIRED", |member| {
        find_closing_voucher(member)?;
        append_call(member, json!({ "kind": "leave" }), build_refusal("MEMBER_EXPIRED"))
    }),
    ("read_after_write", "the membership had ended", |member| {
        append_erased_status(member)?;
        append_status(member, false)
    }),
    ("read_after_write", "no reason to end", |member| {
        find_closing_voucher(member)?;
        append_status(member, true)
    }),
    // Erasure.
    ("erasure", "is_customer_deleted is false", |member| {
        set_field(find_erased_end(member)?, "is_customer_deleted", json!(false))
    }),
    ("erasure", "is_erased is false", |member| {
        set_field(find_erased_end(member)?, "is_erased", json!(false))
    }),
    ("erasure", "welcome", |member| {
        set_field(find_erased_end(member)?, "emails", json!({ "welcome": 1 }))
    }),
    ("erasure", "1 messages", |member| {
        set_field(find_erased_end(member)?, "message_count", json!(1))
    }),
    // Scenarios.
    ("scenario", "awards, expected", |member| {
        find_closing_voucher(member)?;
        append_entry(member, "adjustment", "second-award", 5)
    }),
    ("scenario", "has the emails", |member| {
        add_to_number(member["end"]["scenario_emails"].as_object_mut()?.values_mut().next()?, 1)
    }),
    ("scenario", "started 0 runs", |member| member["end"]["runs"].as_array_mut()?.pop().map(drop)),
    ("scenario", "did not give its award", |member| {
        find_closing_voucher(member)?;
        set_field(member["end"]["runs"].get_mut(0)?, "award_output", json!("failed"))
    }),
];

fn add_to_number(number: &mut Value, change: i64) -> Option<()> {
    *number = (number.as_i64()? + change).into();
    Some(())
}

fn set_field(object: &mut Value, field: &str, value: Value) -> Option<()> {
    *object.get_mut(field)? = value;
    Some(())
}

fn append_item(list: &mut Value, item: Value) -> Option<()> {
    list.as_array_mut().map(|list| list.push(item))
}

fn find_item(list: &mut Value, is_match: impl Fn(&Value) -> bool) -> Option<&mut Value> {
    list.as_array_mut()?.iter_mut().find(|item| is_match(item))
}

fn find_call<'a>(member: &'a mut Value, request: &str, answer: &str) -> Option<&'a mut Value> {
    find_item(&mut member["calls"], |call| {
        call["request"]["kind"] == request && call["answer"]["kind"] == answer
    })
}

fn find_entry<'a>(member: &'a mut Value, kind: &str) -> Option<&'a mut Value> {
    find_item(&mut member["end"]["ledger"], |entry| entry["kind"] == kind)
}

/// The voucher of the runner's last spend. Only a member that is still active has one.
fn find_closing_voucher(member: &mut Value) -> Option<&mut Value> {
    let is_closing = |voucher: &Value| voucher["spend"].as_str().unwrap().starts_with("closing");
    find_item(&mut member["end"]["vouchers"], is_closing)
}

fn find_erased_end(member: &mut Value) -> Option<&mut Value> {
    member.get_mut("end").filter(|end| end["is_erased"] == true)
}

fn build_refusal(reason: &str) -> Value {
    json!({ "kind": "refused", "reason": reason })
}

fn append_call(member: &mut Value, request: Value, answer: Value) -> Option<()> {
    let time = member["calls"].as_array()?.last()?["ended"].as_u64()? + 1;
    let call = json!({
        "by_client": true, "began": time, "ended": time, "request": request, "answer": answer,
    });
    append_item(&mut member["calls"], call)
}

/// Repeats the first call with the request and answer `kinds`, with a different `answer`.
fn repeat_call(member: &mut Value, kinds: (&str, &str), answer: Value) -> Option<()> {
    let request = find_call(member, kinds.0, kinds.1)?["request"].clone();
    append_call(member, request, answer)
}

fn append_status(member: &mut Value, has_ended: bool) -> Option<()> {
    let balance = &member["end"]["balance"];
    let answer = json!({ "kind": "status", "balance": balance, "has_ended": has_ended });
    append_call(member, json!({ "kind": "read" }), answer)
}

/// A call that observes the end of an erased member's membership.
fn append_erased_status(member: &mut Value) -> Option<()> {
    find_erased_end(member)?;
    append_status(member, true)
}

/// Also changes the final balance, so that the ledger still sums to it.
fn append_entry(member: &mut Value, kind: &str, id: &str, points: i64) -> Option<()> {
    let end = &mut member["end"];
    add_to_number(&mut end["balance"]["points"], points)?;
    let points_after = &end["balance"]["points"];
    let entry = json!({ "kind": kind, "id": id, "points": points, "points_after": points_after });
    append_item(&mut end["ledger"], entry)
}

fn append_adjustment(member: &mut Value, points: i64) -> Option<()> {
    let request = json!({ "kind": "adjust", "id": "ticket-0", "points": points });
    append_call(member, request, json!({ "kind": "unknown", "error": "Cancelled" }))?;
    append_entry(member, "adjustment", "ticket-0", points)
}

fn duplicate_entry(member: &mut Value, kind: &str) -> Option<()> {
    let entry = find_entry(member, kind)?.clone();
    append_entry(member, kind, entry["id"].as_str()?, entry["points"].as_i64()?)
}

fn remove_entry(member: &mut Value, kind: &str) -> Option<()> {
    let ledger = member["end"]["ledger"].as_array_mut()?;
    ledger.remove(ledger.iter().position(|entry| entry["kind"] == kind)?);
    Some(())
}
