# Tests and packs the gateway on each system. A tag such as v0.1.0 also gets a draft release with
# the files attached. Nothing is sent to npm, PyPI or crates.io.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  RUST_VERSION: "1.95"

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 150
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep line endings as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v7
        with:
          node-version: "24"
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION-$TARGET" --profile minimal --no-self-update
          rustup default "$RUST_VERSION-$TARGET"
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Allow the user namespaces that sandboxes need
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Test
        run: cargo test --locked --no-fail-fast
      - name: Free the disk
        run: cargo clean
      - name: Build the packages
        run: python packaging/build "$TARGET"
      - name: Test the packages
        run: python tests/packages/run target/packages

      - name: Keep one copy of the main npm package
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm target/packages/governing-mcp-gateway-[0-9]*.tgz
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: target/packages/
          if-no-files-found: error

  # The only job that may write, and it runs none of the project's code.
  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: files
          merge-multiple: true
      - name: Attach the files and their checksums to a draft release
        working-directory: files
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum --check -- *.sha256
          sha256sum -- *.tar.gz *.zip *.tgz *.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
