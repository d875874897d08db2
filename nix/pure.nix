# One of this project's packages of pure Python, from its directory under src/.
{
  toolchain,
  directory,
  # Shell commands for the copy in source/.
  before ? "",
  # Whether its commands ignore PYTHONPATH and the like.
  isolated ? false,
  dependencies ? [ ],
  passthru ? { },
  meta ? { },
}:
let
  inherit (import ./read-toml.nix null (directory + "/pyproject.toml")) project;
  steps = import ./steps.nix toolchain;
  inherit (toolchain) python;

  # Plain Python with no wrapper, so that making it runs nothing of the target's.
  launcher = name: entry: ''
    mkdir -p $out/bin
    cat > $out/bin/${name} <<END
    #!${python.interpreter}${if isolated then " -I" else ""}
    import site, sys
    for directory in filter(None, "$out/${python.sitePackages}:${toolchain.searchPath dependencies}".split(":")):
        site.addsitedir(directory)
    from ${builtins.replaceStrings [ ":" ] [ " import " ] entry} as main
    if __name__ == "__main__":
        sys.exit(main())
    END
    chmod +x $out/bin/${name}
  '';
in
toolchain.mkPackage {
  pname = project.name;
  inherit (project) version;
  inherit dependencies passthru;
  script = ''
    mkdir source
    ln -s ${(import ./sources.nix).project directory}/* source
    ln -sf ${../LICENSE} source/LICENSE
    ${before}
    (cd source && ${toolchain.hatchling} -m hatchling build --target wheel --directory ../raw)
    ${steps.project project.name null}
    ${steps.finish project.name [ ]}
    ${builtins.concatStringsSep "" (builtins.attrValues (builtins.mapAttrs launcher project.scripts or { }))}
  '';
  meta = meta // {
    inherit (project) description;
    license = toolchain.target.licenses.${project.name};
  };
}
