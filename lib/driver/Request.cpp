#include "Request.h"

#include <algorithm>

#include "tlc/host/Signature.h"
#include "tlc/passes/Pipeline.h"

namespace tlc {

std::string describeBindings(const Request& request) {
  std::string text;
  for (const auto& [name, value] : request.bindings) text += fmt::format(" {}={}", name, value);
  for (const auto& [name, value] : request.choices) text += fmt::format(" {}={}", name, value);
  return text.empty() ? "no bindings" : text.substr(1);
}

void bind(std::vector<Binding>& bindings, const Binding& binding) {
  auto old = std::ranges::find(bindings, binding.first, &Binding::first);
  if (old == bindings.end())
    bindings.push_back(binding);
  else
    *old = binding;
}

std::string checkFunctionName(const std::string& name) {
  if (toIdentifier(name) != name) return fmt::format("the name '{}' is not a C identifier", name);
  return isReservedInC(name, true) ? fmt::format("the name '{}' is reserved in C", name) : "";
}

std::string checkChoice(const std::string& name) {
  std::vector<std::string> names;
  for (const ChoiceInfo& choice : allChoices()) names.emplace_back(choice.name);
  if (std::ranges::count(names, name) > 0) return "";
  return fmt::format("--list-choices shows no choice '{}'{}", name, suggest(name, names));
}

std::string addTarget(std::vector<Target>& targets, const std::string& name) {
  auto target = findTarget(name);
  if (!target) {
    std::vector<std::string> names;
    for (const Target& known : allTargets()) names.push_back(known.name);
    return fmt::format("--list-targets shows no target '{}'{}", name, suggest(name, names));
  }
  if (!targets.empty() && targets.front().platform != target->platform)
    return fmt::format("the targets {} and {} cannot share an output", targets.front().name, name);
  if (std::ranges::count(targets, target->name, &Target::name) == 0) targets.push_back(*target);
  return "";
}

}  // namespace tlc
