/*
  The flake's outputs for one system. A provider has:

    defaultPython    a version
    toolchainFor     the system to build for -> a Python version -> the record that package.nix describes
    morePackages     a Python version -> our packages of one line -> those that only this provider can make
    devShells        our packages -> shells
*/
system: provider:
let
  inherit (builtins) attrNames concatMap listToAttrs;
  pins = import ./pins.nix;
  target = (import ./targets.nix).${system};
  onLinux = outputs: if target.isLinux then outputs else { };

  # `suffix` names the line in each attribute, and is empty for the default one.
  packagesOfLine =
    python: suffix: line:
    let
      build = targetSystem: rec {
        toolchain = provider.toolchainFor targetSystem python;
        triton = import ./package.nix { inherit toolchain; line = line.name; };
        smoke = import ./smoke.nix { inherit toolchain triton; };
      };
      native = build system;
      # Apple Silicon is aarch64 too, and cannot build for Linux.
      arm = if target.isLinux then build "aarch64-linux" else native;
      named = ending: set: map (name: { name = name + suffix + ending; value = set.${name}; }) (attrNames set);
      portable = if line.apple then { triton-portable = native.triton.override { origin = "portable"; }; } else { };
    in
    named "" ({ inherit (native) triton; triton-smoke = native.smoke; } // portable // provider.morePackages python native)
    ++ named "-aarch64" { inherit (arm) triton; triton-smoke = arm.smoke; };

  packagesFor =
    python:
    let
      # A Mac's Triton holds no binary, so it needs no wheel for the Python.
      isNewEnough = line: builtins.compareVersions python (builtins.head line.pythons) >= 0;
      fits = line: if target.isLinux then builtins.elem python line.pythons else line.apple && isNewEnough line;
      lines = builtins.filter fits (builtins.attrValues pins.lines);
      packages = listToAttrs (
        packagesOfLine python "" pins.lines.${pins.triton.default}
        ++ concatMap (line: packagesOfLine python line.suffix line) lines
      );
    in
    packages
    // {
      default = packages.triton-mps or packages.triton;
      triton-apple = import ./apple.nix (provider.toolchainFor system python);
    };

  packages = packagesFor provider.defaultPython;
  app = command: {
    type = "app";
    program = "${packages.triton-mps or packages.triton-smoke}/bin/${command}";
  };
in
{
  inherit packages;
  legacyPackages = listToAttrs (
    map (python: {
      name = "python" + builtins.replaceStrings [ "." ] [ "" ] python;
      value = packagesFor python;
    }) pins.pythons
  );
  apps = {
    default = app "triton-smoke";
    triton-doctor = app "triton-doctor";
  };
  # None needs a GPU. The one that does is triton-smoke.gpuCheck.
  checks = { inherit (packages) triton; } // onLinux { inherit (packages.triton-smoke.tests) smoke; };
  devShells = provider.devShells packages;
}
