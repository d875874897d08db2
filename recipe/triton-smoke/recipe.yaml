package:
  name: triton-smoke
  version: ${{ smoke_version }}

source:
  - path: ../../src/triton_smoke
    target_directory: source
  - path: ../../sources/pins.json
    target_directory: source
  - path: ../../src/triton_forge/steps
    target_directory: src/triton_forge/steps
  - path: ../../licenses
    target_directory: licenses

build:
  number: ${{ build_number }}
  string: any_forge_h${{ input_key | default(hash) }}_${{ build_number }}
  noarch: python
  script:
    env:
      PYTHONPATH: src
      WHEEL_DIR: ${{ env.get("WHEEL_DIR", default="wheels") }}
    content:
      # The builder sets it to the time of the build. Without it hatchling uses a fixed one, and the SBOM has that wheel's hash.
      - unset SOURCE_DATE_EPOCH
      - (cd source && "$BUILD_PREFIX/bin/python" -m hatchling build --target wheel --directory ../raw)
      - >-
        "$BUILD_PREFIX/bin/python" -B -m triton_forge.steps.finish "$PKG_NAME" raw/*.whl --project .
        --target ${{ build_platform }} --build-number "$PKG_BUILDNUM" --wheels "$WHEEL_DIR" --level ${{ wheel_level }}
        --install "$PREFIX/site-packages" --scripts "$PREFIX/bin"

requirements:
  build:
    - python ${{ build_python }}.*
    - hatchling ==${{ hatchling }}
  # Triton is left out on purpose: these commands test whichever one is installed.
  run:
    - python >=${{ oldest_python }}
    - lit >=18
    - numpy >=1.26
    - packaging >=22
    - pytest >=8
    - tomli >=2
    - triton-apple ==${{ apple_version }} *_forge_h*_${{ build_number }}

tests:
  - package_contents:
      files:
        exists:
          - site-packages/triton_smoke/pins.json
          - site-packages/triton_smoke/lit_config/lit.cfg
        not_exists:
          - "**/pins.toml"
          - "**/pyproject.toml"
  - script:
      - pip check
      - triton-smoke --help
      - triton-doctor --help
    requirements:
      run: [pip, "python ${{ build_python }}.*"]

about:
  summary: Runs real kernels on an installed Triton, and explains why one does not start
  license: ${{ triton_smoke_license }}
  license_file: licenses/{${{ triton_smoke_notices }}}
