//! The customer service's errors. `docs/api.md` lists their reasons, which are stable.

use proto::error::{about, status};
use tonic::{Code, Status};

pub fn not_found(field: &str) -> Status {
    about(field, Code::NotFound, "CUSTOMER_NOT_FOUND", "no customer has this id")
}

pub fn customer_exists() -> Status {
    about(
        "customer_id",
        Code::AlreadyExists,
        "CUSTOMER_EXISTS",
        "belongs to a customer with other details",
    )
}

pub fn email_taken(field: &str) -> Status {
    about(field, Code::AlreadyExists, "EMAIL_TAKEN", "belongs to another customer")
}

pub fn erasure_pending() -> Status {
    about(
        "customer_id",
        Code::Aborted,
        "ERASURE_PENDING",
        "its last customer is still being erased: try again later",
    )
}

pub fn contended() -> Status {
    status(Code::Aborted, "CONTENDED", "the customer keeps changing: try again")
}
