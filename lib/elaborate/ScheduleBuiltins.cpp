// Declared schedules, and the names by which they know operations.

#include <algorithm>

#include "Builder.h"
#include "tlc/isa/Portable.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;
using Names = const std::vector<std::string>&;

/// Inside T.Parallel a name says nothing, since the loop is placed whole.
void marked(In in, const std::string& name, FunctionRef<void()> body) {
  if (!in.builder || !in.builder->launch || in.builder->inParallel() || name.empty()) return body();
  in.builder->call(isa::operationMark(), {}, name);
  body();
  in.builder->call(isa::operationMark(), {});
}

Value namedOperation(In in, Args a) {
  return in.make<Construct>(Construct::Kind::Scope,
                            [&in, name = a[0].isNone() ? "" : str(in, a[0])](Names, Construct::Body body) {
                              marked(in, name, [&] { body({}); });
                            });
}

int numberOf(In in, const Value& object, const std::string& name) {
  return static_cast<int>(std::clamp<int64_t>(toInt(in, in.attribute(object, name), name), -(1 << 20), 1 << 20));
}

DeclaredStep stepOf(In in, const std::string& scope, const Value& entry) {
  if (!in.findAttribute(entry, "pipeline"))
    return {scope, Action::Run, str(in, in.findAttribute(entry, "id").value_or(entry))};
  constexpr Action kKinds[] = {Action::Acquire, Action::Commit, Action::Wait, Action::Release};
  int kind = numberOf(in, entry, "kind");
  if (kind < 0 || kind >= std::ssize(kKinds)) in.expected("a T.WSSyncKind", in.attribute(entry, "kind"));
  return {scope, kKinds[kind], str(in, in.attribute(entry, "pipeline")), numberOf(in, entry, "stage")};
}

/// A list for a role that is not declared gets one with no warps, which the schedule's checks then name.
DeclaredRole& roleCalled(Schedule& schedule, const std::string& name) {
  auto found = std::ranges::find(schedule.roles, name, &DeclaredRole::name);
  return found == schedule.roles.end() ? schedule.roles.emplace_back(DeclaredRole{name}) : *found;
}

Value declareSchedule(In in, Args a) {
  Kernel& kernel = kernelOf(in, "T.annotate_ws_schedule").launch->kernel;
  auto all = [&](const Value& object, const std::string& name) { return itemsOf(in, in.attribute(object, name)); };
  auto nameOf = [&](const Value& object) { return str(in, in.attribute(object, "name")); };
  Schedule schedule{in.loc, numberOf(in, a[0], "num_warps")};
  for (const Value& role : all(a[0], "roles"))
    schedule.roles.push_back(
        {nameOf(role), numberOf(in, role, "warps_lo"), numberOf(in, role, "warps_hi"), numberOf(in, role, "max_nreg")});
  for (const Value& pipeline : all(a[0], "pipelines")) {
    schedule.pipelines.push_back({nameOf(pipeline), std::clamp(numberOf(in, pipeline, "depth"), 1, kMostSlots)});
    for (const Value& each : all(pipeline, "buffers"))
      if (Tile* tile = kernel.findTile(storageOf(toBox(in, each, "a pipeline").buffer)))
        tile->pipeline = nameOf(pipeline);
  }
  for (const Value& scope : all(a[0], "scopes")) {
    Value id = in.attribute(scope, "id"), bodies = in.attribute(scope, "bodies");
    bool isRoot = equal(in, id, in.attribute(scope, "ROOT"));
    std::string name = isRoot ? "" : schedule.scopes.emplace_back(str(in, id));
    for (const Value& role : itemsOf(in, bodies)) {
      for (const Value& entry : itemsOf(in, getItem(in, bodies, role))) {
        in.work(5 + std::ssize(schedule.roles));
        roleCalled(schedule, str(in, role)).steps.push_back(stepOf(in, name, entry));
      }
    }
  }
  kernel.schedules = {std::move(schedule)};
  return {};
}

constexpr Native kBuiltins[] = {
    {"annotate_ws_schedule", "schedule", declareSchedule},
    {"ws_op", "op_id? * **", namedOperation},
};

}  // namespace

Value callAnnotated(Interpreter& in, Object& callee, Arguments& args) {
  auto given = std::ranges::find(args.keywords, "annotations", &std::pair<std::string, Value>::first);
  if (given == args.keywords.end() || !given->second.as<Dict>()) return callee.call(in, args);
  Value id = in.call(in.attribute(given->second, "get"), Values{in.libraryValue("tilelang.language", "WSID")}), result;
  if (id.isNone()) return callee.call(in, args);
  std::string name = str(in, id);
  marked(in, name, [&] { result = callee.call(in, args); });
  // A loop emits nothing until it is given its body.
  if (auto* loop = result.as<Construct>())
    loop->run = [&in, name, run = loop->run](Names names, Construct::Body body) {
      marked(in, name, [&] { run(names, body); });
    };
  return result;
}

std::span<const Native> scheduleBuiltins() { return kBuiltins; }

}  // namespace tlc::python
