#include "tlc/driver/Driver.h"

#include <algorithm>
#include <cstdio>

#include "Condition.h"
#include "Config.h"
#include "Device.h"
#include "Execute.h"
#include "Outputs.h"
#include "Tune.h"
#include "tlc/ir/Text.h"

namespace tlc {
namespace {

void refuseIf(bool wrong, const std::string& message) {
  if (wrong) throw UsageError(message);
}
void refuse(const std::string& problem) { refuseIf(!problem.empty(), problem); }

bool executes(const Options& o) { return o.run || o.verify || o.verifyEach || o.bench; }
bool editsPipeline(const Options& o) { return !o.passes.empty() || !o.stopAfter.empty() || !o.pipelineFile.empty(); }
bool writesFiles(const Options& o) { return !o.outputs.empty() || !o.header.empty() || !o.fullReport.empty(); }

bool printsIr(const Options& o) {
  bool busy = writesFiles(o) || executes(o) || o.report || !o.printAfter.empty();
  return o.emit.ends_with("-ir") || (o.emit.empty() && editsPipeline(o) && !busy);
}

void checkCombination(const Options& o) {
  refuseIf(o.input.empty() && o.config.empty(), "no input file; see --help");
  bool inspects = o.list || o.report || o.remarks || o.timePasses || !o.printAfter.empty() || editsPipeline(o);
  refuseIf(!inspects && !writesFiles(o) && o.emit.empty() && !executes(o) && !o.tune,
           "nothing to do: give -o FILE, --emit STAGE, --run or --verify");
  refuseIf(!o.save.empty() && !o.run, "--save needs --run");
  refuseIf((!o.on.empty() || (!o.inputs.empty() && o.fullReport.empty())) && !executes(o) && !o.tune,
           "--on and --input need --run, --verify or --bench");
  refuseIf(!o.fullReport.empty() && (o.tune || o.list || !o.emit.empty()),
           "--report= does not go with --tune, --list or --emit");
  refuseIf((o.bench || o.tune) && !o.on.empty() && o.on != "device", "--bench and --tune run on the device");
  refuseIf(!o.space.empty() && !o.tune, "--space needs --tune");
  refuseIf(o.tune && (executes(o) || !o.emit.empty()), "--tune writes a variants file, and does nothing else");
  for (const std::string& path : o.outputs)
    refuseIf(o.tune && !path.ends_with(".yaml") && !path.ends_with(".yml"), "the output of --tune is a .yaml file");
  refuseIf(!o.config.empty() && (executes(o) || printsIr(o) || o.emit == "ast"),
           "running and printing IR take one source file, and not --config");
  refuseIf(o.emit == "value" && (o.closure.empty() || !o.config.empty()), "--emit value prints the entry of --closure");
  refuseIf((o.writeDepfile || !o.depfile.empty()) && o.outputs.empty(), "-MD and -MF need -o");
  refuseIf(!o.emit.empty() && !o.header.empty(), "--emit writes no header");
}

Binding splitBinding(const std::string& flag, const std::string& text) {
  size_t at = text.find('=');
  refuseIf(at == 0 || at == std::string::npos || at + 1 == text.size(),
           fmt::format("{} takes NAME=VALUE, not '{}'", flag, text));
  return {text.substr(0, at), text.substr(at + 1)};
}

Request requestOf(const Options& o) {
  Request request{.path = o.input, .entry = o.entry, .name = o.name, .importPaths = o.importPaths};
  if (!o.name.empty()) refuse(checkFunctionName(o.name));
  for (const std::string& text : o.bindings) tlc::bind(request.bindings, splitBinding("-D", text));
  for (const std::string& name : o.targets) refuse(addTarget(request.targets, name));
  for (const std::string& text : o.choices) {
    auto [name, value] = splitBinding("--choose", text);
    refuse(checkChoice(name));
    refuseIf(!parseInteger(value), fmt::format("the choice '{}' takes an integer", name));
    request.choices[name] = *parseInteger(value);
  }
  return request;
}

Target defaultTarget(const Options& options) {
  std::optional<Platform> wanted = options.tune ? std::nullopt : platformOfOutputs(options);
  for (Platform platform : {Platform::Cuda, Platform::Hip}) {
    if (wanted && *wanted != platform) continue;
    if (auto target = options.tune ? detectGpuApart(platform) : detectGpu(platform)) return *target;
  }
  return *findTarget(wanted == Platform::Cpu ? "cpu" : wanted == Platform::Hip ? "gfx942" : "sm_90");
}

std::vector<Request> requestsOf(Session& session) {
  const Options& options = session.options;
  std::vector<Request> requests{requestOf(options)};
  if (!options.config.empty()) requests = readVariants(session.sources.load(options.config), requests.front());
  std::optional<Target> fallback;
  for (Request& request : requests) {
    if (request.targets.empty() && !fallback) fallback = defaultTarget(options);
    if (request.targets.empty()) request.targets = {*fallback};
    if (request.targets.front().platform != requests.front().targets.front().platform)
      fail(request.loc, "variants", "this variant is for another platform than the first; give 'targets' for all");
  }
  return requests;
}

void configurePipeline(Session& session, const std::vector<Request>& requests) {
  const Options& o = session.options;
  PipelineOptions& pipeline = session.pipeline;
  if (!o.pipelineFile.empty()) readPipeline(session.sources.load(o.pipelineFile), pipeline);
  if (!o.passes.empty()) pipeline.passes = o.passes;
  pipeline.disabled.insert(pipeline.disabled.end(), o.disabledPasses.begin(), o.disabledPasses.end());
  pipeline.stopAfter = o.stopAfter;
  pipeline.allowTf32 = !o.noTf32;

  std::vector<std::string> named = o.printAfter, known;
  std::erase(named, "all");
  if (pipeline.passes != std::vector<std::string>{"none"})
    named.insert(named.end(), pipeline.passes.begin(), pipeline.passes.end());
  named.insert(named.end(), pipeline.disabled.begin(), pipeline.disabled.end());
  if (!o.stopAfter.empty()) named.push_back(o.stopAfter);
  if (named.empty()) return;
  for (const Request& request : requests)
    for (const Target& target : request.targets)
      for (const PassInfo& pass : passesFor(target)) known.emplace_back(pass.name);
  for (const std::string& name : named) {
    refuseIf(std::ranges::count(known, name) == 0,
             fmt::format("--list-passes shows no pass '{}' for this target{}", name, suggest(name, known)));
  }
}

std::string listTables(const Options& options) {
  std::string text;
  if (options.listTargets) {
    for (const Target& target : allTargets())
      text += fmt::format("{:8} {:2} lanes, {} KiB of shared memory\n", target.name, target.lanes,
                          target.sharedBytes / 1024);
  }
  if (options.listPasses) {
    std::vector<Target> targets = requestOf(options).targets;
    for (const PassInfo& pass : passesFor(targets.empty() ? defaultTarget(options) : targets.front()))
      text += fmt::format("{:24} {}\n", pass.name, pass.summary);
  }
  if (options.listChoices) {
    for (const ChoiceInfo& choice : allChoices()) {
      text += fmt::format("{:24} {} Tuned over:", choice.name, choice.help);
      for (int64_t value : choice.candidates) text += fmt::format(" {}", value);
      text += '\n';
    }
  }
  return text;
}

std::string listEntriesOf(Session& session, const Request& request) {
  std::string text;
  ElaborateOptions options{request.path, request.entry, request.bindings, request.importPaths,
                           session.configured(request.targets.front())};
  for (const EntryInfo& entry : listEntries(options, session.sources)) {
    text += fmt::format("{}  ({})\n", entry.name, toString(entry.loc));
    for (const EntryInfo::Parameter& p : entry.parameters)
      text += fmt::format("  {}{}\n", p.name,
                          p.runTime         ? ": run time"
                          : p.value.empty() ? ": unbound"
                                            : " = " + p.value);
  }
  return text;
}

std::string closureValueOf(Session& session, const Request& request) {
  Target target = session.configured(request.targets.front());
  return closureValue(
             {request.path, request.entry, request.bindings, request.importPaths, target, session.options.closure},
             session.sources) +
         "\n";
}

/// Runs an action on one compilation, whose sources must outlive its errors.
void compileOne(Session& session, const Request& request, const Target& target,
                FunctionRef<void(Compilation&)> action) {
  Compilation compilation(session, request, target);
  std::string failure = session.attempt([&] { action(compilation); });
  session.log.print(compilation.takeMessages() + failure);
}

void printIr(Session& session, const Request& request) {
  refuseIf(request.targets.size() > 1, "IR is printed for one target");
  const Options& options = session.options;
  std::string text;
  compileOne(session, request, request.targets.front(), [&](Compilation& compilation) {
    text = printProgram(options.emit == "tile-ir" && !editsPipeline(options) ? compilation.source()
                                                                             : compilation.lowered());
  });
  if (session.status() == kSuccess) writeStage(session, text);
}

void act(Session& session) {
  const Options& options = session.options;
  if (options.clearCache) session.cache.clear();
  if (options.listTargets || options.listPasses || options.listChoices) return printOutput(listTables(options));
  if (options.clearCache && options.input.empty() && options.config.empty()) return;
  checkCombination(options);
  if (options.emit == "ast") return writeStage(session, dumpSyntaxTree(session.sources.load(options.input)));
  if (!options.tune) platformOfOutputs(options);  // A wrong suffix is refused before any work.

  std::vector<Request> requests = requestsOf(session);
  const Request& first = requests.front();
  configurePipeline(session, requests);
  if (options.list) return printOutput(listEntriesOf(session, first));
  if (options.emit == "value") return writeStage(session, closureValueOf(session, first));
  if (options.tune) return tune(session, requests);
  if (executes(options)) {
    refuseIf(first.targets.size() > 1 && (options.run || options.bench), "--run and --bench take one target");
    for (const Target& target : first.targets)
      compileOne(session, first, target, [&](Compilation& compilation) { execute(session, compilation); });
    if (session.status() != kSuccess || (!writesFiles(options) && options.emit.empty())) return;
  }
  if (printsIr(options))
    printIr(session, first);
  else
    writeOutputs(session, requests);
}

}  // namespace

int runCommandLine(const std::vector<std::string>& arguments) {
  std::optional<Options> options;
  try {
    options = parseCommandLine(arguments);
  } catch (const UsageError& error) {
    std::fprintf(stderr, "tlc: error: %s (see --help)\n", error.what());
    return kWrongUsage;
  }
  if (!options) return kSuccess;
  Session session(*options);
  session.log.print(session.attempt([&] { act(session); }));
  session.cache.trim();
  return session.status();
}

}  // namespace tlc
