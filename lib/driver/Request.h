#pragma once

#include <map>
#include <string>
#include <vector>

#include "tlc/elaborate/Elaborate.h"

namespace tlc {

/// One variant to compile, from the command line or a variants file.
struct Request {
  std::string path, entry;
  /// The C function; empty takes the entry's name.
  std::string name;
  std::vector<Binding> bindings;
  std::map<std::string, int64_t> choices;
  std::vector<std::string> importPaths;
  std::vector<Target> targets;
  /// The condition as written, and parsed, with the selectors' values.
  std::string when;
  Expr condition;
  /// Bindings that the C function takes as its last sizes, to choose a variant by.
  std::vector<std::string> selectors;
  /// The values of scalars and dynamic sizes at which the tuner times it.
  std::vector<Binding> timedAt;
  /// In the variants file.
  SourceLoc loc, conditionLoc;
};

/// "NAME=VALUE ...", with the choices.
std::string describeBindings(const Request& request);
/// Adds a binding, or replaces the one of that name.
void bind(std::vector<Binding>& bindings, const Binding& binding);

/// These give what is wrong with a name from the user, or empty.
std::string checkFunctionName(const std::string& name);
std::string checkChoice(const std::string& name);
/// Adds a target of the same platform as the others.
std::string addTarget(std::vector<Target>& targets, const std::string& name);

}  // namespace tlc
