# The record that package.nix describes, from nixpkgs.
{
  # What the package links to and runs on.
  pkgs,
  pythonPackages,
  # What builds it: a package set whose stdenv compiles for that system, and a Python of the same version.
  builder ? pkgs,
  pythonOnBuilder ? pythonPackages.python.pythonOnBuildForHost,
}:
let
  inherit (pkgs) lib;
  inherit (pkgs.stdenv) cc hostPlatform;
  inherit (pythonPackages) python;
  tools = builder.buildPackages;

  licenses = {
    "Apache-2.0" = lib.licenses.asl20;
    BSD-3-Clause = lib.licenses.bsd3;
    LLVM-exception = lib.licenses.llvm-exception;
    MIT = lib.licenses.mit;
    NCSA = lib.licenses.ncsa;
    # Not nvidiaCudaRedist: NVIDIA lets its files be passed on only unmodified, and these get a loader from the store.
    LicenseRef-NVIDIA-CUDA-EULA = lib.licenses.nvidiaCuda;
  };

  toolchain = {
    target = (import ../../targets.nix).${hostPlatform.system};
    python = {
      version = lib.removePrefix "python" python.libPrefix; # which ends in t if it is free-threaded
      include = "${lib.getInclude python}/include/${python.libPrefix}";
      inherit (python) interpreter sitePackages;
    };
    buildPython = pythonOnBuilder.interpreter;
    toolPrefix = builder.stdenv.cc.targetPrefix;
    loader = cc.bintools.dynamicLinker;
    # Mach-O files name each library by its whole path.
    libraryDirs = lib.optionals hostPlatform.isLinux (
      map (package: "${lib.getLib package}/lib") [ cc.libc cc.cc pkgs.zlib ]
    );

    hatchling = (pythonOnBuilder.withPackages (set: [ set.hatchling ])).interpreter;
    smokeModules =
      [ pythonPackages.lit pythonPackages.numpy pythonPackages.packaging pythonPackages.pytest ]
      ++ lib.optional (python.pythonOlder "3.11") pythonPackages.tomli;
    searchPath = pythonPackages.makePythonPath;

    fetchWheel =
      wheel:
      let
        tag = lib.elemAt (lib.splitString "-" wheel.tag);
      in
      tools.fetchPypi {
        inherit (wheel) pname version sha256;
        format = "wheel";
        dist = tag 0;
        python = tag 0;
        abi = tag 1;
        platform = tag 2;
      };

    fromSource = import ./source.nix { inherit pkgs python toolchain; };

    mkPackage =
      package:
      let
        hasBinaries = package.hasBinaries or false;
      in
      pythonPackages.toPythonModule (
        (if hasBinaries then builder.stdenv else builder.stdenvNoCC).mkDerivation {
          inherit (package) pname version;
          name = "${python.libPrefix}-${package.pname}-${package.version}";
          nativeBuildInputs = lib.optionals hasBinaries (
            if hostPlatform.isLinux then [ tools.patchelf ] else [ tools.cctools tools.darwin.sigtool ]
          );
          propagatedBuildInputs = package.dependencies or [ ];
          requiredSystemFeatures = package.requiredSystemFeatures or [ ];
          installPhase = package.script;
          dontUnpack = true;
          # The finish step has done these, and has recorded the hashes of the result.
          dontStrip = true;
          dontPatchELF = true;
          dontPatchShebangs = true;
          # The driver shim binds lazily, so that it loads with a driver that lacks a newer function.
          hardeningDisable = [ "bindnow" ];
          passthru = package.passthru or { };
          meta = package.meta or { } // {
            license = map (name: licenses.${name}) package.meta.license or [ "MIT" ];
            sourceProvenance = map (name: lib.sourceTypes.${name}) package.meta.sourceProvenance or [ "fromSource" ];
            platforms = [ hostPlatform.system ];
          };
        }
      );
  };
in
toolchain
