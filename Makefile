# `make run` and `make test` need Rust, a C and C++ compiler, and micromamba, mamba or conda.
# They install every other tool into the user's cache.

## The command that runs the binary. Pass LOYALTY=path/to/loyalty to use one that is built already.
LOYALTY := cargo run --quiet --locked --manifest-path $(CURDIR)/Cargo.toml --package loyalty --

## Starts a recipe's line, and puts these tools on its PATH: $(call with,buf node) && buf …
with = tools=$$($(LOYALTY) tools $(1)) && export PATH="$$PATH:$$tools"

TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)

EVERYTHING := --workspace --locked --features loyalty/kafka

.PHONY: run test test-cluster test-default-temporal bench lint

## Runs the mesh. Pass options to `loyalty up` as ARGS="--demo".
run:
	cargo build --release --locked --package loyalty
	@tools=$$("$(TARGET)/release/loyalty" tools grpcurl) && \
		printf '\nTo use grpcurl and loyalty in another terminal:\n  export PATH="%s:%s:$$PATH"\n\n' \
		"$(TARGET)/release" "$$tools"
	@exec "$(TARGET)/release/loyalty" up $(ARGS)

## Runs every test, most of them against a real stack.
test:
	cargo test $(EVERYTHING) --no-fail-fast

## Runs the end-to-end tests with a three-node Redis Cluster in each stack.
test-cluster:
	TEST_ON_REDIS_CLUSTER=1 cargo test $(EVERYTHING) --test e2e

## Runs the end-to-end tests with Temporal's default server settings in each stack.
test-default-temporal:
	TEST_ON_DEFAULT_TEMPORAL=1 cargo test $(EVERYTHING) --test e2e

## Runs the Kafka tests against the Tansu broker, which it first builds into the target directory.
.PHONY: test-kafka
test-kafka:
	cargo install tansu --version 0.6.0 --locked --debug --features dynostore --root "$(TARGET)/tansu"
	TEST_TANSU="$(TARGET)/tansu/bin/tansu" cargo test $(EVERYTHING) --test e2e scenarios::kafka

## Times the product beside the textbook design. Pass ARGS="--help" for its parts and options.
bench: LOYALTY := $(TARGET)/release/loyalty
bench:
	cargo build --release --locked --package loyalty --package bench
	@$(call with,node) && "$(TARGET)/release/bench" --loyalty "$(TARGET)/release/loyalty" \
		--views "node $(DASHBOARD)/time-views.js" $(ARGS)

lint: proto-imports
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) --all-targets -- --deny warnings
	$(call with,buf) && buf lint && buf format proto --diff --exit-code

## Google's annotations, for buf, from the crate that the build takes them from.
proto-imports: Cargo.lock
	manifest=$$(cargo metadata --locked --format-version 1 | \
		grep -o '"manifest_path":"[^"]*/temporalio-protos-[^"]*"' | cut -d '"' -f 4) && \
		rm -rf $@ && mkdir -p $@/google && \
		cp -R "$$(dirname "$$manifest")/protos/api_upstream/google/api" $@/google/

-include proto/clients/clients.mk services/dashboard/dashboard.mk release.mk k8s/k8s.mk
