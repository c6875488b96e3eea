// Variants are tried in order. But neighbours that fix the same parameters to different values exclude one another, so
// a long run of them becomes a sorted table, and a call costs the logarithm of their number.
#include "Dispatch.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <numeric>

#include "Header.h"
#include "HostExpr.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

/// A shorter run is tried faster one by one.
constexpr ptrdiff_t kFewestRows = 8;

/// The parameters that a condition holds equal to constants.
struct Key {
  std::map<std::string, int64_t> values;
  bool isWholeCondition = true;

  void add(const Expr& condition) {
    if (condition.is(Op::And)) return add(condition.arg(0)), add(condition.arg(1));
    for (size_t side = 0; side < 2 && condition.is(Op::Eq); ++side) {
      auto value = asInt(condition.arg(1 - side));
      if (condition.arg(side).is(Op::Var) && value && values.emplace(condition.arg(side).name(), *value).second) return;
    }
    isWholeCondition = false;
  }

  bool fixesTheSame(const Key& other) const {
    auto name = [](const auto& pair) -> const std::string& { return pair.first; };
    return std::ranges::equal(values, other.values, {}, name, name);
  }
};

std::string valueOf(const Function& function, const std::string& parameter) {
  return "(int64_t)" + definedName(function.signature, parameter);
}

class DispatchPrinter {
 public:
  DispatchPrinter(const Function& function, std::span<const std::string> launchers)
      : function_(function),
        launchers_(launchers),
        keys_(launchers.size()),
        parameters_(printParameters(function.signature, Naming::Definition)) {
    std::vector<std::string> arguments = parameterNames(function.signature, Naming::Definition);
    if (function.signature.hasWorkspace) arguments.emplace_back("workspace");
    arguments.emplace_back("stream");
    arguments_ = llvm::join(arguments, ", ");
    for (size_t index = 0; index < keys_.size(); ++index)
      if (const Expr& condition = function.variants[index].condition) keys_[index].add(condition);
  }

  std::string print(std::string_view storage) {
    std::string body;
    for (auto run = keys_.begin(); run != keys_.end();) {
      auto end = std::find_if(run, keys_.end(), [&](const Key& key) { return !key.fixesTheSame(*run); });
      std::vector<size_t> variants(end - run);
      std::iota(variants.begin(), variants.end(), run - keys_.begin());
      body += end - run < kFewestRows || run->values.empty() ? tryInOrder(variants) : lookUp(variants);
      run = end;
    }
    return helpers_ + define(storage, function_.name, body);
  }

 private:
  std::string define(std::string_view storage, const std::string& name, const std::string& body) const {
    return fmt::format("\n{}int {}({}) {{\n  int status = TLC_ERROR_NO_VARIANT;\n{}  return status;\n}}\n", storage,
                       name, parameters_, body);
  }

  std::string tryInOrder(std::span<const size_t> variants) const {
    std::string text;
    for (size_t index : variants) {
      const Variant& variant = function_.variants[index];
      text += fmt::format("  if ({}!tlc_is_unserved(status = {}({}))) return status;\n",
                          variant.condition ? printCondition(function_, variant) + " && " : "", launchers_[index],
                          arguments_);
    }
    return text;
  }

  /// The C function for the variants that share a key.
  std::string functionFor(std::span<const size_t> variants) {
    if (variants.size() == 1 && keys_[variants[0]].isWholeCondition) return launchers_[variants[0]];
    std::string name = launchers_[variants[0]] + "_row";
    helpers_ += define("TLC_FUNCTION ", name, tryInOrder(variants));
    return name;
  }

  /// A row whose conditions all fail leaves the status that an earlier variant gave.
  std::string lookUp(std::span<const size_t> variants) {
    constexpr std::string_view kText = R"(  {{
    static const int64_t keys[] = {{
{keys}    }};
    static int (*const rows[])({parameters}) = {{
{rows}    }};
    const int64_t wanted[] = {{{wanted}}};
    int row = tlc_find_row(keys, {count}, {width}, wanted);
    int found = row < 0 ? TLC_ERROR_NO_VARIANT : rows[row]({arguments});
    if (!tlc_is_unserved(found)) return found;
    if (found != TLC_ERROR_NO_VARIANT) status = found;
  }}
)";
    std::map<std::map<std::string, int64_t>, std::vector<size_t>> table;
    for (size_t index : variants) table[keys_[index].values].push_back(index);
    std::string keys, rows;
    for (const auto& [key, sharers] : table) {
      keys += "     ";
      for (const auto& [name, value] : key) keys += fmt::format(" {},", printHostExpr(makeInt(value, DType::I64), {}));
      keys += "\n";
      rows += fmt::format("      {},\n", functionFor(sharers));
    }
    std::vector<std::string> wanted;
    for (const auto& [name, value] : table.begin()->first) wanted.push_back(valueOf(function_, name));
    return fmt::format(kText, fmt::arg("keys", keys), fmt::arg("rows", rows), fmt::arg("count", table.size()),
                       fmt::arg("wanted", llvm::join(wanted, ", ")), fmt::arg("width", wanted.size()),
                       fmt::arg("parameters", parameters_), fmt::arg("arguments", arguments_));
  }

  const Function& function_;
  std::span<const std::string> launchers_;
  std::vector<Key> keys_;
  std::string parameters_, arguments_, helpers_;
};

}  // namespace

std::string printCondition(const Function& function, const Variant& variant) {
  if (!variant.condition) return "1";
  HostNames names;
  walk(variant.condition, [&](const Expr& expr) {
    if (expr.is(Op::Var)) names.variables[expr] = valueOf(function, expr.name());
  });
  return printHostExpr(variant.condition, names);
}

std::string printDispatch(const Function& function, std::span<const std::string> launchers, std::string_view storage) {
  return DispatchPrinter(function, launchers).print(storage);
}

}  // namespace tlc
