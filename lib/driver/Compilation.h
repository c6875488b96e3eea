#pragma once

#include <optional>

#include "Request.h"
#include "Session.h"
#include "tlc/exec/Verify.h"
#include "tlc/host/Library.h"

namespace tlc {

/// How far to take a program.
enum class Depth : uint8_t { Interface, Plan, Source, Assembled };

/// One request for one target. Each stage runs once, when it is first asked for.
class Compilation {
 public:
  Compilation(Session& session, const Request& request, const Target& target);

  const Request& request() const { return request_; }
  const Target& target() const { return target_; }

  /// As elaborated, or as read from a .tlir file.
  const Program& source();
  /// After the passes.
  const Program& lowered();
  /// The program after each pass, under --verify-each, --remarks or --report=.
  const std::vector<Stage>& stages();
  std::string functionName();

  /// Its kernels' symbols start with the function's name and `suffix`. `guarded` source compiles for any architecture.
  Image image(Depth depth, const std::string& suffix = "", bool guarded = false);

  Diagnostics& diagnostics() { return diagnostics_; }
  /// The warnings, remarks, reports and timings since the last call.
  std::string takeMessages();

 private:
  /// Times a stage, and adds its name and a reproducer to a mistake of the compiler's own.
  void stage(std::string_view name, FunctionRef<void()> work);
  std::string writeReproducer() const;
  void observe(std::string_view pass, const Program& program, double seconds);
  void generateForCpu(Image& image, Depth depth) const;
  void assemble(Image& image);
  void review(const Image& image);

  Session& session_;
  const Request& request_;
  Target target_;
  SourceSet sources_;
  Diagnostics diagnostics_;
  size_t diagnosticsTaken_ = 0;
  std::optional<Program> source_, lowered_;
  std::vector<Stage> stages_;
  std::string messages_;
};

}  // namespace tlc
