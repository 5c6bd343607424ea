use std::fmt;

use mesh::Service;
use proto::error::{about, invalid};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use tonic::{Code, Status};

/// Each state but `On` has a route in `mesh/envoy/sidecar.yaml`.
#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[serde(rename_all = "snake_case")]
pub enum State {
    On,
    Off,
    Slow,
    Error,
    LostReply,
}

/// How one service is broken. Its text form is also its RTDS version.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub state: State,
    pub percent: i32,
}

impl Fault {
    pub const NONE: Self = Self { state: State::On, percent: 100 };

    pub fn parse(state: &str, percent: Option<i32>) -> Result<Self, Status> {
        let unknown =
            |_| invalid("state", format!("must be one of {}", State::VARIANTS.join(", ")));
        match (state.parse().map_err(unknown)?, percent.unwrap_or(100)) {
            (State::On, 100) => Ok(Self::NONE),
            (State::On, _) => Err(invalid("percent", "applies to a fault, and \"on\" is none")),
            (state, percent @ 1..=100) => Ok(Self { state, percent }),
            _ => Err(invalid("percent", "must be from 1 to 100")),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}%", self.state, self.percent)
    }
}

pub fn parse_service(name: &str) -> Result<Service, Status> {
    name.parse().ok().filter(|service| Service::BREAKABLE.contains(service)).ok_or_else(|| {
        let problem =
            format!("must be one of {}", Service::BREAKABLE.map(Service::name).join(", "));
        about("service", Code::NotFound, "SERVICE_NOT_FOUND", problem)
    })
}
