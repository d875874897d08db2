{
  description = "The Triton GPU compiler for Apple Silicon and Arm Linux, from pinned inputs";

  # `triton-forge nix-build` overrides this input with a seed, from which the pinned provider builds its own tools.
  # The stable branch, 26.05, has a PyTorch for Triton 3.6, which is none of our lines.
  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { nixpkgs, ... }:
    let
      providerFor =
        system:
        if nixpkgs ? isTritonForgeSeed then
          import ./nix/providers/pinned {
            inherit system;
            seed = nixpkgs;
          }
        else
          import ./nix/providers/nixpkgs { inherit system nixpkgs; };

      bySystem = builtins.mapAttrs (
        system: _: import ./nix/outputs.nix system (providerFor system)
      ) (import ./nix/targets.nix);
      output = name: builtins.mapAttrs (_: outputs: outputs.${name}) bySystem;
    in
    {
      packages = output "packages";
      legacyPackages = output "legacyPackages";
      apps = output "apps";
      checks = output "checks";
      devShells = output "devShells";
      overlays.default = final: prev: import ./nix/overlay.nix final prev;
    };
}
