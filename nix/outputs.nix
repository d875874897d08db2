/*
  The flake's outputs for one system. A provider has:

    defaultPython    a version
    toolchainFor     the system to build for -> a Python version -> the record that package.nix describes
    morePackages     a Python version -> our packages for it -> those that only this provider can make
    devShells        our packages -> shells
*/
system: provider:
let
  pins = import ./pins.nix;
  inherit ((import ./targets.nix).${system}) isLinux;
  onLinux = outputs: if isLinux then outputs else { };

  packagesFor =
    python:
    let
      build = targetSystem: rec {
        toolchain = provider.toolchainFor targetSystem python;
        triton = import ./package.nix { inherit toolchain; };
        smoke = import ./smoke.nix { inherit toolchain triton; };
      };
      native = build system;
      arm = build "aarch64-linux";
      packages = {
        default = if isLinux then native.triton else packages.triton-mps or native.triton;
        inherit (native) triton;
        triton-smoke = native.smoke;
      }
      // onLinux {
        triton-aarch64 = arm.triton;
        triton-smoke-aarch64 = arm.smoke;
      }
      // provider.morePackages python native;
    in
    packages;

  packages = packagesFor provider.defaultPython;
  app = command: {
    type = "app";
    program = "${packages.triton-mps or packages.triton-smoke}/bin/${command}";
  };
in
{
  inherit packages;
  legacyPackages = builtins.listToAttrs (
    map (python: {
      name = "python" + builtins.replaceStrings [ "." ] [ "" ] python;
      value = packagesFor python;
    }) pins.forge.pythons
  );
  apps = {
    default = app "triton-smoke";
    triton-doctor = app "triton-doctor";
  };
  # None needs a GPU. The one that does is triton-smoke.gpuCheck.
  checks = { inherit (packages) triton; } // onLinux { inherit (packages.triton-smoke.tests) smoke; };
  devShells = provider.devShells packages;
}
