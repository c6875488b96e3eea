#include "Outline.h"

#include <algorithm>

#include "tlc/elaborate/Elaborate.h"

namespace tlc::python {

void forEachTarget(const Node& target, FunctionRef<void(const std::string&)> visit) {
  if (target.is(Syntax::Name)) return visit(target.text);
  if (target.is(Syntax::Tuple) || target.is(Syntax::List) || target.is(Syntax::Starred))
    for (const Node* item : target.children) forEachTarget(*item, visit);
}

void forEachBoundName(const Node& statement, FunctionRef<void(const std::string&)> visit) {
  walk(statement, [&](const Node& node) {
    switch (node.kind) {
      case Syntax::Def:
      case Syntax::Class: visit(node.text); return false;
      case Syntax::Lambda: return false;
      case Syntax::Alias: visit(node.optional(0) ? node[0].text : node.text.substr(0, node.text.find('.'))); break;
      case Syntax::Assign:
        for (size_t i = 1; i < node.children.size(); ++i) forEachTarget(node[i], visit);
        break;
      case Syntax::Item:
        if (node.optional(1)) forEachTarget(node[1], visit);
        break;
      case Syntax::Annotate:
      case Syntax::Update:
      case Syntax::For:
      case Syntax::Walrus:
      case Syntax::TypeAlias: forEachTarget(node[0], visit); break;
      default: break;
    }
    return true;
  });
}

Outline::Outline(const SourceFile& file) : tree(parseModule(file)) { addUnits(*tree.root, std::nullopt, true); }

void Outline::addUnits(const Node& block, std::optional<size_t> guard, bool arm) {
  for (const Node* node : block.children) {
    size_t index = units.size();
    units.push_back({node, guard, arm});
    forEachBoundName(node->is(Syntax::If) ? (*node)[0] : *node, [&](const std::string& bound) {
      std::vector<size_t>& list = bound == "*" ? stars : binders[bound];
      if (list.empty() || list.back() != index) list.push_back(index);
    });
    if (!node->is(Syntax::If)) continue;
    addUnits((*node)[1], index, true);
    if (node->optional(2)) addUnits((*node)[2], index, false);
  }
}

const Outline& Outlines::of(const std::string& path, std::string_view text) {
  std::lock_guard lock(mutex_);
  auto [first, end] = parsed_.equal_range(path);
  auto found = std::find_if(first, end, [&](const auto& entry) { return entry.second.file.text == text; });
  Parsed& parsed = (found == end ? parsed_.emplace(path, Parsed{{path, std::string(text)}}) : found)->second;
  if (!parsed.outline) parsed.outline.emplace(parsed.file);
  return *parsed.outline;
}

std::shared_ptr<Outlines> makeOutlines() { return std::make_shared<Outlines>(); }

}  // namespace tlc::python
