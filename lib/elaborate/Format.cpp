// Values as text: repr, str, format and %.

#include <algorithm>
#include <cmath>

#include "Interpreter.h"

namespace tlc::python {
namespace {

std::string inQuotes(const std::string& text) {
  char quote = text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
  std::string result(1, quote);
  for (char c : text) {
    if (c == quote || c == '\\') result += '\\';
    result += c == '\n' ? "\\n" : c == '\t' ? "\\t" : std::string(1, c);
  }
  return result + quote;
}

std::string groupDigits(std::string text, char separator) {
  size_t first = text.find_first_of("0123456789");
  if (first == std::string::npos) return text;
  for (size_t at = std::min(text.find_first_not_of("0123456789", first), text.size()); at > first + 3; at -= 3)
    text.insert(at - 3, 1, separator);
  return text;
}

/// Python's format specifications are fmt's, but for grouping and percentages.
std::string applyFormat(Interpreter& in, const Value& value, std::string format) {
  for (const std::string& number : splitWords(format, "<>^+- #.,_%bdeEfFgGosxX"))
    if (number.size() > 5) in.error("limit", "this format's width or precision passes the limit of 5 digits");
  size_t grouping =
      value.isNumber() ? format.find_first_of(",_", format.find_first_of("<>^") == 1 ? 2 : 0) : format.npos;
  if (grouping != std::string::npos) {
    std::string text = groupDigits(applyFormat(in, value, format.substr(grouping + 1)), format[grouping]);
    std::string width = format.substr(0, grouping);
    return applyFormat(in, in.string(text), width.find_first_of("<>^") == std::string::npos ? ">" + width : width);
  }
  if (format.empty()) return str(in, value);
  if (format.back() == '%' && value.isNumber()) {
    format.back() = 'f';
    return applyFormat(in, value.real() * 100, format) + "%";
  }
  std::string field = "{:" + format + "}";
  try {
    if (!value.isNumber()) return fmt::format(fmt::runtime(field), str(in, value));
    if (value.isFloat() || std::string_view("eEfFgG").find(format.back()) != std::string_view::npos)
      return fmt::format(fmt::runtime(field), value.real());
    return fmt::format(fmt::runtime(field), value.integer());
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error&) {
    in.raise("ValueError", fmt::format("the format '{}' does not suit a {}", format, typeName(value)));
  }
}

}  // namespace

std::string repr(Interpreter& in, const Value& value) {
  if (value.isNone()) return "None";
  if (value.isBool()) return value.integer() ? "True" : "False";
  if (value.isInt()) return fmt::format("{}", value.integer());
  if (value.isFloat()) {
    std::string text = std::isnan(value.real()) ? "nan" : fmt::format("{}", value.real());
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (auto* text = value.as<String>()) return text->isType ? text->text : inQuotes(text->text);
  Interpreter::Depth depth(in);
  std::string inner;
  auto add = [&](const std::string& item) {
    in.allocate(item.size());
    inner += (inner.empty() ? "" : ", ") + item;
  };
  if (auto* sequence = value.as<Sequence>()) {
    for (const Value& item : Values(sequence->items)) add(repr(in, item));
    return sequence->isList() ? "[" + inner + "]" : "(" + inner + (sequence->items.size() == 1 ? ",)" : ")");
  }
  if (auto* dict = value.as<Dict>()) {
    Values keys = dict->keys, values = dict->values;
    for (size_t i = 0; i < keys.size(); ++i) add(repr(in, keys[i]) + (dict->isSet ? "" : ": " + repr(in, values[i])));
    return dict->isSet && keys.empty() ? "set()" : "{" + inner + "}";
  }
  if (auto text = in.callSpecial(value, "__repr__")) return str(in, *text);
  return value.object()->repr();
}

std::string str(Interpreter& in, const Value& value) {
  if (auto* text = value.as<String>()) return text->text;
  if (auto text = in.callSpecial(value, "__str__")) return toText(in, *text, "a string");
  return repr(in, value);
}

std::string formatValue(Interpreter& in, const Value& value, std::string_view conversion, const std::string& format) {
  if (conversion.empty()) return format.empty() ? str(in, value) : applyFormat(in, unwrapped(value), format);
  return applyFormat(in, in.string(conversion == "s" ? str(in, value) : repr(in, value)), format);
}

std::string formatBraces(Interpreter& in, const std::string& text, const Arguments& args) {
  std::string result;
  size_t next = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c != '{' || text[at + 1] == '{') {
      result += c;
      at += (c == '{' || c == '}') && text[at + 1] == c;
      continue;
    }
    size_t end = text.find('}', at);
    if (end == std::string::npos) in.raise("ValueError", "a '{' in the format is never closed");
    std::string field = text.substr(at + 1, end - at - 1), name = field.substr(0, field.find_first_of("!:"));
    size_t colon = field.find(':');
    std::optional<Value> value;
    if (name.find_first_not_of("0123456789") == std::string::npos) {
      Int position = name.empty() ? next++ : parseInteger(in, name, 10);
      if (position < args.positional.size()) value = args.positional[position];
    }
    for (const auto& [keyword, given] : args.keywords)
      if (keyword == name) value = given;
    if (!value) in.raise("KeyError", fmt::format("the format has no value for '{{{}}}'", field));
    std::string part = formatValue(in, *value, field[name.size()] == '!' ? field.substr(name.size() + 1, 1) : "",
                                   colon == std::string::npos ? "" : field.substr(colon + 1));
    in.allocate(part.size());
    result += part;
    at = end;
  }
  return result;
}

std::string formatPercent(Interpreter& in, const std::string& text, const Value& values) {
  auto* tuple = values.as<Sequence>();
  Values items = tuple && !tuple->isList() ? tuple->items : Values{values};
  std::string result;
  size_t next = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    bool escapes = text[at] == '%';
    at += escapes;
    if (!escapes || text[at] == '%') {
      result += text[at];
      continue;
    }
    size_t end = text.find_first_not_of("0123456789.+-# ", at);
    if (end == std::string::npos || next == items.size())
      in.raise("TypeError", "the format and its values do not match");
    std::string format = text.substr(at, end - at);
    if (format.starts_with('-')) format[0] = '<';
    char kind = text[end] == 'i' ? 'd' : text[end];
    Value item = items[next++];
    if (kind == 'd' && item.isFloat() && std::fabs(item.real()) < 0x1p126) item = static_cast<Int>(item.real());
    bool plain = kind == 's' || kind == 'r';
    if (plain && !format.empty() && format[0] != '<') format.insert(0, ">");
    std::string part = plain ? formatValue(in, item, {&kind, 1}, format) : formatValue(in, item, "", format + kind);
    in.allocate(part.size());
    result += part;
    at = end;
  }
  return result;
}

std::string quoteAll(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i)
    text += fmt::format("{}'{}'", i == 0 ? "" : i + 1 == names.size() ? " and " : ", ", names[i]);
  return text;
}

}  // namespace tlc::python
