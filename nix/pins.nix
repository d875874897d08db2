import ./read-toml.nix ../pins.toml
