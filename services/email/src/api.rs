//! `EmailService`.

use std::sync::Arc;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use proto::{
    email::{self as pb, email_service_server::EmailService},
    input,
    paging::Page,
    time,
};
use tonic::{Request, Response, Status};
use uuid::Uuid;

use crate::{
    mailbox::{Email, Mailbox, State},
    sender::SmtpSender,
    templates::Templates,
};

const LINE_MAX_BYTES: usize = 256;

pub struct Api {
    pub mailbox: Mailbox,
    pub templates: Templates,
    pub sender: Option<Arc<SmtpSender>>,
}

#[tonic::async_trait]
impl EmailService for Api {
    async fn send(
        &self,
        request: Request<pb::SendRequest>,
    ) -> Result<Response<pb::SendResponse>, Status> {
        let outgoing = request.into_inner().emails;
        input::batch("emails", &outgoing)?;
        // A nanosecond apart, so that the mailbox keeps the order of the batch.
        let now = Timestamp::now();
        let times = (0..).map(|nanos| now + SignedDuration::from_nanos(nanos));
        let emails = outgoing.into_iter().zip(times).map(|(email, at)| self.write(email, at));

        let accepted = self.mailbox.accept(emails.collect::<Result<_, _>>()?).await?;
        if let Some(sender) = &self.sender {
            sender.notify_new_emails();
        }
        Ok(Response::new(pb::SendResponse { accepted: accepted as i32 }))
    }

    async fn get_email_states(
        &self,
        request: Request<pb::GetEmailStatesRequest>,
    ) -> Result<Response<pb::GetEmailStatesResponse>, Status> {
        let keys = request.into_inner().idempotency_keys;
        input::batch("idempotency_keys", &keys)?;
        let results = join_all(keys.iter().map(|key| self.mailbox.get(key))).await;
        let mut response = pb::GetEmailStatesResponse::default();
        for (key, result) in keys.into_iter().zip(results) {
            let email = match result {
                Ok(Some(email)) => present(email),
                Ok(None) => continue,
                // One corrupt record must not block the receipts of the other emails.
                Err(error @ store::Error::Unreadable(_)) => {
                    tracing::warn!(%error, key, "cannot read the state of an email");
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            if email.state() == pb::EmailState::Suppressed {
                response.suppression_reasons.insert(key.clone(), email.last_error);
            }
            response.states.insert(key, email.state);
        }
        Ok(Response::new(response))
    }

    async fn erase_mailbox(
        &self,
        request: Request<pb::EraseMailboxRequest>,
    ) -> Result<Response<pb::EraseMailboxResponse>, Status> {
        let customer_id = request.into_inner().customer_id;
        input::id("customer_id", &customer_id)?;
        self.mailbox.erase(&customer_id).await?;
        Ok(Response::new(pb::EraseMailboxResponse {}))
    }

    async fn list_emails(
        &self,
        request: Request<pb::ListEmailsRequest>,
    ) -> Result<Response<pb::ListEmailsResponse>, Status> {
        let pb::ListEmailsRequest { customer_id, page_size, page_token } = request.into_inner();
        input::line("customer_id", &customer_id, input::ID_MAX_BYTES)?;
        let page = Page::parse(format!("emails of {customer_id}"), page_size, &page_token)?;
        let (emails, next_page_token) = self.mailbox.list(&customer_id, &page).await?;
        let emails = emails.into_iter().map(present).collect();
        Ok(Response::new(pb::ListEmailsResponse { emails, next_page_token }))
    }
}

impl Api {
    fn write(&self, email: pb::OutgoingEmail, created_at: Timestamp) -> Result<Email, Status> {
        input::required_line("idempotency_key", &email.idempotency_key, LINE_MAX_BYTES)?;
        input::id("customer_id", &email.customer_id)?;
        input::required_line("to", &email.to, LINE_MAX_BYTES)?;
        for value in email.variables.values() {
            input::line("variables", value, LINE_MAX_BYTES)?;
        }
        let is_from_scenario = email.content.is_some();
        let pb::Content { subject, body, html, unsubscribe_url } = match email.content {
            Some(content) => content,
            None => {
                let (subject, body) = self.templates.render(&email.template, &email.variables)?;
                pb::Content { subject, body, ..Default::default() }
            }
        };
        input::line("content.unsubscribe_url", &unsubscribe_url, 900)?;
        Ok(Email {
            key: email.idempotency_key,
            customer_id: email.customer_id,
            to: email.to,
            template: email.template,
            subject,
            body,
            html,
            unsubscribe_url,
            is_from_scenario,
            message_id: Uuid::new_v4().to_string(),
            caused_at: email
                .caused_at
                .map_or(Ok(created_at), |at| time::decode("caused_at", at))?,
            created_at,
            state: if self.sender.is_some() { State::Queued } else { State::InMailbox },
            attempts: 0,
            last_error: String::new(),
            first_ambiguous_failure_at: None,
        })
    }
}

fn present(email: Email) -> pb::Email {
    let state = match email.state {
        State::InMailbox => pb::EmailState::InMailbox,
        State::Queued => pb::EmailState::Queued,
        State::Sent => pb::EmailState::Sent,
        State::Failed => pb::EmailState::Failed,
        State::Suppressed => pb::EmailState::Suppressed,
    };
    pb::Email {
        idempotency_key: email.key,
        customer_id: email.customer_id,
        to: email.to,
        template: email.template,
        subject: email.subject,
        body: email.body,
        html: email.html,
        unsubscribe_url: email.unsubscribe_url,
        state: state.into(),
        created_at: Some(time::encode(email.created_at)),
        attempts: email.attempts.try_into().unwrap_or(i32::MAX),
        last_error: email.last_error,
    }
}
