// Prints launchers. Each variant becomes tables of its images and kernels, and one function that checks its arguments,
// finds the image for this GPU and follows that image's launch plan.
#include "Launcher.h"

#include <llvm/ADT/StringExtras.h>

#include "Dispatch.h"
#include "Header.h"
#include "HostExpr.h"
#include "Runtime.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/target/DeviceSource.h"

namespace tlc {
namespace {

/// A string literal compiles many times faster than a list of numbers.
void printBytes(std::string& out, const std::string& name, std::string_view bytes) {
  out += fmt::format("static const char {}[] __attribute__((aligned(16))) =\n  \"", name);
  size_t lineStart = out.size();
  for (size_t i = 0; i < bytes.size(); ++i) {
    auto c = static_cast<unsigned char>(bytes[i]);
    if (llvm::isPrint(bytes[i]) && c != '"' && c != '\\' && c != '?') {
      out += bytes[i];
    } else {
      bool padded = i + 1 < bytes.size() && llvm::isDigit(bytes[i + 1]);
      out += '\\';
      for (int shift : {6, 3, 0})
        if (padded || shift == 0 || c >> shift != 0) out += static_cast<char>('0' + (c >> shift & 7));
    }
    if (out.size() - lineStart > 2000) {
      out += "\"\n  \"";
      lineStart = out.size();
    }
  }
  out += "\";\n";
}

/// CUtensorMapDataType. It matters to the arithmetic of a reducing store; a copy needs only the width.
int tensorMapType(DType type) {
  switch (type) {
    case DType::I32: return 3;
    case DType::U64: return 4;
    case DType::I64: return 5;
    case DType::F16: return 6;
    case DType::TF32:
    case DType::F32: return 7;
    case DType::F64: return 8;
    case DType::BF16: return 9;
    default: require(bitsOf(type) >= 8, "a tensor map of elements narrower than a byte"); return bitsOf(type) / 16;
  }
}

/// A grid's extent is narrowed for the device, but the host must see when it does not fit.
Expr withoutNarrowing(const Expr& expr) {
  return expr.is(Op::Cast) && expr.arg(0).type() == DType::I64 && expr.type() == DType::I32 ? expr.arg(0) : expr;
}

constexpr std::string_view kHidden = "__attribute__((visibility(\"hidden\")))";

class FunctionPrinter {
 public:
  FunctionPrinter(std::string& out, const Function& function, Platform platform, Linkage linkage)
      : out_(out),
        function_(function),
        platform_(platform),
        linkage_(linkage),
        api_(platform == Platform::Cuda ? "tlc_cuda" : "tlc_hip"),
        state_(function.name + "_tlc_state"),
        driver_(linkage == Linkage::Loaded ? "&" + state_ + ".driver" : "&tlc_driver"),
        storage_(linkage == Linkage::Loaded ? "TLC_FUNCTION " : "TLC_EXPORT "),
        names_(parameterNames(function.signature, Naming::Definition)),
        parameters_(printParameters(function.signature, Naming::Definition)) {}

  void print() {
    line("");
    if (linkage_ == Linkage::Loaded) {
      line("struct {} {{\n  {} driver;\n  void* file;\n  tlc_module* modules[1];\n}};", state_, api_);
      line("extern struct {0} {0};\n__attribute__((weak)) struct {0} {0};", state_);
    }
    std::vector<std::string> launchers;
    for (size_t index = 0; index < function_.variants.size(); ++index) {
      launchers.push_back(nameOfVariant(index));
      if (linkage_ == Linkage::Divided)
        line("{};", headingOf(index));
      else
        printVariant(index);
    }
    out_ += printDispatch(function_, launchers, storage_);
    if (function_.signature.hasWorkspace) printWorkspaceBytes();
    line("\n{}const char* {}_error(int status) {{ return {}; }}", storage_, function_.name,
         platform_ == Platform::Cpu ? "tlc_status_text(status)" : fmt::format("{}_error({}, status)", api_, driver_));
  }

  void printVariant(size_t index) { platform_ == Platform::Cpu ? printCpuVariant(index) : printGpuVariant(index); }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_ += fmt::format(format, std::forward<Args>(args)...);
    out_ += '\n';
  }

  /// A symbol that other files see must start with the function's name.
  std::string nameOfVariant(size_t index) const {
    return linkage_ == Linkage::Divided ? fmt::format("{}_tlc_v{}", function_.name, index)
                                        : fmt::format("tlc_{}_v{}", function_.name, index);
  }

  std::string headingOf(size_t index) const {
    return fmt::format("{} int {}({})", linkage_ == Linkage::Divided ? kHidden : "TLC_FUNCTION", nameOfVariant(index),
                       parameters_);
  }

  /// Passes keep the order of the parameters, though not their identities.
  HostNames namesIn(const Variant& variant, const Program& program) const {
    require(program.params.size() == variant.signature.parameters.size(), "a pass changed the parameters");
    HostNames names;
    for (size_t i = 0; i < program.params.size(); ++i) {
      const Param& param = program.params[i];
      (param.buffer ? names.buffers[param.buffer] : names.variables[param.var]) =
          definedName(function_.signature, variant.signature.parameters[i].name);
    }
    for (size_t i = 0; i < program.workspace.size(); ++i)
      names.buffers[program.workspace[i]] = fmt::format("part{}", i);
    return names;
  }

  static std::string elementsOf(const Buffer& buffer, const HostNames& names) {
    std::string text = "1.0";
    for (const Expr& extent : buffer->shape) text += " * (double)" + printHostExpr(extent, names);
    return text;
  }

  static std::string bytesOfPart(const Buffer& buffer, const HostNames& names) {
    return fmt::format("tlc_workspace_bytes({}, {})", elementsOf(buffer, names), bitsOf(buffer->type));
  }

  void printTables(const Variant& variant, const std::string& name) {
    std::string rows;
    for (const Image& image : variant.images) {
      std::string prefix = name + "_" + image.target.name, code = "NULL", ptx = "NULL", kernels = "NULL";
      if (linkage_ == Linkage::Embedded || linkage_ == Linkage::Divided) {
        printBytes(out_, code = prefix + "_code", image.assembly.image);
        if (isPortable(image.target)) printBytes(out_, ptx = prefix + "_ptx", image.assembly.ptx);
      }
      if (!image.program.kernels.empty()) {
        line("static const tlc_kernel {}[] = {{", kernels = prefix + "_kernels");
        for (size_t k = 0; k < image.program.kernels.size(); ++k) printKernelRow(image.program, k);
        line("}};");
      }
      rows += fmt::format("  {{{}, {:d}, {}, {}, {}, {}}},\n", image.target.generation, isPortable(image.target), code,
                          ptx, image.program.kernels.size(), kernels);
    }
    line("static const tlc_image {}_images[] = {{\n{}}};", name, rows);
  }

  void printKernelRow(const Program& program, size_t index) {
    const Kernel& kernel = program.kernels[index];
    Shape cluster = kernel.cluster;
    cluster.resize(3, 1);
    std::vector<std::string> flags;
    if (kernel.launchedBlocks) flags.emplace_back("TLC_PERSISTENT");
    if (kernel.cooperative) flags.emplace_back("TLC_COOPERATIVE");
    if (kernel.earlyStart) flags.emplace_back("TLC_EARLY_START");
    std::string symbol = kernelSymbol(program, index);
    line("  {{\"{}\", {}, {}, {{{}, {}, {}}}, {}, {}}},", symbol, kernel.threads, kernel.sharedBytes, cluster[0],
         cluster[1], cluster[2], flags.empty() ? "0" : llvm::join(flags, " | "),
         linkage_ == Linkage::Compiled ? "(const void*)" + symbol : "NULL");
  }

  void printChecks(const Variant& variant) {
    const Program& program = variant.interface;
    HostNames names = namesIn(variant, program);
    for (const Param& param : program.params) {
      if (param.kind == ParamKind::Size)
        line("  if ({0} < 0 || {0} > {1}) return TLC_ERROR_SIZE;", names.variables.at(param.var),
             maxSize(param.var.type()));
    }
    for (const Expr& requirement : program.requirements)
      line("  if (!{}) return TLC_ERROR_REQUIREMENT;", printHostExpr(requirement, names));
    for (size_t i = 0; i < program.params.size(); ++i) {
      if (const Buffer& buffer = program.params[i].buffer; buffer && variant.signature.parameters[i].used)
        line("  TLC_TRY(tlc_check_memory({}, {}, 16));", names.buffers.at(buffer), elementsOf(buffer, names));
    }
    for (const Buffer& buffer : program.workspace)
      line("  TLC_TRY(tlc_check_memory(workspace, {}, 256));", elementsOf(buffer, names));
  }

  /// The kernels are linked in, so there is no module to find.
  void printCpuVariant(size_t index) {
    const Variant& variant = function_.variants[index];
    const Image& image = variant.images.front();
    line("\n{} {{", headingOf(index));
    for (size_t k = 0; k < image.cpuKernels.size(); ++k) {
      const CpuKernel& kernel = image.cpuKernels[k];
      std::string symbol = kernelSymbol(image.program, k);
      line("  extern tlc_cpu_block {};", symbol);
      line("  static const tlc_cpu_kernel kernel{} = {{{}, {}, {}, {:d}, {:d}}};", k, symbol, kernel.scratchBytes,
           kernel.blockCost, kernel.blocksWait, image.program.kernels[k].cooperative);
    }
    printUnused(names_);
    line("  (void)stream;{}", function_.signature.hasWorkspace ? " (void)workspace;" : "");
    printChecks(variant);
    if (!image.cpuExtensions.empty()) line("  __builtin_cpu_init();");
    for (const std::string& extension : image.cpuExtensions)
      line("  if (!__builtin_cpu_supports(\"{}\")) return TLC_ERROR_ARCHITECTURE;", extension);
    line("  {{");
    printPlan(variant, image);
    line("  }}\n  return TLC_SUCCESS;\n}}");
  }

  void printGpuVariant(size_t index) {
    const Variant& variant = function_.variants[index];
    std::string name = nameOfVariant(index);
    line("");
    printTables(variant, name);
    line("\n{} {{", headingOf(index));
    line("  const tlc_module* module = NULL;");
    if (linkage_ == Linkage::Loaded)
      line("  const void* file = __atomic_load_n(&{}.file, __ATOMIC_ACQUIRE);", state_);
    else
      line("  static tlc_module* modules;");
    printUnused(names_);
    line("  (void)stream;{}", function_.signature.hasWorkspace ? " (void)workspace;" : "");
    printChecks(variant);
    if (linkage_ == Linkage::Loaded) line("  if (!file) return TLC_ERROR_NOT_LOADED;");
    line("  TLC_TRY({}_prepare({}, &{}, {}_images, {}, {}, &module));", api_, driver_,
         linkage_ == Linkage::Loaded ? state_ + ".modules[0]" : "modules", name, variant.images.size(),
         linkage_ == Linkage::Loaded ? "file" : "NULL");
    for (size_t i = 0; i < variant.images.size(); ++i) {
      line("  if (module->image == {}) {{ /* {} */", i, variant.images[i].target.name);
      printPlan(variant, variant.images[i]);
      line("  }}");
    }
    line("  return TLC_SUCCESS;\n}}");
  }

  void printUnused(const std::vector<std::string>& names) {
    if (!names.empty()) line("  (void){};", llvm::join(names, "; (void)"));
  }

  /// Declares the kernels' arguments, and gives their addresses.
  std::vector<std::string> printArguments(const Program& program, const HostNames& names) {
    std::vector<std::string> args;
    for (const Param& param : program.params) {
      std::string name = param.buffer ? names.buffers.at(param.buffer) : names.variables.at(param.var);
      if (param.kind == ParamKind::Size) {
        line("    {0} size_{1} = ({0}){1};", cTypeOf(param.var.type()), name);
        name.insert(0, "size_");
      }
      args.push_back("&" + name);
    }
    for (size_t i = 0; i < program.workspace.size(); ++i) {
      if (i == 0)
        line("    char* part0 = (char*)workspace;");
      else
        line("    char* part{} = part{} + {};", i, i - 1, bytesOfPart(program.workspace[i - 1], names));
      args.push_back(fmt::format("&part{}", i));
    }
    return args;
  }

  /// Every grid is checked before the first launch, so that a refused call has no effect.
  void printPlan(const Variant& variant, const Image& image) {
    const Program& program = image.program;
    HostNames names = namesIn(variant, program);
    require(program.workspace.empty() || function_.signature.hasWorkspace, "a pass added a workspace");
    std::vector<std::string> args = printArguments(program, names);
    for (const Expr& requirement : program.requirements) {
      if (!llvm::is_contained(variant.interface.requirements, requirement))
        line("    if (!{}) return TLC_ERROR_REQUIREMENT;", printHostExpr(requirement, names));
    }
    for (size_t k = 0; k < program.kernels.size(); ++k) {
      const Kernel& kernel = program.kernels[k];
      std::vector<std::string> grid(3, "1");
      for (size_t axis = 0; axis < kernel.grid.size(); ++axis)
        grid[axis] = printHostExpr(withoutNarrowing(kernel.grid[axis]), names);
      if (kernel.condition) grid[0] = fmt::format("{} ? {} : 0", printHostExpr(kernel.condition, names), grid[0]);
      line("    const int64_t grid{}[3] = {{{}}};", k, llvm::join(grid, ", "));
      if (platform_ == Platform::Cpu)
        line("    TLC_TRY(tlc_cpu_check_grid(&kernel{0}, grid{0}));", k);
      else
        line("    TLC_TRY(tlc_check_grid(grid{}, INT32_MAX, 65535));", k);
    }
    for (size_t k = 0; k < program.kernels.size(); ++k) printLaunch(program.kernels[k], k, args, names, image.target);
  }

  void printLaunch(const Kernel& kernel, size_t index, std::vector<std::string> args, const HostNames& names,
                   const Target& target) {
    line("    if (!tlc_is_empty(grid{})) {{", index);
    for (size_t m = 0; m < kernel.tensorMaps.size(); ++m) {
      const TensorMap& map = kernel.tensorMaps[m];
      printTensorMap(map, m, names);
      if (target.generation >= 100)
        line("      tlc_cuda_mend_map(&map{0}, {1}, sizes{0}, {2});", m, map.extents.size(),
             bytesOf(map.tensor->type, 1));
      args.push_back(fmt::format("&map{}", m));
    }
    line("      void* args[] = {{{}}};", args.empty() ? "NULL" : llvm::join(args, ", "));
    if (platform_ == Platform::Cpu)
      line("      TLC_TRY(tlc_cpu_launch(&kernel{0}, grid{0}, args));", index);
    else
      line("      TLC_TRY({0}_launch({1}, module, {2}, grid{2}, args, stream));", api_, driver_, index);
    line("    }}");
  }

  void printTensorMap(const TensorMap& map, size_t index, const HostNames& names) {
    require(platform_ == Platform::Cuda, "a tensor map off NVIDIA");
    Buffer storage = storageOf(map.tensor);
    require(storage->pointer || names.buffers.contains(storage), "a tensor map of a buffer that is no parameter");
    std::string address = storage->pointer ? "(const void*)(uintptr_t)" + printHostExpr(storage->pointer, names)
                                           : names.buffers.at(storage);
    std::vector<std::string> sizes, box;
    for (const Expr& extent : map.extents) sizes.push_back(printHostExpr(extent, names));
    for (const Expr& stride : map.strideBytes) sizes.push_back(printHostExpr(stride, names));
    box.reserve(map.box.size());
    for (int64_t extent : map.box) box.push_back(std::to_string(extent));
    line("      tlc_cuda_map map{};", index);
    line("      const int64_t sizes{}[] = {{{}, 0}};", index, llvm::join(sizes, ", "));
    line("      static const unsigned box{}[] = {{{}}};", index, llvm::join(box, ", "));
    int swizzle = map.swizzleBytes == 128 ? 3 : map.swizzleBytes / 32;
    std::string common = fmt::format("&map{0}, {1}, {2}, {3}, sizes{0}, box{0}, {4}", index,
                                     tensorMapType(map.tensor->type), map.extents.size(), address, swizzle);
    if (map.steps.empty()) return line("      TLC_TRY(tlc_cuda_encode({}, {}));", driver_, common);
    std::vector<std::string> walk;
    for (const Shape& part : {map.lowerCorner, map.upperCorner, Shape{1}, map.steps, Shape{1}})
      for (int64_t number : part) walk.push_back(std::to_string(number));
    line("      static const int walk{}[] = {{{}}};", index, llvm::join(walk, ", "));
    line("      TLC_TRY(tlc_cuda_encode_im2col({}, walk{}));", common, index);
  }

  /// The most that any variant that may be chosen takes, on any GPU.
  void printWorkspaceBytes() {
    line("\n{}size_t {}_workspace_bytes({}) {{", storage_, function_.name,
         printParameters(function_.signature, Naming::Definition, true));
    line("  int64_t bytes = 0;");
    std::vector<std::string> scalars;
    for (size_t i = 0; i < names_.size(); ++i)
      if (isScalar(function_.signature.parameters[i])) scalars.push_back(names_[i]);
    printUnused(scalars);
    for (const Variant& variant : function_.variants) {
      for (const Image& image : variant.images) {
        HostNames names = namesIn(variant, image.program);
        std::string sum = "0";
        for (const Buffer& buffer : image.program.workspace) sum += " + " + bytesOfPart(buffer, names);
        line("  if ({}) bytes = tlc_max(bytes, (int64_t)({}));", printCondition(function_, variant), sum);
      }
    }
    line("  return (size_t)bytes;\n}}");
  }

  std::string& out_;
  const Function& function_;
  Platform platform_;
  Linkage linkage_;
  std::string api_, state_, driver_, storage_;
  std::vector<std::string> names_;
  std::string parameters_;
};

/// The files of a divided library share one driver, which that of the public functions defines.
std::string printRuntime(const Library& library, Linkage linkage, bool definesDriver) {
  bool cuda = library.platform == Platform::Cuda, cpu = library.platform == Platform::Cpu;
  std::string out = fmt::format("\n{}\n{}", kCommonRuntime, cpu ? kCpuRuntime : cuda ? kCudaRuntime : kHipRuntime);
  if (linkage == Linkage::Loaded || cpu) return out;
  std::string driver = cuda ? "tlc_cuda tlc_driver;\n" : "tlc_hip tlc_driver;\n";
  if (linkage != Linkage::Divided) return out + "\nstatic " + driver;
  return out + fmt::format("\n#define tlc_driver {}_tlc_driver\n{}{} {}", library.functions.front().name,
                           definesDriver ? "" : "extern ", kHidden, driver);
}

}  // namespace

std::string printLaunchers(const Library& library, Linkage linkage) {
  std::string out = printRuntime(library, linkage, true);
  for (const Function& function : library.functions) FunctionPrinter(out, function, library.platform, linkage).print();
  return out;
}

std::string printVariantLaunchers(const Library& library, std::span<const VariantPlace> variants) {
  std::string out = printRuntime(library, Linkage::Divided, false);
  for (const auto& [function, index] : variants)
    FunctionPrinter(out, *function, library.platform, Linkage::Divided).printVariant(index);
  return out;
}

}  // namespace tlc
