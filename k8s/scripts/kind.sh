#!/usr/bin/env bash
# Builds the image, creates the kind cluster unless it exists, and deploys the mesh there.
# Usage: kind.sh [COMMAND THAT RUNS LOYALTY...]
set -euo pipefail
cd "$(dirname "$0")/../.."
source k8s/scripts/lib.sh

docker info &>/dev/null || fail "kind needs a running Docker. \`make run\` runs the mesh without one"

step "Building the image"
docker build --tag loyalty-mesh:kind .

if kind get clusters | grep -x loyalty-mesh >/dev/null; then
    kind export kubeconfig --name loyalty-mesh
else
    kind create cluster --config k8s/overlays/kind/cluster.yaml --wait 2m
fi
kind load docker-image loyalty-mesh:kind --name loyalty-mesh

exec k8s/scripts/deploy.sh "$@"
