version: v2
modules:
  - path: proto
    excludes:
      - proto/clients
    lint:
      use:
        - STANDARD
        - COMMENTS
  # google/api/*.proto. `make proto-imports` fills this in, so that buf needs no registry.
  - path: proto-imports
    lint:
      ignore:
        - proto-imports
breaking:
  use:
    - FILE
