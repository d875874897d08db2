# Adds our packages to every Python package set that they fit, and on Linux gives PyTorch our Triton.
final: prev:
let
  inherit (final) lib;
  pins = import ./pins.nix;
  target = (import ./targets.nix).${final.stdenv.hostPlatform.system} or null;

  extension =
    self: super:
    let
      inherit (self) python;
      # As the pins name it, such as 3.14t. That of PyPy is none of theirs.
      version = lib.removePrefix "python" python.libPrefix;
      toolchain = import ./providers/nixpkgs/toolchain.nix {
        pkgs = final;
        pythonPackages = self;
      };

      # torch and triton-cuda pass these to `override`, and torch reads cudaPackages back. Ours brings its own ptxas.
      triton =
        line:
        lib.makeOverridable (
          arguments:
          (import ./package.nix (
            { inherit toolchain line; } // removeAttrs arguments [ "cudaPackages" "cudaSupport" "rocmSupport" ]
          )).overrideAttrs
            (old: {
              passthru = old.passthru // { cudaPackages = arguments.cudaPackages or final.cudaPackages; };
            })
        ) { };

      # nixpkgs moves its Triton together with its PyTorch. Asking torch itself would recurse, since it asks for triton.
      # On a Mac torch takes Triton wherever there is one, and would be rebuilt for a Triton that it has no use for.
      inPlaceOf =
        theirs:
        let
          line = lib.versions.majorMinor theirs.version;
        in
        if !(target.isLinux or false && lib.elem version pins.pythons) then
          theirs
        else if lib.elem version pins.lines.${line}.pythons or [ ] then
          triton line
        else
          lib.warn "triton-forge has no Triton ${line} for Python ${version}, which this nixpkgs' PyTorch needs, and leaves nixpkgs' own." theirs;

      # The names of a set's attributes must not depend on the set.
      byLine = lib.mapAttrs' (name: line: lib.nameValuePair "triton${line.suffix}" (triton name)) pins.lines;
      onLinux = target.isLinux or true;
    in
    byLine
    // {
      triton = inPlaceOf super.triton;
      triton-bin = inPlaceOf super.triton-bin;
      triton-apple = import ./apple.nix toolchain;
      triton-smoke = import ./smoke.nix {
        inherit toolchain;
        triton = if onLinux then self.triton else triton pins.triton.default;
      };
    };
in
{
  pythonPackagesExtensions = prev.pythonPackagesExtensions ++ [ extension ];
}
