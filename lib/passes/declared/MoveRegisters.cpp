// Registers move between whole warpgroups. A launch gives every thread as many as it can, so they need to move only if
// a role asks for more than that.
#include <algorithm>

#include "declared/Division.h"
#include "schedule/Budget.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"

namespace tlc::declared {
namespace {

constexpr int kGroupWarps = 4, kFewestRegisters = 24, kBesideFragment = 40, kMostRegisters = 256;

/// One instruction may name all of a thread's part of a fragment, and cannot be assembled with fewer registers.
int leastRegisters(const Division& division, size_t role) {
  const DeclaredRole& declared = division.schedule.roles[role];
  int64_t bytes = 0;
  for (const Operation& operation : division.loops[0].operations)
    walk(division.partOf(operation, role), [&](const Stmt& stmt) {
      for (const Access& access : isTileOperation(stmt) ? ownAccesses(stmt) : std::vector<Access>{})
        if (access.buffer->scope == Scope::Fragment || (access.buffer->scope == Scope::Tensor && !stmt.as<Gemm>()))
          bytes = std::max(bytes, bytesOf(access.buffer->type, product(access.extent)));
    });
  if (bytes == 0) return kFewestRegisters;
  return kBesideFragment +
         static_cast<int>(ceilDiv(bytes, int64_t{4} * kWarp * (declared.endWarp - declared.firstWarp)));
}

}  // namespace

std::vector<int> moveRegisters(const PassContext& ctx, const Division& division) {
  const Schedule& schedule = division.schedule;
  int atLaunch = launchRegisters(schedule.warps * kWarp, 1);
  if (!ctx.target.has(Feature::MoveRegisters) || std::ranges::none_of(schedule.roles, [&](const DeclaredRole& role) {
        return role.registers > roundUp(atLaunch, 8);
      }))
    return {};
  auto stay = [&](const std::string& why) {
    ctx.diagnostics.warn(schedule.loc, "schedule", fmt::format("every thread keeps {} registers: {}", atLaunch, why));
    return std::vector<int>{};
  };
  if (schedule.warps % kGroupWarps != 0) return stay("'num_warps' is no multiple of 4");
  std::vector<int> groups(schedule.warps / kGroupWarps, kFewestRegisters);
  for (size_t index = 0; index < schedule.roles.size(); ++index) {
    const DeclaredRole& role = schedule.roles[index];
    int wanted = role.registers == 0 ? atLaunch : role.registers;
    wanted = static_cast<int>(std::min<int64_t>(
        roundUp(std::max(wanted, std::min(atLaunch, leastRegisters(division, index))), 8), kMostRegisters));
    for (int warp = role.firstWarp; warp < role.endWarp; ++warp)
      groups[warp / kGroupWarps] = std::max(groups[warp / kGroupWarps], wanted);
  }
  // A role that reaches into two groups needs them alike.
  for (size_t round = 0; round < groups.size(); ++round) {
    for (const DeclaredRole& role : schedule.roles) {
      auto first = groups.begin() + role.firstWarp / kGroupWarps,
           end = groups.begin() + ceilDiv(role.endWarp, kGroupWarps);
      std::fill(first, end, int{*std::max_element(first, end)});
    }
  }
  int total = 0;
  for (int registers : groups) total += registers;
  if (total > atLaunch * std::ssize(groups)) return stay("the warpgroups ask for more than that on average");
  return groups;
}

}  // namespace tlc::declared
