#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tlc/host/Signature.h"
#include "tlc/target/Assembler.h"
#include "tlc/target/Cpu.h"

namespace tlc {

/// One variant, compiled for one target.
struct Image {
  Target target;
  /// After the passes. Its name gives the kernels' symbols; the host reads all but the kernels' bodies.
  Program program;
  std::string source;
  Assembly assembly;
  std::vector<KernelUsage> usage;
  /// For the CPU, whose source is LLVM IR and whose assembled image is an object to link.
  std::vector<CpuKernel> cpuKernels;
  std::vector<std::string> cpuExtensions;
};

/// One set of bindings of a kernel.
struct Variant {
  std::vector<std::pair<std::string, std::string>> bindings;
  /// When it may be chosen; null means always. Its variables stand for the function's parameters of those names.
  Expr condition;
  /// The Tile IR's parameters and requirements, which are checked before any image is chosen.
  Program interface;
  Signature signature;
  std::vector<Image> images;
};

/// One C function, which runs the first variant that fits.
struct Function {
  std::string name;
  /// It has every parameter of every variant, by name.
  Signature signature;
  std::vector<Variant> variants;
};

/// What one header declares.
struct Library {
  Platform platform = Platform::Cuda;
  std::vector<Function> functions;
};

/// The header of a `.c`, `.cu`, `.hip` or a library built from them.
std::string printHeader(const Library& library);
/// The header of a `.cubin`, `.fatbin` or `.hsaco`. It holds the launcher, which loads no image but `file`.
std::string printLoaderHeader(const Library& library, std::string_view file);
/// C99 that holds the launchers and the images.
std::string printEmbeddingSource(const Library& library);
/// CUDA or HIP C++ that holds the kernels and the launchers.
std::string printSingleSource(const Library& library);
/// More C for the end of the embedding source: `NAME_call(void** args, void* workspace, void* stream)`, whose
/// arguments are pointers to the parameters, and `NAME_call_workspace_bytes(void** args)`.
std::string printTrampoline(const Function& function);

/// Whether a C file starts as generated ones do.
bool isGenerated(std::string_view text);

std::string printManifest(const Library& library, std::string_view compilerVersion);

enum class HostOutput { Object, Archive, Shared };
struct HostBuild {
  HostOutput output;
  /// The output's, without its folder.
  std::string fileName;
  /// More C for the file that has the public functions.
  std::string appendix = {};
  /// How many compilers may run at once; 0 for one on each core.
  int jobs = 0;
};
/// Builds the launchers and the images with `$CC`, `$CFLAGS` and `$AR`.
std::string buildHostCode(const Library& library, const HostBuild& build);

}  // namespace tlc
