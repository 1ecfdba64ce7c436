name: Release

on:
  push:
    tags: ["v*"]
  # Builds and tries everything, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # Static, so that they run on any distribution.
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, lambda: true}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The action finds its release by the version in Cargo.toml.
      - name: Check the tag
        if: github.ref_type == 'tag'
        run: grep -x "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --target "$TARGET"
          rustup default "$version"
      - name: Install musl
        if: endsWith(matrix.target, 'musl')
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Build the CLI
        if: ${{ !matrix.lambda }}
        run: |
          cargo build --locked --release --features security-hub --bin eks-access-auditor --target "$TARGET"
          .github/scripts/package.sh cli dist "target/$TARGET/release/eks-access-auditor" "$TARGET"
      # As `sam build` does. Cargo Lambda links against a glibc that Lambda has.
      - name: Build the Lambda
        if: matrix.lambda
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install cargo-lambda==1.9.2
          PATH=$RUNNER_TEMP/venv/bin:$PATH cargo lambda build --release --bin eks-access-auditor-lambda
          .github/scripts/package.sh lambda dist target/lambda/eks-access-auditor-lambda/bootstrap
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: .github/scripts/package.sh checksums dist
      - name: Try the action on these files
        id: action
        uses: ./
        with:
          command: lint
          files: tests/fixtures/manifests/hand-written.yaml
          fail-on: never
          download-url: file://${{ github.workspace }}/dist
      - run: test -s "$REPORT"
        env:
          REPORT: ${{ steps.action.outputs.report }}
      - name: Publish
        if: github.event_name == 'push'
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
