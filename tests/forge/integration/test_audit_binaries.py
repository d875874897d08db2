"""Each rule for binaries, against files that a real compiler and linker made. zig holds both, for every target."""

import json
import os
import random
import struct
import subprocess

import lief
import pytest

from tests.fixtures.audit_packages import PINS, Entry, conda, findings, rules, wheel

ARM, X86, MAC = "aarch64-linux-gnu", "x86_64-linux-gnu", f"aarch64-macos.{PINS.metal.macos.min}"
PROGRAM = "int main(void) { return 0; }"
CALLER = "int f(void); int main(void) { return f(); }"


class Toolchain:
    def __init__(self, zig, folder):
        self.zig, self.folder = zig, folder

    def run(self, *words):
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(self.folder / "cache"))
        subprocess.run([self.zig, *words], cwd=self.folder, env=os.environ | caches, check=True)

    def compile(self, target=ARM, *flags, source=PROGRAM):
        (self.folder / "a.c").write_text(source)
        triple = target.replace("-macos.", "-apple-macos")
        self.run("clang", f"--target={triple}", "-fPIC", "-fdebug-compilation-dir=.", *flags, "-c", "a.c")
        return (self.folder / "a.o").read_bytes()

    def elf(self, *flags, target=ARM, cflags=(), source=PROGRAM, kind="-shared", output="a.out"):
        self.compile(target, *cflags, source=source)
        self.run("ld.lld", kind, "a.o", *flags, "-o", output)
        return (self.folder / output).read_bytes()

    def needing(self, library, version=None):
        (self.folder / "versions").write_text(f"{version or ''} {{ global: f; }};")
        self.elf("-soname", library, "--version-script=versions", source="int f(void) { return 1; }", output="b.so")
        return self.elf("b.so", source=CALLER)

    def mach_o(self, *flags, target=MAC, cflags=(), command=("build-lib", "-dynamic"), output="a.out"):
        self.compile(target, *cflags)
        bare = ("-fno-compiler-rt", "-fno-ubsan-rt", *(() if cflags else ("-fstrip",)))
        self.run(*command, "-target", target, "a.o", *bare, *flags, f"-femit-bin={output}")
        return (self.folder / output).read_bytes()

    def mach_o_needing(self, library):
        self.mach_o("-install_name", library, output="libb.dylib")
        return self.mach_o("-L.", "-needed-lb")

    def archive(self, target=ARM, *flags):
        self.compile(target, *flags)
        self.run("ar", f"--format={'darwin' if 'macos' in target else 'gnu'}", "rc", "a.a", "a.o")
        return (self.folder / "a.a").read_bytes()


@pytest.fixture
def make(tool_env, tmp_path_factory):
    return Toolchain(tool_env("test-tools") / "bin/zig", tmp_path_factory.mktemp("zig"))


@pytest.fixture
def check(tmp_path):
    """The findings of a conda package that holds one binary, each as `rule: message`."""

    def check(binary, subdir="linux-aarch64", depends=(), mode=0o755):
        package = conda(tmp_path, {"lib/sample/a": Entry(binary, mode)}, subdir=subdir, depends=depends)
        return [f"{finding.rule}: {finding.message}" for finding in findings(package)]

    return check


def only(found, start):
    assert len(found) == 1 and found[0].startswith(start), found


def edited(data, offset, form, value):
    copy = bytearray(data)
    struct.pack_into(form, copy, offset, value)
    return bytes(copy)


def program_header(data, kind):
    """The offset of the last program header of a kind."""
    elf = lief.ELF.parse(data)
    index = max(index for index, segment in enumerate(elf.segments) if segment.type == kind)
    return elf.header.program_header_offset + index * elf.header.program_header_size


def universal(*images):
    header, body = struct.pack(">2I", 0xCAFEBABE, len(images)), b""
    for image in images:
        header += struct.pack(">5I", *struct.unpack_from("<2I", image, 4), 0x4000 + len(body), len(image), 14)
        body += image + bytes(-len(image) % 0x4000)
    return header.ljust(0x4000, b"\0") + body


def test_sound_binaries_of_every_target_pass(make, check):
    assert check(make.elf()) == check(make.archive()) == []
    assert check(make.elf(target=X86), "linux-64") == []
    assert check(make.mach_o(), "osx-arm64") == check(make.archive(MAC), "osx-arm64") == []


def test_all_findings_of_a_file_are_reported_in_one_run(make, check):
    found = check(make.elf("-zexecstack", "-zmax-page-size=4096", "-rpath=/opt/lib", cflags=["-g"]))
    assert [finding.partition(":")[0] for finding in found] == ["alignment", "debug-data", "executable-stack", "rpath"]


def test_a_binary_for_another_machine_is_a_finding(make, check):
    only(check(make.elf(target=X86)), "machine: is ELF for x86_64, in a package for linux-aarch64")
    only(check(make.archive(X86)), "machine: is ELF for x86_64")
    only(check(make.elf(target="aarch64_be-linux-gnu")), "machine: is ELF for aarch64 (not 64-bit little-endian)")
    only(check(make.elf(), "osx-arm64"), "machine: is ELF for aarch64")
    only(check(make.mach_o()), "machine: is Mach-O for arm64")
    only(check(make.elf(), "noarch"), "machine: is ELF for aarch64, in a package for noarch")


def test_a_wheels_target_comes_from_its_tag(make, tmp_path):
    files = {"a.so": make.elf(target=X86)}
    assert rules(wheel(tmp_path, files, tag="py3-none-manylinux_2_28_x86_64")) == []
    for platform in ("linux_aarch64", "macosx_14_0_arm64", "any"):
        assert rules(wheel(tmp_path, files, tag=f"py3-none-{platform}")) == ["machine"]


def test_gpu_code_and_java_classes_are_not_binaries_of_the_host(make, check):
    assert check(make.compile("amdgcn-amd-amdhsa", "-nogpulib", source="int x = 1;")) == []
    assert check(b"\xca\xfe\xba\xbe\0\0\0\x34 a class file") == []


def test_a_universal_binary_is_judged_by_its_arm64_slice(make, check):
    intel = make.mach_o(target=MAC.replace("aarch64", "x86_64"))
    assert check(universal(intel, make.mach_o()), "osx-arm64") == []
    assert check(universal(intel), "osx-arm64")[0].startswith("machine: is Mach-O for x86_64")


@pytest.mark.parametrize(
    ("library", "depends"),
    [
        ("libc.so.6", []),
        ("libcuda.so.1", []),
        ("libz.so.1", ["libzlib >=1.3"]),
        ("libstdc++.so.6", ["libstdcxx-ng"]),
        ("libzstd.so.1", ["zstd"]),
        ("libxml2.so.16", ["libxml2"]),
        ("libpython3.12.so.1.0", ["python 3.12.*"]),
    ],
)
def test_a_library_of_the_system_the_driver_or_a_dependency_may_be_needed(make, check, library, depends):
    assert check(make.needing(library), depends=depends) == []


@pytest.mark.parametrize("library", ["libz.so.1", "libstdc++.so.6", "libcuda.so", "/opt/lib/libzstd.so.1"])
def test_a_library_that_nothing_provides_is_a_finding(make, check, library):
    only(check(make.needing(library), depends=["zstd"]), f"needed-library: needs {library},")


def test_a_wheel_may_take_from_the_host_what_manylinux_allows(make, tmp_path):
    assert rules(wheel(tmp_path, {"a.so": make.needing("libz.so.1")})) == []
    assert rules(wheel(tmp_path, {"a.so": make.needing("libzstd.so.1")})) == ["needed-library"]


def test_a_library_may_be_in_the_package_or_in_a_declared_one_beside_it(make, tmp_path):
    user, library = {"a.so": make.needing("libb.so.1")}, {"libb.so.1": make.elf()}
    provider = wheel(tmp_path, library, name="the_provider")
    assert rules(wheel(tmp_path, user | library)) == []
    assert rules(wheel(tmp_path, user, requires=["The.Provider>=1"]), provider) == []
    assert rules(wheel(tmp_path, user, requires=["the-provider; extra == 'b'"]), provider) == ["needed-library"]


def test_a_shared_llvm_is_a_finding_even_when_declared(make, check):
    only(check(make.needing("libLLVM.so.22.1"), depends=["libllvm22"]), "shared-llvm: needs libLLVM.so.22.1")
    only(check(make.mach_o_needing("@rpath/libLLVM.dylib"), "osx-arm64"), "shared-llvm")


def test_mach_o_libraries_need_a_provider_too(make, check):
    only(check(make.mach_o_needing("/opt/homebrew/lib/libz.1.dylib"), "osx-arm64", ["libzlib"]), "needed-library")
    binary = make.mach_o_needing("@rpath/libc++.1.dylib")
    only(check(binary, "osx-arm64"), "needed-library")
    assert check(binary, "osx-arm64", ["libcxx >=19"]) == []


def test_glibc_is_held_to_its_ceiling(make, check):
    for version in (PINS.linux.glibc, "2.9"):
        assert check(make.needing("libc.so.6", f"GLIBC_{version}")) == []
    only(check(make.needing("libc.so.6", "GLIBC_2.34")), "glibc: needs GLIBC_2.34, above the ceiling")
    only(check(make.needing("libc.so.6", "GLIBC_ABI_DT_RELR")), "glibc: needs GLIBC_2.36")
    only(check(make.needing("libc.so.6", "GLIBC_PRIVATE")), "glibc: needs GLIBC_PRIVATE")


def test_a_package_is_held_to_its_own_claim_of_an_older_system(make, check, tmp_path):
    binary = make.needing("libc.so.6", "GLIBC_2.27")
    only(check(binary, depends=["__glibc >=2.17,<3.0.a0"]), "glibc: needs GLIBC_2.27, above the ceiling of 2.17")
    for platform in ("manylinux2014_aarch64", "manylinux_2_28_aarch64.manylinux_2_26_aarch64"):
        assert rules(wheel(tmp_path, {"a.so": binary}, tag=f"py3-none-{platform}")) == ["glibc"]
    assert rules(wheel(tmp_path, {"a.so": make.mach_o()}, tag="py3-none-macosx_11_0_arm64")) == ["macos-version"]


def test_a_universal_wheel_is_not_held_to_a_macos_that_had_no_arm64(make, tmp_path):
    files = {"a.so": make.mach_o(target="aarch64-macos.11.0")}
    assert rules(wheel(tmp_path, files, tag="py3-none-macosx_10_13_universal2")) == []


def test_glibcxx_is_held_to_the_pin_or_to_a_declared_libstdcxx(make, check, tmp_path):
    assert check(make.needing("libstdc++.so.6", f"GLIBCXX_{PINS.linux.glibcxx}"), depends=["libstdcxx"]) == []
    binary = make.needing("libstdc++.so.6", "GLIBCXX_3.4.30")
    assert rules(wheel(tmp_path, {"a.so": binary})) == ["glibcxx"]
    only(check(binary, depends=["libstdcxx"]), "glibcxx: needs GLIBCXX_3.4.30")
    only(check(binary, depends=["libstdcxx >=11"]), "glibcxx: needs GLIBCXX_3.4.30, above the ceiling of 3.4.29")
    assert check(binary, depends=["libstdcxx >=12", "libstdcxx >=9", "libstdcxx <99"]) == []


def test_segments_must_suit_64k_pages_on_aarch64_alone(make, check):
    only(check(make.elf("-zmax-page-size=4096")), "alignment: has a segment aligned to 0x1000")
    assert check(make.elf("-zmax-page-size=4096", target=X86), "linux-64") == []


def test_a_segment_that_only_claims_64k_alignment_is_a_finding(make, check):
    binary = make.elf()
    address = program_header(binary, lief.ELF.Segment.TYPE.LOAD) + 16
    moved = edited(binary, address, "<Q", struct.unpack_from("<Q", binary, address)[0] + 0x1000)
    only(check(moved), "alignment: has a segment whose address and offset differ")


def test_an_executable_stack_is_a_finding(make, check):
    only(check(make.elf("-zexecstack")), "executable-stack")
    only(check(make.elf("-znognustack", target=X86), "linux-64"), "executable-stack: has no GNU_STACK")
    assert check(make.elf("-znognustack")) == []
    binary = make.mach_o()
    flags = struct.unpack_from("<I", binary, 24)[0] | lief.MachO.Header.FLAGS.ALLOW_STACK_EXECUTION.value
    assert check(edited(binary, 24, "<I", flags), "osx-arm64")[0].startswith("executable-stack")


@pytest.mark.parametrize("tag", ["--enable-new-dtags", "--disable-new-dtags"])
@pytest.mark.parametrize("rpath", ["/opt/lib", "lib", "$ORIGIN:", "$ORIGINAL", "$ORIGIN/../../../lib"])
def test_an_rpath_that_leaves_the_environment_is_a_finding(make, check, rpath, tag):
    only(check(make.elf(f"-rpath={rpath}", tag)), "rpath")


def test_an_rpath_may_reach_anywhere_in_the_environment(make, check, tmp_path):
    assert check(make.elf("-rpath=$ORIGIN:${ORIGIN}/../../lib")) == []
    assert rules(wheel(tmp_path, {"p/a.so": make.elf("-rpath=$ORIGIN/../../..")})) == []
    assert check(make.mach_o("-rpath", "@loader_path/.."), "osx-arm64") == []
    only(check(make.mach_o("-rpath", "/opt/lib"), "osx-arm64"), "rpath: looks for libraries in /opt/lib")


def test_a_binary_may_name_a_prefix_that_conda_rewrites(make, tmp_path):
    prefix = "/a/host_env_placehold_placehold"
    files = {"a.so": make.elf(f"-rpath={prefix}/lib"), "b.so": make.needing(f"{prefix}/a.so")}
    listed = json.dumps({"paths": [{"_path": name, "prefix_placeholder": prefix} for name in files]})
    assert rules(conda(tmp_path, files)) == ["build-path"] * 2
    assert rules(conda(tmp_path, files | {"info/paths.json": listed.encode()})) == []


def test_a_source_path_that_the_compiler_kept_is_a_finding(make, check):
    source = '#line 1 "/forge/work/lib/a.c"\nconst char *where = __FILE__;'
    only(check(make.elf(source=source)), "build-path: holds a path of the build machine: /forge/work/lib/a.c")
    assert check(make.elf(source=source, cflags=["-ffile-prefix-map=/forge/work=."])) == []


def test_a_program_must_be_executable_and_a_library_need_not(make, check):
    for kind in ("-pie", "-no-pie"):
        program = make.elf("-emain", "--dynamic-linker=/lib/ld-linux-aarch64.so.1", kind=kind)
        only(check(program, mode=0o644), "mode: has mode 644: it is a program")
        assert check(program) == []
    only(check(make.mach_o(command=["build-exe"]), "osx-arm64", mode=0o744), "mode: has mode 744")
    assert check(make.elf(), mode=0o644) == []


def test_debug_data_is_a_finding(make, check):
    only(check(make.elf(cflags=["-g"])), "debug-data: holds debug data (.debug_")
    only(check(make.archive(ARM, "-g")), "debug-data")
    only(check(make.archive(MAC, "-g"), "osx-arm64"), "debug-data: holds debug data (__debug_")
    only(check(make.mach_o(cflags=["-g"]), "osx-arm64"), "debug-data: holds debug data (a debug map)")


def test_macos_is_held_to_the_deployment_target(make, check):
    assert check(make.mach_o(target="aarch64-macos.13.0"), "osx-arm64") == []
    newer = f"{PINS.metal.native_macos}.1"
    only(check(make.mach_o(target=f"aarch64-macos.{newer}"), "osx-arm64"), f"macos-version: needs macOS {newer}")
    only(check(make.archive("aarch64-macos.26.0"), "osx-arm64"), "macos-version: needs macOS 26.0")


def test_a_binary_for_another_apple_system_names_no_macos(make, check):
    binary = make.mach_o()
    platform = lief.MachO.parse(binary).at(0).build_version.command_offset + 8
    for_ios = edited(binary, platform, "<I", lief.MachO.BuildVersion.PLATFORMS.IOS.value)
    assert check(for_ios, "osx-arm64")[0].startswith("macos-version: names no minimum macOS version")


def test_a_signature_must_be_there_and_match_every_page(make, check):
    binary = make.mach_o()
    parsed = lief.MachO.parse(binary)
    image = parsed.at(0)
    start = image.code_signature.data_offset
    for offset in (image.get_section("__text").offset, start - 1):
        only(check(edited(binary, offset, "B", binary[offset] ^ 1), "osx-arm64"), "signature: changed after it was")
    only(check(edited(binary, start, ">I", 0), "osx-arm64"), "signature: has a damaged signature")
    signed_length = binary.index(struct.pack(">I", start), start)
    only(check(edited(binary, signed_length, ">I", 16), "osx-arm64"), "signature: has a signature for 16 bytes")
    image.remove_signature()
    only(check(image.write_to_bytes(), "osx-arm64"), "signature: is not signed")


@pytest.fixture
def samples(make):
    return [make.needing("libc.so.6", "GLIBC_2.17"), make.archive(), make.mach_o(), universal(make.mach_o())]


def test_a_binary_that_is_cut_short_is_a_finding(samples, tmp_path):
    ends = [len(sample.rstrip(b"\0")) for sample in samples]
    files = {
        f"{number}-{length}": sample[:length]
        for number, (sample, end) in enumerate(zip(samples, ends, strict=True))
        for length in (9, 40, 100, end // 2, end - 1)
    }
    found = findings(conda(tmp_path, files))
    assert {finding.path: finding.rule for finding in found} == dict.fromkeys(files, "damaged")


def test_scrambled_binaries_give_findings_and_never_an_exception(samples, tmp_path):
    choose, files = random.Random(7), {}
    for number in range(400):
        data = bytearray(samples[number % len(samples)])
        filled = [offset for offset, byte in enumerate(data) if byte]
        for offset in choose.sample(filled[4:], 4):
            data[offset + choose.randrange(-1, 1)] = choose.choice((0, 1, 0x7F, 0xFF, choose.randrange(256)))
        files[f"lib/{number}"] = bytes(data)
    assert {"damaged", "signature"} <= set(rules(conda(tmp_path, files, subdir="osx-arm64")))
