//! Who is in the mesh, and who may call what.

use std::str::FromStr;

use proto::descriptors;
use strum::VariantArray;

use crate::Service;

const HEALTH: [&str; 2] = ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];
const REFLECTION: [&str; 2] = [
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];
const AUTHORIZE: &str = "/envoy.service.auth.v3.Authorization/Check";
const FOLLOW_FAULTS: &str = "/envoy.service.runtime.v3.RuntimeDiscoveryService/StreamRuntime";
const REPORT_TRAFFIC: &str = "/envoy.service.metrics.v3.MetricsService/StreamMetrics";
const DIE: &str = "/loyaltymesh.chaos.v1.ProcessService/Die";

/// Whatever has an Envoy, and so an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Gateway,
    Service(Service),
}

impl Node {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Gateway].into_iter().chain(Service::VARIANTS.iter().copied().map(Self::Service))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Service(service) => service.name(),
        }
    }

    /// The gRPC paths that `callee`'s sidecar takes from this node. It refuses any other.
    pub fn may_call(self, callee: Service) -> Vec<String> {
        use Service::*;
        let named = |names: &[&str]| callee.paths(|method| names.contains(&method.name()));
        let mut paths = match (self, callee) {
            (Self::Gateway, _) => {
                let public = callee.paths(|method| descriptors::http_rule(method).is_some());
                let built_in =
                    REFLECTION.into_iter().chain((callee == Access).then_some(AUTHORIZE));
                public.into_iter().chain(built_in.map(str::to_owned)).collect()
            }
            (Self::Service(Loyalty), Customer) => named(&["BatchGetCustomers"]),
            (Self::Service(Loyalty), Email) => named(&["Send"]),
            (Self::Service(Loyalty), Redemption) => {
                named(&["Reserve", "Confirm", "Cancel", "Void", "ListVouchers"])
            }
            (Self::Service(Customer), Loyalty) => {
                named(&["OpenMembers", "BatchGetMembers", "EraseMember"])
            }
            (Self::Service(Customer), Email) => named(&["EraseMailbox"]),
            (Self::Service(Customer), Scenario) => {
                named(&["EraseRecipient", "BatchCheckSuppressions"])
            }
            (Self::Service(Redemption), Loyalty) => named(&["BatchGetMembers"]),
            (Self::Service(Scenario), Customer) => named(&["BatchGetCustomers"]),
            (Self::Service(Scenario), Loyalty) => named(&[
                "StreamEvents",
                "BatchGetMembers",
                "GetProgramme",
                "AdjustPoints",
                "RejectAdjustment",
            ]),
            (Self::Service(Scenario), Email) => named(&["Send", "GetEmailStates"]),
            (Self::Service(Email), Scenario) => named(&["CheckEmailRecipient"]),
            (Self::Service(Loyalty | Scenario), Access) => named(&["CheckKey"]),
            (Self::Service(Chaos), _) if Service::BREAKABLE.contains(&callee) => {
                vec![DIE.to_owned()]
            }
            (Self::Service(caller), Chaos) if Service::BREAKABLE.contains(&caller) => {
                vec![FOLLOW_FAULTS.to_owned(), REPORT_TRAFFIC.to_owned()]
            }
            _ => return Vec::new(),
        };
        paths.extend(HEALTH.map(str::to_owned));
        paths
    }
}

impl FromStr for Node {
    type Err = strum::ParseError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name == Self::Gateway.name() {
            Ok(Self::Gateway)
        } else {
            name.parse().map(Self::Service)
        }
    }
}
