package:
  name: triton-cuda
  version: ${{ version }}

source:
  - path: ../../sources/sboms/triton-cuda-${{ version }}-${{ target_platform }}.json
    file_name: sbom.json
  - path: ../../licenses
    target_directory: licenses

build:
  number: ${{ build_number }}
  string: any_forge_h${{ input_key | default(hash) }}_${{ build_number }}
  skip: not has_cuda
  script:
    - mkdir -p "$PREFIX/share/sboms"
    - cp sbom.json "$PREFIX/share/sboms/$PKG_NAME.cdx.json"

requirements:
  run:
    - triton ==${{ version }} *_native_forge_h*_${{ build_number }}
    - triton-smoke ==${{ smoke_version }} *_forge_h*_${{ build_number }}
    # conda-forge's CUDA builds each pin a Triton, often an older one than PyTorch's own wheel does, and that pin decides.
    # The lower bound keeps out the builds that are too old to have one.
    - pytorch ${{ cuda_pytorch }} cuda*

# Installing it takes PyTorch. `triton-forge test` does that, and runs real kernels.
tests:
  - package_contents:
      files:
        exists:
          - share/sboms/triton-cuda.cdx.json
        not_exists:
          - lib/**

about:
  summary: Triton and the CUDA build of the PyTorch that asks for it
  homepage: ${{ triton_homepage }}
  license: ${{ triton_cuda_license }}
  license_file: licenses/{${{ triton_cuda_notices }}}
