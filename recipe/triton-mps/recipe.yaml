package:
  name: triton-mps
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  script: install -D -m 644 "$RECIPE_DIR/sbom.json" "$PREFIX/share/sboms/$PKG_NAME.cdx.json"

requirements:
  run:
    - triton ==${{ version }}
    - triton-msl ==${{ msl_version }}
    - triton-smoke >=${{ smoke_version }}
    - pytorch ${{ pytorch }}
    - if: osx
      then: __osx >=${{ macos }}
      # With no Apple GPU, the smoke tests compile the Metal source for the CPU.
      else: gxx_impl_${{ target_platform }} >=13

about:
  summary: Triton, its Metal backend and a PyTorch that loads Metal libraries, matched to each other
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/*
