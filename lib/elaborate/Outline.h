#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tlc/syntax/Tree.h"

namespace tlc::python {

/// A parsed module, with the top-level statements that may bind each name. It never changes, so compilations share it.
struct Outline {
  /// Of a package with no `__init__.py`.
  Outline() = default;
  /// The file must outlive it.
  explicit Outline(const SourceFile& file);

  /// A statement, or the condition of an `if`, that is under nothing but `if`.
  struct Unit {
    const Node* node = nullptr;
    /// The unit of the enclosing `if`, and the arm.
    std::optional<size_t> guard;
    bool arm = true;
  };

  SyntaxTree tree;
  std::vector<Unit> units;
  std::map<std::string, std::vector<size_t>> binders;
  /// Those that import `*`.
  std::vector<size_t> stars;

 private:
  void addUnits(const Node& block, std::optional<size_t> guard, bool arm);
};

/// Parses each text once. It keeps copies, which the locations in its trees point to. Safe from several threads.
class Outlines {
 public:
  const Outline& of(const std::string& path, std::string_view text);

 private:
  struct Parsed {
    SourceFile file;
    std::optional<Outline> outline;
  };
  std::mutex mutex_;
  std::multimap<std::string, Parsed> parsed_;
};

/// Visits the names among the targets of an assignment.
void forEachTarget(const Node& target, FunctionRef<void(const std::string&)> visit);
/// Visits the names that a statement binds in its own scope.
void forEachBoundName(const Node& statement, FunctionRef<void(const std::string&)> visit);

}  // namespace tlc::python
