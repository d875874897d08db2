# Built once for each target: conda puts its files into the site-packages of whichever Python is installed.
package:
  name: triton-cuda-tools
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  script: source "$RECIPE_DIR/finish.sh"
  python:
    version_independent: true
  dynamic_linking:
    binary_relocation: false # NVIDIA's files may be passed on only unmodified

requirements:
  build:
    - python ${{ python }}.*
  host:
    - python ${{ python }}.*
  run:
    - python
    - __glibc >=${{ glibc }}
  run_constraints:
    # An older driver refuses the cubins that this ptxas writes.
    - __cuda >=${{ cuda_major }}
  ignore_run_exports:
    from_package: [python]

about:
  summary: NVIDIA's ptxas, for Triton
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/*
