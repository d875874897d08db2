# The default provider.
{ system, nixpkgs }:
let
  inherit (nixpkgs) lib;
  pins = import ../../pins.nix;

  # A flake's user has no place to accept a licence. Asking for these packages by name does it, for them alone.
  pkgsFor = lib.mapAttrs (
    each: _:
    import nixpkgs {
      system = each;
      config.allowUnfreePredicate = package: package.meta.homepage or "" == pins.triton.repository;
    }
  ) (import ../../targets.nix);
  pkgs = pkgsFor.${system};

  pythonIn =
    set: version:
    set."python${lib.replaceStrings [ "." "t" ] [ "" "FreeThreading" ] version}"
      or (throw "This nixpkgs has no Python ${version}. Choose another, or override the flake's nixpkgs input.");

  # The package links to the native Arm libraries, which the binary cache has. Only the tools are cross ones.
  toolchainFor =
    targetSystem: version:
    import ./toolchain.nix rec {
      pkgs = pkgsFor.${targetSystem};
      pythonPackages = (pythonIn pkgs version).pkgs;
      builder = if targetSystem == system then pkgs else pkgsFor.${system}.pkgsCross.aarch64-multiplatform;
      pythonOnBuilder = pythonIn pkgsFor.${system} version;
    };

  onMac = pkgs.stdenv.hostPlatform.isDarwin;
in
{
  inherit toolchainFor;

  # One whose packages the binary cache has. On a Mac it must also be the one of the pinned PyTorch wheel.
  defaultPython =
    if onMac then
      "3.${builtins.head (builtins.match "cp3([0-9]+)-.*" pins.pytorch.wheel.tag)}"
    else if lib.elem pkgs.python3.pythonVersion pins.lines.${pins.triton.default}.pythons then
      pkgs.python3.pythonVersion
    else
      pins.forge.python;

  morePackages =
    version: native:
    lib.optionalAttrs onMac (
      import ./mps.nix {
        inherit pkgs;
        inherit (native) toolchain triton smoke;
        python = pythonIn pkgs version;
      }
    );

  devShells = packages: {
    default = pkgs.mkShellNoCC {
      packages = [
        (packages.triton-mps or (packages.triton.pythonModule.withPackages (_: [ packages.triton-smoke ])))
      ];
    };
  };
}
