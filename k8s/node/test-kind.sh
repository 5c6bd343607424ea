#!/usr/bin/env bash
# Deploys the kind overlay as `make kind` does, and tries it out. For run.sh.
set -euo pipefail
source k8s/scripts/lib.sh

out=$(mktemp -d -p /var/log)
trap '(($? == 0)) || kube get pods' EXIT

# call SERVICE METHOD JSON
call() {
    grpc -emit-defaults -d "$3" localhost:8080 "loyaltymesh.${1,}.v1.$1Service/$2"
}

# expect SERVICE METHOD JSON JQ_CONDITION
expect() {
    local reply
    reply=$(call "$1" "$2" "$3")
    jq -e "$4" <<<"$reply" >/dev/null || fail "$2: expected $4, and got $reply"
}

# The same, in a subshell, for `await`.
sees() (expect "$@")

# rest PATH...: one connection for them all. Prints each status.
rest() {
    {
        curl --silent --max-time 30 --header @<(echo "authorization: Bearer $KEY") \
            --write-out '%{stderr}%{http_code}\n' "$@" >/dev/null
    } 2>&1
}

set_fault() {
    call Chaos SetState "{\"service\": \"$1\", \"state\": \"$2\"}" >/dev/null
}

# Adds up the Prometheus samples on standard input that match a pattern.
total() {
    awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { print sum + 0 }'
}

no_pod_is_stopping() {
    [[ -z $(kube get pods --output 'jsonpath={..deletionTimestamp}') ]]
}

ann='"customer_id": "ann"'

the_printed_lines_work() {
    k8s/scripts/deploy.sh | tee "$out/deploy.log"
    env -u KEY bash -e <(grep '^  ' "$out/deploy.log") | grep LoyaltyService
    KEY=$(first_key)
    export KEY
    curl --silent --fail localhost:8233/api/v1/namespaces/default >/dev/null
    [[ $(KEY=wrong rest localhost:8080/api/customers) == 401 ]] || fail "a wrong key was let in"
}

a_member_earns_spends_leaves_and_rejoins() {
    expect Customer CreateCustomer "{$ann, \"email\": \"ann@example.com\"}" '.customer.id == "ann"'
    expect Loyalty Enroll "{$ann}" '.balance.tier == "Basic"'
    expect Loyalty EarnPoints "{$ann, \"purchase_id\": \"1\", \"amount\": \"649.99\"}" '.balance.tier == "Gold"'
    expect Loyalty SpendPoints "{$ann, \"redemption_id\": \"1\", \"points\": 100}" \
        '.balance.points == "549" and .redemption.voucher.value == "1.00"'
    expect Loyalty LeaveProgram "{$ann}" 'tostring | test("LEAVING")'
    expect Loyalty RejoinProgram "{$ann}" 'tostring | test("ACTIVE")'
    await 30 sees Redemption ListVouchers "{$ann}" '.vouchers | length == 1'
    await 30 sees Email ListEmails "{$ann}" '.emails | length == 5'
}

a_scenario_sends_an_email() {
    local graph='{"edges": [{"source": "a", "target": "b"}], "nodes": [
        {"id": "a", "type": "trigger", "data": {"event": "USER_REGISTERED"}},
        {"id": "b", "type": "send_email", "data": {"subject": "{{ member.tier }}", "body": "Hello", "transactional": true}}]}'
    call Scenario SaveScenario "{\"scenario\": {\"id\": \"hello\", \"name\": \"Hello\", \"graph\": $graph}}" >/dev/null
    call Scenario ActivateScenario '{"scenario_id": "hello"}' >/dev/null
    call Scenario Publish "{\"event\": {\"id\": \"1\", \"type\": \"USER_REGISTERED\", $ann}}" >/dev/null
    await 30 sees Email ListEmails "{$ann}" '.emails[0].subject == "Gold"'
}

a_spend_is_compensated_while_redemption_is_off() {
    set_fault redemption off
    expect Loyalty SpendPoints "{$ann, \"redemption_id\": \"2\", \"points\": 100}" \
        '.balance.points == "549" and .redemption.state == "REDEMPTION_STATE_COMPENSATED"'
    call Chaos Reset {} >/dev/null
}

probes() {
    kube get --raw /api/v1/nodes/node/proxy/metrics/probes | total "^prober_probe_total.*result=\"$1\""
}

no_fault_trips_a_probe() {
    local failed passed state service
    failed=$(probes failed) passed=$(probes successful)
    for state in off slow error lost_reply; do
        for service in customer loyalty email redemption scenario; do
            set_fault "$service" "$state"
        done
        [[ $(rest --max-time 3 localhost:8080/api/customers/ann) != 200 ]] || fail "$state had no effect"
        sleep 11 # Longer than any probe's period.
    done
    call Chaos Reset {} >/dev/null
    failed=$(($(probes failed) - failed)) passed=$(($(probes successful) - passed))
    echo "$passed probes passed, and $failed failed"
    ((passed > 0 && failed == 0))
}

a_killed_service_comes_back() {
    call Chaos Kill '{"service": "loyalty"}' >/dev/null
    kube wait pods --selector app.kubernetes.io/name=loyalty \
        --for 'jsonpath={.status.containerStatuses[0].restartCount}=1'
    await 90 sees Loyalty GetBalance "{$ann}" '.balance.points == "549"'
}

# How many GetCustomer calls each replica has answered, one to a line.
calls_by_replica() {
    local address
    for address in $(kube get pods --selector app.kubernetes.io/name=customer --output 'jsonpath={..podIP}'); do
        curl --silent --fail "$address:9090/metrics" | total '^loyalty_calls_total.*"GetCustomer"'
    done
}

every_replica_is_called() {
    rest localhost:8080/api/customers/ann && ! calls_by_replica | grep -x 0
}

calls_on_one_connection_are_spread_over_replicas() {
    kube scale deployment customer loyalty --replicas 2
    await_rollouts deployments >/dev/null
    await 60 every_replica_is_called
    local before after calls=()
    mapfile -t before < <(calls_by_replica)
    for _ in {1..100}; do calls+=(localhost:8080/api/customers/ann); done
    rest "${calls[@]}" >/dev/null
    mapfile -t after < <(calls_by_replica)
    echo "of 100 calls, one replica took $((after[0] - before[0])) and the other $((after[1] - before[1]))"
    ((after[0] - before[0] >= 30 && after[1] - before[1] >= 30))
}

# Five purchases a second on a connection that is kept open, for ten minutes at most.
earn_steadily() {
    local purchase
    for purchase in {1..3000}; do
        cat <<CURL
next
url = localhost:8080/api/members/ann/earn
header = "authorization: Bearer $KEY"
data = {"purchase_id":"steady-$purchase","amount":"1"}
max-time = 30
write-out = "%{stderr}%{http_code} %{time_total}\n"
CURL
    done | tail -n +2 >"$out/purchases.curl"
    exec curl --silent --rate 5/s --config "$out/purchases.curl" >"$out/earn.replies" 2>"$out/earn.log"
}

# Fifty reads a second on another.
read_steadily() {
    exec curl --silent --rate 50/s --max-time 30 --header @<(echo "authorization: Bearer $KEY") \
        --write-out '%{stderr}%{http_code} %{time_total}\n' 'localhost:8080/api/members/ann/balance#[1-30000]' \
        >/dev/null 2>"$out/read.log"
}

# A spend a second, each on a new connection.
spend_steadily() {
    local spend
    for spend in {1..500}; do
        [[ ! -e $out/stop ]] || break
        call Loyalty SpendPoints "{$ann, \"redemption_id\": \"steady-$spend\", \"points\": 1}" |
            jq -r .redemption.state || echo failed
        sleep 1
    done >"$out/spend.log"
}

# Deploying again restarts every Deployment, of which two now have two replicas and five have one.
a_rolling_restart_fails_no_call() {
    local reader earner spender earned spent
    read_steadily &
    reader=$!
    earn_steadily &
    earner=$!
    spend_steadily &
    spender=$!
    k8s/scripts/deploy.sh >>"$out/deploy.log"
    await 120 no_pod_is_stopping
    touch "$out/stop"
    wait "$spender"
    kill "$reader" "$earner"

    if grep -v '^200 ' "$out"/{read,earn}.log || grep -v _COMPLETED "$out/spend.log"; then
        fail "those calls failed"
    fi
    earned=$(wc -l <"$out/earn.log") spent=$(wc -l <"$out/spend.log")
    echo "all of $(wc -l <"$out/read.log") reads, $earned purchases and $spent spends succeeded"
    echo "the slowest read or purchase took $(cut -d ' ' -f 2 "$out"/{read,earn}.log | sort -n | tail -n 1) s"
    # One more purchase may have been in flight.
    expect Loyalty GetBalance "{$ann}" "(.balance.points | tonumber) - $((549 + earned - spent)) | IN(0, 1)"
}

the_stores_keep_their_data() {
    local lifetime
    lifetime=$(call Loyalty GetBalance "{$ann}" | jq -r .balance.lifetimePoints)
    kube delete pod redis-0 temporal-0
    await 120 sees Loyalty EarnPoints "{$ann, \"purchase_id\": \"2\", \"amount\": \"1\"}" \
        ".balance.lifetimePoints == \"$((lifetime + 1))\""
}

no_log_has_a_secret() {
    local password
    password=$(kube get secret redis --output 'jsonpath={.data.password}' | base64 -d)
    if grep -rlF -e "$KEY" -e "$password" /var/log/pods "$out/deploy.log"; then
        fail "those logs have a secret"
    fi
}

for test in \
    the_printed_lines_work \
    a_member_earns_spends_leaves_and_rejoins \
    a_scenario_sends_an_email \
    a_spend_is_compensated_while_redemption_is_off \
    no_fault_trips_a_probe \
    a_killed_service_comes_back \
    calls_on_one_connection_are_spread_over_replicas \
    a_rolling_restart_fails_no_call \
    the_stores_keep_their_data \
    no_log_has_a_secret; do
    step "${test//_/ }"
    "$test"
done
step "All passed, in $SECONDS s"
