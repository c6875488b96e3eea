// Cuts a kernel into operations at its marks, and hands them to the roles.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "common/Names.h"
#include "declared/Division.h"
#include "schedule/Fills.h"
#include "tlc/analysis/Effects.h"
#include "tlc/analysis/Marks.h"

namespace tlc::declared {
namespace {

/// Each role may need one of the 16 barriers.
constexpr size_t kMostRoles = 15;
constexpr int kGreatestLag = 16;

void checkWarps(const Schedule& schedule, const Target& target) {
  if (schedule.warps < 1 || schedule.warps > target.maxThreads / kWarp)
    refuse(schedule.loc, fmt::format("a block has from 1 to {} warps", target.maxThreads / kWarp));
  if (schedule.roles.size() > kMostRoles) refuse(schedule.loc, fmt::format("it has more than {} roles", kMostRoles));
  for (const DeclaredRole& role : schedule.roles) {
    if (role.firstWarp < 0 || role.firstWarp >= role.endWarp || role.endWarp > schedule.warps)
      refuse(schedule.loc,
             fmt::format("the role '{}' needs a T.WSRole with some of the {} warps", role.name, schedule.warps));
    for (const DeclaredRole* other = schedule.roles.data(); other != &role; ++other)
      if (other->firstWarp < role.endWarp && role.firstWarp < other->endWarp)
        refuse(schedule.loc, fmt::format("the roles '{}' and '{}' share a warp", other->name, role.name));
  }
}

/// Whether all that it does is to compute the thread's own variables, so that any role can run it too.
bool isPrivate(const Operation& operation) {
  auto acts = [](const Stmt& stmt) {
    return stmt.as<Atomic>() || stmt.as<Sync>() || (stmt.as<Call>() && !isCallOf(stmt, isa::assumption()));
  };
  return !operation.loop && !contains(operation.body, acts) &&
         std::ranges::none_of(accessesOf(operation.body), [](const Access& access) {
           return access.writes && access.buffer->scope != Scope::Local;
         });
}

class Divider {
 public:
  Divider(const PassContext& ctx, const Kernel& kernel) : ctx_(ctx), kernel_(kernel), schedule_(kernel.schedules[0]) {}

  Division run() {
    checkWarps(schedule_, ctx_.target);
    for (const DeclaredPipeline& pipeline : schedule_.pipelines)
      division_.pipelines.push_back({pipeline.name, std::clamp(pipeline.depth, 1, kMostSlots)});
    addLoop("", std::nullopt, kernel_.body);
    findWriters();
    for (size_t role = 0; role < schedule_.roles.size(); ++role) {
      place(0, role);
      while (!pending_.empty()) supply(role);
      keepAssumptions(role);
    }
    for (DividedLoop& loop : division_.loops) {
      for (const Operation& operation : loop.operations)
        if (operation.roles == 0 && !isPrivate(operation))
          refuse(operation.loc, operation.name.empty()
                                    ? "this statement has no name; give it one with T.ws_op or T.WSID, and a role"
                                    : fmt::format("no role runs '{}' in its scope", operation.name));
    }
    assignTiles();
    for (DividedLoop& loop : division_.loops)
      for (size_t role = 0; role < loop.lists.size(); ++role) assignLags(loop, role), insertUnlisted(loop, role);
    return std::move(division_);
  }

 private:
  struct Place {
    size_t loop, operation;
  };

  size_t addLoop(const std::string& name, const std::optional<Stmt>& head, const Block& body) {
    size_t index = division_.loops.size();
    division_.loops.push_back({name, head, {}, {schedule_.roles.size(), std::vector<Entry>{}}});
    std::vector<Operation> operations;
    cut(body, {}, operations);
    division_.loops[index].operations = std::move(operations);
    return index;
  }

  /// A jump may have left a mark unclosed.
  static Block::const_iterator closing(Block::const_iterator mark, Block::const_iterator end) {
    for (int open = 0; mark != end; ++mark) {
      if (isMark(*mark)) open += mark->as<Call>()->text.empty() ? -1 : 1;
      if (open <= 0) break;
    }
    return mark;
  }

  void cut(const Block& block, const std::vector<Expr>& guards, std::vector<Operation>& operations) {
    for (auto at = block.begin(); at != block.end(); ++at) {
      if (isMark(*at)) {
        auto end = closing(at, block.end());
        if (end > at + 1) cutNamed(at->as<Call>()->text, at->loc(), {at + 1, end}, guards, operations);
        if (end == block.end()) break;
        at = end;
      } else if (at->as<If>() && contains({*at}, &isMark)) {
        cutBranch(*at->as<If>(), at->loc(), guards, operations);
      } else {
        operations.push_back({"", at->loc(), guards, withoutMarks({*at})});
      }
    }
  }

  void cutBranch(const If& branch, SourceLoc loc, std::vector<Expr> guards, std::vector<Operation>& operations) {
    Expr test = branch.condition;
    if (contains(test, [&](const Expr& node) { return node.buffer() && !ctx_.isReadOnly(node.buffer()); })) {
      test = makeVar("taken", DType::Bool);
      operations.push_back({"", loc, guards, {{Let{test, branch.condition}, loc}}});
    }
    guards.push_back(test);
    cut(branch.then, guards, operations);
    guards.back() = negate(test);
    cut(branch.otherwise, guards, operations);
  }

  /// A scope with no loop is one whose loop ran once, and has been inlined.
  void cutNamed(const std::string& name, SourceLoc loc, Block body, const std::vector<Expr>& guards,
                std::vector<Operation>& operations) {
    if (!names_.insert(name).second) refuse(loc, fmt::format("two operations are called '{}'", name));
    if (std::ranges::count(schedule_.scopes, name) == 0)
      return operations.push_back({name, loc, guards, withoutMarks(body)});
    Stmt last = body.back();
    std::optional<Stmt> head;
    if ((last.as<For>() || last.as<While>()) && std::ranges::none_of(body, &isMark)) {
      body.pop_back();
      cut(body, guards, operations);
      head = mapBlocks(last, [&](const Block& inner) { return body = inner, Block{}; });
    }
    operations.push_back({name, loc, guards, head ? Block{*head} : Block{}, addLoop(name, head, body)});
  }

  Operation& at(Place place) { return division_.loops[place.loop].operations[place.operation]; }

  void findWriters() {
    for (size_t loop = 0; loop < division_.loops.size(); ++loop) {
      for (size_t index = 0; index < division_.loops[loop].operations.size(); ++index) {
        const Operation& operation = at({loop, index});
        std::unordered_set<const void*> written;
        for (const Stmt& stmt : operation.loop ? Block{} : operation.body) addNamesOf(stmt, written);
        for (const Access& access : accessesOf(operation.body))
          if (access.writes && access.buffer->scope == Scope::Local) written.insert(storageOf(access.buffer).get());
        std::ranges::for_each(written, [&](const void* name) { writers_[name].push_back({loop, index}); });
      }
    }
  }

  void give(Place place, size_t role) {
    if ((at(place).roles & only(role)) == 0) pending_.push_back(place);
    at(place).roles |= only(role);
    if (at(place).roles != only(role) && !at(place).loop && !isPrivate(at(place)))
      refuse(at(place).loc,
             fmt::format("several roles run '{}', which does more than compute variables", at(place).name));
  }

  /// A step that names nothing in its loop is for code that has been found dead.
  void place(size_t index, size_t role) {
    DividedLoop& loop = division_.loops[index];
    const DeclaredRole& declared = schedule_.roles[role];
    entered_[index] |= only(role);
    for (const DeclaredStep& step : declared.steps) {
      if (step.scope != loop.name) continue;
      if (step.action != Action::Run) {
        loop.lists[role].push_back({step.action, takePart(step, role), step.stage});
        continue;
      }
      auto found = std::ranges::find(loop.operations, step.name, &Operation::name);
      if (found == loop.operations.end() || step.name.empty()) continue;
      if (found->roles & only(role))
        refuse(found->loc, fmt::format("the role '{}' lists '{}' twice", declared.name, step.name));
      size_t position = found - loop.operations.begin();
      loop.lists[role].push_back({Action::Run, position});
      give({index, position}, role);
      if (found->loop) place(*found->loop, role);
    }
    for (size_t position = 0; position < loop.operations.size(); ++position)
      if (mayJumpOut(loop.operations[position].body)) give({index, position}, role);
  }

  size_t takePart(const DeclaredStep& step, size_t role) {
    auto pipeline = std::ranges::find(division_.pipelines, step.name, &Pipeline::name);
    if (pipeline == division_.pipelines.end())
      refuse(schedule_.loc, fmt::format("it declares no pipeline '{}'", step.name));
    std::optional<size_t>& side = produces(step.action) ? pipeline->producer : pipeline->consumer;
    if (!side) side = role;
    if (side != role || pipeline->producer == pipeline->consumer)
      refuse(schedule_.loc,
             fmt::format("the pipeline '{}' needs one role that produces, and another that consumes", step.name));
    return pipeline - division_.pipelines.begin();
  }

  /// Variables belong to threads, so a role must itself run all that writes those which it uses.
  void supply(size_t role) {
    Place user = pending_.back();
    pending_.pop_back();
    forEachName(at(user).guardedBody(), [&](const void* name) {
      if (std::exchange(supplied_[name], role + 1) == role + 1) return;
      for (Place writer : writers_[name]) {
        if (at(writer).roles & only(role)) continue;
        if (!isPrivate(at(writer)) || (entered_[writer.loop] & only(role)) == 0)
          refuse(at(writer).loc, fmt::format("the role '{}' uses a variable that is set here, and does not run this",
                                             schedule_.roles[role].name));
        give(writer, role);
      }
    });
  }

  /// They may be what lets TMA make a load, so a role keeps those about values that it has anyway. Its threads are not
  /// the source's.
  void keepAssumptions(size_t role) {
    for (const auto& [loop, roles] : entered_) {
      for (Operation& operation : division_.loops[loop].operations) {
        bool kept = (roles & only(role)) && operation.body.size() == 1 &&
                    isCallOf(operation.body[0], isa::assumption()) && accessesOf(operation.guardedBody()).empty() &&
                    !uses(operation.guardedBody(), kernel_.thread);
        if (kept)
          forEachName(operation.guardedBody(), [&](const void* name) {
            kept = kept && (writers_[name].empty() || supplied_[name] == role + 1);
          });
        if (kept) operation.roles |= only(role);
      }
    }
  }

  /// The tiles of a pipeline that no role uses are like any others.
  void assignTiles() {
    for (const Tile& tile : kernel_.tiles) {
      auto pipeline = std::ranges::find(division_.pipelines, tile.pipeline, &Pipeline::name);
      if (tile.pipeline.empty() || pipeline == division_.pipelines.end() || tile.buffer->scope == Scope::Fragment)
        continue;
      if (pipeline->producer || pipeline->consumer) pipeline->tiles.push_back(tile.buffer);
    }
  }

  /// An operation keeps pace with the turns that it uses, or else with the latest open one and with what it depends on.
  void assignLags(DividedLoop& loop, size_t role) {
    std::vector<Entry>& list = loop.lists[role];
    int64_t least = INT32_MAX;
    for (const Entry& entry : list) least = entry.action == Action::Run ? least : std::min<int64_t>(least, entry.lag);
    std::vector<Entry> open;
    for (Entry& entry : list) {
      if (entry.action != Action::Run) {
        if (entry.lag - least > kGreatestLag)
          refuse(schedule_.loc, fmt::format("a role's stages are more than {} apart", kGreatestLag));
        entry.lag = loop.head ? static_cast<int>(entry.lag - least) : 0;
        std::erase_if(open, [&](const Entry& turn) { return turn.index == entry.index; });
        if (opens(entry.action)) open.push_back(entry);
        continue;
      }
      Block part = division_.partOf(loop.operations[entry.index], role);
      auto used = std::ranges::find_if(
          open, [&](const Entry& turn) { return division_.pipelines[turn.index].isTouchedBy(part); });
      entry.lag = used != open.end() ? used->lag : open.empty() ? 0 : open.back().lag;
      for (const Entry* earlier = list.data(); used == open.end() && earlier != &entry; ++earlier)
        if (earlier->action == Action::Run && earlier->lag > entry.lag &&
            conflict(ctx_, division_.partOf(loop.operations[earlier->index], role), part))
          entry.lag = earlier->lag;
    }
  }

  /// Each goes just before the first listed operation that follows it in the source. But a jump, and what comes before
  /// it, goes ahead of every turn.
  static void insertUnlisted(DividedLoop& loop, size_t role) {
    std::vector<Entry>& list = loop.lists[role];
    bool beforeJump = false;
    for (size_t index = loop.operations.size(); index-- > 0;) {
      const Operation& operation = loop.operations[index];
      beforeJump = beforeJump || mayJumpOut(operation.body);
      if ((operation.roles & only(role)) == 0) continue;
      auto isThis = [&](const Entry& entry) { return entry.action == Action::Run && entry.index == index; };
      bool listed = std::ranges::any_of(list, isThis);
      if (beforeJump && (!isPrivate(operation) || greatestLag(list) > 0 || !loop.head))
        refuse(operation.loc, "a divided loop may have a break or continue only at its top, and only with no stages");
      if (listed && !beforeJump) continue;
      std::erase_if(list, isThis);
      auto next = beforeJump ? list.begin() : std::ranges::find_if(list, [&](const Entry& entry) {
        return entry.action == Action::Run && entry.index > index;
      });
      list.insert(next, {Action::Run, index, next == list.end() ? 0 : next->lag});
    }
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  Division division_{schedule_};
  std::unordered_set<std::string> names_;
  /// The roles that run each loop.
  std::map<size_t, Roles> entered_;
  /// Of each variable and local buffer: the operations that set it, and the last role, from 1, to be given them.
  std::unordered_map<const void*, std::vector<Place>> writers_;
  std::unordered_map<const void*, size_t> supplied_;
  /// Given to the current role, which may still lack what they use.
  std::vector<Place> pending_;
};

}  // namespace

Division divide(const PassContext& ctx, const Kernel& kernel) { return Divider(ctx, kernel).run(); }

}  // namespace tlc::declared
