use prost_reflect::MethodDescriptor;
use proto::{access, chaos, customer, descriptors, email, loyalty, redemption, scenario};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::ChaosConfig;

/// A member of the mesh.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Service {
    Customer,
    Loyalty,
    Email,
    Redemption,
    Scenario,
    Access,
    Chaos,
}

impl Service {
    /// Those that the chaos service can break.
    pub const BREAKABLE: [Self; 5] =
        [Self::Customer, Self::Loyalty, Self::Email, Self::Redemption, Self::Scenario];

    /// The services of a mesh with this configuration.
    pub fn running(chaos: &ChaosConfig) -> impl Iterator<Item = Self> + use<> {
        let chaos = chaos.is_enabled();
        Self::VARIANTS.iter().copied().filter(move |service| chaos || *service != Self::Chaos)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The full name of its gRPC service.
    pub fn contract(self) -> &'static str {
        match self {
            Self::Customer => customer::customer_service_server::SERVICE_NAME,
            Self::Loyalty => loyalty::loyalty_service_server::SERVICE_NAME,
            Self::Email => email::email_service_server::SERVICE_NAME,
            Self::Redemption => redemption::redemption_service_server::SERVICE_NAME,
            Self::Scenario => scenario::scenario_service_server::SERVICE_NAME,
            Self::Access => access::access_service_server::SERVICE_NAME,
            Self::Chaos => chaos::chaos_service_server::SERVICE_NAME,
        }
    }

    /// The services that its sidecar has a route to.
    pub fn callees(self) -> &'static [Self] {
        match self {
            Self::Loyalty => &[Self::Customer, Self::Email, Self::Redemption, Self::Access],
            Self::Chaos => &Self::BREAKABLE,
            Self::Customer => &[Self::Loyalty, Self::Email, Self::Scenario],
            Self::Scenario => &[Self::Customer, Self::Loyalty, Self::Email, Self::Access],
            Self::Redemption => &[Self::Loyalty],
            Self::Email => &[Self::Scenario],
            Self::Access => &[],
        }
    }

    /// The gRPC paths of the `wanted` methods of its contract.
    pub fn paths(self, wanted: impl Fn(&MethodDescriptor) -> bool) -> Vec<String> {
        let contract = descriptors::pool().get_service_by_name(self.contract());
        let methods = contract.iter().flat_map(|contract| contract.methods()).filter(wanted);
        methods.map(|method| format!("/{}/{}", self.contract(), method.name())).collect()
    }
}
