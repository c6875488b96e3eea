#include "tlc/host/Signature.h"

#include <llvm/ADT/StringExtras.h>

#include <unordered_set>

#include "HostExpr.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield"
    " compl concept const const_cast consteval constexpr constinit continue decltype default delete do double"
    " dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace"
    " new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local"
    " throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq"
    " BUFSIZ EOF FILE I INFINITY NAN NDEBUG NULL assert complex errno i386 linux offsetof stderr stdin stdout unix ";

constexpr std::string_view kLibraryFunctions =
    " main abort abs accept access alarm atexit atoi bind bsearch bzero calloc clock clone close connect div dlopen dup"
    " error exit fclose fflush ffs fopen fork fprintf fread free fwrite getenv index kill labs link listen malloc max"
    " memcmp memcpy memmove memset min mmap nice open pause pipe poll printf puts qsort raise rand random read realloc"
    " recv remove rename rewind select send shutdown signal sleep socket splice stat std strcmp strcpy strlen sync"
    " system tee time times truncate wait write dim3 float2 float4 half int2 int4 uint2 uint4 ";

/// Each also has an `f` and an `l` form.
constexpr std::string_view kMathFunctions =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim floor"
    " fma fmax fmin fmod frexp gamma hypot isfinite isinf isnan j0 j1 jn ldexp lgamma log log10 log1p log2 logb modf"
    " nan nearbyint norm pow remainder rint rnorm round rsqrt scalb sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 "
    "yn ";

bool isListed(std::string_view list, std::string_view name) {
  return list.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

/// The storage that the kernels name, and that they may write.
class Uses {
 public:
  explicit Uses(const Program& program) {
    for (const Kernel& kernel : program.kernels) {
      for (const Access& access : accessesOf(kernel.body)) note(access.buffer, access.writes);
      walkExprs(kernel.body, [&](const Expr& expr) {
        if (expr.is(Op::Load) || expr.is(Op::Address)) note(expr.buffer(), false);
      });
      for (const TensorMap& map : kernel.tensorMaps) note(map.tensor, false);
      // An address that becomes a value may be written through.
      walk(kernel.body, [&](const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>()) noteEscapes(let->value, true);
        if (const auto* store = stmt.as<Store>()) noteEscapes(store->value, true);
      });
    }
  }
  std::unordered_set<Buffer> used, written;

 private:
  void note(const Buffer& buffer, bool writes) {
    Buffer storage = storageOf(buffer);
    used.insert(storage);
    if (writes) written.insert(storage);
    if (storage->pointer) noteEscapes(storage->pointer, writes);
  }
  void noteEscapes(const Expr& value, bool writes) {
    walk(value, [&](const Expr& expr) {
      if (expr.is(Op::Load) || expr.is(Op::Address)) note(expr.buffer(), writes && expr.is(Op::Address));
    });
  }
};

}  // namespace

Signature signatureOf(const Program& program) {
  Uses uses(program);
  Signature signature{.hasWorkspace = !program.workspace.empty()};
  for (const Param& param : program.params) {
    Parameter parameter{
        .name = param.name(), .kind = param.kind, .result = param.result >= 0, .resultIndex = param.result};
    // Variants and callers refer to parameters by name.
    auto clashes = [&](const Parameter& other) { return other.name == parameter.name; };
    while (llvm::any_of(signature.parameters, clashes)) parameter.name += '_';
    parameter.type = param.buffer ? param.buffer->type : param.var.type();
    if (param.buffer) {
      parameter.used = uses.used.contains(param.buffer);
      parameter.written = parameter.result || uses.written.contains(param.buffer);
      for (const Expr& extent : param.buffer->shape) parameter.shape.push_back(describeHostExpr(extent));
      for (const Expr& stride : param.buffer->strides) parameter.strides.push_back(describeHostExpr(stride));
    }
    signature.parameters.push_back(std::move(parameter));
  }
  return signature;
}

bool mergeSignature(Signature& signature, const Signature& other) {
  if (signature.parameters.size() != other.parameters.size()) return false;
  for (size_t i = 0; i < other.parameters.size(); ++i) {
    Parameter& ours = signature.parameters[i];
    const Parameter& theirs = other.parameters[i];
    if (ours.name != theirs.name || ours.kind != theirs.kind) return false;
    if (ours.kind == ParamKind::Scalar && cTypeOf(ours.type) != cTypeOf(theirs.type)) return false;
    ours.written |= theirs.written;
    ours.used |= theirs.used;
    ours.mixedTypes |= theirs.mixedTypes || ours.type != theirs.type;
    ours.mixedShapes |= theirs.mixedShapes || ours.shape != theirs.shape || ours.strides != theirs.strides;
  }
  signature.hasWorkspace |= other.hasWorkspace;
  return true;
}

std::string describe(const Signature& signature) {
  std::vector<std::string> parts;
  parts.reserve(signature.parameters.size());
  for (const Parameter& p : signature.parameters)
    parts.push_back(p.kind == ParamKind::Scalar ? fmt::format("{}: {}", p.name, nameOf(p.type)) : p.name);
  return "(" + llvm::join(parts, ", ") + ")";
}

std::string_view cTypeOf(DType type) {
  switch (type) {
    case DType::Bool: return "bool";
    case DType::I4:
    case DType::I8: return "int8_t";
    case DType::U4:
    case DType::U8: return "uint8_t";
    case DType::I16: return "int16_t";
    case DType::U16: return "uint16_t";
    case DType::I32: return "int32_t";
    case DType::U32: return "uint32_t";
    case DType::I64: return "int64_t";
    case DType::U64: return "uint64_t";
    case DType::F64: return "double";
    default: return "float";
  }
}

std::string cTypeOf(const Parameter& parameter) {
  switch (parameter.kind) {
    case ParamKind::Size: return "int64_t";
    case ParamKind::Pointer: return "void*";
    case ParamKind::Scalar: return std::string(cTypeOf(parameter.type));
    case ParamKind::Tensor: break;
  }
  bool typed = !parameter.mixedTypes && bitsOf(parameter.type) >= (isFloat(parameter.type) ? 32 : 8);
  return fmt::format("{}{}*", parameter.written ? "" : "const ", typed ? cTypeOf(parameter.type) : "void");
}

bool isReservedInC(std::string_view name, bool asFunction) {
  bool systemStyle = name.starts_with("__") || (name.size() > 1 && name[0] == '_' && llvm::isUpper(name[1]));
  if (systemStyle || isListed(kKeywords, name) || name.starts_with("TLC_")) return true;
  if (name.ends_with("_t") && (name.starts_with("int") || name.starts_with("uint") || name == "size_t")) return true;
  if (!asFunction) return false;
  bool suffixed = name.ends_with('f') || name.ends_with('l');
  return name.starts_with("tlc_") || isListed(kLibraryFunctions, name) || isListed(kMathFunctions, name) ||
         (suffixed && isListed(kMathFunctions, name.substr(0, name.size() - 1)));
}

std::string toIdentifier(std::string_view name) {
  std::string result = name.empty() || llvm::isDigit(name[0]) ? "k" : "";
  for (char c : name) {
    if (llvm::isASCII(c))
      result += llvm::isAlnum(c) ? c : '_';
    else
      result += fmt::format("x{:02x}", static_cast<unsigned char>(c));
  }
  return result;
}

}  // namespace tlc
