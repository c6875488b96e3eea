// Conversions between any two types, bit for bit as lib/support/DType.cpp does them. What the dialect lacks goes by way
// of F32, in software. A value that F32 cannot hold is rounded to odd on the way, so it is rounded only once in effect.

#include <bit>
#include <cmath>

#include "Scalars.h"
#include "tlc/support/Diagnostic.h"

namespace tlc::source {
namespace {

constexpr int kF32Mantissa = 23, kF32Bias = 127;

int biasOf(DType type) { return static_cast<int>(fromDouble(type, 1) >> mantissaBits(type)); }
Bits signOf(DType type) { return Bits{1} << (bitsOf(type) - 1); }
Bits nanOf(DType type) { return fromDouble(type, std::nan("")); }
bool hasNegativeZero(DType type) { return nanOf(type) != signOf(type); }

}  // namespace

Code Scalars::bitcast(DType from, DType to, const Code& value) {
  auto isReal = [](DType type) { return isFloat(type) && !isNarrowFloat(type); };
  if (typeName(from) == typeName(to)) return value;
  if (isReal(to)) return dialect_.bitcast(to, value);
  if (!isReal(from)) return wrap(to, value);
  DType bits = unsignedOf(bitsOf(from));
  return cast(bits, to, dialect_.bitcast(bits, value));
}

Code Scalars::cast(DType from, DType to, const Code& value) {
  if (from == DType::TF32) from = DType::F32;
  if (to == DType::TF32) to = DType::F32;
  if (from == to) return value;
  if (value.bits && to == DType::F32) return constant(to, convert(from, to, *value.bits));
  if (auto native = dialect_.cast(from, to, value)) return *native;
  if (isNarrowFloat(from)) {
    std::string stem = fmt::format("{}_to_f32", shortName(from));
    if (to != DType::F32) return cast(DType::F32, to, cast(from, DType::F32, value));
    return call(helpers_.define("float", stem, fmt::format("{} a", typeName(from)), [&] { return decoder(from); }),
                {value});
  }
  if (isNarrowFloat(to)) {
    std::string stem = fmt::format("f32_to_{}", shortName(to));
    if (from == DType::F32)
      return call(helpers_.define(typeName(to), stem, "float a", [&] { return encoder(to); }), {value});
    // The integers that F32 rounds are out of the range of most narrow floats anyway.
    bool harmless = from != DType::F64 && (bitsOf(from) < 32 || toDouble(to, maxValue(to)) < 0x1p23);
    return cast(DType::F32, to, harmless ? cast(from, DType::F32, value) : roundToOdd(from, value));
  }
  if (isFloat(to)) return castTo(typeName(to), value);
  return isFloat(from) && to != DType::Bool ? saturate(from, to, value) : wrap(to, value);
}

Code Scalars::saturate(DType from, DType to, const Code& value) {
  require(bitsOf(to) < 32, "the dialect lacks a conversion to an integer");
  Code above = apply(Op::Max, DType::I32, {cast(from, DType::I32, value), constant(DType::I32, minValue(to))});
  return castTo(typeName(to), apply(Op::Min, DType::I32, {above, constant(DType::I32, maxValue(to))}));
}

/// To an F32 whose last bit is set if any bit was lost.
Code Scalars::roundToOdd(DType from, const Code& value) {
  auto body = [&]() -> std::string {
    if (from == DType::F64) {
      Code grew = apply(Op::Lt, from, {apply(Op::Abs, from, {{"a"}}), apply(Op::Abs, from, {{"(double)nearest"}})});
      return fmt::format("float nearest = (float)a;\nif (nearest == a || a != a) return nearest;\nreturn {};",
                         floatOf(fmt::format("({} - ({})) | 1", bitsIn("nearest"), grew.text)));
    }
    // The low bits of a large integer fold into one, and then a float of its own width holds it.
    bool wide = bitsOf(from) == 64;
    int kept = wide ? 53 : 24;
    uint32_t lost = (1U << (bitsOf(from) - kept)) - 1;
    Code real{isSigned(from) ? "a < 0 ? -real : real" : "real"};
    return fmt::format(
        "{0} size = {1};\nif (size >> {2} && size & {3}) size = (size - (size & {3})) | {4};\n{5} real = size;\nreturn "
        "{6};",
        wide ? "u64" : "u32", isSigned(from) ? (wide ? "a < 0 ? -(u64)a : a" : "a < 0 ? -(u32)a : a") : "a", kept, lost,
        lost + 1, wide ? "double" : "float", wide ? roundToOdd(DType::F64, real).text : real.text);
  };
  std::string stem = fmt::format("{}_to_odd_f32", shortName(from));
  return call(helpers_.define("float", stem, fmt::format("{} a", typeName(from)), body), {value});
}

std::string Scalars::decoder(DType type) {
  if (type == DType::BF16) return fmt::format("return {};", floatOf("(u32)a << 16"));
  if (type == DType::F8E8M0)
    return fmt::format("return {};", floatOf("a == 0 ? 0x400000 : a == 0xff ? 0x7fc00000 : a << 23"));
  Bits sign = signOf(type), largest = maxValue(type);
  std::string text =
      fmt::format("u32 size = a & 0x{:x}, sign = (u32)(a & 0x{:x}) << {};\n", sign - 1, sign, 32 - bitsOf(type));
  if (hasInfinity(type))
    text += fmt::format("if (size == 0x{:x}) return {};\n", largest + 1, floatOf("sign | 0x7f800000"));
  std::string isNan = hasNegativeZero(type) ? fmt::format("size > 0x{:x}", largest) : fmt::format("a == 0x{:x}", sign);
  if (std::isnan(toDouble(type, nanOf(type))))
    text += fmt::format("if ({}) return {};\n", isNan, floatOf("0x7fc00000"));
  // With the fields in F32's places, only the bias is wrong, for subnormals too.
  return text + fmt::format("return {} * {};",
                            floatOf(fmt::format("sign | size << {}", kF32Mantissa - mantissaBits(type))),
                            constant(DType::F32, fromDouble(DType::F32, std::ldexp(1, kF32Bias - biasOf(type)))).text);
}

std::string Scalars::encoder(DType type) {
  std::string text = fmt::format("u32 bits = {}, size = bits & 0x7fffffff;\nif (size > 0x7f800000) return 0x{:x};\n",
                                 bitsIn("a"), nanOf(type));
  if (type == DType::BF16) return text + "return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;";
  if (type == DType::F8E8M0)
    return text + "return size <= 0x400000 ? 0 : size >= 0x7f000000 ? 0xfe : (size + 0x7fffff) >> 23;";
  int dropped = kF32Mantissa - mantissaBits(type), rebias = kF32Bias - biasOf(type);
  text += fmt::format("u32 code = ((size + 0x{:x} + (size >> {} & 1)) >> {}) - {};\n", (1 << (dropped - 1)) - 1,
                      dropped, dropped, rebias << mantissaBits(type));
  // Adding a float whose last place is the least subnormal rounds to a multiple of that.
  uint32_t magic = (rebias + 1 + dropped) << kF32Mantissa;
  text += fmt::format("if (size < 0x{:x}) code = {} - 0x{:x};\n", (rebias + 1) << kF32Mantissa,
                      bitsIn(fmt::format("{} + {}", floatOf("size"), constant(DType::F32, magic).text)), magic);
  text += fmt::format("if (code > 0x{0:x}) code = 0x{0:x};\n", fromDouble(type, INFINITY));
  return text + fmt::format("return {}code | (bits >> {} & 0x{:x});",
                            hasNegativeZero(type) ? "" : "code == 0 ? 0 : ", 32 - bitsOf(type), signOf(type));
}

}  // namespace tlc::source
