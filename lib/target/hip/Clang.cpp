// Assembles HIP with ROCm's own clang, or else with any clang and ROCm's device libraries.
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"
#include "tlc/support/Integers.h"
#include "tlc/support/Process.h"
#include "tlc/target/Assembler.h"

namespace tlc {
namespace {

constexpr int kNewestLlvm = 22, kOldestLlvm = 18;
constexpr std::array kLibraryMarks{"__ocml_", "__ockl_", "printf(\""};

std::vector<std::string> rocmRoots() {
  std::vector<std::string> roots;
  for (const char* name : {"ROCM_PATH", "CONDA_PREFIX"})
    if (!environment(name).empty()) roots.push_back(environment(name));
  roots.emplace_back("/opt/rocm");
  return roots;
}

std::optional<std::string> findLlvmTool(const std::string& name) {
  for (const std::string& root : rocmRoots())
    for (const char* folder : {"/lib/llvm/bin/", "/llvm/bin/"})
      if (std::filesystem::exists(root + folder + name)) return root + folder + name;
  for (int version = kNewestLlvm; version >= kOldestLlvm; --version)
    if (auto path = findProgram(fmt::format("{}-{}", name, version))) return path;
  return findProgram(name);
}

/// The folder of ocml.bc, or empty.
std::string findDeviceLibraries() {
  std::vector<std::string> folders{environment("HIP_DEVICE_LIB_PATH")};
  for (const std::string& root : rocmRoots())
    folders.insert(folders.end(), {root + "/amdgcn/bitcode", root + "/lib/amdgcn/bitcode"});
  for (int version = kNewestLlvm; version >= kOldestLlvm - 1; --version)
    folders.push_back(fmt::format("/usr/lib/llvm-{0}/lib/clang/{0}/amdgcn/bitcode", version));
  for (const std::string& folder : folders)
    if (!folder.empty() && std::filesystem::exists(folder + "/ocml.bc")) return folder;
  return "";
}

class Clang : public Assembler {
 public:
  Clang(std::string path, AssemblerOptions options)
      : path_(std::move(path)), libraries_(findDeviceLibraries()), options_(std::move(options)) {
    identity_ = runProgram({path_, "--version"}) + (options_.lineInfo ? "-g\n" : "\n");
    if (!libraries_.empty()) identity_ += digestOf(readFile(libraries_ + "/ocml.bc"));
    for (const std::string& flag : options_.flags) identity_ += '\n' + flag;
  }

  std::string identity() const override { return identity_; }

  Assembly assemble(const std::string& source, const Target& target) const override {
    // The source may name the libraries for older compilers alone, so it is tried without them if they are missing.
    bool namesLibraries =
        std::ranges::any_of(kLibraryMarks, [&](auto mark) { return source.find(mark) != std::string::npos; });
    bool needsLibraries = namesLibraries && !libraries_.empty();
    Scratch scratch;
    // Code object 5 loads on ROCm 5.3 and later. With no unit id the image does not depend on the folder.
    std::vector<std::string> command{path_, "-x", "hip", "-O3", "-std=c++17", "--cuda-device-only"};
    command.insert(command.end(), {"--no-gpu-bundle-output", "-nogpuinc", "-mcode-object-version=5", "-fuse-cuid=none",
                                   "-Rpass-analysis=kernel-resource-usage", "--offload-arch=" + target.architecture});
    command.push_back(needsLibraries ? "--rocm-device-lib-path=" + libraries_ : "-nogpulib");
    if (options_.lineInfo) {
      command.insert(command.end(), {"-gline-tables-only", "-fdebug-compilation-dir=.",
                                     fmt::format("-ffile-prefix-map={}=", scratch.path(""))});
    }
    command.insert(command.end(), options_.flags.begin(), options_.flags.end());
    command.insert(command.end(), {scratch.write("kernel.hip", source), "-o", scratch.path("image.hsaco")});
    std::string log;
    try {
      log = runProgram(command);
    } catch (const Error& error) {
      if (!namesLibraries || needsLibraries || !llvm::StringRef(error.what()).contains("__oc")) throw;
      fail({}, "assembler",
           "this kernel needs ROCm's device libraries (ocml.bc): install ROCm 6 or later, or rocm-device-libs, and set "
           "ROCM_PATH or HIP_DEVICE_LIB_PATH");
    }
    return {.image = readFile(scratch.path("image.hsaco")), .log = log};
  }

  std::vector<KernelUsage> usageIn(const std::string& log) const override {
    std::vector<KernelUsage> kernels;
    for (llvm::StringRef line : llvm::split(log, '\n')) {
      auto [key, rest] = line.split("remark:").second.trim().split(": ");
      llvm::StringRef value = rest.split(' ').first;
      if (key == "Function Name") kernels.push_back({.symbol = value.str()});
      int64_t count = 0;
      if (kernels.empty() || value.getAsInteger(10, count)) continue;
      if (key == "VGPRs" || key == "AGPRs") kernels.back().registers += count;
      if (key == "VGPRs Spill") kernels.back().spillBytes += 4 * count;
    }
    return kernels;
  }

 private:
  std::string path_, libraries_;
  AssemblerOptions options_;
  std::string identity_;
};

void appendWord(std::string& bytes, uint64_t word) {
  for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(word >> shift);
}

}  // namespace

std::unique_ptr<Assembler> findHipAssembler(const AssemblerOptions& options) {
  auto path = options.tool.empty() ? findLlvmTool("clang") : findProgram(options.tool);
  if (!path) {
    fail({}, "assembler",
         "found no clang for AMD GPUs: install ROCm and set ROCM_PATH, or install clang and lld, or ask for a .hip");
  }
  return std::make_unique<Clang>(*path, options);
}

// The format is "Bundled Binary File Layout" in clang's ClangOffloadBundler manual.
std::string makeOffloadBundle(std::span<const BundlePart> parts) {
  constexpr int64_t kAlignBytes = 4096;
  std::string table = "__CLANG_OFFLOAD_BUNDLE__", images;
  appendWord(table, parts.size() + 1);
  auto add = [&](const std::string& id, const std::string& image) {
    images.resize(roundUp(images.size(), kAlignBytes));
    appendWord(table, kAlignBytes + images.size());
    appendWord(table, image.size());
    appendWord(table, id.size());
    table += id;
    images += image;
  };
  add("host-x86_64-unknown-linux-gnu-", "");
  for (const auto& [target, assembly] : parts) add("hipv4-amdgcn-amd-amdhsa--" + target->architecture, assembly->image);
  table.resize(kAlignBytes);
  return table + images;
}

std::string disassembleCodeObject(const std::string& image) {
  auto objdump = findLlvmTool("llvm-objdump");
  if (!objdump) fail({}, "tool", "cannot find 'llvm-objdump'");
  Scratch scratch;
  std::string text = runProgram({*objdump, "-d", scratch.write("k.hsaco", image)});
  return llvm::StringRef(text).ltrim().split('\n').second.str();  // The first line names the temporary file.
}

}  // namespace tlc
