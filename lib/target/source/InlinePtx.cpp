#include "InlinePtx.h"

#include <map>

#include "Instructions.h"
#include "Names.h"
#include "tlc/support/Diagnostic.h"

namespace tlc::source {
namespace {

constexpr size_t kWidth = 110;

/// Joins parts with commas, on as many lines as they need.
std::string wrapped(const std::vector<std::string>& parts) {
  std::string text;
  size_t lineStart = 0;
  for (const std::string& part : parts) {
    bool breaks = text.size() - lineStart + part.size() > kWidth;
    if (!text.empty()) text += breaks ? ",\n      " : ", ";
    if (breaks) lineStart = text.size();
    text += part;
  }
  return text;
}

/// Adjacent string literals, broken after commas.
std::string wrappedLiteral(std::string_view text) {
  size_t end = text.size() > kWidth ? text.rfind(", ", kWidth) : std::string_view::npos;
  if (end == std::string_view::npos) return stringLiteral(text);
  return stringLiteral(text.substr(0, end + 2)) + "\n    " + wrappedLiteral(text.substr(end + 2));
}

std::string fillIn(std::string_view ptx, const std::map<std::string, std::vector<std::string>>& placeholders) {
  std::string text;
  for (size_t at = 0; at < ptx.size(); ++at) {
    if (ptx.substr(at).starts_with("${")) {
      size_t end = ptx.find('}', at);
      text += join(placeholders.at(std::string(ptx.substr(at + 2, end - at - 2))));
      at = end;
    } else {
      text.append(ptx[at] == '%' ? 2 : 1, ptx[at]);
    }
  }
  return text;
}

/// PTX has no register narrower than 16 bits; rows take a Bool or a byte in 32.
DType registerType(DType type) { return bitsOf(type) >= 16 ? type : isSigned(type) ? DType::I32 : DType::U32; }

}  // namespace

char constraintOf(DType type) {
  if (isFloat(type) && !isNarrowFloat(type)) return type == DType::F64 ? 'd' : 'f';
  return bitsOf(type) == 64 ? 'l' : bitsOf(type) == 16 ? 'h' : 'r';
}

std::string inlinePtx(const Instruction& row) {
  using enum Operand::Kind;
  std::map<std::string, std::vector<std::string>> placeholders;
  std::vector<std::string> outputs, inputs;
  auto add = [&](const std::string& name, std::string_view access, char constraint, const std::string& value) {
    placeholders[name].push_back(fmt::format("%{}", outputs.size() + inputs.size()));
    (access.empty() ? inputs : outputs).push_back(fmt::format("\"{}{}\"({})", access, constraint, value));
  };
  auto addRegisters = [&](const Operand& operand, std::string_view access) {
    for (int i = 0; i < operand.count; ++i)
      add(operand.name, access, constraintOf(operand.type), fmt::format("{}[{}]", operand.name, i));
  };
  if (row.result) add("result", "=", constraintOf(*row.result), "result");
  for (const Operand& operand : row.operands)
    if (operand.kind == Registers && operand.effect != Operand::Effect::Reads)
      addRegisters(operand, operand.effect == Operand::Effect::Writes ? "=" : "+");

  bool touchesMemory = row.synchronises;
  for (size_t i = 0; i < row.operands.size(); ++i) {
    const Operand& operand = row.operands[i];
    const std::string& name = operand.name;
    touchesMemory = touchesMemory || operand.kind > Registers;
    if (isDescriptor(row, i)) {
      // The address cannot carry out of the low word, so the high one is a constant.
      add(name + "Descriptor", "", 'l', fmt::format("{0}Bits >> 32 << 32 | ((u32){0}Bits + {0})", name));
      ++i;
    } else if (operand.kind == Registers) {
      if (operand.effect == Operand::Effect::Reads) addRegisters(operand, "");
    } else if (operand.kind == Value) {
      DType held = registerType(operand.type);
      add(name, "", constraintOf(held), held == operand.type ? name : castTo(typeName(held), {name}).text);
    } else {
      add(name, "",
          operand.kind == Immediate                             ? 'n'
          : operand.kind == Global || operand.kind == TensorMap ? 'l'
                                                                : 'r',
          name);
    }
  }

  bool pure = !touchesMemory && !row.perThread && row.issuer == Issuer::Thread && !outputs.empty() && !row.ptx.empty();
  std::vector<std::string> sections{wrappedLiteral(fillIn(row.ptx, placeholders)), wrapped(outputs), wrapped(inputs),
                                    touchesMemory ? "\"memory\"" : ""};
  while (sections.size() > 2 && sections.back().empty()) sections.pop_back();
  for (size_t i = 1; i < sections.size(); ++i) sections[i].insert(0, sections[i].empty() ? ":" : ": ");
  std::string text = join(sections, " ");
  text = fmt::format("asm{}({});", pure ? "" : " volatile", text.size() > kWidth ? join(sections, "\n    ") : text);
  return row.result ? fmt::format("{} result;\n{}\nreturn result;", typeName(registerType(*row.result)), text) : text;
}

}  // namespace tlc::source
