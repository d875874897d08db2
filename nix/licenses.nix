# What is inside each package, by the names in nixpkgs' lib.licenses. docs/licenses.md has the details.
target:
let
  llvm = [ "asl20" "llvm-exception" ];
  # Not nvidiaCudaRedist: NVIDIA lets its files be passed on only unmodified, and these get a loader from the store.
  nvidia = if target.isLinux then [ "nvidiaCuda" ] else [ ];
in
{
  triton = [ "mit" "bsd3" "ncsa" ] ++ llvm ++ nvidia;
  triton-cuda-tools = nvidia;
  triton-cupti = nvidia;
  triton-disasm = nvidia;
  triton-proton = [ "mit" "bsd3" ];
  triton-dev = [ "mit" ] ++ llvm ++ nvidia;
  triton-msl = [ "mit" ];
  triton-smoke = [ "mit" ];
}
