#pragma once

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace tlc::cpu {

/// What the shape of the generated code depends on.
struct VectorUnit {
  int bytes = 16;
  int registers = 16;
  bool convertsHalves = false;
};

/// LLVM's optimiser and code generator for one processor. Its source file alone includes their headers.
class Processor {
 public:
  /// Takes a name as CpuOptions does, and throws an Error if it is unknown.
  explicit Processor(const std::string& name);
  ~Processor();

  VectorUnit vectorUnit() const;
  std::vector<std::string> extensions() const;
  /// Gives an empty module this processor's triple and data layout.
  void adopt(llvm::Module& module) const;
  void optimise(llvm::Module& module) const;
  std::string assemble(llvm::Module& module) const;

 private:
  bool has(const std::string& feature) const;

  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace tlc::cpu
