#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "Cache.h"
#include "Log.h"
#include "Options.h"
#include "tlc/elaborate/Elaborate.h"
#include "tlc/passes/Pipeline.h"
#include "tlc/support/FunctionRef.h"

namespace tlc {

/// What the compilations of one run share. Safe from several threads, but for `sources`.
class Session {
 public:
  explicit Session(Options given);

  const Options options;
  Log log;
  Cache cache;
  /// The passes and choices of the command line and its pipeline file.
  PipelineOptions pipeline;
  /// The files that the main thread reads.
  SourceSet sources;
  const std::shared_ptr<python::Outlines> outlines = python::makeOutlines();

  const Assembler& assembler(Platform platform);
  /// The target, with what the command line says of it.
  Target configured(Target target) const;

  /// The text of a diagnostic, or empty if it is not wanted. Under -Werror a warning becomes an error.
  std::string describe(Diagnostic diagnostic);
  /// Runs `work`. If it throws, it notes the failure and gives its text; else it gives empty. The sources that an
  /// Error points into must outlive the call.
  std::string attempt(FunctionRef<void()> work);
  int status() const { return status_; }
  void forgetFailures() { status_ = 0; }

  void dependOn(const SourceSet& files);
  std::set<std::string> dependencies();

 private:
  void raise(int status);

  std::mutex mutex_;
  std::map<Platform, std::unique_ptr<Assembler>> assemblers_;
  std::set<std::string> dependencies_;
  std::atomic<int> status_ = 0;
};

}  // namespace tlc
