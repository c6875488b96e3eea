#include "Session.h"

#include "JsonMessage.h"
#include "tlc/driver/Driver.h"

namespace tlc {

Session::Session(Options given)
    : options(std::move(given)),
      log(options.verbose),
      cache(options.noCache               ? ""
            : options.cacheFolder.empty() ? Cache::defaultFolder()
                                          : options.cacheFolder,
            options.cacheMegabytes << 20) {}

const Assembler& Session::assembler(Platform platform) {
  std::lock_guard lock(mutex_);
  auto& assembler = assemblers_[platform];
  if (!assembler)
    assembler = platform == Platform::Cuda ? findCudaAssembler(options.assembler) : findHipAssembler(options.assembler);
  return *assembler;
}

Target Session::configured(Target target) const {
  if (options.processors > 0) target.processors = options.processors;
  return target;
}

void Session::raise(int status) {
  std::lock_guard lock(mutex_);
  status_ = std::max(status_.load(), status);
}

std::string Session::describe(Diagnostic diagnostic) {
  if (diagnostic.severity == Severity::Remark && !options.remarks) return "";
  if (diagnostic.severity == Severity::Warning && options.warningsAreErrors) diagnostic.severity = Severity::Error;
  if (diagnostic.severity == Severity::Error) raise(kFailure);
  return options.wantsJsonMessages() ? jsonMessage(diagnostic) : render(diagnostic, log.hasColour());
}

std::string Session::attempt(FunctionRef<void()> work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    return describe(error.diagnostic());
  } catch (const UsageError& error) {
    raise(kWrongUsage);
    if (options.wantsJsonMessages()) return jsonMessage({.kind = "usage", .message = error.what()});
    return fmt::format("tlc: error: {}\n", error.what());
  } catch (const std::bad_alloc&) {
    return describe({.kind = "memory", .message = "out of memory"});
  } catch (const std::system_error& error) {
    return describe({.kind = "system", .message = error.what()});
  } catch (const std::exception& error) {
    raise(kInternalError);
    if (options.wantsJsonMessages()) return jsonMessage({.kind = "internal", .message = error.what()});
    return fmt::format("tlc: internal error: {}\n", error.what());
  }
}

void Session::dependOn(const SourceSet& files) {
  std::lock_guard lock(mutex_);
  std::error_code ignored;
  for (const SourceFile& file : files.files())
    if (std::filesystem::is_regular_file(file.path, ignored)) dependencies_.insert(file.path);
}

std::set<std::string> Session::dependencies() {
  dependOn(sources);
  std::lock_guard lock(mutex_);
  return dependencies_;
}

}  // namespace tlc
