#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tlc/ir/Program.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/target/Target.h"

namespace tlc {

namespace python {
class Outlines;
/// A store of parsed files, for compilations to share. It must outlive their programs and diagnostics.
std::shared_ptr<Outlines> makeOutlines();
}  // namespace python

/// `-D NAME=VALUE`, both as written.
using Binding = std::pair<std::string, std::string>;

struct ElaborateOptions {
  std::string path;
  /// Empty where the file has one entry.
  std::string entry;
  std::vector<Binding> bindings;
  std::vector<std::string> importPaths;
  /// Answers the source's questions about the device.
  Target target;
  /// If not empty, a JSON file that gives the entry, its arguments and its free variables (docs/python.md).
  std::string closure;
  /// If set, a file is parsed only once for all who have the same.
  python::Outlines* outlines = nullptr;
};

/// Runs the file's compile-time Python, and gives the entry's Tile IR, named after it. Every file read is in `sources`.
Program elaborate(const ElaborateOptions& options, SourceSet& sources, Diagnostics& diagnostics);

struct EntryInfo {
  struct Parameter {
    std::string name;
    /// As Python would print it; empty if the parameter must be bound.
    std::string value;
    bool runTime = false;
  };
  std::string name;
  SourceLoc loc;
  /// Its parameters and `T.const` names.
  std::vector<Parameter> parameters;
};
std::vector<EntryInfo> listEntries(const ElaborateOptions& options, SourceSet& sources);

/// The bindings of each configuration that the entry's `@autotune` names; empty if it has none.
std::vector<std::vector<Binding>> autotuneConfigs(const ElaborateOptions& options, SourceSet& sources);

/// The entry of `options.closure`, which may be any value, as Python would print it.
std::string closureValue(const ElaborateOptions& options, SourceSet& sources);

/// The syntax tree as text, for `--emit ast`.
std::string dumpSyntaxTree(const SourceFile& file);

}  // namespace tlc
