package:
  name: triton-smoke
  version: ${{ version }}

source:
  path: source
  use_gitignore: false
  target_directory: source # apart from the builder's own scripts

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  noarch: python
  script:
    - cd source
    # The builder sets it to the time of the build. Without it hatchling uses a fixed one, and the SBOM has that wheel's hash.
    - unset SOURCE_DATE_EPOCH
    - '"$BUILD_PREFIX/bin/python" -m hatchling build --target wheel --directory "$SRC_DIR/raw"'
    - RAW="$SRC_DIR/raw" source "$RECIPE_DIR/finish.sh"
  python:
    entry_points:
      - triton-doctor = triton_smoke.doctor.cli:main
      - triton-smoke = triton_smoke.cli:main

requirements:
  build:
    - python ${{ python }}.*
    - hatchling
  host:
    - python ${{ python }}.*
  # Triton is left out on purpose: these commands test whichever one is installed.
  run:
    - python >=${{ oldest_python }}
    - lit >=18
    - numpy >=1.26
    - packaging >=22
    - pytest >=8
    - tomli >=2

about:
  summary: Runs real kernels on an installed Triton, and explains why one does not start
  license: ${{ license }}
  license_file: licenses/*
