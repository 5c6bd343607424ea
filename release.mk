# The release archive, and the checks on what goes into it. See docs/install.md.

## The binary that `make dist` packs. Pass DIST_BINARY=path/to/loyalty to pack one that is built already.
DIST_BINARY := $(TARGET)/release/loyalty

.PHONY: dist deny advisories

## Packs a release for this machine's platform into dist/, with its checksum.
dist: proto-imports
ifeq ($(origin DIST_BINARY),file)
	cargo build --release --locked --package loyalty
endif
	set -e; \
	version=$$("$(DIST_BINARY)" --version); \
	name=loyalty-$${version##* }-$$(uname -s | tr '[:upper:]' '[:lower:]')-$$(uname -m); \
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; root=$$stage/$$name; \
	mkdir -p dist "$$root/proto" "$$root/completions"; \
	install -m 755 "$(DIST_BINARY)" "$$root/loyalty"; \
	cp -R LICENSE README.md docs "$$root"; \
	cp -R proto/loyaltymesh proto-imports/google "$$root/proto"; \
	"$$root/loyalty" completions bash > "$$root/completions/loyalty.bash"; \
	"$$root/loyalty" completions zsh > "$$root/completions/_loyalty"; \
	"$$root/loyalty" completions fish > "$$root/completions/loyalty.fish"; \
	cd dist; \
	tar --owner=0 --group=0 --numeric-owner -czf "$$name.tar.gz" -C "$$stage" "$$name"; \
	$(if $(shell command -v sha256sum),sha256sum,shasum -a 256) "$$name.tar.gz" > "$$name.tar.gz.sha256"; \
	echo "dist/$$name.tar.gz"

## Checks the dependencies' licences and sources, and that none is banned.
deny:
	@# The Temporal crates name a licence file instead of a licence, and that file is checked.
	$(call with,cargo-deny) && cargo-deny --locked check --allow no-license-field licenses bans sources

## Checks the dependencies against the RustSec advisories, which it downloads.
advisories:
	$(call with,cargo-deny) && cargo-deny --locked check advisories
