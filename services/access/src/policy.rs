//! Which role may call what.

use mesh::Service;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// Each can do all that those before it can, but for a provider, which stands apart.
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
    VariantNames,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Provider,
    Till,
    Support,
    Manager,
    Operator,
}

/// A provider sees phone numbers, which a till must not, and can do nothing else.
const FOR_PROVIDERS: [&str; 3] = ["StreamOutbound", "AcknowledgeMessage", "RecordOptOut"];

const TABLE: &[(Service, Role, &[&str])] = &[
    (Service::Customer, Role::Till, &["CreateCustomer", "GetCustomer", "FindCustomers"]),
    (Service::Customer, Role::Support, &["ListCustomers", "UpdateCustomer"]),
    (Service::Customer, Role::Manager, &["DeleteCustomer", "ExportMembers"]),
    (Service::Customer, Role::Manager, &["ImportMembers", "ReadImportFile"]),
    (Service::Loyalty, Role::Till, &["Enroll", "EarnPoints", "RecordPurchases", "SpendPoints"]),
    (
        Service::Loyalty,
        Role::Till,
        &["GetBalance", "GetCustomerStatus", "GetPurchase", "GetRedemption"],
    ),
    (Service::Loyalty, Role::Support, &["LeaveProgram", "RejoinProgram", "WatchMember"]),
    (Service::Loyalty, Role::Support, &["ListTransactions", "ListRefusedPurchases"]),
    (Service::Loyalty, Role::Till, &["PreviewPoints", "ReturnPurchase"]),
    (Service::Loyalty, Role::Till, &["GetProgramme", "ListRewards"]),
    (Service::Loyalty, Role::Support, &["RefundRedemption", "ListMembers", "BatchGetMembers"]),
    (Service::Loyalty, Role::Support, &["AdjustPoints", "GetAdjustment", "ListPendingAdjustments"]),
    (Service::Loyalty, Role::Support, &["StreamEvents", "GetReport"]),
    (Service::Loyalty, Role::Manager, &["UpdateProgramme", "PutReward", "DeleteReward"]),
    (Service::Loyalty, Role::Manager, &["ApproveAdjustment", "RejectAdjustment", "ExportLedger"]),
    (Service::Loyalty, Role::Operator, &["InspectMember", "ListForgottenMembers", "RepairMember"]),
    (Service::Redemption, Role::Till, &["GetVoucher", "UseVoucher"]),
    (Service::Redemption, Role::Support, &["ListVouchers"]),
    (Service::Email, Role::Support, &["ListEmails"]),
    (Service::Scenario, Role::Provider, &["Unsubscribe"]),
    (Service::Scenario, Role::Till, &["Publish", "GetCatalogue"]),
    (Service::Scenario, Role::Support, &["GetScenario", "ListScenarios", "GetCounts"]),
    (Service::Scenario, Role::Support, &["ListRuns", "GetRun", "CancelRun", "ListMessages"]),
    (Service::Scenario, Role::Support, &["Suppress", "Unsuppress", "ListSuppressions"]),
    (Service::Scenario, Role::Support, &["RecordOptOut", "FindOptOut", "DeleteOptOut"]),
    (Service::Scenario, Role::Support, &["GetSendingPolicy", "ListReadyMade"]),
    (Service::Scenario, Role::Manager, &["SaveScenario", "ValidateGraph", "DeleteScenario"]),
    (Service::Scenario, Role::Manager, &["ActivateScenario", "PauseScenario", "CancelRuns"]),
    (Service::Scenario, Role::Manager, &["DryRun", "PutSendingPolicy", "ListSetAside"]),
    (Service::Scenario, Role::Manager, &["DeleteSetAside"]),
    (Service::Scenario, Role::Manager, &["StreamOutbound", "AcknowledgeMessage"]),
    (Service::Access, Role::Provider, &["GetCaller"]),
    (Service::Access, Role::Operator, &["CreateKey", "ListKeys", "RevokeKey"]),
    (Service::Chaos, Role::Operator, &["ListServices", "GetTraffic", "SetState", "Reset", "Kill"]),
];

/// The least role that may call a gRPC path. Nobody may call one that is not in the table.
pub fn least_role(path: &str) -> Option<Role> {
    let (contract, method) = path.strip_prefix('/')?.split_once('/')?;
    if contract.starts_with("grpc.reflection.") {
        return Some(Role::Provider);
    }
    let mut rows = TABLE.iter();
    rows.find(|(service, _, methods)| service.contract() == contract && methods.contains(&method))
        .map(|row| row.1)
}

impl Role {
    /// Whether it may call a method, which needs the role `least`.
    pub fn may_call(self, path: &str, least: Self) -> bool {
        let method = path.rsplit('/').next().unwrap_or_default();
        self >= least || (self == Self::Provider && FOR_PROVIDERS.contains(&method))
    }
}

/// Each method that `role` may not call, as `Service/Method` in full, with the least role that may.
pub fn closed_to(role: Role) -> impl Iterator<Item = (String, Role)> {
    let all = TABLE.iter().flat_map(|(service, least, methods)| {
        methods.iter().map(|method| (format!("{}/{method}", service.contract()), *least))
    });
    all.filter(move |(method, least)| !role.may_call(method, *least))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_that_is_not_in_the_table_has_no_role() {
        assert_eq!(
            least_role("/loyaltymesh.email.v1.EmailService/ListEmails"),
            Some(Role::Support)
        );
        for path in [
            "/loyaltymesh.email.v1.EmailService/Send",
            "/other.Service/ListEmails",
            "/api/emails",
            "",
        ] {
            assert_eq!(least_role(path), None, "{path}");
        }
    }
}
