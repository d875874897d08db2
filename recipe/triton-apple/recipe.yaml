package:
  name: triton-apple
  version: ${{ apple_version }}

source:
  - path: ../../src/triton_apple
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
  # Triton is left out on purpose: a plugin serves whichever one is installed.
  run:
    - python >=${{ oldest_python }}

# triton's recipe compiles a kernel with it.
tests:
  - package_contents:
      files:
        exists:
          - site-packages/triton_apple/backend/compiler.py
          - site-packages/triton_apple/stand_in/include/metal_stdlib
        not_exists:
          - site-packages/triton/**
          - "**/pyproject.toml"

about:
  summary: Triton's backend for Apple GPUs
  license: ${{ triton_apple_license }}
  license_file: licenses/{${{ triton_apple_notices }}}
