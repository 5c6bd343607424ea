"""Checks that the description is valid, and true of the scratch stack at LOYALTY_ADDRESS."""

import json
import os
import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jsonschema
import openapi_spec_validator

Json = dict[str, Any]

DOCUMENT: Json = json.loads((Path(__file__).parent / "gen/openapi.json").read_text())
OPERATIONS: dict[str, Json] = {
    operation["operationId"]: operation | {"verb": verb.upper(), "path": path}
    for path, verbs in DOCUMENT["paths"].items()
    for verb, operation in verbs.items()
}


def validate(value: Json, described: Json) -> None:
    schema = described["content"]["application/json"]["schema"]
    jsonschema.validate(value, schema | {"components": DOCUMENT["components"]})


def call(name: str, body: Json | None = None, /, **arguments: str) -> tuple[int, Json]:
    """Makes a call as the description says to, and fails unless the reply is as described."""
    operation = OPERATIONS[name]
    assert set(arguments) <= {parameter["name"] for parameter in operation["parameters"]}, name
    if body:
        validate(body, operation["requestBody"])
    path = re.sub(r"{(.*?)}", lambda variable: arguments.pop(variable[1]), operation["path"])
    url = f"{path}?{urlencode(arguments)}" if arguments else path

    with closing(HTTPConnection(os.environ["LOYALTY_ADDRESS"], timeout=60)) as connection:
        connection.request(operation["verb"], url, json.dumps(body) if body else None)
        response = connection.getresponse()
        assert response.getheader("content-type") == "application/json", (name, response.status)
        # Only the first line, since a stream does not end.
        reply: Json = json.loads(response.readline())
    error = DOCUMENT["components"]["responses"]["Error"]
    validate(reply, operation["responses"].get(str(response.status), error))
    return response.status, reply


def expect(status: int, name: str, body: Json | None = None, **arguments: str) -> Json:
    seen, reply = call(name, body, **arguments)
    assert seen == status, (name, seen, reply)
    return reply


def every_route_exists() -> None:
    for name, operation in OPERATIONS.items():
        in_path = dict.fromkeys(re.findall(r"{(.*?)}", operation["path"]), "unknown")
        _, reply = call(name, None, **in_path)
        assert "NO_SUCH_METHOD" not in json.dumps(reply), name


def a_members_calls_are_as_described() -> None:
    bo = {"customer_id": "bo"}
    contact = {"customerId": "bo", "name": "Bo", "email": "bo@example.com"}
    expect(200, "CustomerService_CreateCustomer", contact)
    expect(200, "CustomerService_FindCustomers", email="bo@example.com", page_size="1")
    change = {"phone": "+46701740605"}
    updated = expect(200, "CustomerService_UpdateCustomer", change, update_mask="name,phone", **bo)
    assert (updated["customer"]["name"], updated["customer"]["phone"]) == ("", "+46701740605")

    purchase = {"purchaseId": "A", "amount": "100", "occurredAt": "2025-01-01T00:00:00Z"}
    expect(200, "LoyaltyService_Enroll", None, **bo)
    expect(200, "LoyaltyService_EarnPoints", purchase, **bo)
    expect(400, "LoyaltyService_EarnPoints", purchase | {"amount": "-1"}, **bo)
    expect(200, "LoyaltyService_RecordPurchases", {"purchases": [purchase | {"customerId": "bo"}]})
    expect(200, "LoyaltyService_SpendPoints", {"redemptionId": "B", "points": "60"}, **bo)
    expect(400, "LoyaltyService_SpendPoints", {"redemptionId": "C", "points": "60"}, **bo)
    expect(200, "LoyaltyService_ListTransactions", None, page_size="10", **bo)
    expect(200, "LoyaltyService_LeaveProgram", {"reason": "Moving"}, **bo)
    expect(200, "LoyaltyService_WatchMember", None, **bo)


if __name__ == "__main__":
    openapi_spec_validator.validate(DOCUMENT)
    # The description leaves room for later fields. Here, one that it lacks is a failure.
    for schema in DOCUMENT["components"]["schemas"].values():
        schema["additionalProperties"] = False
    every_route_exists()
    a_members_calls_are_as_described()
    print(f"ok: the OpenAPI description, with {len(OPERATIONS)} routes")
