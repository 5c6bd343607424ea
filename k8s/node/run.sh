#!/usr/bin/env bash
# Runs a command beside a real one-node cluster that stands in for kind's: same context name,
# same ports on localhost. The node has namespaces of its own, and ends with the command.
# Usage: run.sh LOYALTY_BINARY COMMAND...
set -euo pipefail
binary=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
source k8s/scripts/lib.sh

((EUID == 0)) || fail "a kubelet needs root"
[[ -d /sys/fs/cgroup/memory ]] || fail "this needs cgroup v1. Use \`make kind\`"
PATH=$PATH:$(dirname "$(realpath "$(command -v kube-apiserver)")")
for program in kubelet containerd runc /usr/lib/cni/bridge nft ip coredns socat busybox jq curl; do
    command -v "$program" >/dev/null || fail "$program is missing: see docs/kubernetes.md"
done

work=$(mktemp -d)
clean_up() {
    local status=$? controller path
    # Of all that the node makes, only its cgroups outlive its namespaces.
    while IFS=: read -r _ controller path; do
        path=/sys/fs/cgroup/${controller#name=}$path/k8s.io
        [[ ! -d $path ]] || find "$path" -depth -type d -delete
    done </proc/self/cgroup
    if ((status == 0)); then
        rm -rf "$work"
    else
        echo "The logs are in $work" >&2
    fi
}
trap clean_up EXIT

mkdir "$work/bin"
cp "$binary" "$work/bin/loyalty"
PATH=$work/bin:$PATH unshare --net --mount --pid --fork --kill-child --mount-proc --uts --ipc --cgroup \
    k8s/node/boot.sh "$work" "$@"
