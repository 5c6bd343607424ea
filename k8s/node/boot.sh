#!/usr/bin/env bash
# The first process in the namespaces that run.sh makes. Starts the node, then runs the command.
# Usage: boot.sh WORK_DIR COMMAND...
set -euo pipefail
source k8s/scripts/lib.sh
source k8s/scripts/api-server.sh
source k8s/node/images.sh
(($$ == 1)) || fail "this would mount over the host's directories. Use run.sh"

work=$1
shift
node=10.244.0.1

isolate() {
    hostname node
    mount --make-rshared /
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /var/lib
    mkdir "$work/log"
    mount --bind "$work/log" /var/log

    # The kubelet would rewrite three of the host's sysctls. Show it files with the values that it wants.
    mount --bind -o ro /proc/sys/vm /proc/sys/vm
    mount --bind -o ro /proc/sys/kernel /proc/sys/kernel
    local setting file
    for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
        file=$(mktemp -p /run)
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done

    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    local controller
    while IFS=: read -r _ controller _; do
        [[ $controller ]] || continue
        mkdir "/sys/fs/cgroup/${controller#name=}"
        mount -t cgroup -o "${controller/name=/none,name=}" cgroup "/sys/fs/cgroup/${controller#name=}"
    done </proc/self/cgroup

    ip link set lo up
    ip link add cni0 address 02:00:00:00:00:01 type bridge
    ip address add "$node/24" dev cni0
    ip link set cni0 up
    ip route add default dev cni0
    sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

start() {
    "$@" &>"/var/log/$1.log" &
}

start_node() {
    mkdir /run/node
    cp k8s/node/config/* /run/node
    start containerd --config /run/node/containerd.toml
    start_api_server "$work" 6443 2379 2380
    cp "$KUBECONFIG" /run/node/kubeconfig
    import_images

    start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    start kubelet --kubeconfig "$KUBECONFIG" --config /run/node/kubelet.yaml --node-ip "$node"
    start kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode nftables --oom-score-adj 0 \
        --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
    start coredns -conf /run/node/Corefile
    await 60 kube wait node/node --for condition=Ready

    mkdir -m 777 /var/lib/volume-{1,2}
    kube apply --filename /run/node/volumes.yaml >/dev/null
}

# What Docker does for kind.
publish_ports() {
    local host_port node_port
    while read -r host_port node_port; do
        start socat "TCP-LISTEN:$host_port,bind=127.0.0.1,fork,nodelay" "TCP:$node:$node_port,nodelay"
    done < <(sed -En 's/.*hostPort: ([0-9]+), containerPort: ([0-9]+).*/\1 \2/p' k8s/overlays/kind/cluster.yaml)
}

step "Starting the node"
isolate
start_node
publish_ports
"$@"
