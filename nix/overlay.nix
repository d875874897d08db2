# Puts our Triton in every Python package set that it fits, and adds triton-smoke.
final: prev:
let
  inherit (final) lib;
  pins = import ./pins.nix;

  extension =
    self: super:
    let
      inherit (self) python;
      fits =
        (import ./targets.nix) ? ${final.stdenv.hostPlatform.system}
        && lib.elem python.pythonVersion pins.forge.pythons
        && python.libPrefix == "python${python.pythonVersion}"; # not PyPy, and not a free-threaded build

      toolchain = import ./providers/nixpkgs/toolchain.nix {
        pkgs = final;
        pythonPackages = self;
      };

      # torch and triton-cuda pass these to `override`, and torch reads cudaPackages back. Ours brings its own ptxas.
      triton = lib.makeOverridable (
        arguments:
        (import ./package.nix (
          { inherit toolchain; } // removeAttrs arguments [ "cudaPackages" "cudaSupport" "rocmSupport" ]
        )).overrideAttrs
          (old: {
            passthru = old.passthru // { cudaPackages = arguments.cudaPackages or final.cudaPackages; };
          })
      ) { };
    in
    {
      triton = if fits then triton else super.triton;
      triton-bin = if fits then self.triton else super.triton-bin;
      triton-smoke = import ./smoke.nix {
        inherit toolchain;
        inherit (self) triton;
      };
    };
in
{
  pythonPackagesExtensions = prev.pythonPackagesExtensions ++ [ extension ];
}
