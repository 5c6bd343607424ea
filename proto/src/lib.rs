//! The servers and clients generated from `loyaltymesh/`, and the conventions that every service
//! follows: how errors, ids, pages and times look on the wire.

pub mod address;
pub mod descriptors;
pub mod error;
pub mod input;
pub mod json;
pub mod openapi;
pub mod paging;
pub mod time;

macro_rules! packages {
    ($($module:ident => $package:literal,)*) => {
        /// Nested as the packages are, which is how generated code finds another package's messages.
        mod packages {$(
            pub mod $module {
                #[doc = concat!("`", $package, "`")]
                pub mod v1 {
                    tonic::include_proto!($package);
                }
            }
        )*}

        $(pub use packages::$module::v1 as $module;)*
    };
}

packages! {
    access => "loyaltymesh.access.v1",
    chaos => "loyaltymesh.chaos.v1",
    customer => "loyaltymesh.customer.v1",
    email => "loyaltymesh.email.v1",
    loyalty => "loyaltymesh.loyalty.v1",
    redemption => "loyaltymesh.redemption.v1",
    scenario => "loyaltymesh.scenario.v1",
}
