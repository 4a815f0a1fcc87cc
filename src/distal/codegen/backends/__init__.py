"""Back ends: IR to LLVM's assembly language, and from there to a CPU's or a GPU's code."""
