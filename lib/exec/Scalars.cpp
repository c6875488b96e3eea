#include "Scalars.h"

#include "tlc/ir/Instruction.h"
#include "tlc/support/Diagnostic.h"

namespace tlc::exec {

ExprMap scalarsOf(const Program& program, const Arguments& arguments) {
  require(arguments.size() == program.params.size(), "the arguments are not the program's");
  ExprMap scalars;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = program.params[i];
    if (param.kind == ParamKind::Scalar || param.kind == ParamKind::Size)
      scalars[param.var] = makeConst(param.var.type(), arguments[i].value);
  }
  return scalars;
}

Shape valuesOn(const ExprMap& scalars, const std::vector<Expr>& exprs) {
  Shape values;
  for (const Expr& expr : exprs) {
    auto value = asInt(substitute(expr, scalars));
    require(value.has_value(), "a size depends on more than the program's scalars");
    values.push_back(*value);
  }
  return values;
}

Writes writesOf(const Kernel& kernel, const Buffer& buffer) {
  Writes writes;
  auto note = [&](const Buffer& target, bool atomic) {
    bool blind = static_cast<bool>(storageOf(target)->pointer), named = storageOf(target) == buffer;
    writes = {writes.any || named, writes.atomically || (atomic && (named || blind)), writes.blindly || blind};
  };
  auto noteCall = [&](const Call& call) {
    for (size_t i = 0; i < call.args.size(); ++i) {
      const auto& operands = call.instruction->operands;
      auto effect = i < operands.size() ? operands[i].effect : Operand::Effect::Writes;
      if (effect == Operand::Effect::Reads) continue;
      if (call.args[i].is(Op::Address)) note(call.args[i].buffer(), effect == Operand::Effect::Updates);
      for (const TensorMap& map : kernel.tensorMaps)
        if (map.handle == call.args[i]) note(map.tensor, effect == Operand::Effect::Updates);
    }
  };
  walk(kernel.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) note(store->place.buffer(), false);
    if (const auto* move = stmt.as<Move>()) note(move->destination.buffer(), false);
    if (const auto* copy = stmt.as<Copy>()) note(copy->destination.buffer, false);
    if (const auto* fill = stmt.as<Fill>()) note(fill->destination.buffer, false);
    if (const auto* gemm = stmt.as<Gemm>()) note(gemm->c.buffer, false);
    if (const auto* reduce = stmt.as<Reduce>()) note(reduce->destination.buffer, false);
    if (const auto* scan = stmt.as<Scan>()) note(scan->destination.buffer, false);
    if (const auto* atomic = stmt.as<Atomic>(); atomic && atomic->op != AtomicOp::Load)
      note(atomic->place.buffer(), true);
    if (const auto* call = stmt.as<Call>()) noteCall(*call);
  });
  return writes;
}

}  // namespace tlc::exec
