#!/usr/bin/env bash
# Validates every overlay against a real API server, and tests the alert rules.
set -euo pipefail
cd "$(dirname "$0")/../.."
source k8s/scripts/lib.sh
source k8s/scripts/api-server.sh

work=$(mktemp -d)
clean_up() {
    local job
    for job in $(jobs -p); do
        kill -KILL "$job" || true
        wait "$job" || true
    done 2>/dev/null
    rm -rf "$work"
}
trap clean_up EXIT

# conda-forge has no promtool, so unpack Debian's. With lists of its own, apt needs no root.
ensure_promtool() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/loyalty-mesh/tools/promtool
    PATH=$PATH:$cache
    command -v promtool >/dev/null && return
    command -v apt-get >/dev/null || fail "put promtool, which comes with Prometheus, on PATH"

    step "Installing promtool into $cache"
    local apt=(-qq -o "Dir::State::Lists=$work/apt" -o "Dir::Cache=$work/apt" -o "APT::Sandbox::User=$(id -un)")
    local package=prometheus
    mkdir -p "$work/apt/partial" "$cache"
    apt-get "${apt[@]}" update
    # It has a package of its own from Debian 13 on.
    if apt-cache "${apt[@]}" show promtool 2>/dev/null | grep '^Filename:' >/dev/null; then
        package=promtool
    fi
    (cd "$work" && apt-get "${apt[@]}" download "$package" && dpkg-deb --extract ./*.deb unpacked)
    mv "$work/unpacked/usr/bin/promtool" "$cache/"
}

free_ports() {
    python3 -c 'import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(each.getsockname()[1] for each in sockets))'
}

# A Deployment that breaks the Pod Security level draws only a warning.
validate() {
    kube apply --dry-run=server --validate=strict --warnings-as-errors "$@"
}

# refuses EDIT ERROR: the kind overlay, spoilt by that sed script, must fail with that error.
refuses() {
    local output
    if output=$(kubectl kustomize k8s/overlays/kind | sed "$1" | validate --filename - 2>&1); then
        fail "the API server accepted an overlay that was spoilt with $1"
    fi
    [[ $output == *"$2"* ]] || fail "expected '$2', and got: $output"
}

ensure_promtool
step "Alert rules"
promtool check rules k8s/monitoring/alerts.yaml
promtool test rules k8s/monitoring/alerts_test.yaml

read -ra ports <<<"$(free_ports)"
start_api_server "$work" "${ports[@]}"
kube apply --filename k8s/base/namespace.yaml >/dev/null

for overlay in k8s/overlays/*; do
    objects=$(validate --kustomize "$overlay" | wc -l)
    step "$overlay: $((objects)) objects are valid"
done

refuses 's/runAsNonRoot: true/runAsNonRoot: false/' 'violate PodSecurity "restricted'
refuses 's/readinessProbe:/readynessProbe:/' 'unknown field'
step "A pod that may run as root and a misspelt field are both refused"

production=$(validate --kustomize k8s/overlays/production --output json)
python3 -c 'import json, sys
deployments = [item for item in json.load(sys.stdin)["items"] if item["kind"] == "Deployment"]
for text in ["LOYALTY_TEMPORAL__API_KEY", "/etc/loyalty/temporal"]:
    names = sorted(item["metadata"]["name"] for item in deployments if text in json.dumps(item["spec"]))
    assert names == ["loyalty", "scenario"], (text, names)' <<<"$production"
step "Only loyalty and scenario get Temporal's credentials"

# Runs the renewal job's script with its own service account's token.
kubectl kustomize k8s/components/certificate-renewal | kube apply --filename - >/dev/null
mkdir "$work/account"
echo loyalty-mesh >"$work/account/namespace"
cp "$work/certs/apiserver.crt" "$work/account/ca.crt"
kube create token certificate-renewal >"$work/account/token"
for name in gateway access chaos customer email loyalty redemption scenario unrelated; do
    kube create secret generic "$name-identity" --from-literal tls.key=old >/dev/null
    directory=$work/renewed/$name
    [[ $name != unrelated ]] || directory=$work/unrelated/$name
    mkdir -p "$directory"
    for file in tls.crt tls.key ca.crt; do
        openssl rand -hex 200 >"$directory/$file"
    done
done
update_secrets() {
    k8s/components/certificate-renewal/update-secrets.sh "$1" "$work/account" "https://127.0.0.1:${ports[0]}"
}
await 30 update_secrets "$work/renewed"
for file in tls.crt tls.key ca.crt; do
    kube get secret scenario-identity --output "go-template={{index .data \"$file\" | base64decode}}" |
        cmp - "$work/renewed/scenario/$file"
done
[[ $(update_secrets "$work/unrelated" 2>&1) == *403* ]] || fail "the renewal job can change an unrelated secret"
step "The renewal job updates the identity secrets, and no others"
