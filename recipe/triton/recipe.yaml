# `origin` says where the raw wheel comes from: upstream, upstream's Python on our portable core, or the source.
context:
  python_name: ${{ python }}${{ threading }} # such as 3.12, or 3.14t
  abi: ${{ python }}.* *_cp${{ python_name | replace(".", "") }}

package:
  name: triton
  version: ${{ version }}

source:
  - if: origin != "source" or linux # a source build takes only NVIDIA's files from it
    then:
      - path: ../../sources/${{ wheel }}
        sha256: ${{ wheel_sha256 }}
        target_directory: ${{ "raw" if origin == "wheel" else "upstream" }}
  - if: origin == "portable"
    then:
      - path: ../../src/triton_core
        target_directory: src/triton_core
  - if: origin == "source"
    then:
      - path: ../../sources/triton # the release's archive or a checkout, and any plugins
        target_directory: triton
        use_gitignore: false
      - path: ../../sources/inputs.json
  - path: ../../src/triton_forge/steps
    target_directory: src/triton_forge/steps
  - path: ../../overlay
    target_directory: overlay
  - path: ../../patches/triton
    target_directory: patches/triton
  - path: ../../licenses
    target_directory: licenses

build:
  number: ${{ build_number }}
  string: ${{ "any" if core == "portable" else "py" ~ python_name | replace(".", "") }}_${{ core }}_forge_h${{ input_key | default(hash) }}_${{ build_number }}
  variant:
    down_prioritize_variant: ${{ 1 if core == "portable" else 0 }}
  script:
    env:
      PYTHONPATH: src
      WHEEL_DIR: ${{ env.get("WHEEL_DIR", default="wheels") }}
      RAW_WHEEL_DIR: ${{ env.get("RAW_WHEEL_DIR", default="raw") }}
      CCACHE_CONFIGPATH: ${{ env.get("CCACHE_CONFIGPATH", default="/dev/null") }}
      JOB_COUNTS: ${{ env.get("JOB_COUNTS", default="") }} # compilers and linkers, such as "8 2"
      XCODE: ${{ env.get("DEVELOPER_DIR", default="") }}
      SDK: ${{ env.get("SDKROOT", default="") }}
    content:
      - if: origin == "portable"
        then: >-
          "$BUILD_PREFIX/bin/python" -B -m triton_forge.steps.portable upstream/*.whl --core src/triton_core
          --platform ${{ platform_tag }} --out raw
      - if: origin == "source"
        then:
          - >-
            "$PYTHON" -B -m triton_forge.steps.compile triton triton/source/* --out "$RAW_WHEEL_DIR"
            --target ${{ target_platform }} --prefix "$PREFIX" --work forge --llvm "$PREFIX/opt/triton-llvm"
            --json "$PREFIX" ${{ "--nvidia-wheel upstream/*.whl" if linux else "" }} ${{ compile_flags }}
            ${JOB_COUNTS:+--jobs $JOB_COUNTS} ${XCODE:+--developer-dir "$XCODE"} ${SDK:+--sdkroot "$SDK"}
          - test -d raw || ln -s "$RAW_WHEEL_DIR" raw
      - >-
        "$BUILD_PREFIX/bin/python" -B -m triton_forge.steps.finish "$PKG_NAME" raw/*.whl --project .
        --target ${{ target_platform }} --build-number "$PKG_BUILDNUM" --wheels "$WHEEL_DIR" --level ${{ wheel_level }}
        --install "$PREFIX/${{ "" if core == "portable" else "lib/python" ~ python_name ~ "/" }}site-packages"
        --scripts "$PREFIX/bin" --python-include "$PREFIX/include/python${{ python_name }}"
        ${{ components }} ${{ native_flags }} ${{ apple_flag }}
  python:
    version_independent: ${{ core == "portable" }} # it holds no binary, so one package serves every Python
    skip_pyc_compilation: ["**"] # the finish step has done it, or else the installer will
  dynamic_linking:
    binary_relocation: false # and has set the search paths

requirements:
  build:
    - python ${{ python }}.*
    - python_abi ${{ abi }}
    - patch
    - if: core == "native" and linux
      then:
        - gcc_impl_${{ target_platform }} ==${{ gcc }}
        - binutils_impl_${{ target_platform }} ==${{ binutils }}
        - sysroot_${{ target_platform }} ${{ glibc }}.*
        - patchelf ==${{ patchelf }}
    - if: core == "native" and osx
      then: ["cctools_impl_${{ target_platform }} ==${{ cctools }}", sigtool-codesign]
    - if: origin == "source"
      then: ["clangxx ==${{ clang }}", cmake, ninja, ccache, git, sed, grep]
    - if: origin == "source" and linux
      then: lld ==${{ clang }}
  host:
    # The portable core has none, since rattler-build can install a Mac's Python only on a Mac.
    - if: core == "native"
      then: ["python ${{ python }}.*", "python_abi ${{ abi }}"]
    - if: origin == "source"
      then:
        - triton-llvm ==${{ llvm_version }}
        - pybind11 ==${{ pybind11 }}
        - nlohmann_json ==${{ nlohmann_json }}
        - zlib
        - setuptools
        - lit
        - gmock
  run:
    - if: core == "portable"
      then: python >=${{ triton_oldest_python }}
      else:
        - python ${{ python }}.*
        - python_abi ${{ abi }}
        - libzlib >=1.2.13,<2
    - if: core == "native" and linux
      then:
        - __glibc >=${{ glibc }}
        - libgcc
        - libstdcxx ${{ libstdcxx }}
        - triton-cuda-tools ==${{ tools_version }} *_forge_h*_${{ build_number }}
    - if: core == "native" and osx
      then: libcxx ${{ libcxx }}
    - if: osx
      then: __osx >=${{ macos }}
    - if: osx and has_metal
      then: triton-apple ==${{ apple_version }} *_forge_h*_${{ build_number }}
  run_constraints:
    # These do not depend on triton, so a solver would take the newest line's, which this one does not look for.
    - if: core == "native" and linux
      then:
        - triton-cupti ==${{ tools_version }} *_forge_h*_${{ build_number }}
        - triton-disasm ==${{ tools_version }} *_forge_h*_${{ build_number }}
  ignore_run_exports:
    # gcc compiles only the shim, which is plain C. The others serve the build and its tests.
    from_package:
      [python, "gcc_impl_${{ target_platform }}", "sysroot_${{ target_platform }}", clangxx, gmock, pybind11, zlib]

tests:
  - package_contents:
      files:
        exists:
          - "**/site-packages/triton/forge.json"
          - "**/site-packages/triton/_forge/__init__.py"
          - if: core == "native" and linux
            then: lib/python*/site-packages/triton/backends/nvidia/lib/libdevice.10.bc
        not_exists:
          - "**/backends/nvidia/bin/*"
          - "**/*.a"
          - if: core == "portable"
            then: "**/backends/nvidia/**"
  - python:
      imports: [triton, triton.language]
      pip_check: true
  - script:
      - if: core == "native" and linux
        then: python compile_kernel.py cuda
      - if: has_metal
        then: python compile_kernel.py metal
    requirements:
      run:
        - if: has_metal
          then: triton-apple
    files:
      recipe: [compile_kernel.py]

about:
  summary: The Triton GPU compiler
  homepage: ${{ triton_homepage }}
  license: ${{ triton_license }}
  license_file: licenses/{${{ triton_notices }}}
