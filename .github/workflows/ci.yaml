name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    defaults:
      run:
        working-directory: tenon
    steps:
      - uses: actions/checkout@v5
        with:
          path: tenon
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95

      - name: Fetch the test data and the rig into ../shared
        if: vars.SHARED_REPOSITORY != ''
        uses: actions/checkout@v5
        with:
          repository: ${{ vars.SHARED_REPOSITORY }}
          path: shared
          persist-credentials: false
      - name: Install micromamba
        if: vars.SHARED_REPOSITORY != ''
        uses: mamba-org/setup-micromamba@v2
      - name: Run every check
        if: vars.SHARED_REPOSITORY != ''
        # It installs the tools that are missing, which takes root.
        run: sudo env "PATH=$PATH" "HOME=$HOME" .ci/run

      - name: Run the checks that need only Rust
        if: vars.SHARED_REPOSITORY == ''
        run: |
          echo "::warning::.ci/run did not run. Set the variable SHARED_REPOSITORY to the repository that holds ../shared."
          cargo test --workspace --locked
          cargo fmt --check
          cargo clippy --workspace --all-targets -- -D warnings
