name: nix

on:
  push:
    branches: [main]
    paths: &inputs
      - .github/workflows/nix.yml
      - flake.*
      - licenses/**
      - nix/**
      - overlay/**
      - patches/**
      - pins.toml
      - src/**
  pull_request:
    paths: *inputs
  schedule:
    - cron: "47 3 * * 1"
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: nix-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  nixpkgs:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    continue-on-error: ${{ matrix.runner == 'macos-26' && github.ref_type == 'tag' }} # a Mac holds back no Linux release
    strategy:
      fail-fast: false
      max-parallel: 2
      matrix:
        runner: [ubuntu-24.04-arm, ubuntu-24.04, macos-26]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: cachix/install-nix-action@630ae543ea3a38a9a4166f03376c02c50f408342 # v31
      - run: ./pixiw run nix-check
