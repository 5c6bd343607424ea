#!/usr/bin/env bash
# Records one history of each kind into a directory, for the replay test. Add those of a release
# that changes a workflow, under new names, and never replace the old ones: members may still be there.
#
#   record.sh DIRECTORY     with loyalty and temporal on PATH. It takes 11 minutes
set -euo pipefail
out=$1
data=$(mktemp -d)
LOYALTY_LOYALTY__HISTORY_EVENTS=25 \
  loyalty up --port 0 --data-dir "$data/stack" >"$data/output" &
trap 'kill $! && wait && rm -rf "$data"' EXIT
until grep -q ^ready "$data/output"; do sleep 0.2; done
gateway=$(awk '/^gateway/ { print $2 }' "$data/output")
TEMPORAL_ADDRESS=$(awk '/^Temporal  / { print $2 }' "$data/output")
export TEMPORAL_ADDRESS

post() { curl -sS --fail-with-body -o /dev/null -H 'grpc-timeout: 3S' "$gateway/api/$1" -d "${2:-}"; }
fault() { post "chaos/services/$1/state" "{\"state\": \"$2\"}"; }
earn() { post members/ann/earn "{\"purchase_id\": \"$1\", \"amount\": \"$2\"}"; }
spend() { post members/ann/spend "{\"redemption_id\": \"$1\", \"points\": 100}"; }
# Workers' identities name the machine.
save() { temporal workflow show -w "$2" -r "${3:-}" --output json | sed -E 's/"[0-9]+@[^"]*"/"worker"/' | sed 's/^ *//' | tr -d '\n' >"$out/$1.json"; }
runs() { temporal workflow list --query "$1" --output json | sed -n "s/.*\"$2\": \"\\(.*\\)\".*/\\1/p" | tac; }

curl -sS --fail-with-body -o /dev/null -X PATCH "$gateway/api/programme?effective_from=2020-01-01T00:00:00Z" \
  -d '{"grace_period": "2s", "expiry_days": 30}'
post import/members '{"members": [{"customer_id": "ann", "email": "ann@example.com", "opening": {"points": 5}}]}'
earn first 650.50
fault redemption error
spend refused
fault redemption off
spend resumed
for order in 1 2 3 4 5 6 7 8; do earn "$order" 1; done
fault redemption on
spend resumed || spend resumed
spend quick
post members/ann/redemptions/quick/refund
post members/ann/return '{"purchase_id": "first", "return_id": "part", "amount": "50"}'
post members/ann/earn '{"purchase_id": "late", "amount": "10", "occurred_at": "2021-01-01T00:00:00Z"}'
post members/ann/adjust '{"adjustment_id": "large", "points": 5000, "reason": "Test", "actor": "one"}'
post members/ann/adjustments/large/approve '{"actor": "two"}'
post members/ann/leave
post members/ann/rejoin
post members/ann/leave
sleep 4
post members/ann/enroll
curl -sS --fail-with-body -o /dev/null -X DELETE "$gateway/api/customers/ann"
sleep 12

number=0
for run in $(runs "WorkflowId = 'loyalty-customer-ann' AND ExecutionStatus != 'Terminated'" runId | awk '!seen[$0]++'); do
  save "member-run-$((++number))" loyalty-customer-ann "$run"
done
save delivery-email loyalty-delivery-email
save delivery-rewards loyalty-delivery-rewards
save customer-check "$(runs "WorkflowType = 'customerCheck'" workflowId | head -n 1)"
save approval "$(runs "WorkflowType = 'approval'" workflowId | head -n 1)"

# A run that continues as new because it has been quiet.
post import/members '{"members": [{"customer_id": "bo", "email": "bo@example.com", "opening": {"points": 5}}]}'
for pause in 1 0 0 601; do
  sleep "$pause"
  post members/bo/earn "{\"purchase_id\": \"$((++number))\", \"amount\": \"1\"}"
done
sleep 5
save member-quiet loyalty-customer-bo "$(runs "WorkflowId = 'loyalty-customer-bo' AND ExecutionStatus = 'ContinuedAsNew'" runId | head -n 1)"
