# shellcheck shell=bash

# start_api_server DIR PORT ETCD_PORT ETCD_PEER_PORT
# Starts etcd and kube-apiserver on loopback, as jobs of this shell, and points `kube` at them.
start_api_server() {
    local dir=$1 port=$2 etcd=http://127.0.0.1:$3 etcd_peer=http://127.0.0.1:$4 token
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
    openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null

    etcd --data-dir "$dir/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
        --listen-peer-urls "$etcd_peer" &>"$dir/etcd.log" &
    kube-apiserver --etcd-servers "$etcd" --cert-dir "$dir/certs" \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
        --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/16 \
        --kubelet-preferred-address-types InternalIP \
        --token-auth-file "$dir/tokens.csv" --authorization-mode RBAC \
        --service-account-issuer https://kubernetes.default.svc \
        --service-account-key-file "$dir/accounts.key" \
        --service-account-signing-key-file "$dir/accounts.key" &>"$dir/kube-apiserver.log" &

    export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
    cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
clusters:
- name: local
  cluster: { server: "https://127.0.0.1:$port", certificate-authority: $dir/certs/apiserver.crt }
users:
- name: admin
  user: { token: "$token" }
contexts:
- name: kind-loyalty-mesh
  context: { cluster: local, user: admin }
current-context: kind-loyalty-mesh
YAML
    (await 60 kube get --raw /readyz) || {
        tail "$dir/etcd.log" "$dir/kube-apiserver.log" >&2
        exit 1
    }
}
