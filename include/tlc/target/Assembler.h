#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tlc/target/Target.h"

namespace tlc {

/// What an assembler makes of device source.
struct Assembly {
  /// A cubin or an AMD code object.
  std::string image;
  std::string ptx;
  std::string log;
};

/// What the assembler's log says of one kernel.
struct KernelUsage {
  std::string symbol;
  int64_t registers = 0;
  int64_t spillBytes = 0;
  /// Notes that the assembler gave up performance, such as by serialising `wgmma`.
  std::vector<std::string> losses;
};

struct AssemblerOptions {
  /// "nvrtc", "nvcc", or the path of either or of a clang; empty takes the first one found.
  std::string tool;
  std::vector<std::string> flags;
  bool lineInfo = false;
};

/// Another vendor's compiler, which turns device source into an image. Safe from several threads.
class Assembler {
 public:
  virtual ~Assembler() = default;
  /// Changes whenever the tool or its flags could change an image.
  virtual std::string identity() const = 0;
  virtual Assembly assemble(const std::string& source, const Target& target) const = 0;
  virtual std::vector<KernelUsage> usageIn(const std::string& log) const = 0;
};

/// These throw an Error that says what to install if there is none.
std::unique_ptr<Assembler> findCudaAssembler(const AssemblerOptions& options);
std::unique_ptr<Assembler> findHipAssembler(const AssemblerOptions& options);

/// Whether the target's PTX also runs on later GPUs.
inline bool isPortable(const Target& target) {
  return target.platform == Platform::Cuda && target.architecture == target.name;
}

struct BundlePart {
  const Target* target;
  const Assembly* assembly;
};
/// One file that holds several architectures.
std::string makeFatbin(std::span<const BundlePart> parts);
std::string makeOffloadBundle(std::span<const BundlePart> parts);

std::string disassembleCubin(const std::string& image);
std::string disassembleCodeObject(const std::string& image);

std::vector<KernelUsage> parsePtxasLog(const std::string& log);

}  // namespace tlc
