//! What is checked when a message is about to go.

use jiff::{SignedDuration, Timestamp, civil::Time, tz::TimeZone};
use proto::{error::invalid, scenario as pb};
use tonic::Status;

use crate::{Chart, Facts, Fields, Letter, Outcome, Person, Recipient, TemplateExecutor};

const MAX_CAP: usize = 100;
const MAX_CAP_HOURS: i32 = 31 * 24;

pub struct Policy {
    /// How many marketing messages, in how long.
    cap: Option<(usize, SignedDuration)>,
    quiet_hours: Option<(Time, Time, TimeZone)>,
    requires_consent: bool,
}

impl Policy {
    pub fn default_settings() -> pb::SendingPolicy {
        pb::SendingPolicy { cap_messages: 5, cap_hours: 24, ..Default::default() }
    }

    /// Whether the settings leave the zone of their quiet hours to the programme.
    pub fn needs_zone(settings: &pb::SendingPolicy) -> bool {
        !settings.quiet_from.is_empty() && settings.time_zone.is_empty()
    }

    pub fn parse(settings: &pb::SendingPolicy, programme_zone: &str) -> Result<Self, Status> {
        let pb::SendingPolicy { cap_messages, cap_hours, quiet_from, quiet_until, .. } = settings;
        let cap = match usize::try_from(*cap_messages) {
            Ok(0) => None,
            Ok(most @ ..=MAX_CAP) if (1..=MAX_CAP_HOURS).contains(cap_hours) => {
                Some((most, SignedDuration::from_hours((*cap_hours).into())))
            }
            Ok(..=MAX_CAP) => return Err(invalid("policy.cap_hours", "must be from 1 to 744")),
            _ => return Err(invalid("policy.cap_messages", "must be from 0 to 100")),
        };
        let zone = if settings.time_zone.is_empty() { programme_zone } else { &settings.time_zone };
        let zone = TimeZone::get(zone)
            .map_err(|_| invalid("policy.time_zone", "must be a name like America/New_York"))?;
        let time = |field, text: &str| {
            Time::strptime("%H:%M", text).map_err(|_| invalid(field, "must be a time like 21:00"))
        };
        let mut quiet_hours = None;
        if !quiet_from.is_empty() || !quiet_until.is_empty() {
            let from = time("policy.quiet_from", quiet_from)?;
            let until = time("policy.quiet_until", quiet_until)?;
            if from == until {
                return Err(invalid("policy.quiet_until", "must differ from quiet_from"));
            }
            quiet_hours = Some((from, until, zone));
        }
        Ok(Self { cap, quiet_hours, requires_consent: settings.requires_consent })
    }

    /// Writes a node's message and counts it towards the cap, or else says what the run does instead.
    /// `link` is for unsubscribing.
    pub fn release(
        &self,
        (chart, node_id): (&Chart, &str),
        (person, recipient): (&Person, &mut Recipient),
        event: &Fields,
        link: &str,
        now: Timestamp,
        executor: TemplateExecutor,
    ) -> Result<pb::OutboundMessage, Outcome> {
        let (kind, node) = chart.node(node_id);
        let (Some(channel), Some(customer)) = (kind.channel(), &person.customer) else {
            return Err(Outcome::fail("CUSTOMER_NOT_FOUND"));
        };
        let is_marketing = !node.transactional;
        let opt_out = person.opt_outs.get(&channel);
        if let Some(reason) = recipient.find_rejection_reason(channel, opt_out, node.transactional)
        {
            return Err(Outcome::fail(reason));
        }
        let to = person.address(channel).ok_or(Outcome::fail("NO_ADDRESS"))?;
        if is_marketing {
            self.check_marketing(customer.marketing_consent, &recipient.marketed_at, now)?;
        }
        let letter =
            Letter::write(kind, node, Facts { event, member: &person.fields() }, link, executor)
                .map_err(|_| Outcome::fail("TEMPLATE_FAILED"))?;
        if is_marketing {
            recipient.marketed_at.push(now);
            recipient.marketed_at.drain(..recipient.marketed_at.len().saturating_sub(MAX_CAP));
        }
        Ok(pb::OutboundMessage {
            channel: pb::Channel::from(channel).into(),
            customer_id: customer.id.clone(),
            to: to.to_owned(),
            subject: letter.subject,
            body: letter.body,
            html: letter.html,
            transactional: node.transactional,
            state: pb::MessageState::Queued.into(),
            created_at: Some(proto::time::encode(now)),
            node_id: node_id.to_owned(),
            ..Default::default()
        })
    }

    /// Fails with a reason code unless `consent` allows marketing. `None` means not asked.
    pub fn check_consent(&self, consent: Option<bool>) -> Result<(), &'static str> {
        if consent.unwrap_or(!self.requires_consent) { Ok(()) } else { Err("NO_CONSENT") }
    }

    fn check_marketing(
        &self,
        consent: Option<bool>,
        sent_at: &[Timestamp],
        now: Timestamp,
    ) -> Result<(), Outcome> {
        self.check_consent(consent).map_err(Outcome::fail)?;
        if let Some(at) = self.end_of_quiet(now) {
            return Err(Outcome::NotBefore { at, reason: "QUIET_HOURS".to_owned() });
        }
        let is_capped = self.cap.is_some_and(|(most, window)| {
            sent_at.iter().filter(|at| now.duration_since(**at) < window).count() >= most
        });
        if is_capped { Err(Outcome::fail("FREQUENCY_CAP")) } else { Ok(()) }
    }

    /// `None` unless it is quiet now.
    pub fn end_of_quiet(&self, now: Timestamp) -> Option<Timestamp> {
        let (from, until, zone) = self.quiet_hours.as_ref()?;
        let local = zone.to_datetime(now);
        let (has_begun, is_before_end) = (*from <= local.time(), local.time() < *until);
        if !if from < until { has_begun && is_before_end } else { has_begun || is_before_end } {
            return None;
        }
        let day = if is_before_end { local.date() } else { local.date().tomorrow().ok()? };
        let end = zone.to_ambiguous_timestamp(day.to_datetime(*until));
        // When the clocks go back, the hour that it ends in may be the second of two.
        [end.compatible(), end.later()].into_iter().flatten().find(|end| *end > now)
    }
}
