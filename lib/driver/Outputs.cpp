#include "Outputs.h"

#include <algorithm>
#include <array>

#include "Build.h"
#include "tlc/support/Files.h"

namespace tlc {
namespace {

namespace fs = std::filesystem;

enum class Form : uint8_t {
  // clang-format off
  SingleSource, DeviceSource, Ptx, Listing, Binary, Fatbin, CSource, Object, Archive, Shared, Header, Manifest
  // clang-format on
};

/// How much of a library fits in a file.
enum class Holds : uint8_t { Image, Variant, Library };

struct Format {
  /// A suffix, with its dot, or a stage of `--emit`.
  std::string_view name;
  Form form;
  Depth depth;
  Holds holds = Holds::Library;
  std::optional<Platform> platform = std::nullopt;

  bool isLoaded() const { return form == Form::Binary || form == Form::Fatbin; }
  bool hasHeader() const { return name[0] == '.' && (isLoaded() || (holds == Holds::Library && form < Form::Header)); }
};

constexpr std::array kFormats{
    Format{".cu", Form::SingleSource, Depth::Source, Holds::Library, Platform::Cuda},
    Format{".hip", Form::SingleSource, Depth::Source, Holds::Library, Platform::Hip},
    Format{".ptx", Form::Ptx, Depth::Assembled, Holds::Image, Platform::Cuda},
    Format{".cubin", Form::Binary, Depth::Assembled, Holds::Image, Platform::Cuda},
    Format{".fatbin", Form::Fatbin, Depth::Assembled, Holds::Variant, Platform::Cuda},
    Format{".hsaco", Form::Binary, Depth::Assembled, Holds::Variant, Platform::Hip},
    Format{".ll", Form::DeviceSource, Depth::Source, Holds::Image, Platform::Cpu},
    Format{".c", Form::CSource, Depth::Assembled},
    Format{".o", Form::Object, Depth::Assembled},
    Format{".a", Form::Archive, Depth::Assembled},
    Format{".so", Form::Shared, Depth::Assembled},
    Format{".h", Form::Header, Depth::Interface},
    Format{".json", Form::Manifest, Depth::Plan},
    Format{"cu", Form::DeviceSource, Depth::Source, Holds::Library, Platform::Cuda},
    Format{"hip", Form::DeviceSource, Depth::Source, Holds::Library, Platform::Hip},
    Format{"ll", Form::DeviceSource, Depth::Source, Holds::Image, Platform::Cpu},
    Format{"ptx", Form::Ptx, Depth::Assembled, Holds::Image, Platform::Cuda},
    Format{"sass", Form::Listing, Depth::Assembled, Holds::Image},
    Format{"header", Form::Header, Depth::Interface},
    Format{"json", Form::Manifest, Depth::Plan},
};

struct Output {
  std::string path;  // Empty for standard output.
  const Format* format;
};

std::vector<Output> outputsOf(const Options& options) {
  auto find = [](const std::string& name) { return std::ranges::find(kFormats, name, &Format::name); };
  std::vector<Output> outputs;
  if (!options.emit.empty()) {
    if (find(options.emit) != kFormats.end()) outputs.push_back({"", &*find(options.emit)});
    return outputs;
  }
  for (const std::string& path : options.outputs) {
    auto format = find(fs::path(path).extension());
    if (format == kFormats.end()) {
      std::string known;
      for (const Format& each : kFormats)
        if (each.name[0] == '.') known += fmt::format(" {}", each.name);
      throw UsageError(fmt::format("the output '{}' has none of the suffixes{}; --emit takes any name", path, known));
    }
    outputs.push_back({path, &*format});
  }
  if (!options.header.empty()) outputs.push_back({options.header, &*find(".h")});
  return outputs;
}

void checkFits(const Format& format, std::span<const Request> requests) {
  const Target& target = requests.front().targets.front();
  bool needsGpu = format.form == Form::Listing || format.form == Form::CSource;
  if ((format.platform && *format.platform != target.platform) || (needsGpu && target.platform == Platform::Cpu))
    throw UsageError(fmt::format("the target {} has no '{}' output", target.name, format.name));
  if (format.holds != Holds::Library && requests.size() > 1)
    throw UsageError(fmt::format("a '{}' output holds one variant; a .c, .o, .a or .so holds many", format.name));
  if (format.holds == Holds::Image && requests.front().targets.size() > 1)
    throw UsageError(
        fmt::format("a '{}' output holds one target; a .fatbin, .c, .o, .a or .so holds several", format.name));
}

std::string render(const Library& library, const Output& output, int jobs) {
  const std::vector<Image>& images = library.functions.front().variants.front().images;
  std::vector<BundlePart> parts;
  parts.reserve(images.size());
  for (const Image& image : images) parts.push_back({&image.target, &image.assembly});
  const Assembly& first = images.front().assembly;
  auto build = [&](HostOutput kind) {
    return buildHostCode(library, {.output = kind, .fileName = fs::path(output.path).filename(), .jobs = jobs});
  };
  switch (output.format->form) {
    case Form::SingleSource: return printSingleSource(library);
    case Form::Ptx: return first.ptx;
    case Form::Listing:
      return (library.platform == Platform::Cuda ? disassembleCubin : disassembleCodeObject)(first.image);
    case Form::Binary: return images.size() == 1 ? first.image : makeOffloadBundle(parts);
    case Form::Fatbin: return makeFatbin(parts);
    case Form::CSource: return printEmbeddingSource(library);
    case Form::Object: return build(HostOutput::Object);
    case Form::Archive: return build(HostOutput::Archive);
    case Form::Shared: return build(HostOutput::Shared);
    case Form::Header: return printHeader(library);
    case Form::Manifest: return printManifest(library, compilerVersion());
    case Form::DeviceSource: break;
  }
  std::string text;
  for (const Function& function : library.functions)
    for (const Variant& variant : function.variants)
      for (const Image& image : variant.images) text += image.source;
  return text;
}

struct ReportFormat {
  std::string_view name, suffix;
  std::string (*print)(std::span<const report::Report>);
};

constexpr std::array kReportFormats{ReportFormat{"text", ".txt", report::printText},
                                    ReportFormat{"json", ".json", report::printJson},
                                    ReportFormat{"html", ".html", report::printPage}};

/// Null if no report is asked for.
const ReportFormat* reportFormatOf(const Options& options, Platform platform) {
  const std::string& where = options.fullReport;
  if (where.empty()) return nullptr;
  if (platform == Platform::Cpu) throw UsageError("--report= describes GPU kernels; for the CPU see --emit ll");
  for (const ReportFormat& format : kReportFormats)
    if (where == format.name || where.ends_with(format.suffix)) return &format;
  throw UsageError(fmt::format("--report= takes text, json, html, or a .txt, .json or .html file, not '{}'", where));
}

std::string escapeForMake(const std::string& path) {
  std::string text;
  for (char c : path) {
    if (c == '\n') fail({}, "file", "a depfile cannot name a file with a line break in its name");
    if (c == ' ' || c == '\t' || c == '#' || c == ':') text += '\\';
    text += c == '$' ? "$$" : std::string(1, c);
  }
  return text;
}

/// Files that are written together, once all are known to be allowed.
class Batch {
 public:
  explicit Batch(Session& session) : session_(session) {}

  bool has(const std::string& path) const { return files_.contains(fs::path(path).lexically_normal()); }
  void add(const std::string& path, std::string bytes) { files_[fs::path(path).lexically_normal()] = std::move(bytes); }

  void write() {
    const Options& options = session_.options;
    std::set<std::string> inputs = session_.dependencies();
    if (options.writeDepfile || !options.depfile.empty()) addDepfile(inputs);
    std::error_code ignored;
    for (const auto& [path, bytes] : files_) {
      for (const std::string& input : inputs)
        if (fs::equivalent(path, input, ignored))
          fail({}, "file", fmt::format("the output '{}' is an input", path.string()));
      if (!fs::is_directory(fs::absolute(path).parent_path(), ignored) || fs::is_directory(path, ignored))
        fail({}, "file", fmt::format("cannot write '{}': it is a folder, or its folder is missing", path.string()));
    }
    // Build systems go by the first output's time, so a run that is killed must not leave it newer than the rest.
    auto first = files_.extract(options.outputs.empty() ? "" : fs::path(options.outputs.front()).lexically_normal());
    for (const auto& [path, bytes] : files_) write(path, bytes);
    if (first) write(first.key(), first.mapped());
  }

 private:
  void write(const fs::path& path, const std::string& bytes) {
    writeFile(path, bytes);
    session_.log.detail(fmt::format("wrote {} ({} bytes)", path.string(), bytes.size()));
  }

  /// Each input is also a target, so that Make goes on when one is deleted.
  void addDepfile(const std::set<std::string>& inputs) {
    const Options& options = session_.options;
    std::string text = escapeForMake(options.outputs.front()) + ":", rules;
    for (const std::string& input : inputs) {
      text += " \\\n  " + escapeForMake(input);
      rules += escapeForMake(input) + ":\n";
    }
    add(options.depfile.empty() ? fs::path(options.outputs.front()).replace_extension(".d").string() : options.depfile,
        text + "\n" + rules);
  }

  Session& session_;
  std::map<fs::path, std::string> files_;
};

std::string headerBeside(const Options& options, const Output& output) {
  return options.header.empty() ? fs::path(output.path).replace_extension(".h").string() : options.header;
}

void checkHeaderMayBeReplaced(const Options& options, const Output& output) {
  std::string path = headerBeside(options, output);
  std::error_code ignored;
  if (!options.header.empty() || std::ranges::count(options.outputs, path) > 0 || !fs::exists(path, ignored)) return;
  if (!isGenerated(readFile(path))) {
    fail({}, "file",
         fmt::format("the header '{}' was not generated by tlc, and is left alone; name another with --header", path));
  }
}

}  // namespace

std::optional<Platform> platformOfOutputs(const Options& options) {
  for (const Output& output : outputsOf(options))
    if (output.format->platform) return output.format->platform;
  return std::nullopt;
}

void writeStage(Session& session, const std::string& text) {
  if (session.options.outputs.empty() || session.options.outputs.front() == "-") return printOutput(text);
  Batch batch(session);
  for (const std::string& path : session.options.outputs) batch.add(path, text);
  batch.write();
}

void writeOutputs(Session& session, std::span<const Request> requests) {
  const Options& options = session.options;
  std::vector<Output> outputs = outputsOf(options);
  BuildOptions build{.depth = options.report ? Depth::Assembled : outputs.empty() ? Depth::Plan : Depth::Interface};
  std::vector<report::Report> reports;
  const ReportFormat* reportFormat = reportFormatOf(options, requests.front().targets.front().platform);
  if (reportFormat) build = {.depth = Depth::Assembled, .reports = &reports};
  std::set<std::string> loaders;
  for (const Output& output : outputs) {
    const Format& format = *output.format;
    checkFits(format, requests);
    if (format.hasHeader()) checkHeaderMayBeReplaced(options, output);
    if (format.isLoaded() && !loaders.insert(headerBeside(options, output)).second)
      throw UsageError(fmt::format("two images cannot share the header '{}'", headerBeside(options, output)));
    build.depth = std::max(build.depth, format.depth);
    build.keepSource |= format.depth == Depth::Source;
  }
  std::optional<Library> library = buildLibrary(session, requests, build);
  if (!library || (outputs.empty() && !reportFormat)) return;
  if (!options.emit.empty()) return writeStage(session, render(*library, outputs.front(), options.jobs));

  // The header that holds a launcher serves the other outputs too, so it goes in first and stays.
  std::ranges::stable_partition(outputs, [](const Output& output) { return output.format->isLoaded(); });
  Batch batch(session);
  for (const Output& output : outputs) {
    std::string bytes = render(*library, output, options.jobs), header = headerBeside(options, output);
    if (output.format->hasHeader() && !batch.has(header))
      batch.add(header, output.format->isLoaded() ? printLoaderHeader(*library, bytes) : printHeader(*library));
    if (!batch.has(output.path)) batch.add(output.path, std::move(bytes));
  }
  if (reportFormat && options.fullReport == reportFormat->name) {
    printOutput(reportFormat->print(reports));
  } else if (reportFormat) {
    if (batch.has(options.fullReport)) throw UsageError("the report and an output have the same name");
    batch.add(options.fullReport, reportFormat->print(reports));
  }
  batch.write();
}

}  // namespace tlc
