name: packages

on:
  push:
    branches: [main]
    paths: &inputs
      - .github/workflows/packages.yml
      - licenses/**
      - locks/**
      - patches/**
      - pins.toml
      - pixi.toml
      - pixiw
      - pyproject.toml
      - recipe/**
      - src/**
  pull_request:
    paths: *inputs
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs: &choices
      python:
        description: One version, or all
        type: string
        default: all
      release:
        description: The best compression and upstream's optimisation
        type: boolean
        default: false
  workflow_call:
    inputs: *choices

permissions:
  contents: read

concurrency:
  group: packages-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  pythons:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      pythons: ${{ steps.matrix.outputs.pythons }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: matrix
        env:
          CHOSEN: ${{ inputs.python || 'all' }}
        run: ./pixiw run triton-forge matrix --python="$CHOSEN" >> "$GITHUB_OUTPUT"

  build:
    name: ${{ matrix.host.target }}, Python ${{ matrix.python }}
    needs: pythons
    runs-on: ${{ matrix.host.runner }}
    timeout-minutes: 150
    strategy:
      fail-fast: false
      max-parallel: 2
      matrix:
        python: ${{ fromJSON(needs.pythons.outputs.pythons) }}
        host:
          - { target: osx-arm64, runner: macos-26, test: test-mps, quick: --profile=quick }
          - { target: linux-aarch64, runner: ubuntu-24.04-arm, test: test-cuda, quick: --origin=wheel }
          - { target: linux-64, runner: ubuntu-24.04, test: test-cuda, quick: --origin=wheel }
    env:
      PYTHON_FLAG: --python=${{ matrix.python }}
      EFFORT_FLAG: ${{ inputs.release && '--release' || matrix.host.quick }}
      TRITON_FORGE_CACHE: ${{ github.workspace }}/.forge-cache
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Prepare the runner
        run: ./pixiw run prepare-runner
      - id: keys
        run: ./pixiw run triton-forge cache-key "$PYTHON_FLAG" "$EFFORT_FLAG" >> "$GITHUB_OUTPUT"
      - if: steps.keys.outputs.llvm != 'none'
        uses: actions/cache@0400d5f644dc74513175e3cd8d07132dd4860809 # v4.2.4
        with:
          key: ${{ steps.keys.outputs.llvm }}
          path: |
            dist/channel/*/triton-llvm-*
            dist/.receipts/triton-llvm.*
      - if: steps.keys.outputs.ccache != 'none'
        uses: actions/cache@0400d5f644dc74513175e3cd8d07132dd4860809 # v4.2.4
        with:
          key: ${{ steps.keys.outputs.ccache }}-${{ steps.keys.outputs.packages }}
          restore-keys: ${{ steps.keys.outputs.ccache }}-
          path: .forge-cache/workshop/ccache
      - run: ./pixiw run build "$PYTHON_FLAG" "$EFFORT_FLAG"
      - name: Install and test
        env:
          TASK: ${{ matrix.host.test }}
        run: ./pixiw run "$TASK" "$PYTHON_FLAG" "$EFFORT_FLAG"
      - run: ./pixiw run audit
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: dist-${{ matrix.host.target }}-${{ matrix.python }}
          compression-level: 0
          if-no-files-found: error
          # The locks are here for the hosts that solved theirs in this run: commit them.
          path: |
            dist/channel
            dist/wheels
            locks
            !dist/channel/*/triton-llvm-*
