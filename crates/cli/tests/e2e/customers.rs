//! The customer service.

use futures::future::join_all;
use prost_types::FieldMask;
use proto::customer::{self as pb, find_customers_request::Contact};
use tonic::{Code, Status};

use crate::harness::{Mesh, assert_invalid, assert_refused};

async fn find(mesh: &Mesh, contact: Contact) -> Vec<String> {
    let request = pb::FindCustomersRequest { contact: Some(contact), ..Default::default() };
    let found = mesh.customers().find_customers(request).await.unwrap().into_inner().customers;
    found.into_iter().map(|customer| customer.id).collect()
}

async fn update(
    mesh: &Mesh,
    customer: pb::Customer,
    mask: &[&str],
) -> Result<pb::Customer, Status> {
    let update_mask = Some(FieldMask { paths: mask.iter().map(ToString::to_string).collect() });
    let reply = mesh
        .customers()
        .update_customer(pb::UpdateCustomerRequest { customer: Some(customer), update_mask })
        .await?;
    Ok(reply.into_inner().customer.unwrap())
}

#[tokio::test]
async fn an_email_has_one_owner_in_any_letter_case_and_a_phone_may_have_several() {
    let mesh = Mesh::start("").await;
    let ann = mesh.create("ann", "Ann", "Ann@Example.com", "+1 (555) 010-0100").await.unwrap();
    assert_eq!((ann.email.as_str(), ann.phone.as_str()), ("Ann@Example.com", "+15550100100"));
    assert_eq!(mesh.create("ann", "Ann", "Ann@Example.com", "+15550100100").await.unwrap(), ann);
    assert_refused(
        mesh.create("ann", "Ann", "other@example.com", "").await,
        Code::AlreadyExists,
        "CUSTOMER_EXISTS",
    );
    assert_refused(
        mesh.create("", "", "ANN@example.COM", "").await,
        Code::AlreadyExists,
        "EMAIL_TAKEN",
    );

    mesh.create("kid", "", "", "1 555 010 0100").await.unwrap();
    assert_eq!(find(&mesh, Contact::Email("aNN@example.com".into())).await, ["ann"]);
    assert_eq!(find(&mesh, Contact::Phone("+1-555-010-0100".into())).await, ["ann", "kid"]);
    assert!(find(&mesh, Contact::Phone("1555010010".into())).await.is_empty());

    let racers = join_all((0..20).map(|_| mesh.create("", "", "raced@example.com", ""))).await;
    assert_eq!(racers.iter().filter(|created| created.is_ok()).count(), 1);

    assert_invalid(mesh.create("x", "No Contact", "", "").await, "email");
    assert_invalid(mesh.create("x", "", "not an address", "").await, "email");
    assert_invalid(mesh.create("x", "", "", "call me").await, "phone");
    assert_invalid(mesh.create("x", "Two\nLines", "x@example.com", "").await, "name");
    assert_invalid(mesh.create(&"x".repeat(129), "", "x@example.com", "").await, "customer_id");
}

#[tokio::test]
async fn updating_and_deleting_keep_the_lookups_true() {
    let mesh = Mesh::start("").await;
    let old = mesh.create("ann", "Ann", "ann@example.com", "555 0100").await.unwrap();
    mesh.create("bob", "Bob", "bob@example.com", "").await.unwrap();
    let with_email =
        |email: &str| pb::Customer { id: "ann".into(), email: email.into(), ..Default::default() };

    assert_refused(
        update(&mesh, with_email("BOB@example.com"), &[]).await,
        Code::AlreadyExists,
        "EMAIL_TAKEN",
    );
    let new = update(&mesh, with_email("new@example.com"), &[]).await.unwrap();
    assert_eq!((&new.name, &new.phone, new.created_at), (&old.name, &old.phone, old.created_at));
    assert_refused(update(&mesh, old, &[]).await, Code::Aborted, "ETAG_MISMATCH");
    assert_eq!(find(&mesh, Contact::Email("new@example.com".into())).await, ["ann"]);
    mesh.create("heir", "", "ann@example.com", "").await.unwrap();

    assert_eq!(
        update(&mesh, with_email("ignored@example.com"), &["phone"]).await.unwrap().email,
        "new@example.com"
    );
    assert!(find(&mesh, Contact::Phone("5550100".into())).await.is_empty());
    assert_invalid(update(&mesh, with_email(""), &["email"]).await, "customer.email");
    assert_invalid(update(&mesh, with_email(""), &["id"]).await, "update_mask");

    let delete = async |etag: &str| {
        mesh.customers()
            .delete_customer(pb::DeleteCustomerRequest {
                customer_id: "ann".into(),
                etag: etag.into(),
            })
            .await
    };
    assert_refused(delete(&new.etag).await, Code::Aborted, "ETAG_MISMATCH");
    delete("").await.unwrap();
    assert_refused(delete("").await, Code::NotFound, "CUSTOMER_NOT_FOUND");
    let get = pb::GetCustomerRequest { customer_id: "ann".into() };
    assert_refused(mesh.customers().get_customer(get).await, Code::NotFound, "CUSTOMER_NOT_FOUND");
    mesh.create("next", "", "new@example.com", "").await.unwrap();
}

#[tokio::test]
async fn pages_show_everyone_once_in_the_order_they_came() {
    let mesh = Mesh::start("").await;
    let mut created = Vec::new();
    for number in 0..55 {
        created
            .push(mesh.create("", "", &format!("{number}@example.com"), "555 0100").await.unwrap());
    }
    let list = async |page_token| {
        mesh.customers()
            .list_customers(pb::ListCustomersRequest {
                page_size: 0,
                page_token,
                ..Default::default()
            })
            .await
            .unwrap()
            .into_inner()
    };

    let first = list(String::new()).await;
    let second = list(first.next_page_token).await;
    assert_eq!((first.customers.len(), second.next_page_token.as_str()), (50, ""));
    assert_eq!([first.customers, second.customers].concat(), created);
}
