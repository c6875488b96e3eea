#include "common/Site.h"

#include <algorithm>

#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc {

Site Site::inside(const Stmt& stmt, const Block& block) const {
  Site site{facts.inside(stmt, block), firstThread, threads, loops + (stmt.as<For>() || stmt.as<While>() ? 1 : 0)};
  if (const auto* range = stmt.as<Threads>()) {
    site.firstThread = range->first;
    site.threads = range->count;
  }
  return site;
}

bool Site::covers(const Layout& fragment) const {
  return fragment.firstThread >= firstThread &&
         fragment.firstThread + fragment.size(Hardware::Thread) <= firstThread + threads;
}

Block rewriteAt(const Block& block, Site site, FunctionRef<std::optional<Block>(const Stmt&, const Site&)> rewriter) {
  Block result;
  for (const Stmt& stmt : block) {
    if (std::optional<Block> replacement = rewriter(stmt, site)) {
      append(result, *replacement);
    } else {
      result.push_back(
          mapBlocks(stmt, [&](const Block& inner) { return rewriteAt(inner, site.inside(stmt, inner), rewriter); }));
    }
    site.facts.pass(stmt);
  }
  return result;
}

void walkAt(const Block& block, Site site, FunctionRef<void(const Stmt&, const Site&)> visit) {
  for (const Stmt& stmt : block) {
    visit(stmt, site);
    forEachBlock(stmt, [&](const Block& inner) { walkAt(inner, site.inside(stmt, inner), visit); });
    site.facts.pass(stmt);
  }
}

bool isCollective(const Stmt& stmt) { return sharesWork(stmt) || stmt.as<Sync>() || stmt.as<Threads>(); }

bool holdsCollective(const Block& block) { return contains(block, &isCollective); }

bool isSourceBarrier(const Stmt& stmt) {
  const auto* call = stmt.as<Call>();
  if (!call) return false;
  for (size_t i = 0; i < call->instruction->operands.size(); ++i)
    if (call->instruction->operands[i].kind == Operand::Kind::Barrier && !isScratch(call->args[i].buffer()))
      return true;
  return isCallOf(stmt, isa::barrierSync()) || isCallOf(stmt, isa::barrierArrive());
}

bool mayWaitForBlocks(const Stmt& stmt) {
  auto returnsValue = [](const Stmt& inner) { return inner.as<Atomic>() && inner.as<Atomic>()->result; };
  if (const auto* loop = stmt.as<While>()) return !holdsCollective(loop->body) && contains(loop->body, returnsValue);
  const auto* atomic = stmt.as<Atomic>();
  return atomic && (atomic->op == AtomicOp::Load || atomic->order != MemoryOrder::Relaxed);
}

bool mayChangeThreads(const Kernel& kernel) {
  // Statements outside `parallel` run once in every thread, so only those that may run any number of times can stay.
  Block outsideLoops = rewrite(kernel.body, [](const Stmt& stmt) {
    const auto* loop = stmt.as<Parallel>();
    auto isCall = [](const Stmt& inner) { return inner.as<Call>() != nullptr; };
    return loop && !loop->pinned && !loop->layout && !contains(loop->body, isCall) ? std::optional(Block{})
                                                                                   : std::nullopt;
  });
  auto namesThreads = [](const Stmt& stmt) {
    return stmt.as<Call>() || stmt.as<Threads>() || stmt.as<Atomic>() || stmt.as<Parallel>();
  };
  return kernel.threadsAreFree || (!uses(kernel.body, kernel.thread) && !contains(outsideLoops, namesThreads));
}

}  // namespace tlc
