# Pythons with Triton, its Apple backend and a PyTorch that loads Metal libraries.
{
  pkgs,
  python,
  toolchain,
  triton,
  smoke,
}:
let
  inherit (pkgs) lib;
  pins = import ../../pins.nix;
  steps = import ../../steps.nix toolchain;
  set = python.pkgs;

  wheelOf = pname: pin: toolchain.fetchWheel (pin.wheel // { inherit pname; inherit (pin) version; });

  pinnedTorch = set.buildPythonPackage {
    pname = "torch";
    inherit (pins.pytorch) version;
    format = "wheel";
    src = wheelOf "torch" pins.pytorch;
    dependencies = [ set.filelock set.fsspec set.jinja2 set.networkx set.setuptools set.sympy set.typing-extensions ];
    dontStrip = true;
    meta.license = lib.licenses.bsd3;
  };

  inherit (pins.pytorch) accepts;
  pinnedAbi = lib.elemAt (lib.splitString "-" pins.pytorch.wheel.tag) 1;
  torch =
    if "cp${lib.replaceStrings [ "." ] [ "" ] toolchain.python.version}" == pinnedAbi then
      pinnedTorch
    else if lib.versionAtLeast set.torch.version accepts.min then
      set.torch
    else
      throw ''
        triton-mps needs PyTorch ${accepts.min} or later, and nixpkgs has ${set.torch.version}.
        Use the default Python, for which a wheel is pinned: `nix build .#triton-mps`.
      '';

  # nixpkgs packages few of PyObjC's frameworks. They all share one source and one way of building.
  framework =
    name: dependency:
    let
      pname = "pyobjc-framework-${name}";
    in
    set.${pname} or (set.pyobjc-framework-Cocoa.overridePythonAttrs (cocoa: {
      inherit pname;
      sourceRoot = "${cocoa.src.name}/${pname}";
      dependencies = [ set.pyobjc-core dependency ];
      pythonImportsCheck = [ name ];
    }));
  metal = framework "Metal" set.pyobjc-framework-Cocoa;

  native = triton.override { origin = "source"; };
  nativeSmoke = import ../../smoke.nix {
    inherit toolchain;
    triton = native;
    backends = [ msl ];
  };
  msl = toolchain.mkPackage {
    pname = "triton-msl";
    inherit (pins.triton-msl) version;
    script =
      steps.stage "raw" (wheelOf "triton_msl" pins.triton-msl)
      + steps.project "triton-msl" null
      + steps.finish "triton-msl" [
        "--requires-triton '>=${pins.triton-msl.triton.min},<${pins.triton-msl.triton.below}'"
        (steps.components { triton-msl = pins.triton-msl.version; })
      ];
    dependencies = [ native torch set.numpy metal (framework "MetalPerformanceShaders" metal) ];
    meta = {
      description = "A Metal backend for Triton";
      homepage = pins.triton-msl.repository;
      license = toolchain.target.licenses.triton-msl;
    };
  };
in
{
  triton-mps = python.withPackages (_: [ smoke torch ]) // {
    # With the core from source, and with triton-msl, which needs it.
    native = python.withPackages (_: [ nativeSmoke ]);
  };
}
