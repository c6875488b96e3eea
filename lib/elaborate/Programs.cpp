// Runs a prim_func or an eager function as a program, and works out its signature.

#include <algorithm>

#include "Builder.h"
#include "Module.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;

/// Visits the function's own statements and expressions, not those of the functions in it.
void walkOwn(const Function& function, FunctionRef<void(const Node&)> visit) {
  walk(function.body(),
       [&](const Node& node) { return visit(node), !node.is(Syntax::Def) && !node.is(Syntax::Lambda); });
}

bool isPointerType(const Value& type) {
  auto* builtin = type.as<Builtin>();
  return builtin && builtin->ofLanguage && (builtin->name == "ptr" || builtin->name == "handle");
}

bool isRunTimeType(const Value& type) {
  auto* builtin = type.as<Builtin>();
  if (builtin && builtin->ofLanguage && (builtin->name.ends_with("Tensor") || builtin->name == "Buffer")) return true;
  return type.as<TensorType>() || isPointerType(type) || isRunTime(type) ||
         (type.as<String>() && parseType(type.as<String>()->text));
}

Value evaluateAnnotation(In in, const Node& annotation) {
  Value type = in.evaluate(annotation);
  if (annotation.is(Syntax::String) && !parseType(annotation.text))
    return in.evaluateText(annotation.text, *in.frame->module, in.frame->names);
  return type;
}

/// Whether an annotation makes its parameter run-time. It looks at `T.Tensor` without the shape that follows.
bool isRunTimeAnnotation(In in, Function& function, const Node& annotation) {
  Frame scope{.module = function.module, .names = in.make<Environment>(function.closure)};
  Interpreter::Enter enter(in, scope);
  try {
    bool applied = annotation.is(Syntax::Call) || annotation.is(Syntax::Subscript);
    if (applied && isRunTimeType(in.evaluate(annotation[0]))) return true;
    return isRunTimeType(evaluateAnnotation(in, annotation));
  } catch (const Error& error) {
    if (error.diagnostic().kind == "limit") throw;
    // It may name another parameter, such as the dtype.
    return std::ranges::any_of(function.parameters().children,
                               [&](const Node* each) { return each->text == annotation.text; });
  }
}

/// Visits every expression node and every mention of a buffer: the parameters first, and a shape before its strides.
void walkProgram(const Program& program, FunctionRef<void(const Expr&)> visit,
                 FunctionRef<void(const Buffer&)> mention) {
  std::function<void(const Buffer&)> visitBuffer;
  auto visitNode = [&](const Expr& node) { visit(node), visitBuffer(node.buffer()); };
  auto visitAll = [&](const Exprs& list) {
    for (const Expr& expr : list)
      if (expr) walk(expr, visitNode);
  };
  visitBuffer = [&](const Buffer& buffer) {
    if (buffer) mention(buffer), visitAll(buffer->shape), visitAll(buffer->strides), visitAll({buffer->pointer});
  };
  for (const Param& param : program.params) visitBuffer(param.buffer);
  std::ranges::for_each(program.workspace, visitBuffer);
  visitAll(program.requirements);
  for (const Kernel& kernel : program.kernels) {
    visitAll(kernel.grid);
    visitAll({kernel.condition});
    walkExprs(kernel.body, visitNode);
    walk(kernel.body,
         [&](const Stmt& stmt) { forEachRegion(stmt, [&](const Region& region) { visitBuffer(region.buffer); }); });
  }
}

/// Builds the parameters in the order of the signature, whatever the order of their annotations.
class Signature {
 public:
  Signature(In in, Function& function) : in_(in), function_(function) {}

  /// Gives false for an annotation that is not run-time, or is still to be completed.
  bool annotate(const std::string& name, const Value& type) {
    Param param;
    Value value;
    if (auto* tensorType = type.as<TensorType>()) {
      if (in_.observeAnnotation) in_.observeAnnotation(name, *tensorType);
      value = makeGlobal(in_, name, *tensorType);
      param.buffer = value.as<Tensor>()->buffer;
    } else if (isRunTimeType(type) && (!type.as<Builtin>() || isPointerType(type))) {
      param.kind = isPointerType(type) ? ParamKind::Pointer : isRunTime(type) ? ParamKind::Size : ParamKind::Scalar;
      if (param.kind == ParamKind::Scalar && toType(in_, type).lanes > 1) in_.expected("a scalar dtype", type);
      param.var = isRunTime(type) ? toExpr(in_, type)
                                  : makeVar(name, isPointerType(type) ? DType::U64 : toType(in_, type).element);
      if (!param.var.is(Op::Var)) in_.expected("a type", type);
      in_.builder->declare(param.var.node());
      value = fromExpr(in_, param.var);
    } else {
      return false;
    }
    if (auto old = annotated_.find(name); old != annotated_.end()) {
      if (haveOneType(old->second.param, param))
        return in_.frame->locals->variables[name] = {old->second.value, in_.loc}, true;
      replaced_.emplace_back(old->second.param, in_.loc);
    }
    annotated_[name] = {param, value};
    std::vector<Param>& ordered = in_.builder->program.params;
    ordered.clear();
    for (const Node* parameter : function_.parameters().children)
      if (annotated_.contains(parameter->text)) ordered.push_back(annotated_.at(parameter->text).param);
    in_.frame->locals->variables[name] = {value, in_.loc};
    return true;
  }

  /// A parameter may get another type only while nothing has been made of its first.
  void checkReplaced(const Builder& builder) const {
    for (const auto& [param, loc] : replaced_) {
      bool used =
          param.var && std::ranges::count(builder.typedPointers, param.var, &std::pair<Expr, Buffer>::first) > 0;
      walkProgram(
          builder.program,
          [&, &param = param](const Expr& expr) { used |= param.kind != ParamKind::Size && expr == param.var; },
          [&, &param = param](const Buffer& buffer) { used |= storageOf(buffer) == param.buffer; });
      if (used)
        fail(loc, "parameter",
             fmt::format("'{}' is also used with the type that it had before this; a parameter has one type, so use "
                         "T.view or a cast for another",
                         param.name()));
    }
  }

 private:
  struct Annotated {
    Param param;
    Value value;
  };

  static bool haveOneType(const Param& a, const Param& b) {
    if (a.kind != b.kind) return false;
    if (!a.buffer) return a.kind == ParamKind::Size ? a.var == b.var : a.var.type() == b.var.type();
    return a.buffer->type == b.buffer->type && a.buffer->shape == b.buffer->shape &&
           a.buffer->strides == b.buffer->strides;
  }

  In in_;
  Function& function_;
  std::map<std::string, Annotated> annotated_;
  /// Parameters as they were before an annotation gave them another type, and where it stands.
  std::vector<std::pair<Param, SourceLoc>> replaced_;
};

void addResults(In in, Builder& builder, const Value& returned) {
  Values results = returned.isNone() ? Values{} : returned.as<Sequence>() ? itemsOf(in, returned) : Values{returned};
  for (const Value& result : results)
    if (!result.as<Tensor>() || std::ranges::count(builder.outputs, result.as<Tensor>()->buffer) == 0)
      in.error("output", fmt::format("an eager function returns its T.empty tensors and nothing else, but this is a {}",
                                     typeName(result)));
  for (const Buffer& output : builder.outputs) {
    auto found =
        std::ranges::find_if(results, [&](const Value& result) { return result.as<Tensor>()->buffer == output; });
    if (found == results.end())
      fail(output->loc, "output", fmt::format("'{}' is from T.empty, so it must be returned", output->name));
    builder.program.params.push_back({.buffer = output, .result = static_cast<int>(found - results.begin())});
  }
}

/// A pointer that has been given a type becomes a tensor, unless its address is used as well.
void typePointers(Builder& builder) {
  Program& program = builder.program;
  for (const auto& [pointer, tensor] : builder.typedPointers) {
    bool used = false;
    auto look = [&, &pointer = pointer](const Buffer& buffer) {
      used |= storageOf(buffer)->pointer && uses(storageOf(buffer)->pointer, pointer);
    };
    for (const Kernel& kernel : program.kernels) {
      used |= uses(kernel.body, pointer);
      walkExprs(kernel.body, [&](const Expr& expr) { expr.buffer() ? look(expr.buffer()) : void(); });
      walk(kernel.body,
           [&](const Stmt& stmt) { forEachRegion(stmt, [&](const Region& region) { look(region.buffer); }); });
    }
    // The builder made this buffer, and nothing outside has seen it yet.
    if (used)
      std::const_pointer_cast<BufferNode>(tensor)->pointer = pointer;
    else if (auto param = std::ranges::find(program.params, pointer, &Param::var); param != program.params.end())
      *param = {.buffer = tensor};
  }
}

void addSizes(In in, Program& program) {
  std::vector<Param> sizes;
  auto visit = [&](const Expr& expr) {
    if (!expr.is(Op::Var) || std::ranges::count(program.params, expr, &Param::var) ||
        std::ranges::count(sizes, expr, &Param::var))
      return;
    if (std::ranges::any_of(in.sizes, [&](const auto& size) { return toExpr(in, size.second) == expr; }))
      sizes.push_back({.kind = ParamKind::Size, .var = expr});
  };
  if (!in.sizes.empty()) walkProgram(program, visit, [](const Buffer&) {});
  program.params.insert(program.params.end(), sizes.begin(), sizes.end());
}

/// Parameters are known to callers by name.
void makeNamesUnique(Program& program) {
  std::set<std::string> taken;
  for (Param& param : program.params) {
    std::string name = param.name();
    for (int suffix = 1; !taken.insert(name).second; ++suffix) name = fmt::format("{}_{}", param.name(), suffix);
    if (param.buffer) std::const_pointer_cast<BufferNode>(param.buffer)->name = name;
  }
}

void applyPassConfigs(In in, const Value& configs, Program& program) {
  if (configs.isNone()) return;
  if (!configs.as<Dict>()) in.expected("a dict for 'pass_configs'", configs);
  for (const Value& key : itemsOf(in, configs)) {
    std::string name = str(in, in.call(in.attribute(unwrapped(key), "lower"), Values{}));
    Value value = getItem(in, configs, key);
    if (name.ends_with("enable_fast_math")) program.fastMath = truth(in, value);
    if (name.ends_with("disable_thread_storage_sync")) program.manualBarriers = truth(in, value);
    if (name.ends_with("config_index_bitwidth")) program.wideIndices = equal(in, value, 64);
    if (name.ends_with("device_compile_flags")) applyJitOptions(in, {.compileFlags = value}, program);
  }
}

Function& toFunction(In in, const Value& value) {
  if (!value.as<Function>() || !value.as<Function>()->node->is(Syntax::Def))
    in.expected("a function made by 'def'", value);
  return *value.as<Function>();
}

/// A decorator that is called with options first gives itself, with those options, to be called again.
Value withOptions(In in, Args a, const char* module, Arguments options) {
  options.positional = {in.libraryValue(module, std::string(a.name))};
  return in.call(in.libraryValue("functools", "partial"), std::move(options));
}

struct JitDecorator : Object {
  explicit JitDecorator(JitOptions options) : options(std::move(options)) {}
  std::string typeName() const override { return "decorator"; }
  Value call(Interpreter& in, Arguments& args) override {
    if (args.positional.size() != 1) return Object::call(in, args);
    if (auto* made = args.positional[0].as<PrimFunc>()) {
      made = in.make<PrimFunc>(*made);
      if (!made->error) applyJitOptions(in, options, made->program);
      return made;
    }
    Value wrapped = args.positional[0];
    if (!wrapped.as<Function>()) in.expected("a function", wrapped);
    auto* function = in.make<Function>(*wrapped.as<Function>());
    function->kind = Function::Kind::Jit;
    function->jit = {options.results, options.passConfigs, options.compileFlags, function->jit.autotune};
    return function;
  }

  JitOptions options;
};

Value jit(In in, Args a) {
  auto* decorator = in.make<JitDecorator>(JitOptions{a[1], a[2], a[3]});
  return a[0].isNone() ? decorator : in.call(decorator, Values{a[0]});
}

Value primFunc(In in, Args a) {
  return a[0].isNone() ? withOptions(in, a, "tilelang.language", {}) : definePrimFunc(in, toFunction(in, a[0]));
}

Value macro(In in, Args a) {
  if (a[0].isNone()) return withOptions(in, a, "tilelang.language", {});
  auto* function = in.make<Function>(toFunction(in, a[0]));
  function->kind = Function::Kind::Macro;
  return function;
}

/// A macro made of a method that stores to a buffer.
Value metaClass(In in, Args a) {
  auto* type = a[0].as<Class>();
  if (!type) in.expected("a class", a[0]);
  for (const Value& member : type->members->values) {
    auto* function = member.as<Function>();
    if (!function || function->kind != Function::Kind::Plain || function->name().starts_with("__")) continue;
    walkOwn(*function, [&](const Node& node) {
      bool stores = node.is(Syntax::Assign) ? node[1].is(Syntax::Subscript)
                                            : node.is(Syntax::Update) && node[0].is(Syntax::Subscript);
      if (stores) function->kind = Function::Kind::Macro;
    });
  }
  return type;
}

Value annotateOptions(In in, Args a) {
  bool flags = a.name == "annotate_compile_flags";
  applyJitOptions(in, {.passConfigs = flags ? Value() : a[0], .compileFlags = flags ? a[0] : Value()},
                  programOf(in, "this annotation").program);
  return {};
}

constexpr Native kPackage[] = {
    {"jit lazy_jit compile", "func? out_idx? * pass_configs? compile_flags? **", jit},
    {"autotune", "* **", [](In in, Args) { return in.libraryValue("functools", "_identity"); }},
};

constexpr Native kLanguage[] = {
    {"prim_func", "func? **", primFunc},
    {"macro inline", "func? **", macro},
    {"meta_class", "cls", metaClass},
    {"annotate_pass_configs annotate_compile_flags", "options", annotateOptions},
};

Value elaborated(In in, Function& function, const std::map<std::string, Value>& values, bool eager) {
  auto* made = in.make<PrimFunc>();
  made->function = &function;
  Restore diagnostics(in.diagnostics, Diagnostics());
  try {
    made->program = buildProgram(in, function, values, eager);
  } catch (const Error& error) {
    if (error.diagnostic().kind == "limit") throw;
    made->error = error.diagnostic();
  }
  made->diagnostics = in.diagnostics;
  return made;
}

}  // namespace

std::set<std::string> runTimeParameters(Interpreter& in, Function& function) {
  std::set<std::string> names;
  for (const Node* parameter : function.parameters().children) {
    bool runTime = parameter->optional(0) && isRunTimeAnnotation(in, function, (*parameter)[0]);
    walkOwn(function, [&](const Node& node) {
      if (node.is(Syntax::Annotate) && !node.optional(2) && node[0].is(Syntax::Name) && node[0].text == parameter->text)
        runTime |=
            node[1].is(Syntax::Call) || node[1].is(Syntax::Subscript) || isRunTimeAnnotation(in, function, node[1]);
    });
    if (runTime) names.insert(parameter->text);
  }
  return names;
}

bool isEager(Interpreter& in, Function& function) {
  if (!function.node->is(Syntax::Def)) return false;
  bool defines = false, launches = false;
  walkOwn(function, [&](const Node& node) {
    for (const Node* decorator : node.is(Syntax::Def) ? node[0].children : std::vector<const Node*>())
      defines |= (decorator->is(Syntax::Call) ? (*decorator)[0] : *decorator).text == "prim_func";
    launches |= node.is(Syntax::Item) && node[0].is(Syntax::Call) && node[0][0].text.ends_with("Kernel");
    launches |=
        node.is(Syntax::Call) && node[0].text == "const" && node.children.size() == 2 && node[1].is(Syntax::String);
  });
  return !defines && (launches || !runTimeParameters(in, function).empty());
}

Program buildProgram(Interpreter& in, Function& function, const std::map<std::string, Value>& values, bool eager) {
  Builder builder(in);
  Restore current(in.builder, &builder);
  Restore hint(in.nameHint, std::string());
  Restore loc(in.loc, function.node->loc);
  builder.program.name = function.name();
  builder.program.requirements = in.requirements;
  builder.program.loc = function.node->loc;
  Frame frame{.module = function.module,
              .names = in.make<Environment>(function.closure),
              .function = &function,
              .staged = true};
  for (const auto& [name, value] : values) frame.names->variables[name] = {value, in.loc};
  Signature signature(in, function);
  std::set<std::string> runTime = eager ? runTimeParameters(in, function) : std::set<std::string>();
  for (const Node* parameter : function.parameters().children) {
    const std::string& name = parameter->text;
    if (name[0] == '*' || name == "/" || (eager && !runTime.contains(name))) continue;
    Interpreter::Enter enter(in, frame);
    in.moveTo(*parameter);
    Value type = parameter->optional(0) ? evaluateAnnotation(in, (*parameter)[0]) : Value();
    in.moveTo(*parameter);
    if (signature.annotate(name, type) || frame.names->variables.contains(name)) continue;
    // A prim_func may say `n: int` for a scalar.
    if (!eager && type.as<Builtin>() && parseType(type.as<Builtin>()->name) &&
        signature.annotate(name, in.type(toType(in, type))))
      continue;
    if (!eager)
      in.error("parameter",
               fmt::format("the parameter '{}' needs a type: T.Tensor(shape, dtype), T.ptr or a dtype", name));
    frame.names->variables[name] = {in.make<Unavailable>(
        name, fmt::format("it has no type yet; annotate it first, as in '{}: T.Tensor(shape, dtype)'", name))};
  }
  if (eager) {
    builder.annotate = [&](const std::string& name, const Node& annotation) {
      if (in.frame != &frame || !runTime.contains(name)) return;
      if (builder.currentBlock() != 0)
        in.error("parameter", "a parameter is annotated before the kernel, and under no run-time condition");
      Value type = evaluateAnnotation(in, annotation);
      in.moveTo(annotation);
      if (!signature.annotate(name, type))
        in.expected(fmt::format("a tensor type, T.ptr or a dtype for '{}'", name), type);
    };
  }
  Value result = in.run(function, frame);
  Program& program = builder.program;
  if (auto* made = result.as<PrimFunc>()) {
    if (made->error) throw Error(*made->error);
    return made->program;
  }
  if (program.kernels.empty())
    in.error("no-kernel", fmt::format("'{}' launches nothing: it has no 'with T.Kernel(...)'", program.name));
  if (frame.returnLoc) in.loc = frame.returnLoc;
  if (eager || !builder.outputs.empty()) addResults(in, builder, result);
  signature.checkReplaced(builder);
  typePointers(builder);
  addSizes(in, program);
  for (Param& param : program.params) param.mayAlias = std::ranges::count(builder.aliased, param.buffer) > 0;
  makeNamesUnique(program);
  return std::move(program);
}

void applyJitOptions(Interpreter& in, const JitOptions& options, Program& program) {
  applyPassConfigs(in, options.passConfigs, program);
  if (!options.compileFlags.isNone())
    program.fastMath |= str(in, options.compileFlags).find("use_fast_math") != std::string::npos;
  if (options.results.isNone()) return;
  int64_t count = program.params.size();
  while (count > 0 && program.params[count - 1].kind == ParamKind::Size) --count;
  for (Param& param : program.params) param.result = -1;
  int next = 0;
  for (const Value& item : options.results.isInt() ? Values{options.results} : itemsOf(in, options.results)) {
    int64_t index = toInt(in, item, "'out_idx'");
    if (index < -count || index >= count || !program.params[floorMod(index, count)].buffer)
      in.error("output",
               fmt::format("out_idx {} names no tensor among the {} parameters of '{}'", index, count, program.name));
    program.params[floorMod(index, count)].result = next++;
  }
}

Value definePrimFunc(Interpreter& in, Function& function) { return elaborated(in, function, {}, false); }

Value callEager(Interpreter& in, Function& function, const Arguments& args) {
  if (in.builder)
    in.error("nested-kernel",
             fmt::format("'{}' is a program of its own; make it a T.macro to call it from another", function.name()));
  std::map<std::string, Value> values(args.keywords.begin(), args.keywords.end());
  const auto& parameters = function.parameters().children;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i]->text;
    if (i < args.positional.size()) values[name] = args.positional[i];
    if (function.defaults[i]) values.emplace(name, *function.defaults[i]);
    if (name[0] == '*' && name.size() > 1)
      values[name.substr(name.rfind('*') + 1)] = name[1] == '*' ? Value(in.make<Dict>()) : in.tuple({});
  }
  auto outer = in.binding;
  Restore binding(in.binding, decltype(outer)([&](const std::string& name) {
                    return values.contains(name) ? std::optional(values.at(name)) : outer(name);
                  }));
  auto* made = elaborated(in, function, values, true).as<PrimFunc>();
  if (made->error) return made;
  bool hasOutputs = std::ranges::any_of(made->program.params, [](const Param& param) { return param.result >= 0; });
  if (hasOutputs && !function.jit.results.isNone())
    fail(function.node->loc, "output", "an eager function returns its results, so it cannot take out_idx");
  applyJitOptions(in, function.jit, made->program);
  return made;
}

std::optional<Value> PrimFunc::attribute(Interpreter& in, const std::string& name) {
  if (name == "with_attr" || name == "with_attrs")
    return in.make<Method>(this, in.libraryValue("functools", "_identity"));
  return std::nullopt;
}

Value PrimFunc::call(Interpreter& in, Arguments& args) {
  if (!in.builder)
    in.error("unavailable", fmt::format("the kernel '{}' cannot be launched while compiling", function->name()));
  auto* inlined = in.make<Function>(*function);
  inlined->kind = Function::Kind::Macro;
  return inlined->call(in, args);
}

std::span<const Native> packageBuiltins() { return kPackage; }
std::span<const Native> decoratorBuiltins() { return kLanguage; }

}  // namespace tlc::python
