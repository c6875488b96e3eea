// NVRTC, opened at run time so that tlc builds and starts without it.
#include <dlfcn.h>

#include <filesystem>

#include "Toolkit.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

class Nvrtc : public Assembler {
 public:
  Nvrtc(void* library, AssemblerOptions options) : library_(library), options_(std::move(options)) {}

  std::string identity() const override {
    int major = 0, minor = 0;
    call("nvrtcVersion", &major, &minor);
    // The library does not tell its patch level, so its size stands in.
    Dl_info info{};
    dladdr(dlsym(library_, "nvrtcVersion"), &info);
    std::error_code ignored;
    std::string text = fmt::format("nvrtc {}.{} {} {}", major, minor,
                                   std::filesystem::file_size(info.dli_fname, ignored), options_.lineInfo);
    for (const std::string& flag : options_.flags) text += '\n' + flag;
    return text;
  }

  std::vector<KernelUsage> usageIn(const std::string& log) const override { return parsePtxasLog(log); }

  Assembly assemble(const std::string& source, const Target& target) const override {
    std::string architecture = "-arch=" + target.architecture;
    std::vector<const char*> flags{architecture.c_str(), "-std=c++17", "--ptxas-options=-v"};
    int major = 0, minor = 0;
    call("nvrtcVersion", &major, &minor);
    if (major > 12 || minor >= 4) flags.push_back("--minimal");
    // A hit in the driver's own cache would leave the log without registers and spills.
    if (major > 12 || minor >= 9) flags.push_back("--no-cache");
    if (options_.lineInfo) flags.push_back("-lineinfo");
    for (const std::string& flag : options_.flags) flags.push_back(flag.c_str());

    void* program = nullptr;
    if (call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0)
      fail({}, "assembler", "NVRTC cannot start a compilation");
    int status = call("nvrtcCompileProgram", program, static_cast<int>(flags.size()), flags.data());
    Assembly result{.log = fetchText(program, "nvrtcGetProgramLog")};
    if (status == 0) {
      result.image = fetch(program, "nvrtcGetCUBIN");
      result.ptx = fetchText(program, "nvrtcGetPTX");
    }
    call("nvrtcDestroyProgram", &program);
    if (result.image.empty()) {
      fail({}, "assembler",
           fmt::format("NVRTC {}.{} cannot assemble the kernel for {}:\n{}", major, minor, target.name, result.log));
    }
    return result;
  }

 private:
  template <class... Args>
  int call(const std::string& name, Args... args) const {
    void* function = dlsym(library_, name.c_str());
    if (!function) fail({}, "assembler", fmt::format("this NVRTC lacks {}", name));
    return reinterpret_cast<int (*)(Args...)>(function)(args...);
  }

  std::string fetch(void* program, const std::string& getter) const {
    size_t size = 0;
    call(getter + "Size", program, &size);
    std::string bytes(size, '\0');
    if (size > 0) call(getter, program, bytes.data());
    return bytes;
  }

  std::string fetchText(void* program, const std::string& getter) const {
    std::string text = fetch(program, getter);
    return text.substr(0, text.find('\0'));
  }

  void* library_;
  AssemblerOptions options_;
};

std::vector<std::string> candidates() {
  std::vector<std::string> folders, paths;
  for (const std::string& root : toolkitRoots()) folders.insert(folders.end(), {root + "/lib64/", root + "/lib/"});
  folders.emplace_back();  // The loader's own search.
  for (const std::string& folder : folders)
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) paths.push_back(folder + name);
  return paths;
}

/// NVRTC opens its built-ins by name alone, which fails unless they are loaded already or on the loader's path.
void loadBuiltins(void* library, const std::string& path) {
  int major = 0, minor = 0;
  reinterpret_cast<int (*)(int*, int*)>(dlsym(library, "nvrtcVersion"))(&major, &minor);
  auto builtins = std::filesystem::path(path).replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  dlopen(builtins.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

}  // namespace

std::unique_ptr<Assembler> openNvrtc(const std::string& path, const AssemblerOptions& options) {
  for (const std::string& candidate : path.empty() ? candidates() : std::vector{path}) {
    void* library = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library || !dlsym(library, "nvrtcVersion")) continue;
    loadBuiltins(library, candidate);
    return std::make_unique<Nvrtc>(library, options);
  }
  return nullptr;
}

}  // namespace tlc
