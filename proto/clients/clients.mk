# The generated clients, and the checks on the contracts. See docs/clients.md.

CLIENTS := proto/clients
# Outside proto/, where buf would take the packages' .proto files for ours.
VENV := $(CURDIR)/.venv
NODE_MODULES := $(CURDIR)/$(CLIENTS)/typescript/node_modules
PIP_INSTALL := pip install --quiet --disable-pip-version-check --no-deps

## The commit that `make breaking` compares the work tree with.
BREAKING_AGAINST ?= HEAD~1

FIXTURES := $(CURDIR)/crates/cli/tests/fixtures

with_client_tools = $(call with,buf node npm) && export PATH="$(VENV)/bin:$(NODE_MODULES)/.bin:$$PATH"

.PHONY: clients check-clients breaking

## Generates the Python and TypeScript clients and the OpenAPI description, into proto/clients/*/gen.
clients: proto-imports .venv/.installed $(CLIENTS)/typescript/node_modules/.installed
	$(with_client_tools) && buf generate
	@# No contract imports ErrorInfo, and Connect does not ship it as Python's packages do.
	$(with_client_tools) && python -m grpc_tools.protoc google/rpc/error_details.proto \
		--proto_path="$$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
		--es_out=target=js+dts,import_extension=js:$(CLIENTS)/typescript/gen
	mkdir -p $(CLIENTS)/openapi/gen && $(LOYALTY) openapi > $(CLIENTS)/openapi/gen/openapi.json
	touch $(CLIENTS)/python/gen/loyaltymesh/py.typed
	.venv/bin/$(PIP_INSTALL) --no-build-isolation ./$(CLIENTS)/python

## Lints the examples, and tries them and the OpenAPI description against a stack of their own.
check-clients: clients
	$(with_client_tools) && cd $(CLIENTS) && \
		ruff check --no-cache --config ruff.toml . $(FIXTURES) && \
		ruff format --no-cache --diff --config ruff.toml . $(FIXTURES) && \
		mypy --cache-dir="$(VENV)/mypy-cache" python/*.py openapi/*.py $(FIXTURES)/*.py && \
		cd typescript && tsc && eslint --max-warnings 0
	$(call with,temporal redis-server envoy)
	$(with_client_tools) && $(CLIENTS)/check.sh $(LOYALTY)

## Fails if the contracts have changed in a way that breaks a client.
breaking: proto-imports
	@# buf cannot read the old commit by itself, since proto-imports is not in it.
	$(call with,buf) && old=$$(mktemp -d) && trap 'rm -rf "$$old"' EXIT && \
		git archive --output "$$old/contracts.tar" "$(BREAKING_AGAINST)" buf.yaml proto && \
		tar -xf "$$old/contracts.tar" -C "$$old" && cp -R proto-imports "$$old" && \
		buf build "$$old/proto" --output "$$old/image.binpb" && \
		buf breaking proto --against "$$old/image.binpb"

.venv/.installed: $(CLIENTS)/requirements.txt
	$(call with,python3) && python3 -m venv --clear .venv
	.venv/bin/$(PIP_INSTALL) --no-compile --only-binary=:all: --requirement $<
	touch $@

$(CLIENTS)/typescript/node_modules/.installed: $(CLIENTS)/typescript/package-lock.json
	$(call with,node npm) && cd $(CLIENTS)/typescript && npm ci --include=dev
	touch $@
