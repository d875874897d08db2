name: macos

on:
  push:
    branches: [main]
    paths: &inputs
      - .github/workflows/build.yml
      - .github/workflows/macos.yml
      - examples/**
      - licenses/**
      - locks/**
      - overlay/**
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
    - cron: "37 3 * * 1"
  workflow_dispatch:
    inputs: &choices
      python:
        description: One version, or all
        type: string
        default: all
      release:
        description: The best compression
        type: boolean
        default: false
  workflow_call:
    inputs: *choices

permissions:
  contents: read

concurrency:
  group: macos-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    uses: ./.github/workflows/build.yml
    with:
      target: osx-arm64
      python: ${{ inputs.python || (github.event_name == 'schedule' && 'all' || '3.12') }}
      release: ${{ inputs.release || false }}

  test:
    name: ${{ matrix.name }}
    needs: build
    runs-on: macos-26
    timeout-minutes: 45
    strategy:
      fail-fast: false
      max-parallel: 2
      matrix:
        include: ${{ fromJSON(needs.build.outputs.rows) }}
    env:
      LINE_FLAG: --triton=${{ matrix.triton }}
      PYTHON_FLAG: --python=${{ matrix.python }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: ./pixiw run prepare-runner
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist-${{ matrix.name }}
          path: dist
      - name: Compile every kernel with Apple's compiler
        run: ./pixiw run triton-forge test "$LINE_FLAG" "$PYTHON_FLAG" --compile-only --report=reports/compile.md
      - name: Run what the runner's virtual GPU can
        run: ./pixiw run triton-forge test "$LINE_FLAG" "$PYTHON_FLAG" --report=reports/run.md
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: reports-${{ matrix.name }}
          path: reports

  native:
    name: A fresh clone, built and tested on the Mac itself
    runs-on: macos-26
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: ./pixiw run prepare-runner
      - run: ./pixiw run test-mps
      # This host solved the locks that it lacked: commit them.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: locks-osx-arm64
          path: locks

  source:
    name: The native core, from source
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: macos-26
    timeout-minutes: 150
    env:
      TRITON_FORGE_CACHE: ${{ github.workspace }}/.forge-cache
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: ./pixiw run prepare-runner
      - id: keys
        run: ./pixiw run triton-forge cache-key --origin=source --profile=quick >> "$GITHUB_OUTPUT"
      - uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with: &llvm
          key: ${{ steps.keys.outputs.llvm }}
          path: |
            dist/channel/*/triton-llvm-*
            dist/.receipts/triton-llvm.*
      - uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          key: &ccache ${{ steps.keys.outputs.ccache }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ steps.keys.outputs.ccache }}-
          path: .forge-cache/workshop/ccache
      - run: ./pixiw run test-mps --origin=source --profile=quick --report=reports/source.md
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with: *llvm
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          key: *ccache
          path: .forge-cache/workshop/ccache
      # Whatever failed, the compile need not be repeated to find out why. This host solved its own locks: commit them.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: source-osx-arm64
          compression-level: 0
          include-hidden-files: true
          path: |
            dist/.raw
            dist/channel
            !dist/channel/*/triton-llvm-*
            .forge-cache/logs
            locks
            reports
