# triton-smoke and triton-doctor, bound to `triton` to the Apple backend and to any further ones.
{
  toolchain,
  triton,
  backends ? [ ],
}:
let
  inherit (builtins) mapAttrs;
  pins = import ./pins.nix;

  dependencies = [ triton (import ./apple.nix toolchain) ] ++ backends ++ toolchain.smokeModules;

  # As triton_forge.inputs.excerpts.for_smoke writes it.
  excerpt = {
    linux = { inherit (pins.linux) glibc; };
    inherit (pins) metal;
    pytorch = { inherit (pins.pytorch) accepts pairs; };
    triton.lines = mapAttrs (_: line: { inherit (line) pythons; }) pins.lines;
  };

  run =
    name: flags: requiredSystemFeatures:
    toolchain.mkPackage {
      pname = "triton-smoke-${name}";
      inherit (smoke) version;
      inherit requiredSystemFeatures;
      script = "HOME=$PWD ${smoke}/bin/triton-smoke --backend cuda ${flags}\nmkdir $out";
    };
  cudaChecks = {
    tests.smoke = run "check" "" [ ];
    gpuCheck = run "gpu-check" "--require-gpu" [ "cuda" ];
  };

  smoke = import ./pure.nix {
    inherit toolchain dependencies;
    directory = ../src/triton_smoke;
    before = "ln -s ${builtins.toFile "pins.json" (builtins.toJSON excerpt)} source/pins.json";
    isolated = true;
    # On a Mac the tests need the GPU, which `nix run` has.
    passthru = if toolchain.target.isLinux then cudaChecks else { };
    meta.mainProgram = "triton-smoke";
  };
in
smoke
