#include "tlc/target/DeviceSource.h"

#include "Calls.h"
#include "KernelPrinter.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

std::unique_ptr<source::Dialect> source::makeDialect(const Target& target, Helpers& helpers) {
  require(target.platform != Platform::Cpu, "the platform has no device source");
  return target.platform == Platform::Cuda ? makeCudaDialect(target, helpers) : makeHipDialect(target, helpers);
}

std::string printDeviceSource(const Program& program, const Target& target, const DeviceSourceOptions& options) {
  using namespace source;
  require(program.level == Level::Thread, "only Thread IR has a device source");
  Helpers helpers;
  std::unique_ptr<Dialect> dialect = makeDialect(target, helpers);
  // A namespace for each program lets several texts be joined, even for different targets.
  std::string helperSpace = program.name + "_helpers", kernels;
  bool embeds = !program.prelude.empty();
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    kernels += "\n" + printKernel(program, i, options, helperSpace, *dialect, helpers);
    embeds = embeds || !Usage(program.kernels[i]).externalNames.empty();
  }
  std::string text = fmt::format("#ifndef TLC_DEVICE\n{}{}#endif\n", typeDefinitions(), dialect->preamble());
  if (embeds) text += "\n" + embeddedCode(program.prelude, target);
  if (!options.guard.empty()) {
    text += fmt::format("#define TLC_TRAP {}\n#if {}\n",
                        target.platform == Platform::Cuda ? "__trap" : "__builtin_trap", options.guard);
  }
  if (!helpers.text().empty()) text += fmt::format("\nnamespace {} {{\n{}}}\n", helperSpace, helpers.text());
  if (!options.guard.empty()) text += "#endif\n";
  return text + kernels;
}

}  // namespace tlc
