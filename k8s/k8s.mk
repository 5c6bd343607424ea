.PHONY: kind kind-delete check-k8s node-test

## Builds the image and runs the mesh in a kind cluster, on localhost:8080. Needs Docker.
kind:
	@$(call with,kind kubectl grpcurl) && k8s/scripts/kind.sh $(LOYALTY)

## Deletes that cluster, and its data.
kind-delete:
	$(call with,kind) && kind delete cluster --name loyalty-mesh

## Validates every overlay against a real API server, and tests the alert rules.
check-k8s:
	$(call with,kubectl etcd kube-apiserver python3 curl) && k8s/scripts/check.sh

## Runs each overlay, or OVERLAY, on a real kubelet, without Docker. Needs root: see docs/kubernetes.md.
node-test:
	@test -f "$(LOYALTY)" || { echo 'Name a built binary: make node-test LOYALTY=target/debug/loyalty'; exit 2; }
	$(call with,kubectl etcd kube-apiserver grpcurl envoy temporal redis-server) && \
		for overlay in $(or $(OVERLAY),kind production); do \
			k8s/node/run.sh $(LOYALTY) k8s/node/test-$$overlay.sh || exit; \
		done
