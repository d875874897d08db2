# Every package that is split from Triton's wheel. `part` names one, and steps/finish/parts.py says which files it gets.
# One that holds NVIDIA's files alone is built once for each target, and conda links it into whichever Python is installed.
context:
  abi: ${{ python }}.* *_cp${{ python | version_to_buildstring }}${{ threading }}
  site: ${{ "" if part_any_python else "lib/python" ~ python ~ threading ~ "/" }}site-packages
  nvidia: ${{ site }}/${{ part | replace("-", "_") }}/${{ tools_version }}/backends/nvidia

package:
  name: ${{ part }}
  version: ${{ tools_version if part_any_python else version }}

source:
  - if: origin == "source" and not part_any_python
    then: # the raw wheel that triton's recipe compiled
      - path: ../../sources/compiled
        target_directory: raw
      - path: ../../sources/inputs.json
    else:
      - path: ../../sources/${{ shared_wheel if part_any_python else wheel }}
        sha256: ${{ shared_wheel_sha256 if part_any_python else wheel_sha256 }}
        target_directory: raw
  - path: ../../src/triton_forge/steps
    target_directory: src/triton_forge/steps
  - path: ../../licenses
    target_directory: licenses

build:
  number: ${{ build_number }}
  string: ${{ part_label }}_forge_h${{ input_key | default(hash) }}_${{ build_number }}
  skip: part == "none"
  script:
    env:
      PYTHONPATH: src
      WHEEL_DIR: ${{ env.get("WHEEL_DIR", default="wheels") }}
    content:
      - >-
        "$BUILD_PREFIX/bin/python" -B -m triton_forge.steps.finish "$PKG_NAME" raw/*.whl --project .
        --target ${{ target_platform }} --build-number "$PKG_BUILDNUM" --wheels "$WHEEL_DIR" --level ${{ wheel_level }}
        --install "$PREFIX/${{ site }}" ${{ components }} ${{ part_flags }}
  python:
    version_independent: ${{ part_any_python }}
  dynamic_linking:
    binary_relocation: false # the finish step has set our search paths, and NVIDIA's files must stay unmodified

requirements:
  build:
    - if: part_any_python
      then: python ${{ build_python }}.*
      else: ["python ${{ python }}.*", "python_abi ${{ abi }}"]
    - if: linux and not part_any_python
      then: ["binutils_impl_${{ target_platform }} ==${{ binutils }}", "patchelf ==${{ patchelf }}"]
    - if: osx
      then: ["cctools_impl_${{ target_platform }} ==${{ cctools }}", sigtool-codesign]
  run:
    - if: part_any_python
      then: [python, "__glibc >=${{ glibc }}"]
      else:
        - python ${{ python }}.*
        - python_abi ${{ abi }}
        - triton ==${{ version }} *_native_forge_h*_${{ build_number }}
        - if: linux
          then: [libgcc, "libstdcxx ${{ libstdcxx }}"]
          else: [libcxx, libzlib]
    - if: part == "triton-cuda-tools" and part_public
      then: cuda-nvcc-tools >=12.8 # not one release, since it must fit the CUDA of the user's PyTorch
    - if: part == "triton-disasm"
      then:
        - if: part_public
          then: [cuda-cuobjdump, cuda-nvdisasm]
          else: libgcc
    - if: part == "triton-cupti"
      then: [libgcc, libstdcxx]
    - if: part == "triton-proton"
      then: triton-cupti ==${{ tools_version }} *_forge_h*_${{ build_number }}
    - if: part == "triton-amd-codegen"
      then: libzlib >=1.2.13,<2
  run_constraints:
    - if: part == "triton-cuda-tools" # an older driver refuses the cubins that this ptxas writes
      then: __cuda >=${{ cuda_major }}

# triton's recipe compiles a kernel with ptxas.
tests:
  - package_contents:
      files:
        exists:
          - ${{ site }}/${{ part | replace("-", "_") }}-*.dist-info/METADATA
          - if: part == "triton-cuda-tools" and not part_public
            then: ${{ nvidia }}/bin/ptxas
          - if: part == "triton-cupti"
            then: ${{ nvidia }}/lib/cupti/libcupti.so*
          - if: part == "triton-amd-codegen"
            then: ${{ site }}/*/*/backends/amd/lib/libtriton_amd_codegen.so
        not_exists:
          - ${{ site }}/triton/**
          - if: part_public
            then: ["**/backends/nvidia/bin/*", "**/libnvperf_host*"]
  - if: part == "triton-proton"
    then:
      python:
        imports: [triton.profiler]
  - if: part == "triton-disasm" and not part_public
    then:
      script:
        - export LD_LIBRARY_PATH="$PREFIX/lib" # unmodified, they take libgcc from the host, and the sandbox has none
        - '"$PREFIX"/lib/python3.??/${{ nvidia }}/bin/cuobjdump --version'
        - '"$PREFIX"/lib/python3.??/${{ nvidia }}/bin/nvdisasm --version'

about:
  summary: ${{ part_summary }}
  homepage: ${{ triton_homepage }}
  license: ${{ part_license }}
  license_file: licenses/{${{ part_notices }}}
