# Static LLVM and MLIR at Triton's commit. It names no Python, so one build serves them all.
package:
  name: triton-llvm
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  script:
    # In a folder of its own, so that it can stand beside conda-forge's LLVM and clang.
    - source "$RECIPE_DIR/origin.sh" "$BUILD_PREFIX/bin/python" llvm --out "$PREFIX/opt/triton-llvm"
    - install -D -m 644 "$RECIPE_DIR/sbom.json" "$PREFIX/share/sboms/$PKG_NAME.cdx.json"
  dynamic_linking:
    binary_relocation: ${{ llvm == "source" }}

requirements:
  build:
    - python ${{ python }}.*
    - if: llvm == "source"
      then: [clangxx, cmake, ninja, ccache, sed, grep]
    - if: llvm == "source" and linux
      then: [lld, patchelf]
  host:
    - if: llvm == "source"
      then: zlib
  run:
    - libzlib >=1.2.13,<2
    - if: linux
      then: ["__glibc >=${{ glibc }}", libgcc, "libstdcxx ${{ libstdcxx }}"]
      else: ["__osx >=${{ macos }}", "libcxx ${{ libcxx }}"]

about:
  summary: LLVM and MLIR for building Triton from source
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/*
