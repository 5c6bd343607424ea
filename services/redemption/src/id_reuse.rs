//! Keeps an erased customer's vouchers out of the list of the next customer with the same id.

use mesh::trace::Channel;
use proto::{
    loyalty::{BatchGetMembersRequest, loyalty_service_client::LoyaltyServiceClient},
    redemption::ListVouchersResponse,
};
use tonic::Status;

/// Ends the list at the first voucher that was reserved before the id was reused.
pub async fn remove_erased_vouchers(
    mut loyalty: LoyaltyServiceClient<Channel>,
    page: &mut ListVouchersResponse,
) -> Result<(), Status> {
    let Some(newest) = page.vouchers.first() else { return Ok(()) };
    let request = BatchGetMembersRequest { customer_ids: vec![newest.customer_id.clone()] };
    let member = loyalty.batch_get_members(request).await?.into_inner().members.pop();
    let Some(reused_at) = member.and_then(|member| member.id_reused_at) else { return Ok(()) };
    let first_erased_index = page.vouchers.iter().position(|voucher| {
        let reserved_at = voucher.reserved_at.unwrap_or_default();
        (reserved_at.seconds, reserved_at.nanos) <= (reused_at.seconds, reused_at.nanos)
    });
    if let Some(index) = first_erased_index {
        page.vouchers.truncate(index);
        page.next_page_token.clear();
    }
    Ok(())
}
