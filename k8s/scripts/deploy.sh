#!/usr/bin/env bash
# Deploys the kind overlay to a cluster that has the image. Run again, it keeps the secrets and the data.
# Usage: deploy.sh [COMMAND THAT RUNS LOYALTY...]
set -euo pipefail
cd "$(dirname "$0")/../.."
source k8s/scripts/lib.sh

# lacks KIND NAME...: whether any of these is missing. Ends the script if the cluster cannot say.
lacks() {
    local found
    found=$(kube get "$@" --ignore-not-found --output name) || exit
    (($(wc -w <<<"$found") < $# - 1))
}

# create_secret NAME, from lines of KEY=VALUE, which so stay off the command line.
create_secret() {
    kube create secret generic "$1" --from-env-file /dev/stdin
}

is_serving() {
    grpc -d "{\"service\": \"loyaltymesh.$1\"}" localhost:8080 grpc.health.v1.Health/Check | grep '"SERVING"'
}

step "Making the secrets"
kube apply --filename k8s/base/namespace.yaml
if lacks secret mesh-authority {gateway,access,chaos,customer,email,loyalty,redemption,scenario}-identity; then
    k8s/scripts/identities.sh "$@" | kube apply --server-side --force-conflicts --filename -
fi
if lacks secret redis; then
    password=$(openssl rand -hex 16)
    printf 'password=%s\nurl=redis://:%s@redis:6379\n' "$password" "$password" | create_secret redis
fi

# A service exits while Redis is away, and the kubelet waits longer each time to start it again.
step "Starting Redis and Temporal"
kube apply --kustomize k8s/overlays/kind --selector app.kubernetes.io/component=store
await_rollouts statefulsets

step "Starting the mesh"
# The image may have changed under its tag.
lacks deployment gateway || kube rollout restart deployments
kube apply --kustomize k8s/overlays/kind
await_rollouts deployments

if lacks secret first-key; then
    step "Making the first operator key"
    KEY=$(kube exec deployment/access --container service -- \
        loyalty key create --name first --role operator --address 127.0.0.1:50051)
    echo "key=$KEY" | create_secret first-key
fi
KEY=$(first_key)
export KEY

step "Waiting for the gateway to find every service"
for service in loyalty.v1.Loyalty customer.v1.Customer email.v1.Email redemption.v1.Redemption scenario.v1.Scenario chaos.v1.Chaos; do
    await 120 is_serving "${service}Service"
done

cat <<TEXT

The gateway is on localhost:8080, and the Temporal UI on http://localhost:8233. To call it:

  export PATH="\$PATH:$(dirname "$(command -v grpcurl)")"
  KEY=\$(kubectl --context kind-loyalty-mesh -n loyalty-mesh get secret first-key -o jsonpath='{.data.key}' | base64 -d)
  grpcurl -plaintext -H "authorization: Bearer \$KEY" localhost:8080 list
TEXT
