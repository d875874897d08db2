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

  toolchain = {
    target = (import ../../targets.nix).${hostPlatform.system};
    python = {
      version = python.pythonVersion;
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
    toolVersions = {
      pybind11 = pythonPackages.pybind11.version;
      nlohmann_json = pkgs.nlohmann_json.version;
    };

    mkPackage =
      package:
      pythonPackages.toPythonModule (
        builder.stdenv.mkDerivation {
          inherit (package) pname version;
          name = "${python.libPrefix}-${package.pname}-${package.version}";
          nativeBuildInputs =
            if hostPlatform.isLinux then [ tools.patchelf ] else [ tools.cctools tools.darwin.sigtool ];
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
            license = map (name: lib.licenses.${name}) package.meta.license or [ "mit" ];
            sourceProvenance = map (name: lib.sourceTypes.${name}) package.meta.sourceProvenance or [ "fromSource" ];
            platforms = [ hostPlatform.system ];
          };
        }
      );
  };
in
toolchain
