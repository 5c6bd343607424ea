#!/usr/bin/env bash
# Deploys the production overlay as docs/kubernetes.md says, with the stores in another namespace. For run.sh.
set -euo pipefail
source k8s/scripts/lib.sh

trap '(($? == 0)) || kube get pods' EXIT
cp -R k8s /run
cd /run

step "Starting Redis and Temporal"
mkdir k8s/overlays/stores
cat >k8s/overlays/stores/kustomization.yaml <<YAML
namespace: stores
components: [../../components/stores]
configMapGenerator: [{ name: environment }]
YAML
password=$(openssl rand -hex 16)
kubectl create namespace stores
kubectl --namespace stores create secret generic redis --from-literal "password=$password"
kubectl apply --kustomize k8s/overlays/stores
kubectl --namespace stores rollout status statefulsets --timeout 2m

step "Deploying the production overlay"
sed -i 's|registry.example.com/||; s|newTag: .*|newTag: kind|' k8s/overlays/production/kustomization.yaml
sed -i 's|temporal-frontend.temporal|temporal.stores|; s|^namespace = .*|namespace = "default"|' \
    k8s/overlays/production/site.toml
openssl req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem \
    -subj /CN=loyalty.example.com -addext subjectAltName=DNS:loyalty.example.com 2>/dev/null
kube apply --filename k8s/base/namespace.yaml
k8s/scripts/identities.sh | kube apply --server-side --filename -
kube create secret generic redis --from-literal "url=redis://:$password@redis.stores:6379"
kube create secret tls gateway-tls --cert fullchain.pem --key privkey.pem
kube apply --kustomize k8s/overlays/production >/dev/null
kube wait deployment/loyalty --for 'jsonpath={.status.readyReplicas}=3' --timeout 3m
await_rollouts deployments
key=$(kube exec deploy/access -- loyalty key create --name first --role operator --address 127.0.0.1:50051)
address=$(kube get service gateway --output 'jsonpath={.spec.clusterIP}')

# answers STATUS_PATTERN PATH CURL_OPTIONS...
answers() {
    local status
    status=$(curl --silent --max-time 30 --output reply.json --write-out '%{http_code}' --cacert fullchain.pem \
        --connect-to "::$address:" --header "authorization: Bearer $key" "https://loyalty.example.com/api/$2" "${@:3}")
    [[ $status =~ $1 ]] || {
        echo "$2: expected $1, and got $status $(cat reply.json)" >&2
        return 1
    }
}

step "A member earns and spends, over TLS"
await 90 answers 200 customers --data '{"customer_id": "ann", "email": "ann@example.com"}'
await 60 answers 200 members/ann/enroll --data '{}'
answers 200 members/ann/earn --data '{"purchase_id": "1", "amount": "100"}'
answers 200 members/ann/spend --data '{"redemption_id": "1", "points": 10}'
grep -o REDEMPTION_STATE_COMPLETED reply.json

step "There is no chaos, and no way in without a key or under another name"
answers '40[34]' chaos/services
key=wrong answers 401 customers
answers 403 customers --header 'host: other.example.com'

step "A disruption budget lets one replica go, and not two"
evict() {
    kube create --raw "/api/v1/namespaces/loyalty-mesh/pods/$1/eviction" --filename - \
        <<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"}}" 2>&1
}
read -ra pods <<<"$(kube get pods --selector app.kubernetes.io/name=customer --output 'jsonpath={.items[*].metadata.name}')"
evict "${pods[0]}" >/dev/null
[[ $(evict "${pods[1]}") == *"disruption budget"* ]] || fail "the second eviction was not refused"

step "All passed, in $SECONDS s"
