package:
  name: triton-dev
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  script: source "$RECIPE_DIR/finish.sh"
  dynamic_linking:
    binary_relocation: false # the finish step has set the search paths

requirements:
  build:
    - python ${{ python }}.*
    - if: linux
      then: ["binutils_impl_${{ target_platform }}", patchelf]
      else: ["cctools_impl_${{ target_platform }}", sigtool-codesign]
  host:
    - python ${{ python }}.*
  run:
    - python ${{ python }}.*
    - triton ==${{ version }}
    - if: linux
      then: [libgcc, "libstdcxx ${{ libstdcxx }}"]
      else: [libcxx, libzlib]

about:
  summary: Triton's example plugins and CUPTI's static libraries
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/*
