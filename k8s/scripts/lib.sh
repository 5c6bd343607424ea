# shellcheck shell=bash
# What the scripts share. They run from the root of the repository.

# The cluster of `make kind`, whichever the user's current context is.
kube() {
    kubectl --context kind-loyalty-mesh --namespace loyalty-mesh "$@"
}

step() {
    printf '==> %s\n' "$*"
}

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# await SECONDS COMMAND...: repeats a command until it succeeds.
await() {
    local limit=$1 deadline=$((SECONDS + $1)) output
    shift
    until output=$("$@" 2>&1); do
        ((SECONDS < deadline)) || fail "$1 still failed after $limit s: $output"
        sleep 0.5
    done
}

await_rollouts() {
    local workload
    for workload in $(kube get "$1" --output name); do
        kube rollout status "$workload" --timeout 5m | tail -n 1
    done
}

# The operator key that deploy.sh made.
first_key() {
    kube get secret first-key --output 'jsonpath={.data.key}' | base64 -d
}

# grpc ARGUMENTS...: grpcurl with the key in $KEY, which stays off the command line.
grpc() {
    # shellcheck disable=SC2016 # grpcurl expands it.
    grpcurl -plaintext -max-time 30 -expand-headers -H 'authorization: Bearer ${KEY}' "$@"
}
