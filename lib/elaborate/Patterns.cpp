// The patterns of `match`.

#include <algorithm>

#include "Interpreter.h"

namespace tlc::python {
namespace {

bool matchesSequence(Interpreter& in, const Node& pattern, const Value& subject) {
  auto* sequence = unwrapped(subject).as<Sequence>();
  if (!sequence) return false;
  Values items = sequence->items;
  size_t count = pattern.children.size();
  auto star = std::ranges::find_if(pattern.children, [](const Node* item) { return item->is(Syntax::Starred); });
  if (star != pattern.children.end() && items.size() + 1 >= count) {
    auto first = items.begin() + (star - pattern.children.begin()), last = first + (items.size() + 1 - count);
    Value rest = in.list(Values(first, last));
    items.insert(items.erase(first, last), rest);
  }
  if (items.size() != count) return false;
  for (size_t i = 0; i < count; ++i)
    if (!matches(in, pattern[i], items[i])) return false;
  return true;
}

bool matchesDict(Interpreter& in, const Node& pattern, const Value& subject) {
  if (!subject.as<Dict>()) return false;
  auto* rest = in.make<Dict>(*subject.as<Dict>());
  for (const Node* entry : pattern.children) {
    if (entry->is(Syntax::DoubleStarred)) return matches(in, (*entry)[0], rest);
    auto position = rest->find(in, in.evaluate((*entry)[0]));
    if (!position || !matches(in, (*entry)[1], rest->values[*position])) return false;
    rest->erase(in, *position);
  }
  return true;
}

bool matchesClass(Interpreter& in, const Node& pattern, const Value& subject) {
  Value type = in.evaluate(pattern[0]);
  if (!isInstance(in, subject, type)) return false;
  for (size_t i = 1; i < pattern.children.size(); ++i) {
    const Node& part = pattern[i];
    std::optional<Value> field = subject;
    if (part.is(Syntax::Keyword))
      field = in.findAttribute(subject, part.text);
    else if (type.as<Class>())
      field = in.findAttribute(subject, str(in, getItem(in, in.attribute(type, "__match_args__"), i - 1)));
    if (!field || !matches(in, part.is(Syntax::Keyword) ? part[0] : part, *field)) return false;
  }
  return true;
}

}  // namespace

bool matches(Interpreter& in, const Node& pattern, const Value& subject) {
  switch (pattern.kind) {
    case Syntax::Name:
      if (pattern.text != "_") in.define(pattern.text, subject);
      return true;
    case Syntax::Starred: return matches(in, pattern[0], subject);
    case Syntax::Capture: return matches(in, pattern[0], subject) && matches(in, pattern[1], subject);
    case Syntax::Constant: return in.evaluate(pattern).is(subject);
    case Syntax::Tuple:
    case Syntax::List: return matchesSequence(in, pattern, subject);
    case Syntax::Dict: return matchesDict(in, pattern, subject);
    case Syntax::Call: return matchesClass(in, pattern, subject);
    default:
      if (pattern.is(Syntax::Binary) && pattern.text == "|")
        return matches(in, pattern[0], subject) || matches(in, pattern[1], subject);
      return equal(in, in.evaluate(pattern), subject);
  }
}

}  // namespace tlc::python
