#include "Build.h"

#include <algorithm>
#include <unordered_set>

#include "Execute.h"
#include "JsonMessage.h"
#include "tlc/ir/Text.h"
#include "tlc/ir/Traverse.h"
#include "tlc/support/Parallel.h"
#include "tlc/support/Process.h"

namespace tlc {
namespace {

/// One request for one target, and what came of it.
struct Job {
  const Request* request;
  const Target* target;
  std::string function, messages;
  Variant variant;
  report::Report report;
};

Variant variantOf(Compilation& compilation, Image image) {
  Variant variant{.bindings = compilation.request().bindings,
                  .interface = compilation.source(),
                  .signature = signatureOf(compilation.source())};
  variant.interface.kernels.clear();
  for (Kernel& kernel : image.program.kernels) {
    kernel.body.clear();
    kernel.tiles.clear();
  }
  variant.images.push_back(std::move(image));
  return variant;
}

/// Symbols must differ within a .cu or a .fatbin. They do not depend on a variant's position, so that adding one leaves
/// the others in the cache.
std::string suffixOf(const Job& job) {
  const Request& request = *job.request;
  std::string suffix;
  if (request.loc) {
    std::string file = std::filesystem::path(request.path).filename();
    suffix = "_" + digestOf(fmt::format("{}\n{}\n{}\n{}", file, request.entry, describeBindings(request), request.when))
                       .substr(0, 8);
  }
  return request.loc || request.targets.size() > 1 ? suffix + "_" + job.target->name : suffix;
}

void runJob(Session& session, Job& job, BuildOptions options, bool guarded) {
  Compilation compilation(session, *job.request, *job.target);
  std::string failure = session.attempt([&] {
    Image image = compilation.image(options.depth, suffixOf(job), guarded);
    if (options.reports) {
      job.report = report::describe({compilation.target(), compilation.source(), compilation.stages(), image.program,
                                     image.usage, compilation.diagnostics().all(), inputsOf(session.options)});
      job.report.function = compilation.functionName();
      if (!job.request->bindings.empty() || !job.request->choices.empty())
        job.report.bindings = describeBindings(*job.request);
    }
    if (!options.keepSource) image.source = {};
    job.variant = variantOf(compilation, std::move(image));
    job.function = compilation.functionName();
  });
  job.messages = compilation.takeMessages() + failure;
  if (!job.messages.empty() && job.request->loc) {
    std::string note = fmt::format("in the variant for {} with {}", job.target->name, describeBindings(*job.request));
    job.messages += session.options.wantsJsonMessages()
                        ? jsonMessage({.loc = job.request->loc, .kind = "variant", .message = note}, "note")
                        : fmt::format("{}: note: {}\n", toString(job.request->loc), note);
  }
}

/// The variant's signature with the selectors as its last sizes.
Signature withSelectors(Signature signature, const Request& request) {
  for (const std::string& name : request.selectors) {
    std::erase_if(signature.parameters,
                  [&](const Parameter& p) { return p.name == name && p.kind == ParamKind::Size; });
    if (std::ranges::count(signature.parameters, name, &Parameter::name) > 0)
      fail(request.loc, "variants", fmt::format("'{}' is a run-time parameter, and needs no 'select'", name));
    signature.parameters.push_back({.name = name, .kind = ParamKind::Size, .type = DType::I32});
  }
  return signature;
}

void checkCondition(const Request& request, const Signature& signature) {
  std::vector<std::string> names;
  for (const Parameter& p : signature.parameters)
    if (p.kind == ParamKind::Size || (p.kind == ParamKind::Scalar && !isFloat(p.type))) names.push_back(p.name);
  walk(request.condition, [&](const Expr& expr) {
    if (!expr.is(Op::Var) || std::ranges::count(names, expr.name()) > 0) return;
    fail(request.conditionLoc, "variants",
         fmt::format("'{}' is neither a run-time size or integer nor bound to an integer{}", expr.name(),
                     suggest(expr.name(), names)));
  });
}

/// Gathers jobs, in order, into functions and variants.
class Gatherer {
 public:
  explicit Gatherer(Platform platform) : library_{.platform = platform} {}
  Library take() { return std::move(library_); }

  void add(Job& job) {
    const Request& request = *job.request;
    Signature signature = withSelectors(job.variant.signature, request);
    auto [position, isNew] = positions_.try_emplace(job.function, library_.functions.size());
    if (isNew) library_.functions.push_back({.name = job.function, .signature = signature});
    Function& function = library_.functions[position->second];
    if (!mergeSignature(function.signature, signature)) {
      fail(request.loc, "variants",
           fmt::format(
               "'{}' takes {} here for {}, but {} before; list under 'select' a size that only some variants fix",
               function.name, describe(signature), job.target->name, describe(function.signature)));
    }
    if (request.condition) checkCondition(request, signature);
    checkReachable(job);
    if (&request == lastRequest_) {
      Variant& variant = function.variants.back();
      mergeSignature(variant.signature, job.variant.signature);
      variant.images.push_back(std::move(job.variant.images.front()));
    } else {
      job.variant.condition = request.condition;
      function.variants.push_back(std::move(job.variant));
    }
    lastRequest_ = &request;
  }

 private:
  /// An earlier variant with the same condition, or with none, takes every call that it has no requirement against.
  void checkReachable(const Job& job) {
    auto keyOf = [&](const Expr& condition) {
      return fmt::format("{} {} {}", job.function, job.target->name, condition ? toString(condition) : "");
    };
    for (const std::string& key : {keyOf({}), keyOf(job.request->condition)}) {
      auto earlier = claimed_.find(key);
      if (earlier == claimed_.end()) continue;
      fail(job.request->loc, "variants",
           fmt::format(
               "the variant of '{}' with {} can never be chosen; tell it apart by 'when', 'select' or a {{binding}} "
               "in the name",
               job.function, describeBindings(*job.request)),
           {{earlier->second->loc, "the one with " + describeBindings(*earlier->second) + " comes first"}});
    }
    if (job.variant.interface.requirements.empty()) claimed_[keyOf(job.request->condition)] = job.request;
  }

  Library library_;
  std::map<std::string, size_t> positions_;
  std::map<std::string, const Request*> claimed_;
  const Request* lastRequest_ = nullptr;
};

}  // namespace

std::optional<Library> buildLibrary(Session& session, std::span<const Request> requests, BuildOptions options) {
  std::vector<Job> jobs;
  for (const Request& request : requests)
    for (const Target& target : request.targets) jobs.push_back({&request, &target});
  bool guarded = options.keepSource && std::ranges::any_of(jobs, [&](const Job& job) {
                   return job.target->name != jobs.front().target->name;
                 });
  if (options.depth == Depth::Assembled && jobs.size() > 1 && jobs.front().target->platform != Platform::Cpu)
    session.assembler(jobs.front().target->platform);  // So that its absence is reported once.

  std::atomic<size_t> done = 0;
  forEachInParallel(jobs.size(), session.options.jobs, [&](size_t index) {
    Job& job = jobs[index];
    runJob(session, job, options, guarded);
    if (job.request->loc && !session.options.wantsJsonMessages())
      session.log.progress(++done, jobs.size(), job.function + " " + describeBindings(*job.request));
  });

  std::unordered_set<std::string> said;
  auto say = [&](const std::string& text) {
    if (said.insert(text).second) session.log.print(text);
  };
  Gatherer gatherer(jobs.front().target->platform);
  for (Job& job : jobs) {
    say(job.messages);
    if (options.reports) options.reports->push_back(std::move(job.report));
    if (!job.function.empty()) say(session.attempt([&] { gatherer.add(job); }));
  }
  if (session.status() != 0) return std::nullopt;
  return gatherer.take();
}

Library libraryOf(Compilation& compilation) {
  Variant variant = variantOf(compilation, compilation.image(Depth::Assembled));
  Function function{.name = compilation.functionName(), .signature = variant.signature};
  function.variants.push_back(std::move(variant));
  return {.platform = compilation.target().platform, .functions = {std::move(function)}};
}

}  // namespace tlc
