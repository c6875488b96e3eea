#include "Options.h"

#include <CLI/CLI.hpp>
#include <cstdio>

#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

/// Adds options to one group of the help.
struct Group {
  CLI::App& app;
  std::string title;

  template <class T>
  CLI::Option* value(const std::string& names, T& into, const std::string& placeholder, const std::string& help) const {
    return app.add_option(names, into, help)->group(title)->option_text(placeholder)->allow_extra_args(false);
  }
  CLI::Option* flag(const std::string& names, bool& into, const std::string& help) const {
    return app.add_flag(names, into, help)->group(title)->option_text(" ");
  }
};

void addInputs(CLI::App& app, Options& o) {
  Group g{app, "Input"};
  auto* file = app.add_option("file", o.input, "TileLang source (.tl, .py) or printed IR (.tlir)")->option_text(" ");
  auto* config = g.value("--config", o.config, "FILE.yaml", "Build the kernels and variants that a file lists");
  config->excludes(file);
  g.value("-e,--entry", o.entry, "NAME", "The kernel, where the file has several")->excludes(config);
  g.value("--closure", o.closure, "FILE.json", "A kernel inside a function, with its free variables")
      ->excludes(config)
      ->excludes("-e");
  g.value("-D", o.bindings, "NAME=VALUE", "Bind a compile-time parameter, T.const or global")->excludes(config);
  g.value("-I", o.importPaths, "DIR", "Look for imports here too");
  g.value("-t,--target", o.targets, "T[,T...]", "Default: this machine's GPU, else sm_90")->delimiter(',');
  g.flag("--list", o.list, "Show the entries and their parameters")->excludes(config);
  g.flag("--list-targets", o.listTargets, "Show the targets");

  g.title = "Output";
  g.value("-o,--output", o.outputs, "FILE",
          ".cu .hip .ptx .cubin .fatbin .hsaco .ll .c .o .a .so .h .json; repeatable");
  g.value("--header", o.header, "FILE", "Where the header goes; default: beside each output");
  g.value("--emit", o.emit, "STAGE", "Print ast, tile-ir, thread-ir, cu, hip, ll, ptx, sass, header, json or value")
      ->check(
          CLI::IsMember({"ast", "tile-ir", "thread-ir", "cu", "hip", "ll", "ptx", "sass", "header", "json", "value"}));
  g.value("--name", o.name, "NAME", "The C function's name")->excludes(config);
  g.flag("--MD", o.writeDepfile, "(or -MD) Write Make dependencies beside the first output");
  g.value("--MF", o.depfile, "FILE", "(or -MF) Write them here");
  g.flag("-g", o.assembler.lineInfo, "Map machine code to source lines");
}

void addCompilation(CLI::App& app, Options& o) {
  Group g{app, "Compilation"};
  g.flag("--no-tf32", o.noTf32, "Keep float32 products in full precision");
  g.value("--choose", o.choices, "NAME=VALUE", "Make one of the cost model's choices");
  g.flag("--list-choices", o.listChoices, "Show those choices");
  g.value("--sm-count", o.processors, "N", "The multiprocessors to plan for")->check(CLI::Range(1, 1 << 16));
  g.value("--cpu", o.cpu, "NAME", "The processor for -t cpu; default: native to run, a portable level for files");
  g.value("--assembler", o.assembler.tool, "TOOL", "nvrtc, nvcc, or the path of either or of AMD's clang");
  g.value("-X,--assembler-flag", o.assembler.flags, "FLAG", "Pass a flag to it, as in -X--maxrregcount=128");
  g.value("-j,--jobs", o.jobs, "N", "Threads; default: one for each core")->check(CLI::Range(1, 4096));
  g.value("--cache-dir", o.cacheFolder, "DIR", "Default: $TLC_CACHE_DIR, else ~/.cache/tlc");
  g.value("--cache-size", o.cacheMegabytes, "MB", "The cache's bound; default 1024")->check(CLI::Range(1, 1 << 30));
  g.flag("--no-cache", o.noCache, "Neither read nor write the cache");
  g.flag("--clear-cache", o.clearCache, "Empty the cache");

  g.title = "Passes";
  g.flag("--list-passes", o.listPasses, "Show the target's passes");
  g.value("--passes", o.passes, "P[,P...]", "Run these, or 'none', in place of the target's")->delimiter(',');
  g.value("--disable-pass", o.disabledPasses, "P[,P...]", "Leave these out")->delimiter(',');
  g.value("--stop-after", o.stopAfter, "P", "Stop after this one");
  g.value("--print-after", o.printAfter, "P[,P...]", "Print the IR after these, or after 'all'")->delimiter(',');
  g.flag("--time-passes", o.timePasses, "Show the time that each stage takes");
  g.value("--pipeline", o.pipelineFile, "FILE.yaml", "Read passes and choices from a file");
}

void addActions(CLI::App& app, Options& o) {
  Group g{app, "Running"};
  g.flag("--run", o.run, "Run the program");
  g.flag("--verify", o.verify, "Check the program, and the code made from it, on the CPU");
  g.flag("--verify-each", o.verifyEach, "The same after every pass, naming the first that is wrong");
  g.flag("--bench", o.bench, "Time it on the device");
  g.flag("--tune", o.tune, "Search bindings on the device, and write the winners as a variants file");
  g.value("--space", o.space, "NAME=A,B,...", "Values of a binding or a choice for --tune to try");
  g.value("--on", o.on, "WHERE", "reference, simulator or device")
      ->check(CLI::IsMember({"reference", "simulator", "device"}));
  g.value("--input", o.inputs, "INPUT", "FILE.safetensors, NAME=FILE.npy or NAME=VALUE");
  g.value("--save", o.save, "FILE.safetensors", "Where --run puts every tensor that is written");
  g.value("--seed", o.seed, "N", "For inputs that are not given, and the simulator's schedule");
  g.value("--timeout", o.timeoutSeconds, "SECONDS", "The longest wait for a GPU; default 20")
      ->check(CLI::PositiveNumber);

  g.title = "Messages";
  g.flag("-v,--verbose", o.verbose, "Say what is being done, and --report");
  g.flag("--report", o.report, "Show each kernel's threads, shared memory, registers and spills");
  g.value("--full-report", o.fullReport, "WHERE",
          "(or --report=WHERE) All that the compiler did: text, json, html, or a .txt, .json or .html file");
  g.value("--diagnostics", o.diagnostics, "FORM", "text, or json: one object a line")
      ->check(CLI::IsMember({"text", "json"}));
  g.flag("--remarks", o.remarks, "Say why fast paths were missed, and what would enable them");
  g.flag("--Werror", o.warningsAreErrors, "(or -Werror) Fail on a warning, such as a spill");
}

/// The parser has no long options with one dash, nor flags that may take a value, and takes its words last first.
std::vector<std::string> respell(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (const std::string& word : arguments) {
    if (word.starts_with("-MF") && word.size() > 3)
      words.push_back("--MF=" + word.substr(3));
    else if (word.starts_with("--report="))
      words.push_back("--full-" + word.substr(2));
    else
      words.push_back(word == "-MD" || word == "-MF" || word == "-Werror" ? "-" + word : word);
  }
  return {words.rbegin(), words.rend()};
}

std::string describeExtra(const CLI::App& app, const std::string& word) {
  if (!word.starts_with('-')) return fmt::format("'{}' is a second input; --config builds many files at once", word);
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options())
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  return fmt::format("there is no option '{}'{}", word, suggest(word.substr(0, word.find('=')), names));
}

}  // namespace

std::string_view compilerVersion() { return TLC_VERSION; }

std::optional<Options> parseCommandLine(const std::vector<std::string>& arguments) {
  CLI::App app("An ahead-of-time compiler for the TileLang tile language.", "tlc");
  app.set_version_flag("--version", "tlc " TLC_VERSION);
  app.footer(
      "Examples:\n"
      "  tlc kernel.tl -o kernel.cubin     # also writes kernel.h\n"
      "  tlc gemm.py -e matmul -D M=4096 -D N=dynamic -t sm_80,sm_90 -o libgemm.a\n"
      "  tlc kernel.tl --verify            # needs no GPU\n"
      "  tlc kernel.tl --report=kernel.html\n"
      "  tlc --config kernels.yaml -j 8 -o libkernels.so");
  Options options;
  addInputs(app, options);
  addCompilation(app, options);
  addActions(app, options);
  try {
    app.parse(respell(arguments));
  } catch (const CLI::Success& done) {
    app.exit(done);
    std::cout.flush();
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    throw UsageError(describeExtra(app, app.remaining().front()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return options;
}

}  // namespace tlc
