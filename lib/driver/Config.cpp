#include "Config.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "Condition.h"
#include "tlc/host/Signature.h"

namespace tlc {
namespace {

/// What may be wrong with a line of YAML that looks right.
std::string unseenCause(SourceLoc loc) {
  std::string_view line = loc.file->line(loc.line);
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
    return "; this line is indented with a tab, and YAML allows only spaces";
  // A key with no plain space after it runs on into the next line.
  for (int number : {loc.line, loc.line - 1})
    if (loc.file->line(number).find("\xC2\xA0") != std::string_view::npos)
      return fmt::format("; line {} has a no-break space (U+00A0), where YAML needs a plain one", number);
  return "";
}

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr size_t kMostVariants = 100'000;
constexpr size_t kMostBytes = size_t{8} << 20;

/// Reads nodes, and locates what is wrong with them.
class Document {
 public:
  Document(const SourceFile& file, std::string kind) : file_(file), kind_(std::move(kind)) {
    if (file.text.size() > kMostBytes)
      fail({&file, 1, 1}, "limit", fmt::format("the file is larger than the limit of {} MiB", kMostBytes >> 20));
    try {
      root = YAML::Load(file.text);
    } catch (const YAML::DeepRecursion& error) {
      fail(at(error.mark), "limit", fmt::format("the file nests deeper than the limit of {} levels", error.depth()));
    } catch (const YAML::Exception& error) {
      SourceLoc loc = at(error.mark);
      fail(loc, kind_, error.msg + unseenCause(loc));
    }
  }

  YAML::Node root;

  SourceLoc at(const YAML::Mark& mark) const {
    return {&file_, std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
  }
  [[noreturn]] void refuse(const YAML::Node& node, const std::string& message) const {
    fail(at(node.Mark()), kind_, message);
  }
  void check(const YAML::Node& node, const std::string& problem) const {
    if (!problem.empty()) refuse(node, problem);
  }

  std::string text(const YAML::Node& node) const {
    if (!node.IsScalar()) refuse(node, "expected a single value");
    return node.Scalar();
  }

  /// An absent node has no items, and any other that is no list has itself.
  static std::vector<YAML::Node> items(const YAML::Node& node) {
    std::vector<YAML::Node> result;
    if (node && !node.IsSequence()) result.push_back(node);
    if (node && node.IsSequence())
      for (const auto& item : node) result.emplace_back(item);
    return result;
  }

  /// With no `known` keys, any will do.
  void checkMap(const YAML::Node& node, const std::vector<std::string>& known = {}) const {
    if (!node.IsMap()) refuse(node, "expected keys with values, as in 'name: value'");
    std::set<std::string> seen;
    for (const auto& pair : node) {
      std::string key = text(pair.first);
      if (!seen.insert(key).second) refuse(pair.first, fmt::format("'{}' is given twice", key));
      if (!known.empty() && std::ranges::count(known, key) == 0)
        refuse(pair.first, fmt::format("unknown key '{}'{}", key, suggest(key, known)));
    }
  }

  YAML::Node required(const YAML::Node& map, const std::string& key) const {
    if (!map[key] || map[key].IsNull()) refuse(map, fmt::format("'{}' is missing", key));
    return map[key];
  }

  int64_t choiceValue(const YAML::Node& node) const {
    auto value = parseInteger(python(node));
    if (!value) refuse(node, "a choice takes an integer");
    return *value;
  }

  /// The value as -D would spell it. A list is a tuple.
  std::string python(const YAML::Node& node, int depth = 0) const {
    if (node.IsNull()) return "None";
    if (node.IsSequence() && depth < 4 && node.size() <= 16) {
      std::string tuple;
      for (const auto& item : node) tuple += python(item, depth + 1) + ",";
      return "(" + tuple + ")";
    }
    std::string value = text(node);
    return value == "true" ? "True" : value == "false" ? "False" : value;
  }

 private:
  const SourceFile& file_;
  std::string kind_;
};

class VariantsReader {
 public:
  explicit VariantsReader(const SourceFile& file)
      : yaml_(file, "variants"), folder_(fs::path(file.path).parent_path()) {}

  std::vector<Request> read(Request base) {
    const YAML::Node& root = yaml_.root;
    if (root.IsMap() && yaml_.text(yaml_.required(root, "format")) != std::to_string(kFormat))
      yaml_.refuse(root["format"], fmt::format("this tlc reads format {}", kFormat));
    yaml_.checkMap(root, {"format", "targets", "import_paths", "kernels"});
    if (base.targets.empty()) readTargets(root, base);
    platformOf_ = base.targets;
    for (const YAML::Node& path : Document::items(root["import_paths"])) base.importPaths.push_back(resolve(path));
    for (const YAML::Node& kernel : Document::items(yaml_.required(root, "kernels"))) readKernel(kernel, base);
    if (requests_.empty()) yaml_.refuse(root["kernels"], "there is no kernel to build");
    return std::move(requests_);
  }

 private:
  std::string resolve(const YAML::Node& path) const { return folder_ / yaml_.text(path); }

  void readTargets(const YAML::Node& map, Request& request) {
    if (map["targets"]) request.targets.clear();
    for (const YAML::Node& name : Document::items(map["targets"])) {
      yaml_.check(name, addTarget(platformOf_, yaml_.text(name)));
      addTarget(request.targets, name.Scalar());
    }
  }

  void readKernel(const YAML::Node& kernel, Request base) {
    yaml_.checkMap(kernel,
                   {"name", "file", "entry", "targets", "bindings", "choices", "select", "at", "when", "variants"});
    base.path = resolve(yaml_.required(kernel, "file"));
    if (std::error_code ignored; !fs::is_regular_file(base.path, ignored))
      yaml_.refuse(kernel["file"], fmt::format("there is no file '{}'", base.path));
    if (kernel["entry"]) base.entry = yaml_.text(kernel["entry"]);
    for (const YAML::Node& name : Document::items(kernel["select"])) base.selectors.push_back(yaml_.text(name));
    readTargets(kernel, base);
    if (!kernel["variants"]) return readVariant(kernel, kernel, base);
    if (kernel["when"]) yaml_.refuse(kernel["when"], "'when' belongs in each of the variants");
    for (const YAML::Node& variant : Document::items(kernel["variants"])) {
      yaml_.checkMap(variant, {"when", "targets", "bindings", "choices", "at"});
      readVariant(kernel, variant, base);
    }
  }

  /// The kernel's map of that key, overlaid by the variant's.
  std::vector<std::pair<YAML::Node, YAML::Node>> overlay(const YAML::Node& kernel, const YAML::Node& variant,
                                                         const char* key) const {
    std::vector<std::pair<YAML::Node, YAML::Node>> pairs;
    for (bool own : {false, true}) {
      const YAML::Node map = (own ? variant : kernel)[key];
      if (!map) continue;
      yaml_.checkMap(map);
      for (const auto& pair : map) {
        bool replaced = !own && variant[key] && variant[key].IsMap() && variant[key][pair.first.Scalar()];
        if (!replaced) pairs.emplace_back(pair.first, pair.second);
      }
    }
    return pairs;
  }

  void checkRoom(const YAML::Node& node, size_t variants) const {
    if (requests_.size() + variants > kMostVariants)
      yaml_.refuse(node, fmt::format("the file passes the limit of {} variants", kMostVariants));
  }

  template <class Set>
  void multiply(std::vector<Request>& requests, const YAML::Node& values, const Set& set) const {
    std::vector<YAML::Node> items = Document::items(values);
    if (items.empty()) yaml_.refuse(values, "the list is empty");
    checkRoom(values, requests.size() * items.size());
    std::vector<Request> product;
    for (const Request& request : requests)
      for (const YAML::Node& item : items) set(product.emplace_back(request), item);
    requests = std::move(product);
  }

  void readVariant(const YAML::Node& kernel, const YAML::Node& variant, Request base) {
    base.loc = base.conditionLoc = yaml_.at(variant.Mark());
    readTargets(variant, base);
    if (variant["when"]) {
      base.when = yaml_.text(variant["when"]);
      base.conditionLoc = yaml_.at(variant["when"].Mark());
    }
    for (const auto& [name, value] : overlay(kernel, variant, "at"))
      base.timedAt.emplace_back(name.Scalar(), yaml_.text(value));
    checkRoom(variant, 1);
    std::vector<Request> requests{base};
    for (const auto& pair : overlay(kernel, variant, "bindings")) {
      multiply(requests, pair.second, [&](Request& request, const YAML::Node& value) {
        request.bindings.emplace_back(pair.first.Scalar(), yaml_.python(value));
      });
    }
    for (const auto& pair : overlay(kernel, variant, "choices")) {
      yaml_.check(pair.first, checkChoice(pair.first.Scalar()));
      multiply(requests, pair.second, [&](Request& request, const YAML::Node& value) {
        request.choices[pair.first.Scalar()] = yaml_.choiceValue(value);
      });
    }
    for (Request& request : requests) {
      if (kernel["name"]) request.name = expandName(kernel["name"], request);
      if (!request.when.empty())
        request.condition = parseCondition(request.when, request.bindings, request.conditionLoc);
      for (const YAML::Node& name : Document::items(kernel["select"])) select(name, request);
      requests_.push_back(std::move(request));
    }
  }

  std::string expandName(const YAML::Node& node, const Request& request) const {
    std::string name = yaml_.text(node);
    for (const auto& [key, value] : request.bindings) {
      std::string field = "{" + key + "}",
                  word = toIdentifier("_" + value.substr(value.starts_with("T.") ? 2 : 0)).substr(1);
      for (size_t at = name.find(field); at != std::string::npos; at = name.find(field))
        name.replace(at, field.size(), word);
    }
    if (name.find('{') != std::string::npos)
      yaml_.refuse(node, fmt::format("'{}' names something that is not bound", name));
    yaml_.check(node, checkFunctionName(name));
    return name;
  }

  void select(const YAML::Node& name, Request& request) const {
    auto binding = std::ranges::find(request.bindings, name.Scalar(), &Binding::first);
    if (binding != request.bindings.end() && binding->second == "dynamic") return;
    auto value = binding == request.bindings.end() ? std::nullopt : parseInteger(binding->second);
    if (!value) {
      yaml_.refuse(name,
                   fmt::format("every variant must bind '{}' to an integer, a boolean or 'dynamic'", name.Scalar()));
    }
    Expr matches = equal(makeVar(name.Scalar(), DType::I64), *value);
    request.condition = request.condition ? both(request.condition, matches) : matches;
  }

  Document yaml_;
  fs::path folder_;
  std::vector<Target> platformOf_;
  std::vector<Request> requests_;
};

template <class Pairs>
void emitMap(YAML::Emitter& out, const char* key, const Pairs& pairs) {
  if (pairs.empty()) return;
  out << key << YAML::Flow << YAML::BeginMap;
  for (const auto& [name, value] : pairs) out << name << value;
  out << YAML::EndMap;
}

}  // namespace

std::vector<Request> readVariants(const SourceFile& file, const Request& base) {
  return VariantsReader(file).read(base);
}

std::string printVariants(std::span<const Request> requests, std::span<const std::string> comments,
                          const std::string& folder) {
  auto relative = [&](const std::string& path) { return fs::proximate(path, folder.empty() ? "." : folder).string(); };
  YAML::Emitter out;
  out << YAML::BeginMap << "format" << kFormat;
  std::vector<std::string> importPaths;
  for (const std::string& path : requests.front().importPaths) importPaths.push_back(relative(path));
  if (!importPaths.empty()) out << "import_paths" << YAML::Flow << importPaths;
  out << "kernels" << YAML::BeginSeq;
  for (size_t i = 0; i < requests.size(); ++i) {
    const Request& request = requests[i];
    out << YAML::BeginMap << "file" << relative(request.path) << YAML::Comment(comments[i]);
    if (!request.entry.empty()) out << "entry" << request.entry;
    if (!request.name.empty()) out << "name" << request.name;
    out << "targets" << YAML::Flow << YAML::BeginSeq;
    for (const Target& target : request.targets) out << target.name;
    out << YAML::EndSeq;
    if (!request.selectors.empty()) out << "select" << YAML::Flow << request.selectors;
    if (!request.when.empty()) out << "when" << request.when;
    emitMap(out, "bindings", request.bindings);
    emitMap(out, "choices", request.choices);
    emitMap(out, "at", request.timedAt);
    out << YAML::EndMap;
  }
  out << YAML::EndSeq << YAML::EndMap;
  return out.c_str() + std::string("\n");
}

void readPipeline(const SourceFile& file, PipelineOptions& options) {
  Document yaml(file, "pipeline");
  const YAML::Node& root = yaml.root;
  if (!root.IsSequence()) yaml.checkMap(root, {"passes", "disable", "choices"});
  for (const YAML::Node& pass : Document::items(root.IsSequence() ? root : root["passes"]))
    options.passes.push_back(yaml.text(pass));
  if (root.IsSequence()) return;
  for (const YAML::Node& pass : Document::items(root["disable"])) options.disabled.push_back(yaml.text(pass));
  if (!root["choices"]) return;
  yaml.checkMap(root["choices"]);
  for (const auto& pair : root["choices"]) {
    yaml.check(pair.first, checkChoice(pair.first.Scalar()));
    options.choices[pair.first.Scalar()] = yaml.choiceValue(pair.second);
  }
}

}  // namespace tlc
