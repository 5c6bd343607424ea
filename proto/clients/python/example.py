"""A new member earns points, spends them, and tries to spend too many."""

import os
import uuid

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status
from loyaltymesh.customer.v1.customer_pb2 import CreateCustomerRequest
from loyaltymesh.customer.v1.customer_pb2_grpc import CustomerServiceStub
from loyaltymesh.loyalty.v1.loyalty_pb2 import EarnPointsRequest, EnrollRequest, SpendPointsRequest
from loyaltymesh.loyalty.v1.loyalty_pb2_grpc import LoyaltyServiceStub
from loyaltymesh.loyalty.v1.member_pb2 import REDEMPTION_STATE_COMPLETED

ADDRESS = os.environ.get("LOYALTY_ADDRESS", "localhost:8080")
API_KEY = os.environ.get("LOYALTY_API_KEY")
AUTH = (("authorization", f"Bearer {API_KEY}"),) if API_KEY else ()


def reason(error: grpc.RpcError) -> str | None:
    """The stable name of what went wrong, if the error has one."""
    status = rpc_status.from_call(error) if isinstance(error, grpc.Call) else None
    info = ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        return info.reason
    return None


with grpc.insecure_channel(ADDRESS) as channel:
    customers = CustomerServiceStub(channel)
    loyalty = LoyaltyServiceStub(channel)

    # No two customers share an email, so each run makes one up.
    ann = customers.CreateCustomer(
        CreateCustomerRequest(name="Ann", email=f"ann-{uuid.uuid4()}@example.com"), metadata=AUTH
    ).customer
    enrolled = loyalty.Enroll(EnrollRequest(customer_id=ann.id), metadata=AUTH)
    print(f"Enrolled {ann.name} in the {enrolled.balance.tier} tier")

    # The ids are yours. Repeating a call with the same id has no second effect.
    earned = loyalty.EarnPoints(
        EarnPointsRequest(customer_id=ann.id, purchase_id="order-1", amount="649.99"), metadata=AUTH
    )
    print(f"Earned {earned.points_earned} points, and is now {earned.balance.tier}")

    # A spend that is compensated or still pending is an OK reply too, so look at its state.
    spent = loyalty.SpendPoints(
        SpendPointsRequest(customer_id=ann.id, redemption_id="gift-1", points=500), metadata=AUTH
    )
    if spent.redemption.state != REDEMPTION_STATE_COMPLETED:
        raise SystemExit(f"The spend did not complete:\n{spent.redemption}")
    voucher = spent.redemption.voucher
    print(
        f"Spent 500 points on a voucher for {voucher.value} {voucher.currency},",
        f"with {spent.balance.points} left",
    )

    try:
        loyalty.SpendPoints(
            SpendPointsRequest(customer_id=ann.id, redemption_id="gift-2", points=500),
            metadata=AUTH,
        )
    except grpc.RpcError as error:
        print(f"Could not spend 500 more: {reason(error) or error}")
