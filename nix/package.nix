/*
  Triton, for the system and the Python of `toolchain`. A provider fills that record:

    target                   a row of targets.nix
    python                   { version, interpreter, include, sitePackages }, which the package runs on
    buildPython              an interpreter of the same version that runs where the build does
    toolPrefix               stands before cc and strip
    loader, libraryDirs      the target's ELF loader, and where its C and C++ runtimes and zlib are
    fetchWheel               { pname, version, tag, sha256, size } -> the file
    fromSource               { line, src, nvidiaWheel } -> a directory with the raw wheel. Its `sources` has the hashes
                             of the archives, and its `components` the versions of the libraries that were compiled in
    mkPackage                { pname, version, script, hasBinaries, dependencies, passthru, meta, ... } -> a Python
                             package. `script` finds patch on the PATH and, with `hasBinaries`, cc, strip and patchelf.
                             meta.license holds SPDX names
    hatchling, smokeModules  the command of a Python with hatchling, and the packages that triton-smoke imports
    searchPath               Python packages -> their directories and those of all that they need, with colons between
*/
{
  toolchain,
  # A release line of pins.toml, such as "3.9".
  line ? (import ./pins.nix).triton.default,
  # "wheel" is upstream's own, by hash. "portable" is upstream's Python on our core, and has no binary.
  # "source" compiles LLVM and Triton, which takes hours.
  origin ?
    if src != null then "source"
    else if toolchain.target.isLinux then "wheel"
    else if extras == [ ] then "portable"
    else "source",
  # Your own tree of Triton, in the place of the pinned release.
  src ? null,
  # Any of "proton", "cupti", "disasm", "dev" and, from 3.9, "amd".
  extras ? [ ],
}@args:
let
  inherit (builtins) attrNames concatMap concatStringsSep filter;
  inherit (toolchain) target python;
  inherit (builtins.fromJSON (builtins.readFile ./facts.json)) parts;
  pins = import ./pins.nix;
  steps = import ./steps.nix toolchain;

  choose =
    what: name: table:
    table.${name}
      or (throw "triton-forge has no ${what} \"${name}\" for ${target.name}. Choose from: ${toString (attrNames table)}");
  onlyIf = condition: set: if condition then set else { };
  unique = builtins.foldl' (seen: each: if builtins.elem each seen then seen else seen ++ [ each ]) [ ];

  pin = choose "release line" line pins.lines;

  # As pip chooses: the wheel of this very Python, or else the newest that it loads through the stable ABI.
  # A free-threaded Python, such as 3.14t, cannot load that ABI.
  wheelFor =
    targetName: version:
    let
      wheels = pin.wheels.${targetName};
      minor = builtins.fromJSON (builtins.elemAt (builtins.splitVersion version) 1);
      abi = "cp${builtins.replaceStrings [ "." ] [ "" ] version}";
      stable = builtins.genList (older: "cp3${toString (minor - older)}-abi3") (if abi == "cp3${toString minor}" then minor else 0);
      tags = filter (tag: wheels.tags ? ${tag}) ([ "cp3${toString minor}-${abi}" ] ++ stable);
      tag = builtins.head tags;
    in
    if tags == [ ] || !builtins.elem version pin.pythons then
      throw "Triton ${line} has no wheel for Python ${version}. Choose from: ${toString pin.pythons}"
    else
      toolchain.fetchWheel {
        pname = "triton";
        inherit (pin) version;
        inherit (wheels.tags.${tag}) sha256 size;
        tag = "${tag}-${wheels.platform}";
      };
  wheel = wheelFor target.name python.version;

  built = toolchain.fromSource {
    line = pin;
    inherit src;
    nvidiaWheel = if target.isLinux then wheel else null;
  };
  nativeArguments =
    steps.components (onlyIf target.isLinux pin.cuda // { llvm = pin.llvm.commit; })
    ++ [
      "--tool-prefix=${toolchain.toolPrefix} --python-include ${python.include}"
      (if target.isLinux then "--interpreter ${toolchain.loader}" else "--macos ${pins.metal.native_macos}")
    ]
    ++ map (directory: "--library-dir ${directory}") toolchain.libraryDirs;
  withoutSrc = value: if src == null then value else throw "triton-forge: `src` needs origin = \"source\".";
  platformTag =
    builtins.replaceStrings [ "." ] [ "_" ] (
      if target.isLinux then "manylinux_${pins.linux.glibc}" else "macosx_${pins.metal.macos.min}"
    )
    + "_${target.machine}";

  raw = choose "origin" origin (
    {
      source = {
        stage = "ln -s ${built} raw\n";
        arguments =
          nativeArguments
          ++ steps.components built.components
          ++ [ "--inputs ${builtins.toFile "inputs.json" (builtins.toJSON built.sources)}" ];
      };
    }
    // onlyIf target.isLinux {
      wheel = {
        stage = withoutSrc (steps.stage "raw" wheel);
        arguments = nativeArguments;
      };
    }
    // onlyIf pin.apple {
      portable = {
        # Its Python files are the same in every wheel of a line. It is tied to one Python for the sake of bytecode,
        # which nothing can write into the store later.
        stage =
          withoutSrc (steps.stage "upstream" (wheelFor "linux-64" pins.forge.python))
          + steps.run toolchain.buildPython "portable" [
            "upstream/*.whl --core ${(import ./sources.nix).core} --out raw"
            "--python ${python.version} --platform ${platformTag}"
          ];
        arguments = [ ];
      };
    }
  );

  apple = import ./apple.nix toolchain;
  finish = part: steps.finish part (raw.arguments ++ (if pin.apple then [ "--apple-version ${apple.version}" ] else [ ]));

  isNative = origin != "portable";
  exists = name: target.licenses ? ${name} && builtins.compareVersions line parts.${name}.since >= 0;
  byExtra = builtins.listToAttrs (
    map (name: { name = parts.${name}.extra; value = name; }) (
      filter (name: exists name && parts.${name}.extra != null) (attrNames parts)
    )
  );
  withNeeds = name: [ name ] ++ filter exists parts.${name}.needs;
  chosen =
    if isNative then
      unique (concatMap withNeeds ([ "triton" ] ++ map (extra: choose "extra" extra byExtra) extras))
    else if extras == [ ] then
      [ "triton" ]
    else
      throw "triton-forge: extras need the native core. Choose another origin than \"portable\".";
in
toolchain.mkPackage {
  pname = "triton";
  inherit (pin) version;
  hasBinaries = isNative;
  dependencies = if target.isLinux then [ ] else [ apple ];
  script = raw.stage + steps.project "triton" line + concatStringsSep "" (map finish chosen);
  passthru = rec {
    inherit line origin;
    override = changes: import ./package.nix (args // changes);
    full = override { extras = attrNames byExtra; };
  };
  meta = {
    description = "The Triton GPU compiler";
    homepage = pins.triton.repository;
    license = if isNative then unique (concatMap (part: target.licenses.${part}) chosen) else target.licenses.portable;
    # NVIDIA's programs are binaries, also beside a Triton from source.
    sourceProvenance = [ (if isNative && target.isLinux then "binaryNativeCode" else "fromSource") ];
  };
}
