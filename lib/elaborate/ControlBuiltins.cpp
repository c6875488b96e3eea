// Launches, loops and raw branches.

#include <algorithm>

#include "Builder.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;
using Names = const std::vector<std::string>&;
using Body = Construct::Body;

std::string nameAt(Names names, size_t index, std::string_view otherwise) {
  return index < names.size() && names[index] != "_" ? names[index] : std::string(otherwise);
}

Value indicesOf(In in, const Exprs& indices) {
  Values items;
  for (const Expr& index : indices) items.push_back(fromExpr(in, index));
  return items.size() == 1 ? items[0] : in.list(std::move(items));
}

Shape upToThree(In in, const Value& value, std::string_view what) {
  Shape sizes;
  for (const Value& item : value.as<Sequence>() ? itemsOf(in, value) : Values{value}) {
    sizes.push_back(toInt(in, item, what));
    if (sizes.back() < 1) in.raise("ValueError", fmt::format("{} must be positive, not {}", what, sizes.back()));
  }
  if (sizes.empty() || sizes.size() > 3) in.raise("ValueError", fmt::format("{} takes one to three numbers", what));
  return sizes;
}

void setThreads(In in, Launch& launch, const Value& threads) {
  const Target& target = in.options.target;
  launch.threadsGiven = !threads.isNone();
  launch.threads = launch.threadsGiven ? upToThree(in, threads, "'threads'") : Shape{128};
  double count = 1;
  for (int64_t each : launch.threads) count *= static_cast<double>(each);
  launch.threads.resize(3, 1);
  if (target.platform != Platform::Cpu && count > target.maxThreads)
    in.error("threads", fmt::format("a block on {} has at most {} threads, but this one asks for {}", target.name,
                                    target.maxThreads, count));
  launch.kernel.threads = target.platform == Platform::Cpu ? 1 : static_cast<int>(count);
  launch.kernel.thread = makeVar("tx");
}

void setCluster(In in, Kernel& kernel, const Value& dims) {
  constexpr int64_t kLargestCluster = 16;
  Shape cluster = upToThree(in, dims, "'cluster_dims'");
  if (std::ranges::max(cluster) == 1) return;
  requireFeature(in, Feature::Clusters, "a cluster ('cluster_dims')");
  if (std::ranges::max(cluster) > kLargestCluster || product(cluster) > kLargestCluster)
    in.error("cluster", fmt::format("a cluster has at most {} blocks", kLargestCluster));
  cluster.resize(3, 1);
  for (size_t axis = 0; axis < 3; ++axis) {
    int64_t blocks = axis < kernel.grid.size() ? asInt(kernel.grid[axis]).value_or(0) : 1;
    if (blocks % cluster[axis] != 0)
      in.error("cluster",
               fmt::format("clusters of {} blocks do not divide a grid extent of {}", cluster[axis], blocks));
  }
  cluster.resize(kernel.grid.size());
  kernel.cluster = cluster;
}

Value kernel(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Scope, [&in, a](Names names, Body body) {
    Builder& builder = programOf(in, "T.Kernel");
    if (builder.launch) in.error("nested-kernel", "a T.Kernel cannot stand inside another");
    if (a.rest.positional.size() > 3) in.raise("TypeError", "a grid has at most three dimensions");
    Launch& launch = builder.launch.emplace();
    Kernel& kernel = launch.kernel;
    kernel.loc = in.loc;
    kernel.condition = builder.hostCondition;
    for (const Value& extent : a.rest.positional.empty() ? Values{1} : a.rest.positional) {
      kernel.grid.push_back(toIndex(in, extent, "a grid's extent"));
      if (readsMemory(kernel.grid.back())) in.error("outside-kernel", "a grid's extent cannot be read from a tensor");
      if (int64_t blocks = asInt(kernel.grid.back()).value_or(0); blocks < 0 || blocks > INT32_MAX)
        in.raise("ValueError", fmt::format("a grid's extent must lie between 0 and 2^31 - 1, but is {}", blocks));
      builder.checkVisible(kernel.grid.back());
      size_t axis = kernel.blocks.size();
      kernel.blocks.push_back(makeVar(nameAt(names, axis, std::string("b") + "xyz"[axis])));
    }
    setThreads(in, launch, a[0]);
    if (!a[1].isNone()) builder.program.prelude += toText(in, a[1], "C++ text for 'prelude'") + "\n";
    if (!a[2].isNone()) setCluster(in, kernel, a[2]);
    Exprs vars = kernel.blocks;
    vars.push_back(kernel.thread);
    finishLaunch(in, builder.capture([&] { body(indicesOf(in, kernel.blocks)); }, vars));
    builder.endLaunch();
  });
}

Block loopBody(Builder& builder, bool parallel, const Exprs& vars, FunctionRef<void()> body) {
  builder.launch->loops.push_back(parallel);
  Block block = builder.capture(body, vars);
  builder.launch->loops.pop_back();
  return block;
}

/// Takes in a parallel loop that is all of the body, but for bindings before it.
void mergeInner(In in, Parallel& loop) {
  auto isLoop = [](const Stmt& stmt) { return stmt.as<Parallel>() != nullptr; };
  if (!contains(loop.body, isLoop)) return;
  Stmt last = loop.body.back();
  const auto* inner = last.as<Parallel>();
  Exprs bound = loop.vars;
  bool direct = inner && std::all_of(loop.body.begin(), loop.body.end() - 1, [&](const Stmt& stmt) {
                  return stmt.as<Let>() && (bound.push_back(stmt.as<Let>()->var), true);
                });
  if (direct) {
    for (const Expr& extent : inner->extents)
      direct = direct && std::ranges::none_of(bound, [&](const Expr& var) { return uses(extent, var); });
    for (const Access& access : accessesOf(Block(loop.body.begin(), loop.body.end() - 1)))
      direct = direct && !writes(inner->body, access.buffer);
  }
  if (!direct) {
    walk(loop.body, [&](const Stmt& stmt) { in.loc = isLoop(stmt) ? stmt.loc() : in.loc; });
    in.error("inside-parallel",
             "a T.Parallel inside another must be its whole body, with extents that do not depend on "
             "it; use T.serial for the inner loop");
  }
  loop.vars.insert(loop.vars.end(), inner->vars.begin(), inner->vars.end());
  loop.extents.insert(loop.extents.end(), inner->extents.begin(), inner->extents.end());
  loop.body.pop_back();
  append(loop.body, inner->body);
}

Value parallel(In in, Args a) {
  if (a.rest.positional.empty()) in.raise("TypeError", "T.Parallel needs an extent");
  return in.make<Construct>(Construct::Kind::Loop, [&in, a](Names names, Body body) {
    Builder& builder = kernelOf(in, "T.Parallel");
    Parallel loop;
    for (const Value& extent : a.rest.positional) {
      loop.extents.push_back(builder.freeze(toIndex(in, extent, "a loop's extent"), "extent"));
      if (asInt(loop.extents.back()).value_or(0) < 0) loop.extents.back() = makeInt(0);
      loop.vars.push_back(builder.index(nameAt(names, loop.vars.size(), "i"), loop.extents.back()));
    }
    loop.body = loopBody(builder, true, loop.vars, [&] { body(indicesOf(in, loop.vars)); });
    mergeInner(in, loop);
    // `continue` needs a loop of its own to leave.
    if (mayJumpOut(loop.body)) loop.body = {Stmt(For{makeVar("once"), makeInt(1), loop.body}, in.loc)};
    if (!a[1].isNone()) {
      auto* map = a[1].as<IndexMap>();
      if (!map || !map->isFragment) in.expected("a T.Fragment for 'loop_layout'", a[1]);
      if (!builder.inParallel()) loop.layout = fitLayout(in, *map, loop.extents);
      if (!loop.layout) builder.launch->unfittedLoops.push_back(in.loc);
    }
    if (std::ranges::none_of(loop.extents, [](const Expr& extent) { return isInt(extent, 0); }))
      builder.emit(std::move(loop));
  });
}

Value gridLoops(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Loop, [&in, extents = a.rest.positional](Names names, Body body) {
    Values indices;
    std::function<void()> nest = [&] {
      if (indices.size() == extents.size()) return body(indices.size() == 1 ? indices[0] : in.list(indices));
      Interpreter::Depth depth(in);
      kernelOf(in, "T.grid");
      auto* loop = serialLoop(in, extents[indices.size()], {}, {}).as<Construct>();
      loop->run({nameAt(names, indices.size(), "i")}, [&](const Value& index) { indices.push_back(index), nest(); });
    };
    nest();
  });
}

/// Tile `index + wave * wave_size`, where the last axis is walked in groups, each across all the other axes.
Value persistent(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Loop, [&in, a](Names names, Body body) {
    Builder& builder = kernelOf(in, "T.Persistent");
    Exprs domain = toShape(in, a[0], "an extent of the domain");
    for (Expr& extent : domain) extent = builder.freeze(extent, "extent");
    Expr workers = builder.freeze(toIndex(in, a[1], "'wave_size'"), "workers");
    Expr worker = builder.freeze(toIndex(in, a[2], "'index'"), "worker");
    Expr group = maximum(1, minimum(a[3].isNone() ? makeInt(8) : toIndex(in, a[3], "'group_size'"), domain.back()));
    Expr total = (domain.back() + group - 1) / group * group;
    for (size_t axis = 0; axis + 1 < domain.size(); ++axis) total = total * domain[axis];
    Expr waves = (total - worker + workers - 1) / workers, wave = builder.index("wave", waves);
    Block block = loopBody(builder, false, {wave}, [&] {
      Expr tile = builder.let(wave * workers + worker, "tile"), rest = tile / group;
      Exprs coordinates(domain.size());
      for (size_t axis = domain.size() - 1; axis-- > 0; rest = rest / domain[axis])
        coordinates[axis] = rest % domain[axis];
      coordinates.back() = rest * group + tile % group;
      for (size_t axis = 0; axis < domain.size(); ++axis)
        coordinates[axis] = builder.let(coordinates[axis], nameAt(names, axis, "at"));
      Expr inside = isInt(domain.back() % group, 0) ? makeBool(true) : less(coordinates.back(), domain.back());
      builder.emitIf(inside, [&] { body(indicesOf(in, coordinates)); });
    });
    builder.emit(For{wave, waves, std::move(block)});
  });
}

Value threadBinding(In in, Args a) {
  std::string tag = str(in, a[a[2].isNone() ? 1 : 2]);
  size_t axis = tag.empty() ? 3 : std::string_view("xyz").find(tag.back());
  Launch& launch = *kernelOf(in, "T.thread_binding").launch;
  if (!tag.starts_with("threadIdx.") || axis > 2)
    in.error("unsupported", "T.thread_binding can bind only threadIdx.x, .y or .z; T.Kernel gives the block indices");
  int64_t count = toInt(in, a[a[1].isNone() || a[1].as<String>() ? 0 : 1], "the number of threads");
  Expr thread = threadIndex(in, axis);
  if (count > launch.threads[axis])
    in.error("threads", fmt::format("the kernel has {} threads along {}, not {}", launch.threads[axis], tag, count));
  Expr inside = count == launch.threads[axis] ? makeBool(true) : less(thread, count);
  auto* loop = in.make<Construct>(Construct::Kind::Loop, [&in, thread, inside](Names, Body body) {
    kernelOf(in, "T.thread_binding").emitIf(inside, [&] { body(fromExpr(in, thread)); });
  });
  loop->value = fromExpr(in, thread);
  return loop;
}

Value rawIf(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Scope, [&in, a](Names, Body body) {
    Builder& builder = kernelOf(in, "T.If");
    builder.launch->conditions.push_back(builder.freeze(toCondition(in, a[0]), "condition"));
    body({});
    builder.launch->conditions.pop_back();
  });
}

Value rawArm(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Branch, [&in, isThen = a.name == "Then"](Names, Body body) {
    Builder& builder = kernelOf(in, "T.Then");
    if (builder.launch->conditions.empty()) in.error("syntax", "T.Then and T.Else belong in 'with T.If(...)'");
    Expr condition = builder.launch->conditions.back();
    builder.emitIf(isThen ? condition : negate(condition), [&] { body({}); });
  });
}

Value attribute(In in, Args a) {
  auto* scope = in.make<Construct>(Construct::Kind::Scope, [&in, node = a[0]](Names, Body body) {
    Values& attributes = kernelOf(in, "T.attr").launch->attributes;
    attributes.push_back(node);
    body({});
    attributes.pop_back();
  });
  scope->value = Value();
  return scope;
}

Value useSwizzle(In in, Args a) {
  Kernel& kernel = kernelOf(in, "T.use_swizzle").launch->kernel;
  std::string order = a.given[1] ? str(in, a[1]) : "row";
  if (order != "row" && order != "column")
    in.raise("ValueError", fmt::format("the order of T.use_swizzle is 'row' or 'column', not '{}'", order));
  if (a.given[2] && !truth(in, a[2])) return {};
  kernel.panelSize = std::clamp<int64_t>(toInt(in, a[0], "'panel_size'"), 0, 1 << 16);
  kernel.panelsAreColumns = order == "column";
  return {};
}

Value assume(In in, Args a) {
  Expr condition = toCondition(in, a[0]);
  Builder& builder = programOf(in, "T.assume");
  if (isTrue(condition)) return {};
  if (builder.launch)
    builder.call(isa::assumption(), {condition});
  else if (!readsMemory(condition))
    assertAtRunTime(in, condition, "");
  return {};
}

Value blockIndex(In in, Args a) {
  const Kernel& kernel = kernelOf(in, fmt::format("T.{}", a.name)).launch->kernel;
  bool extent = a.name.starts_with("get_block_extent");
  Values all;
  for (const Expr& each : extent ? kernel.grid : kernel.blocks) all.push_back(folded(in, each));
  if (a.name.ends_with('s')) return in.list(all);
  all.resize(3, extent ? 1 : 0);
  return getItem(in, in.list(all), a.given[0] ? a[0] : 0);
}

constexpr Native kBuiltins[] = {
    {"Kernel ClusterKernel", "* threads? prelude? cluster_dims? is_cpu?", kernel},
    {"Parallel parallel", "* coalesced_width? loop_layout? prefer_async?", parallel},
    {"serial Serial", "start stop? step?", [](In in, Args a) { return serialLoop(in, a[0], a[1], a[2]); }},
    {"unroll Unroll", "start stop? step? explicit? unroll_factor?",
     [](In in, Args a) {
       return serialLoop(in, a[0], a[1], a[2], a[4].isNone() ? LoopKind::Unrolled : LoopKind::Serial);
     }},
    {"vectorized Vectorized", "start stop?",
     [](In in, Args a) { return serialLoop(in, a[0], a[1], {}, LoopKind::Vectorized); }},
    {"Pipelined", "start stop? num_stages? order? stage? sync? group?",
     [](In in, Args a) {
       int64_t stages = a[2].isNone() ? 0 : toInt(in, a[2], "'num_stages'");
       if (a[2].isNone() && !a[1].isNone()) {
         auto start = asInt(toIndex(in, a[0], "a loop's start")), stop = asInt(toIndex(in, a[1], "a loop's end"));
         if (start && stop && *stop > 0 && *stop < *start)
           in.diagnostics.warn(in.loc, "dead-code",
                               "this loop never runs: the second argument of T.Pipelined is its end, not 'num_stages'");
       }
       return serialLoop(in, a[0], a[1], {}, LoopKind::Serial, std::clamp<int64_t>(stages, 0, 64));
     }},
    {"grid", "*", gridLoops},
    {"Persistent", "domain wave_size index group_size?", persistent},
    {"thread_binding", "start stop? thread?", threadBinding},
    {"If", "condition", rawIf},
    {"Then Else", "", rawArm},
    {"attr", "node attr_key value", attribute},
    {"_attributes", "", [](In in, Args) { return in.list(kernelOf(in, "a reduction").launch->attributes); }},
    {"loop_break", "", [](In in, Args) { return emitJump(in, JumpKind::Break), Value(); }},
    {"thread_return", "", [](In in, Args) { return emitJump(in, JumpKind::Return), Value(); }},
    {"use_swizzle", "panel_size order? enable?", useSwizzle},
    {"assume", "cond", assume},
    {"annotate_min_blocks_per_sm", "n",
     [](In in, Args a) {
       kernelOf(in, "this hint").launch->kernel.minResidentBlocks = std::clamp<int64_t>(toInt(in, a[0], "'n'"), 0, 32);
       return Value();
     }},
    {"import_source", "source?",
     [](In in, Args a) {
       if (!a[0].isNone()) programOf(in, "T.import_source").program.prelude += toText(in, a[0], "C++ text") + "\n";
       return Value();
     }},
    {"get_block_binding get_block_bindings get_block_extent get_block_extents", "dim?", blockIndex},
    {"get_cluster_dims", "",
     [](In in, Args) {
       const Shape& cluster = kernelOf(in, "a cluster's size").launch->kernel.cluster;
       Values dims(cluster.begin(), cluster.end());
       dims.resize(3, 1);
       return in.list(dims);
     }},
};

}  // namespace

Value serialLoop(Interpreter& in, const Value& start, const Value& stop, const Value& step, LoopKind kind, int stages) {
  Expr begin = stop.isNone() ? makeInt(0) : toIndex(in, start, "a loop's start");
  Expr end = toIndex(in, stop.isNone() ? start : stop, "a loop's end");
  Expr stride = step.isNone() ? makeInt(1) : toIndex(in, step, "a loop's step");
  if (isInt(stride, 0)) in.raise("ValueError", "a loop's step cannot be zero");
  // Around launches, a loop is unrolled.
  if (in.builder && !in.builder->launch && asInt(begin) && asInt(end) && asInt(stride))
    return in.make<IntRange>(*asInt(begin), *asInt(end), *asInt(stride));
  return in.make<Construct>(Construct::Kind::Loop, [=, &in](Names names, Body body) {
    Builder& builder = kernelOf(in, "a run-time loop");
    std::string name = nameAt(names, 0, "i");
    Expr first = builder.freeze(begin, name + "_start"), by = builder.freeze(stride, name + "_step");
    Expr count = asInt(by).value_or(1) < 0 ? (first - end - by - 1) / (0 - by) : (end - first + (by - 1)) / by;
    if (!isInt(begin, 0) && !count.is(Op::Const)) {
      // The bounds' difference may be constant although each reads memory.
      Expr span = Facts().simplify(end - begin);
      if (asInt(span) && asInt(by)) count = makeInt(IntRange(0, *asInt(span), *asInt(by)).size());
    }
    Expr var = builder.index(name, count);
    // Unrolling changes no result, so past a limit it is dropped.
    int64_t& copies = builder.launch->copies;
    bool unrolls =
        kind != LoopKind::Serial && asInt(count).value_or(kMaxUnrolledCopies + 1) <= kMaxUnrolledCopies / copies;
    Restore inner(copies, unrolls ? copies * std::max<int64_t>(*asInt(count), 1) : copies);
    Block block = loopBody(builder, false, {var}, [&] { body(fromExpr(in, first + var * by)); });
    builder.emit(
        For{var, count, std::move(block), unrolls ? kind : LoopKind::Serial, builder.inParallel() ? 0 : stages});
  });
}

std::span<const Native> controlBuiltins() { return kBuiltins; }

}  // namespace tlc::python
