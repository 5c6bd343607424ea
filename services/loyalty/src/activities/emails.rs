use durable::{Attempt, Failure, Handler};
use loyalty_rules::{Notice, Programme};
use proto::{
    customer::Customer,
    email::{OutgoingEmail, SendRequest},
    time,
};

use super::{Activities, outbox::JobError};
use crate::workflows::delivery::{Job, Letter, SendEmails};

impl Handler<SendEmails> for Activities {
    async fn run(&self, activity: SendEmails, attempt: Attempt) -> Result<(), Failure> {
        let send = |letters| self.send(letters, &attempt);
        self.deliver_jobs::<SendEmails, _, _>(activity.0, Job::Email, &attempt, send).await
    }
}

impl Activities {
    async fn send(&self, mut letters: Vec<Letter>, attempt: &Attempt) -> Result<(), JobError> {
        let ids = letters.iter().map(|letter| letter.customer_id.0.clone()).collect();
        let customers = self.customers(ids, attempt).await?;
        let rules = self.storage.rules().await?;
        let vouchers = letters.iter_mut().filter_map(Letter::voucher_mut).collect();
        self.storage.decrypt_codes(vouchers).await?;
        // A customer may have been deleted, or have only a phone.
        let addressed = letters.into_iter().filter_map(|letter| {
            let customer =
                customers.get(&letter.customer_id.0).filter(|to| !to.email.is_empty())?;
            Some(address(letter, customer, rules.current()))
        });
        let emails: Vec<_> = addressed.collect();
        if !emails.is_empty() {
            self.email.clone().send(attempt.request(SendRequest { emails })).await?;
        }
        Ok(())
    }
}

fn address(letter: Letter, customer: &Customer, programme: &Programme) -> OutgoingEmail {
    let (template, mut variables) = match letter.notice {
        Notice::Welcome => ("welcome", vec![]),
        Notice::TierUpgrade => ("tier_upgrade", vec![]),
        Notice::SpendCompleted(voucher) => (
            "spend_completed",
            vec![
                ("points", voucher.points.to_string()),
                ("code", voucher.code),
                ("value", voucher.worth.value.to_string()),
                ("currency", voucher.worth.currency),
                ("reward", voucher.prize.map(|prize| prize.name).unwrap_or_default()),
            ],
        ),
        Notice::SpendFailed { points } => ("spend_failed", vec![("points", points.to_string())]),
        Notice::Left { grace_ends_at } => {
            let end = grace_ends_at.to_zoned_datetime(programme.time_zone.clone());
            ("left", vec![("grace_ends_at", end.strftime("%-d %B %Y, %H:%M %Z").to_string())])
        }
        Notice::PointsExpiring { points, first_lot } => {
            let day = programme.last_day_before(first_lot).strftime("%-d %B %Y").to_string();
            ("points_expiring", vec![("points", points.to_string()), ("first_day", day)])
        }
        Notice::Rejoined => ("rejoined", vec![]),
        Notice::Expired { points } => ("expired", vec![("points", points.to_string())]),
    };
    variables.extend([
        ("name", customer.name.clone()),
        ("balance", letter.balance.points.to_string()),
        ("lifetime_points", letter.balance.lifetime_points.to_string()),
        ("tier", letter.balance.tier),
    ]);
    OutgoingEmail {
        idempotency_key: letter.idempotency_key,
        customer_id: letter.customer_id.0,
        to: customer.email.clone(),
        template: template.to_owned(),
        caused_at: Some(time::encode(letter.caused_at)),
        variables: variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        content: None,
    }
}
