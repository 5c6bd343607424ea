#!/usr/bin/env bash
# Records the history of a run that comes to every kind of node, for the replay test. Add that of a
# release which changes the workflow under a new name, and keep the old ones: runs may still be there.
#
#   record.sh FILE     with loyalty and temporal on PATH
set -euo pipefail
data=$(mktemp -d)
loyalty up --port 0 --data-dir "$data/stack" --demo >"$data/output" &
trap 'kill $! && wait && rm -rf "$data"' EXIT
until grep -qs ^ready "$data/output"; do sleep 0.2; done
gateway=$(awk '/^gateway/ { print $2 }' "$data/output")
temporal=$(awk '/^Temporal  / { print $2 }' "$data/output")

call() { curl -sS --fail-with-body -o /dev/null -X "$1" "$gateway/api/$2" -d "${3:-}"; }
call PUT scenarios/all '{"name": "All", "graph": {"nodes": [
  {"id": "a", "type": "trigger", "data": {"event": "USER_REGISTERED"}},
  {"id": "b", "type": "send_push", "data": {"body": "Hello", "duration": "1s"}},
  {"id": "c", "type": "condition", "data": {"condition": {"field": "member.points", "operator": ">", "value": "0"}}},
  {"id": "d", "type": "delay", "data": {"duration": "1s"}},
  {"id": "e", "type": "wait_event", "data": {"event": "ORDER_PAID", "duration": "600s"}},
  {"id": "f", "type": "award_points", "data": {"points": 5}},
  {"id": "g", "type": "end"}], "edges": [
  {"source": "a", "target": "b"}, {"source": "b", "sourceHandle": "timeout", "target": "c"}, {"source": "c", "target": "d"},
  {"source": "d", "target": "e"}, {"source": "e", "target": "f"}, {"source": "f", "target": "g"}]}}'
call POST scenarios/all/activate
call POST scenario-events '{"id": "1", "type": "USER_REGISTERED", "customer_id": "demo-ada"}'
until curl -sS "$gateway/api/scenario-runs?scenario_id=all" | grep -q '"nodeId":"e"'; do sleep 0.5; done
call POST scenario-events '{"id": "2", "type": "ORDER_PAID", "customer_id": "demo-ada"}'
temporal workflow result -w scenario/all/demo-ada --address "$temporal" >/dev/null
# Workers' identities name the machine.
temporal workflow show -w scenario/all/demo-ada --address "$temporal" --output json |
  sed -E 's/"[0-9]+@[^"]*"/"worker"/; s/^ *//' | tr -d '\n' >"$1"
