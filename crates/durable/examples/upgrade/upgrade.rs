//! Offers a guest a better room, as a chain of small handlers. Each knows only the next.

use std::sync::Arc;

use durable::{Attempt, Failure, Flow, Handler, Registry, Retry, Saga};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub reservation: String,
    pub room_code: String,
}

/// One link of the chain.
pub trait Link<Input> {
    async fn handle(&self, flow: &impl Flow, input: Input) -> Result<(), Failure>;
}

pub struct FetchRoomName<Next>(pub Next);
pub struct Compose<Next>(pub Next);
pub struct SendWithLink;

impl<Next: Link<(Offer, String)>> Link<Offer> for FetchRoomName<Next> {
    async fn handle(&self, flow: &impl Flow, offer: Offer) -> Result<(), Failure> {
        let name = flow.call(GetRoomName(offer.room_code.clone()), Retry::InternalService).await?;
        self.0.handle(flow, (offer, name)).await
    }
}

impl<Next: Link<(Offer, String)>> Link<(Offer, String)> for Compose<Next> {
    async fn handle(
        &self,
        flow: &impl Flow,
        (offer, room_name): (Offer, String),
    ) -> Result<(), Failure> {
        let text = format!("The {room_name} is free for your stay. Upgrade here:");
        self.0.handle(flow, (offer, text)).await
    }
}

impl Link<(Offer, String)> for SendWithLink {
    async fn handle(
        &self,
        flow: &impl Flow,
        (offer, text): (Offer, String),
    ) -> Result<(), Failure> {
        let reservation = || offer.reservation.clone();
        // A link holds the room, so one that the guest never got must not stay.
        Saga::run(flow, "upgrade", async |saga| {
            let link = saga
                .step(CreateLink(reservation()), RevokeLink(reservation()), Retry::InternalService)
                .await?;
            saga.call(
                SendMessage { reservation: reservation(), text: format!("{text} {link}") },
                Retry::Notification,
            )
            .await
        })
        .await
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetRoomName(String);
#[derive(Serialize, Deserialize)]
pub struct CreateLink(String);
#[derive(Serialize, Deserialize)]
pub struct RevokeLink(String);
#[derive(Serialize, Deserialize)]
pub struct SendMessage {
    reservation: String,
    text: String,
}

durable::activities! {
    GetRoomName = "getRoomName" -> String;
    CreateLink = "createLink" -> String;
    RevokeLink = "revokeLink" -> ();
    SendMessage = "sendMessage" -> ();
}

/// Stands in for the service that knows the rooms.
pub struct Rooms;

impl Handler<GetRoomName> for Rooms {
    async fn run(
        &self,
        GetRoomName(code): GetRoomName,
        attempt: Attempt,
    ) -> Result<String, Failure> {
        match code.as_str() {
            "SEA" => Ok("Sea View Suite".to_owned()),
            "BUSY" if attempt.number == 1 => Err(Failure::retryable("the service is busy")),
            "BUSY" => Ok("Garden Room".to_owned()),
            _ => Err(Failure::business("NO_SUCH_ROOM", "there is no such room")),
        }
    }
}

/// Stands in for the service that writes to guests, and notes what it has done.
#[derive(Default)]
pub struct Messaging(pub Mutex<Vec<String>>);

impl Handler<CreateLink> for Messaging {
    async fn run(
        &self,
        CreateLink(reservation): CreateLink,
        _: Attempt,
    ) -> Result<String, Failure> {
        Ok(format!("https://hotel.example/upgrade/{reservation}"))
    }
}

impl Handler<RevokeLink> for Messaging {
    async fn run(&self, RevokeLink(reservation): RevokeLink, _: Attempt) -> Result<(), Failure> {
        self.0.lock().push(format!("revoked the link of {reservation}"));
        Ok(())
    }
}

impl Handler<SendMessage> for Messaging {
    async fn run(
        &self,
        SendMessage { reservation, text }: SendMessage,
        _: Attempt,
    ) -> Result<(), Failure> {
        if reservation == "opted-out" {
            return Err(Failure::business("OPTED_OUT", "the guest wants no offers"));
        }
        self.0.lock().push(text);
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
pub struct UpgradeWorkflow;

#[workflow_methods]
impl UpgradeWorkflow {
    #[run(name = "upgrade")]
    pub async fn run(context: &mut WorkflowContext<Self>, offer: Offer) -> WorkflowResult<()> {
        Ok(FetchRoomName(Compose(SendWithLink)).handle(context, offer).await?)
    }
}

pub fn register(messaging: &Arc<Messaging>) -> impl FnOnce(&mut Registry) + Send + use<> {
    let messaging = messaging.clone();
    move |registry| {
        registry.workflow::<UpgradeWorkflow>().activity::<GetRoomName>(&Arc::new(Rooms));
        registry
            .activity::<CreateLink>(&messaging)
            .activity::<RevokeLink>(&messaging)
            .activity::<SendMessage>(&messaging);
    }
}
