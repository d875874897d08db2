# triton-forge gives the variables and stages the files; `triton-forge render` shows the result.
package:
  name: triton
  version: ${{ version }}

build:
  number: ${{ build_number }}
  string: ${{ build_string }}
  script:
    - source "$RECIPE_DIR/finish.sh" --python-include "$PREFIX/include/python${{ python }}"
  python:
    skip_pyc_compilation: ["**"] # the finish step has done it
  dynamic_linking:
    binary_relocation: false # and has set the search paths

requirements:
  build:
    - python ${{ python }}.*
    - if: linux
      then: ["gcc_impl_${{ target_platform }}", patchelf]
      else: ["cctools_impl_${{ target_platform }}", sigtool-codesign]
  host:
    - python ${{ python }}.*
  run:
    - python ${{ python }}.*
    - libzlib >=1.2.13,<2
    - if: linux
      then:
        - __glibc >=${{ glibc }}
        - libgcc
        - libstdcxx
        - triton-cuda-tools ==${{ tools_version }}
      else:
        - __osx >=${{ macos }}
  ignore_run_exports:
    from_package: ["gcc_impl_${{ target_platform }}"] # it compiles only the shim, which is plain C

about:
  summary: The Triton GPU compiler
  homepage: ${{ homepage }}
  license: ${{ license }}
  license_file: licenses/
