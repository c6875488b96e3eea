// Finds modules: the compiler's own library first, then files.

#include <algorithm>
#include <filesystem>

#include "Module.h"

namespace tlc::python {
namespace {

namespace fs = std::filesystem;

/// The path of a module's file, or of a package's folder, under `folder`; empty if there is none.
fs::path locate(const fs::path& folder, const std::vector<std::string>& parts) {
  fs::path path = folder;
  for (const std::string& part : parts) path /= part;
  std::error_code ignored;
  if (fs::is_regular_file(path / "__init__.py", ignored)) return path / "__init__.py";
  for (const char* suffix : {".py", ".tl"})
    if (fs::path file = path.string() + suffix; !parts.empty() && fs::is_regular_file(file, ignored)) return file;
  return fs::is_directory(path / ".", ignored) ? path / "." : fs::path();
}

/// The importing file's folder, `-I`, the folder that holds the file's outermost package, and any that holds an
/// ancestor named `package`, since not every folder of a package has an `__init__.py`.
std::vector<fs::path> searchPath(Interpreter& in, const Module& from, const std::string& package) {
  std::vector<fs::path> folders{fs::path(in.options.path).parent_path()};
  folders.insert(folders.end(), in.options.importPaths.begin(), in.options.importPaths.end());
  folders.emplace_back(from.folder);
  std::error_code ignored;
  fs::path root = fs::absolute(fs::path(from.folder) / ".", ignored).lexically_normal().parent_path();
  while (root.has_relative_path() && fs::is_regular_file(root / "__init__.py", ignored)) root = root.parent_path();
  folders.push_back(root);
  for (; root.has_relative_path(); root = root.parent_path())
    if (root.filename() == package) folders.push_back(root.parent_path());
  return folders;
}

Value importLibrary(Interpreter& in, const std::vector<std::string>& parts) {
  Value value;
  if (parts[0] == "tilelang" || parts[0] == "tvm") {
    // Their few useful names have many import paths each, so one module serves them all.
    auto* package = in.make<Unavailable>(parts[0], "tlc does not provide it");
    package->library = in.library("tilelang");
    value = package;
  } else if (Module* module = in.library(parts[0])) {
    value = module;
  } else if (std::ranges::count(splitWords("typing_extensions __future__ logging warnings"), parts[0]) > 0) {
    return parts[0] == "typing_extensions" ? Value(in.library("typing")) : in.make<Inert>(parts[0]);
  }
  for (size_t i = 1; i < parts.size() && !value.isNone(); ++i) {
    auto* module = value.as<Module>();
    if (module && module->name == "tilelang.language") break;
    // `tilelang.jit` and `tilelang.autotune` name modules as well as functions.
    if (Value inner = in.attribute(value, parts[i]); !inner.as<Builtin>()) value = inner;
  }
  return value;
}

Value checked(Interpreter& in, const Value& value) {
  auto* missing = value.as<Unavailable>();
  if (missing && in.frame->tries > 0 && !missing->library)
    in.raise("ModuleNotFoundError", fmt::format("there is no module '{}'", missing->path));
  return value;
}

Value importName(Interpreter& in, Module& from, const Node& node, const std::string& name) {
  Value module = importModule(in, from, node.text);
  if (auto value = in.findAttribute(module, name)) return *value;
  auto* source = module.as<Module>();
  in.raise("ImportError", fmt::format("module '{}' has no name '{}'{}", node.text, name,
                                      source ? in.suggest(name, source->attributeNames()) : ""));
}

}  // namespace

Module& Interpreter::loadFile(const std::string& path) {
  std::error_code ignored;
  Module*& module = modules_[fs::weakly_canonical(fs::absolute(path, ignored), ignored).string()];
  if (module) return *module;
  fs::path file(path);
  bool isFolder = file.filename() == ".", isPackage = isFolder || file.filename() == "__init__.py";
  const Outline* outline = nullptr;
  if (!isFolder) {
    const SourceFile& source = sources.load(path, loc);
    outline = options.outlines ? &options.outlines->of(source.path, source.text) : &outlines_.emplace_back(source);
  }
  fs::path name = isPackage ? file.parent_path().filename() : file.stem();
  module = make<Module>(name == "__main__" ? "main" : name.string(), file.parent_path().string(), outline, false);
  module->isPackage = isPackage;
  return *module;
}

Module* Interpreter::library(const std::string& name) {
  if (librarySource(name).empty()) return nullptr;
  Module*& module = modules_[name];
  if (!module) module = make<Module>(name, "", nullptr, true);
  return module;
}

Value Interpreter::libraryValue(const std::string& module, const std::string& name) {
  return attribute(library(module), name);
}

Value importModule(Interpreter& in, const Module& from, const std::string& name) {
  std::vector<std::string> parts = splitWords(name, ".");
  std::vector<fs::path> folders;
  if (name.starts_with('.')) {
    fs::path& folder = folders.emplace_back(from.folder);
    for (size_t i = 1; i < name.size() && name[i] == '.'; ++i) folder /= "..";
  } else if (Value value = importLibrary(in, parts); !value.isNone()) {
    return value;
  } else if (!from.isLibrary) {
    folders = searchPath(in, from, parts[0]);
  }
  in.work(50 * (folders.size() + 1));
  // As in Python, a bare folder is a package only if no file answers.
  for (bool bare : {false, true})
    for (const fs::path& folder : folders)
      if (fs::path path = locate(folder, parts); !path.empty() && (path.filename() == ".") == bare)
        return &in.loadFile(path.string());
  return in.make<Unavailable>(name, fmt::format("tlc does not provide the module '{}', and no file of that name is "
                                                "beside the source or in a folder given with -I",
                                                name));
}

void executeImport(Interpreter& in, const Node& node) {
  Module& from = *in.frame->module;
  for (const Node* alias : node.children) {
    const std::string& name = alias->text;
    if (name == "*") continue;
    std::string bound = alias->optional(0) ? (*alias)[0].text : name.substr(0, name.find('.'));
    if (node.is(Syntax::Import)) {
      if (in.frame->tries > 0) checked(in, importModule(in, from, name));
      in.define(bound, importModule(in, from, alias->optional(0) ? name : bound));
    } else if (in.frame->tries > 0) {
      Value value = importName(in, from, node, name);
      bool isPackage =
          std::ranges::count(splitWords("tvm arch driver layout math nvcc testing transform utils"), name) > 0;
      if (auto* missing = value.as<Unavailable>(); missing && !(missing->library && isPackage))
        in.raise("ModuleNotFoundError", fmt::format("there is no '{}' to import", name));
      in.define(bound, value);
    } else {
      // The other names of the statement may be host code.
      in.define(bound, in.make<Deferred>([&in, &from, &node, alias] {
        Restore loc(in.loc, from.isLibrary ? in.loc : alias->loc);
        return importName(in, from, node, alias->text);
      }));
    }
  }
}

}  // namespace tlc::python
