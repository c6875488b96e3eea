// Puts declarations, kernels and launchers together as whole files.
#include "Sources.h"

#include <llvm/ADT/StringExtras.h>

#include "Header.h"
#include "Runtime.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

constexpr std::string_view kExport = "__attribute__((visibility(\"default\")))";

/// The same as `tlc_hash` in the run-time support.
uint64_t fingerprintOf(std::string_view bytes) {
  uint64_t hash = 14695981039346656037ULL;
  for (char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 1099511628211ULL;
  return hash;
}

std::string printOpening() {
  return fmt::format("{}{}\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n", printBanner(), kStatusRuntime);
}

std::string printPublicSource(const Library& library, Linkage linkage) {
  return fmt::format(
      "{0}#ifdef __cplusplus\n#define TLC_EXPORT extern \"C\" {1}\n#else\n#define TLC_EXPORT {1}\n#endif\n{2}{3}",
      printOpening(), kExport, printDeclarations(library, "TLC_EXPORT "), printLaunchers(library, linkage));
}

}  // namespace

std::string printLoaderHeader(const Library& library, std::string_view file) {
  constexpr std::string_view kText = R"(
#ifdef __cplusplus
extern "C" {{
#endif

#ifdef TLC_LINKED /* The launcher comes from a library or a source file made with this header. */
{linked}
#else
{declarations}
/* One of these must succeed before the first launch. They keep a copy of the image, and do not touch the GPU. */
static int {name}_load(const char* path);
static int {name}_load_data(const void* image);

/* The rest of this file is the launcher. */
{launchers}
static const tlc_fingerprint tlc_{name}_fingerprint = {{{bytes}, UINT64_C({head:#x}), UINT64_C({whole:#x})}};

TLC_FUNCTION int {name}_load(const char* path) {{
  return tlc_keep_file(&{name}_tlc_state.file, &tlc_{name}_fingerprint, path);
}}

TLC_FUNCTION int {name}_load_data(const void* image) {{
  return tlc_keep_image(&{name}_tlc_state.file, &tlc_{name}_fingerprint, image);
}}
#endif

#ifdef __cplusplus
}}
#endif
)";
  const Function& function = library.functions.front();
  require(library.functions.size() == 1 && function.variants.size() == 1, "a loaded image with several variants");
  std::string linked = fmt::format("int {0}({1});\nconst char* {0}_error(int status);", function.name,
                                   printParameters(function.signature, Naming::Declaration));
  if (function.signature.hasWorkspace) {
    linked += fmt::format("\nsize_t {}_workspace_bytes({});", function.name,
                          printParameters(function.signature, Naming::Declaration, true));
  }
  return wrapHeader(
      library,
      fmt::format(kText, fmt::arg("linked", linked), fmt::arg("name", function.name),
                  fmt::arg("declarations", printDeclarations(library, "static ")),
                  fmt::arg("launchers", printLaunchers(library, Linkage::Loaded)), fmt::arg("bytes", file.size()),
                  fmt::arg("head", fingerprintOf(file.substr(0, 64))), fmt::arg("whole", fingerprintOf(file))));
}

std::string printEmbeddingSource(const Library& library) { return printPublicSource(library, Linkage::Embedded); }

std::string printDispatchSource(const Library& library) { return printPublicSource(library, Linkage::Divided); }

std::string printVariantsSource(const Library& library, std::span<const VariantPlace> variants) {
  return printOpening() + printVariantLaunchers(library, variants);
}

std::string printSingleSource(const Library& library) {
  bool cuda = library.platform == Platform::Cuda;
  std::vector<std::string> flags;
  std::string kernels;
  for (const Function& function : library.functions) {
    for (const Variant& variant : function.variants) {
      for (const Image& image : variant.images) {
        const std::string& architecture = image.target.architecture;
        std::string flag =
            !cuda ? "--offload-arch=" + architecture
            : isPortable(image.target)
                ? fmt::format("-gencode arch=compute_{0},code=[sm_{0},compute_{0}]", architecture.substr(3))
                : fmt::format("-gencode arch=compute_{0},code=sm_{0}", architecture.substr(3));
        if (!llvm::is_contained(flags, flag)) flags.push_back(flag);
        kernels += "\n" + image.source;
      }
    }
  }
  return fmt::format(
      "{}/* Build with: {} {} */\n{}{}\n#if {}\n{}\n#define TLC_EXPORT extern \"C\" {}\n{}{}#endif\n", printBanner(),
      cuda ? "nvcc" : "hipcc", llvm::join(flags, " "), cuda ? "" : "#include <hip/hip_runtime.h>\n", kernels,
      cuda ? "!defined(__CUDA_ARCH__) && !defined(__CUDACC_RTC__)" : "!defined(__HIP_DEVICE_COMPILE__)", kStatusRuntime,
      kExport, printDeclarations(library, "TLC_EXPORT "), printLaunchers(library, Linkage::Compiled));
}

std::string printTrampoline(const Function& function) {
  std::vector<std::string> all, scalars;
  for (const Parameter& parameter : function.signature.parameters) {
    all.push_back(fmt::format("*({}*)args[{}]", cTypeOf(parameter), all.size()));
    if (isScalar(parameter)) scalars.push_back(all.back());
  }
  bool workspace = function.signature.hasWorkspace;
  if (workspace) all.emplace_back("workspace");
  all.emplace_back("stream");
  return fmt::format(
      "\nTLC_EXPORT int {0}_call(void** args, void* workspace, void* stream) {{ return {0}({1}); }}\n"
      "TLC_EXPORT size_t {0}_call_workspace_bytes(void** args) {{ return {2}; }}\n",
      function.name, llvm::join(all, ", "),
      workspace ? fmt::format("{}_workspace_bytes({})", function.name, llvm::join(scalars, ", ")) : "0");
}

}  // namespace tlc
