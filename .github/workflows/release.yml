name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: release-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  nix:
    uses: ./.github/workflows/nix.yml

  packages:
    uses: ./.github/workflows/packages.yml
    with:
      release: true

  publish:
    needs: [tests, nix, packages]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Give this environment a required reviewer: publishing passes on NVIDIA's files. See docs/licenses.md.
    environment: release
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@634f93cb2916e3fdff6788551b99b062d0335ce0 # v5.0.0
        with:
          pattern: dist-*
          path: builds
      - run: ./pixiw run triton-forge collect builds --out release
      - uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-path: release/*
      - env:
          GH_TOKEN: ${{ github.token }}
        run: ./pixiw run publish
