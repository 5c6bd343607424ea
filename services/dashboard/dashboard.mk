# The dashboard's live reload and its checks. See docs/dashboard.md.
# Building the binary installs its packages and generates its client.

DASHBOARD := services/dashboard

.PHONY: dev check-dashboard

## Runs the mesh, and reloads the dashboard as you edit it. Takes ARGS, as `make run` does.
dev:
	@$(call with,node) && exec node $(DASHBOARD)/dev.js $(LOYALTY) up $(ARGS)

## Lints the dashboard, and tests it in Chromium against stacks of its own.
check-dashboard:
	$(call with,node npm temporal redis-server envoy) && cd $(DASHBOARD) && \
		npm run lint && LOYALTY="$(LOYALTY)" npm test
