// The CUDA toolkit's programs: nvcc as an assembler, fatbinary and nvdisasm.
#include "Toolkit.h"

#include <filesystem>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"
#include "tlc/support/Process.h"

namespace tlc {
namespace {

std::optional<std::string> findTool(const std::string& name) {
  std::vector<std::string> folders;
  for (const std::string& root : toolkitRoots()) folders.push_back(root + "/bin");
  return findProgram(name, folders);
}

std::string requireTool(const std::string& name) {
  auto path = findTool(name);
  if (!path)
    fail({}, "tool", fmt::format("cannot find '{}' of the CUDA toolkit; put it on PATH, or set CUDA_HOME", name));
  return *path;
}

class Nvcc : public Assembler {
 public:
  Nvcc(std::string path, AssemblerOptions options) : path_(std::move(path)), options_(std::move(options)) {
    identity_ = runProgram({path_, "--version"}) + environment("NVCC_PREPEND_FLAGS") + '\n' +
                environment("NVCC_APPEND_FLAGS") + (options_.lineInfo ? "\n-lineinfo" : "\n");
    for (const std::string& flag : options_.flags) identity_ += '\n' + flag;
  }

  std::string identity() const override { return identity_; }
  std::vector<KernelUsage> usageIn(const std::string& log) const override { return parsePtxasLog(log); }

  Assembly assemble(const std::string& source, const Target& target) const override {
    Scratch scratch;
    std::string number = target.architecture.substr(3);
    std::vector<std::string> command{path_,
                                     "-cubin",
                                     "-std=c++17",
                                     fmt::format("-gencode=arch=compute_{0},code=sm_{0}", number),
                                     "--ptxas-options=-v",
                                     "--keep",
                                     "--keep-dir=" + scratch.path(""),
                                     "-o",
                                     scratch.path("image.cubin"),
                                     scratch.write("kernel.cu", source)};
    if (options_.lineInfo) command.emplace_back("-lineinfo");
    command.insert(command.end(), options_.flags.begin(), options_.flags.end());
    std::string log = runProgram(command);
    return {readFile(scratch.path("image.cubin")), readFile(scratch.path("kernel.ptx")), log};
  }

 private:
  std::string path_;
  AssemblerOptions options_;
  std::string identity_;
};

}  // namespace

std::vector<std::string> toolkitRoots() {
  std::vector<std::string> roots;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    if (!environment(name).empty()) roots.push_back(environment(name));
  if (auto nvcc = findProgram("nvcc")) roots.push_back(std::filesystem::path(*nvcc).parent_path().parent_path());
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda"});
  return roots;
}

std::unique_ptr<Assembler> findCudaAssembler(const AssemblerOptions& options) {
  const std::string& tool = options.tool;
  if (tool.empty() || std::filesystem::path(tool).filename().string().find("nvrtc") != std::string::npos) {
    if (auto nvrtc = openNvrtc(tool == "nvrtc" ? "" : tool, options)) return nvrtc;
    if (!tool.empty()) fail({}, "assembler", fmt::format("cannot load '{}' as NVRTC 12 or 13", tool));
  }
  if (auto nvcc = findTool(tool.empty() ? "nvcc" : tool)) return std::make_unique<Nvcc>(*nvcc, options);
  if (!tool.empty()) fail({}, "assembler", fmt::format("cannot find the assembler '{}'", tool));
  fail({}, "assembler",
       "found neither NVRTC nor nvcc: install CUDA 12 or 13 and set CUDA_HOME, or ask for a .cu, which needs neither");
}

std::string makeFatbin(std::span<const BundlePart> parts) {
  Scratch scratch;
  std::vector<std::string> command{requireTool("fatbinary"), "-64", "--create=" + scratch.path("all.fatbin")};
  for (const auto& [target, assembly] : parts) {
    auto add = [&, number = target->architecture.substr(3)](std::string_view kind, const std::string& bytes) {
      std::string file = scratch.write(fmt::format("sm_{}.{}", number, kind), bytes);
      command.push_back(fmt::format("--image3=kind={},sm={},file={}", kind, number, file));
    };
    add("elf", assembly->image);
    if (isPortable(*target)) add("ptx", assembly->ptx);
  }
  runProgram(command);
  return readFile(scratch.path("all.fatbin"));
}

std::string disassembleCubin(const std::string& image) {
  Scratch scratch;
  return runProgram({requireTool("nvdisasm"), "--print-code", "--print-line-info", scratch.write("k.cubin", image)});
}

}  // namespace tlc
