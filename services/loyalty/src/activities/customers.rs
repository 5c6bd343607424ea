use std::collections::HashMap;

use durable::{Attempt, Failure, Handler};
use loyalty_rules::CustomerId;
use proto::customer::{BatchGetCustomersRequest, Customer};
use tonic::Status;

use super::Activities;
use crate::workflows::customer_check::FindCustomers;

impl Activities {
    /// Those of `customer_ids` that exist, by id. They must not leave the activity.
    pub(super) async fn customers(
        &self,
        customer_ids: Vec<String>,
        attempt: &Attempt,
    ) -> Result<HashMap<String, Customer>, Status> {
        let request = attempt.request(BatchGetCustomersRequest { customer_ids });
        let found = self.customer.clone().batch_get_customers(request).await?.into_inner();
        Ok(found.customers.into_iter().map(|customer| (customer.id.clone(), customer)).collect())
    }
}

impl Handler<FindCustomers> for Activities {
    async fn run(
        &self,
        FindCustomers(ids): FindCustomers,
        attempt: Attempt,
    ) -> Result<Vec<CustomerId>, Failure> {
        let found = self.customers(ids.into_iter().map(|id| id.0).collect(), &attempt).await?;
        Ok(found.into_keys().map(CustomerId).collect())
    }
}
