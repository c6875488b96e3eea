#include "Instructions.h"

namespace tlc::source {
namespace {

std::string parameterType(const Operand& operand, const Dialect& dialect) {
  std::string constant = operand.effect == Operand::Effect::Reads ? "const " : "";
  switch (operand.kind) {
    case Operand::Kind::Value:
    case Operand::Kind::Immediate: return std::string(typeName(operand.type));
    case Operand::Kind::Registers: return constant + dialect.aliasing(typeName(operand.type)) + "*";
    case Operand::Kind::Global: return constant + "void*";
    case Operand::Kind::TensorMap: return "const void*";
    default: return "u32";
  }
}

}  // namespace

bool isDescriptor(const Instruction& row, size_t operand) {
  return operand + 1 < row.operands.size() && row.operands[operand + 1].name == row.operands[operand].name + "Bits";
}

std::string instructionFunction(const Instruction& row, Dialect& dialect, Helpers& helpers) {
  std::string body = dialect.instruction(row);
  if (body.empty()) return "";
  std::vector<std::string> immediates, parameters;
  for (const Operand& operand : row.operands)
    (operand.kind == Operand::Kind::Immediate ? immediates : parameters)
        .push_back(parameterType(operand, dialect) + " " + operand.name);
  return helpers.define(
      row.result ? typeName(*row.result) : "void", row.name, join(parameters), [&] { return body; }, join(immediates));
}

}  // namespace tlc::source
