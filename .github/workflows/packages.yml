name: packages

on:
  push:
    branches: [main]
    paths: &inputs
      - .github/workflows/build.yml
      - .github/workflows/packages.yml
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
    - cron: "17 3 * * 1"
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
  group: packages-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    uses: ./.github/workflows/build.yml
    with:
      target: linux-aarch64,linux-64
      python: ${{ inputs.python || (github.event_name == 'schedule' && 'all' || '3.12') }}
      release: ${{ inputs.release || false }}

  test:
    name: ${{ matrix.name }}
    needs: build
    runs-on: ${{ matrix.target == 'linux-aarch64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        include: ${{ fromJSON(needs.build.outputs.rows) }}
    env:
      LINE_FLAG: --triton=${{ matrix.triton }}
      PYTHON_FLAG: --python=${{ matrix.python }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist-${{ matrix.name }}
          path: dist
      - run: ./pixiw run triton-forge test "$LINE_FLAG" "$PYTHON_FLAG"

  native:
    name: A fresh clone, built and tested on Arm itself
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: ./pixiw run prepare-runner
      - run: ./pixiw run test-cuda
      # This host solved the locks that it lacked: commit them.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: locks-linux-aarch64
          path: locks
