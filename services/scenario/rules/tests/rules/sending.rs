use jiff::Timestamp;
use proto::time;
use scenario_rules::{Channel, Event, Suppression};
use serde_json::json;

use crate::{Trial, email, event, graph, path, registered};

fn one_email() -> Trial {
    Trial::of(graph(json!({ "t": registered(), "m": email("Hi") }), "t>m"))
}

#[test]
fn quiet_hours_end_at_nine_local_time_on_the_nights_that_the_clocks_change() {
    let mut trial = one_email();
    trial.policy.time_zone = "America/New_York".into();
    for (quiet, due, sent) in [
        (["21:00", "09:00"], "2030-03-09T22:30:00-05:00", "2030-03-10T09:00:00-04:00"),
        (["21:00", "09:00"], "2030-11-02T22:30:00-04:00", "2030-11-03T09:00:00-05:00"),
        (["21:00", "09:00"], "2030-11-03T09:00:00-05:00", "2030-11-03T09:00:00-05:00"),
        // An end that comes twice, and one that does not come at all.
        (["21:00", "01:30"], "2030-11-03T01:15:00-05:00", "2030-11-03T01:30:00-05:00"),
        (["01:00", "02:30"], "2030-03-10T01:15:00-05:00", "2030-03-10T03:30:00-04:00"),
    ] {
        [trial.policy.quiet_from, trial.policy.quiet_until] = quiet.map(str::to_owned);
        let trigger = Event { at: due.parse().unwrap(), ..event("USER_REGISTERED", 0, json!({})) };
        let times: Vec<_> =
            trial.play(trigger, vec![]).messages.iter().map(|it| it.created_at).collect();
        assert_eq!(times, [Some(time::encode(sent.parse().unwrap()))], "{due}");
    }
}

#[test]
fn the_cap_counts_marketing_within_its_window_and_lets_the_rest_through() {
    let receipt =
        json!(["send_email", { "subject": "Receipt", "body": "Hi", "transactional": true }]);
    let day = json!(["delay", { "duration": "86400s" }]);
    let nodes = json!({ "t": registered(), "a": email("1"), "b": email("2"), "r": receipt, "d": day, "c": email("3") });
    let mut trial = Trial::of(graph(nodes, "t>a a>b b.failed>r r>d d>c"));
    trial.policy.cap_messages = 1;
    assert_eq!(
        path(&trial.after_registering(vec![])),
        "a.delivered@0, b.failed@0 FREQUENCY_CAP, r.delivered@0, d.next@86400, c.delivered@86400"
    );
}

#[test]
fn a_message_that_must_not_or_cannot_go_takes_failed_with_the_reason() {
    let path_if = |change: fn(&mut Trial)| {
        let mut trial = one_email();
        change(&mut trial);
        path(&trial.after_registering(vec![]))
    };
    fn suppress(trial: &mut Trial, only_marketing: bool) {
        let suppression = Suppression { only_marketing, since: Timestamp::UNIX_EPOCH };
        trial.recipient.suppressions.insert(Channel::Email, suppression);
    }
    assert_eq!(path_if(|_| {}), "m.delivered@0");
    assert_eq!(path_if(|it| it.receipts.push(("m", "timeout"))), "m.timeout@86400");
    assert_eq!(path_if(|it| suppress(it, false)), "m.failed@0 SUPPRESSED");
    assert_eq!(path_if(|it| suppress(it, true)), "m.failed@0 UNSUBSCRIBED");
    assert_eq!(path_if(|it| it.customer.email.clear()), "m.failed@0 NO_ADDRESS");
    assert_eq!(path_if(|it| it.customer.marketing_consent = Some(false)), "m.failed@0 NO_CONSENT");
    assert_eq!(path_if(|it| it.policy.requires_consent = true), "m.failed@0 NO_CONSENT");
}

#[test]
fn a_value_stays_text_and_is_escaped_only_in_html() {
    let (text, source) = ("{{ member.name }}", "{{ event.source }}");
    let node = json!(["send_email", { "subject": format!("{text}\nBcc: x"), "body": format!("{text}{source}"), "html": format!("<p>{text}</p>") }]);
    let mut trial = Trial::of(graph(json!({ "t": registered(), "m": node }), "t>m"));
    trial.customer.name = "<b>A & {{ 7*7 }}".into();
    let message = trial.after_registering(vec![]).messages.remove(0);

    assert_eq!(message.subject, "<b>A & {{ 7*7 }} Bcc: x");
    assert_eq!(message.body, "<b>A & {{ 7*7 }}\n\nUnsubscribe: https://shop.example/unsubscribe/1");
    assert!(
        message.html.starts_with("<p>&lt;b&gt;A &amp; {{ 7*7 }}</p>\n<p><a href="),
        "{}",
        message.html
    );
}

#[test]
fn a_failures_reason_reaches_a_run_only_as_a_code() {
    for (given, kept) in [
        ("NO_ROUTE", "NO_ROUTE"),
        ("21211", "21211"),
        ("4155550107", "PROVIDER_FAILED"),
        ("Ann is away", "PROVIDER_FAILED"),
    ] {
        let failed = event("SMS_FAILED", 0, json!({ "message_id": "m-1", "reason": given }));
        assert_eq!([&failed.id, &failed.fields["reason"]], ["receipt/sms/m-1", kept]);
    }
}
