# Made from pins.toml by `triton-forge render`. Edit the pins, not this file.
apple_flag: ["--apple-version=0.2.0"]
apple_version: ["0.2.0"]
binutils: ["2.45.1"]
build_number: [3]
build_python: ["3.12"]
cctools: ["1030.6.3"]
clang: ["21.1.8"]
compile_flags:
  - if: linux
    then: [""]
  - if: target_platform == "osx-arm64"
    then: ["--macos=15.0 --sdk 14.0 28"]
components:
  - if: linux
    then: ["--component=cuobjdump=13.1.80 --component=llvm=5f07f818b51b786b0a87b4e514882600ecba112f --component=nvdisasm=13.1.80 --component=ptxas=12.9.86 --component=ptxas-blackwell=13.3.33"]
  - if: target_platform == "osx-arm64"
    then: [""]
core:
  - if: linux
    then: ["native"]
  - if: target_platform == "osx-arm64"
    then: ["portable"]
cuda_major: ["12"]
cuda_pytorch: [">=2.14.0"]
gcc: ["15.2.0"]
glibc: ["2.28"]
has_cuda:
  - if: linux
    then: [true]
  - if: target_platform == "osx-arm64"
    then: [false]
has_metal: [true]
has_msl:
  - if: linux
    then: [true]
  - if: target_platform == "osx-arm64"
    then: [false]
hatchling: ["1.32.4"]
libcxx: [">=21"]
libstdcxx: ["*"]
llvm: ["prebuilt"]
llvm_cxx:
  - if: linux
    then: ["*"]
  - if: target_platform == "osx-arm64"
    then: [">=21"]
llvm_flags:
  - if: linux
    then: ["--commit=5f07f818b51b786b0a87b4e514882600ecba112f --prebuilt"]
  - if: target_platform == "osx-arm64"
    then: ["--macos=15.0 --sdk 14.0 28 --commit=5f07f818b51b786b0a87b4e514882600ecba112f --prebuilt"]
llvm_homepage: ["https://github.com/triton-lang/llvm-project"]
llvm_version: ["0.5f07f818"]
macos: ["14.0"]
metal_pytorch: [">=2.13.0"]
msl_homepage: ["https://github.com/bledden/triton-msl"]
msl_macos: ["14.0"]
msl_triton: [">=3.8.0,<3.9"]
msl_version: ["0.3.0"]
msl_wheel: ["triton_msl-0.3.0-py3-none-any.whl"]
msl_wheel_sha256: ["bd6222793845a588f3f9f539d3b1918934aae0530c7a5616562bbb286aa9e720"]
native_flags:
  - if: target_platform == "linux-aarch64"
    then: ["--tool-prefix=aarch64-conda-linux-gnu-"]
  - if: target_platform == "linux-64"
    then: ["--tool-prefix=x86_64-conda-linux-gnu-"]
  - if: target_platform == "osx-arm64"
    then: [""]
nlohmann_json: ["3.11.3"]
oldest_python: ["3.10"]
origin:
  - if: linux
    then: ["wheel"]
  - if: target_platform == "osx-arm64"
    then: ["portable"]
part:
  - if: linux
    then: ["triton-cuda-tools", "triton-disasm", "triton-dev", "triton-cupti", "triton-proton", "triton-dev", "triton-proton", "triton-dev", "triton-proton", "triton-dev", "triton-proton", "triton-dev", "triton-proton", "triton-dev", "triton-proton"]
  - if: target_platform == "osx-arm64"
    then: ["none"]
part_any_python:
  - if: linux
    then: [true, true, false, true, false, false, false, false, false, false, false, false, false, false, false]
  - if: target_platform == "osx-arm64"
    then: [true]
part_flags:
  - if: target_platform == "linux-aarch64"
    then: ["", "", "--tool-prefix=aarch64-conda-linux-gnu-", "", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-", "--tool-prefix=aarch64-conda-linux-gnu-"]
  - if: target_platform == "linux-64"
    then: ["", "", "--tool-prefix=x86_64-conda-linux-gnu-", "", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-", "--tool-prefix=x86_64-conda-linux-gnu-"]
  - if: target_platform == "osx-arm64"
    then: [""]
part_label:
  - if: linux
    then: ["any", "any", "py310_native", "any", "py310_native", "py311_native", "py311_native", "py312_native", "py312_native", "py313_native", "py313_native", "py314_native", "py314_native", "py314t_native", "py314t_native"]
  - if: target_platform == "osx-arm64"
    then: ["any"]
part_license:
  - if: linux
    then: ["LicenseRef-NVIDIA-CUDA-EULA", "LicenseRef-NVIDIA-CUDA-EULA", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause", "MIT AND Apache-2.0 WITH LLVM-exception AND LicenseRef-NVIDIA-CUDA-EULA", "MIT AND BSD-3-Clause"]
  - if: target_platform == "osx-arm64"
    then: ["LicenseRef-NVIDIA-CUDA-EULA"]
part_notices:
  - if: linux
    then: ["nvidia-cuda-12.txt,nvidia-cuda-13.txt", "nvidia-cuda-12.txt,nvidia-cuda-13.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nvidia-cuda-12.txt,nvidia-cuda-13.txt", "nlohmann-json.txt,pybind11.txt,triton.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nlohmann-json.txt,pybind11.txt,triton.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nlohmann-json.txt,pybind11.txt,triton.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nlohmann-json.txt,pybind11.txt,triton.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nlohmann-json.txt,pybind11.txt,triton.txt", "llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,triton.txt", "nlohmann-json.txt,pybind11.txt,triton.txt"]
  - if: target_platform == "osx-arm64"
    then: ["nvidia-cuda-12.txt,nvidia-cuda-13.txt"]
part_public: [false]
part_summary:
  - if: linux
    then: ["NVIDIA's ptxas and headers, for Triton", "NVIDIA's cuobjdump and nvdisasm, for Triton", "Triton's example plugins and CUPTI's static libraries", "NVIDIA's CUPTI, for Proton", "Proton, Triton's profiler", "Triton's example plugins and CUPTI's static libraries", "Proton, Triton's profiler", "Triton's example plugins and CUPTI's static libraries", "Proton, Triton's profiler", "Triton's example plugins and CUPTI's static libraries", "Proton, Triton's profiler", "Triton's example plugins and CUPTI's static libraries", "Proton, Triton's profiler", "Triton's example plugins and CUPTI's static libraries", "Proton, Triton's profiler"]
  - if: target_platform == "osx-arm64"
    then: ["NVIDIA's ptxas and headers, for Triton"]
patchelf: ["0.19.2"]
platform_tag: ["macosx_14_0_arm64"]
pybind11: ["3.0.4"]
pyobjc: ["10.0"]
python:
  - if: linux
    then: ["3.10", "3.10", "3.10", "3.10", "3.10", "3.11", "3.11", "3.12", "3.12", "3.13", "3.13", "3.14", "3.14", "3.14", "3.14"]
  - if: target_platform == "osx-arm64"
    then: ["3.12"]
shared_wheel:
  - if: target_platform == "linux-aarch64"
    then: ["triton-3.8.0-cp312-cp312-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl"]
  - if: target_platform == "linux-64"
    then: ["triton-3.8.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"]
  - if: target_platform == "osx-arm64"
    then: ["triton-3.8.0-cp312-cp312-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl"]
shared_wheel_sha256:
  - if: target_platform == "linux-aarch64"
    then: ["a9c404c69ed4a39e8ec632eaf6b9fe058a060bf98979c177f6ef666f06bb8d50"]
  - if: target_platform == "linux-64"
    then: ["e91ffa46d095b252248297292dd22bcbacd53a125a0c2eefbbbf74925a320bc3"]
  - if: target_platform == "osx-arm64"
    then: ["a9c404c69ed4a39e8ec632eaf6b9fe058a060bf98979c177f6ef666f06bb8d50"]
smoke_version: ["0.2.0"]
system:
  - if: linux
    then: ["linux"]
  - if: target_platform == "osx-arm64"
    then: ["osx"]
threading:
  - if: linux
    then: ["", "", "", "", "", "", "", "", "", "", "", "", "", "t", "t"]
  - if: target_platform == "osx-arm64"
    then: [""]
tools_version: ["3.8.0"]
triton_apple_license: ["MIT"]
triton_apple_notices: ["triton-forge.txt"]
triton_cuda_license: ["MIT"]
triton_cuda_notices: ["triton-forge.txt"]
triton_homepage: ["https://github.com/triton-lang/triton"]
triton_license:
  - if: linux
    then: ["MIT AND Apache-2.0 WITH LLVM-exception AND BSD-3-Clause AND NCSA AND LicenseRef-NVIDIA-CUDA-EULA"]
  - if: target_platform == "osx-arm64"
    then: ["MIT"]
triton_llvm_license: ["Apache-2.0 WITH LLVM-exception"]
triton_llvm_notices: ["llvm.txt"]
triton_mps_license: ["MIT"]
triton_mps_notices: ["triton-forge.txt"]
triton_msl_license: ["MIT"]
triton_msl_notices: ["trifast.txt,triton-msl.txt"]
triton_notices:
  - if: linux
    then: ["f2reduce.txt,llvm.txt,nvidia-cuda-12.txt,nvidia-cuda-13.txt,pybind11.txt,rocm-device-libs.txt,rocm-hip.txt,rocm-hsa.txt,triton-forge.txt,triton.txt"]
  - if: target_platform == "osx-arm64"
    then: ["triton-forge.txt,triton.txt"]
triton_oldest_python: ["3.10"]
triton_smoke_license: ["MIT"]
triton_smoke_notices: ["triton-forge.txt"]
version: ["3.8.0"]
wheel:
  - if: target_platform == "linux-aarch64"
    then: ["triton-3.8.0-cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp311-cp311-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp312-cp312-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp312-cp312-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp313-cp313-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp313-cp313-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp314-cp314-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp314-cp314-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp314-cp314t-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl", "triton-3.8.0-cp314-cp314t-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl"]
  - if: target_platform == "linux-64"
    then: ["triton-3.8.0-cp310-cp310-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp310-cp310-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp313-cp313-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp313-cp313-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp314-cp314-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp314-cp314-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp314-cp314t-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "triton-3.8.0-cp314-cp314t-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"]
  - if: target_platform == "osx-arm64"
    then: ["triton-3.8.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"]
wheel_level: [1]
wheel_sha256:
  - if: target_platform == "linux-aarch64"
    then: ["398f4b009c7ab08ed9aeb1d1282dee822945b53f399a5e12a4fecb643cf2007d", "398f4b009c7ab08ed9aeb1d1282dee822945b53f399a5e12a4fecb643cf2007d", "398f4b009c7ab08ed9aeb1d1282dee822945b53f399a5e12a4fecb643cf2007d", "398f4b009c7ab08ed9aeb1d1282dee822945b53f399a5e12a4fecb643cf2007d", "398f4b009c7ab08ed9aeb1d1282dee822945b53f399a5e12a4fecb643cf2007d", "372285307d4c44ee74cee32de0b4f04bd157e071427e38c6f4ee3e3beb2194f4", "372285307d4c44ee74cee32de0b4f04bd157e071427e38c6f4ee3e3beb2194f4", "a9c404c69ed4a39e8ec632eaf6b9fe058a060bf98979c177f6ef666f06bb8d50", "a9c404c69ed4a39e8ec632eaf6b9fe058a060bf98979c177f6ef666f06bb8d50", "b7004666652f500ed854a86988e4b3d69d247188b5d2092b5df1e44f4a954099", "b7004666652f500ed854a86988e4b3d69d247188b5d2092b5df1e44f4a954099", "1f6b48d0591929a3867973acac3dccd4e058585f91bfb41022de496c9ffab304", "1f6b48d0591929a3867973acac3dccd4e058585f91bfb41022de496c9ffab304", "1b84e7d512490ba529111260fa6f7cad8b254a6bb5fbdf41d5ef9a5e57f52d0a", "1b84e7d512490ba529111260fa6f7cad8b254a6bb5fbdf41d5ef9a5e57f52d0a"]
  - if: target_platform == "linux-64"
    then: ["6d914c52f89dc942b1819db959e7c07a5999f678ec760f677625c706b7e0d743", "6d914c52f89dc942b1819db959e7c07a5999f678ec760f677625c706b7e0d743", "6d914c52f89dc942b1819db959e7c07a5999f678ec760f677625c706b7e0d743", "6d914c52f89dc942b1819db959e7c07a5999f678ec760f677625c706b7e0d743", "6d914c52f89dc942b1819db959e7c07a5999f678ec760f677625c706b7e0d743", "68988ac85d5e7086baeda0ddc175af9667db7529b3c5e11a5c0601b8bef2200a", "68988ac85d5e7086baeda0ddc175af9667db7529b3c5e11a5c0601b8bef2200a", "e91ffa46d095b252248297292dd22bcbacd53a125a0c2eefbbbf74925a320bc3", "e91ffa46d095b252248297292dd22bcbacd53a125a0c2eefbbbf74925a320bc3", "1f0497218e26b7d79773ad9c2a3fa3b539ee69f587a13fac2e552b1d322a8015", "1f0497218e26b7d79773ad9c2a3fa3b539ee69f587a13fac2e552b1d322a8015", "387dae4cb0089a7b6ba1a428ae0782b65c4c58f57d94617cb22ca8593d8ccbca", "387dae4cb0089a7b6ba1a428ae0782b65c4c58f57d94617cb22ca8593d8ccbca", "74217bb56ed8692759227758e4c4b3bd2d608a209c1a7a081bf361fb4c2c1bf9", "74217bb56ed8692759227758e4c4b3bd2d608a209c1a7a081bf361fb4c2c1bf9"]
  - if: target_platform == "osx-arm64"
    then: ["e91ffa46d095b252248297292dd22bcbacd53a125a0c2eefbbbf74925a320bc3"]
zip_keys: [["part", "part_any_python", "part_flags", "part_label", "part_license", "part_notices", "part_summary", "python", "threading", "wheel", "wheel_sha256"]]
