# Pure Python, so any host builds it. Linux and macOS each get a build, since only macOS needs pyobjc.
package:
  name: triton-msl
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  noarch: python
  script: source "$RECIPE_DIR/finish.sh"

requirements:
  build:
    - python ${{ python }}.*
  host:
    - python ${{ python }}.*
  run:
    - python >=${{ oldest_python }}
    - numpy
    - pytorch ${{ pytorch }}
    - triton ${{ msl_triton }}
    - if: system == "Darwin"
      then:
        - __osx >=${{ macos }}
        - pyobjc-core >=${{ pyobjc }}
        - pyobjc-framework-cocoa >=${{ pyobjc }}
        - pyobjc-framework-metal >=${{ pyobjc }}
      else:
        - __linux

about:
  summary: A Metal backend for Triton
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/*
