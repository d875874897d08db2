# Each piece of the checkout as a store path of its own, so that an edit rebuilds only what reads it.
let
  matches = pattern: file: builtins.match pattern file != null;
  inherit (builtins.fromJSON (builtins.readFile ./facts.json)) suffixes;
  hasKnownSuffix = name: builtins.any (suffix: matches ".+[.]${builtins.substring 1 99 suffix}" name) suffixes;
  # As triton_forge.inputs.project_files has it. A link would lead out of the store path, so its users copy the file in.
  belongs =
    name: type:
    type != "symlink"
    && !matches "__pycache__|[.#].*|.*~" name
    && (type == "directory" || matches "[^.]*|.*[.][Pp][Aa][Tt][Cc][Hh]" name || hasKnownSuffix name);

  select =
    name: path: wanted:
    builtins.path {
      inherit name path;
      # A directory is asked about with a slash after its name.
      filter =
        file: type:
        let
          start = builtins.stringLength (toString path) + 1;
          relative = builtins.substring start (builtins.stringLength file) file;
        in
        belongs (baseNameOf file) type && wanted (relative + (if type == "directory" then "/" else ""));
    };
  whole = name: path: select name path (_: true);
  later = select "steps" ../src/triton_forge/steps (file: file != "compile/");
in
{
  # triton_forge/steps. Compiling takes hours, so it gets no more of the later steps than it imports.
  steps = {
    finish = later;
    portable = later;
    compile = select "compile" ../src/triton_forge/steps (
      file: matches "finish/|finish/(__init__|parts|wheel)\\.py" file || !matches "finish/.*|portable.*|sbom\\.py" file
    );
  };

  patches =
    package: line:
    select "${package}-patches" ../patches (matches "${package}/((common|${line})/)?([^/]*\\.[Pp][Aa][Tt][Cc][Hh])?");

  overlay = select "triton-overlay" ../overlay (matches ".*(/|\\.py|\\.c)");
  core = whole "triton-core" ../src/triton_core;
  licenses = whole "triton-forge-licenses" ../licenses;
  project = directory: whole "${baseNameOf directory}-source" directory;
}
