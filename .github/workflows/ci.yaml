name: CI

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear while nothing here changes.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.100.1"
  CARGO_TERM_COLOR: always

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for `make breaking`
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: Swatinem/rust-cache@v2
        with:
          save-if: ${{ github.ref == 'refs/heads/main' }}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/loyalty-mesh/tools
            ~/.cache/pip
            ~/.npm
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('crates/tools/src/lib.rs', 'proto/clients/requirements.txt', '**/package-lock.json') }}
      - run: .ci/run
        env:
          CHROMIUM: /usr/bin/google-chrome
          # What main was before: a push may bring several commits, and a pull request is one merge.
          BREAKING_AGAINST: ${{ github.event_name == 'push' && !github.event.created && !github.event.forced && github.event.before || 'HEAD~1' }}

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: deny
          create-args: --channel conda-forge cargo-deny=0.19.0
      # cargo-deny is on PATH, so there is no need to build `loyalty` to install it.
      - run: make advisories LOYALTY=true
        shell: bash -el {0}
