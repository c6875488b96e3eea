#include "Traffic.h"

#include <set>

#include "tlc/ir/Instruction.h"
#include "tlc/target/Banks.h"

namespace tlc::exec {
namespace {

/// More would show nothing new.
constexpr size_t kMostRequests = 1 << 16;

}  // namespace

void Traffic::note(const Cluster& cluster, int thread, const Place& place, int64_t bytes, bool writes) {
  Scope scope = cluster.code.buffers[place.buffer].scope;
  const auto* call = cluster.site->stmt->as<Call>();
  if (scope == Scope::Local || (call && (call->instruction->asyncProxy || call->instruction->synchronises))) return;
  std::tuple key{cluster.deferred ? cluster.deferred->issue : cluster.issue, scope == Scope::Global, writes,
                 thread / 32};
  if (requests_.size() >= kMostRequests && !requests_.contains(key)) return;
  Request& request = requests_[key];
  request.loc = cluster.site->loc, request.bytes = bytes;
  request.laneAddresses.emplace_back(thread % 32, place.address);
}

void Traffic::endCluster(const Target& target) {
  for (const auto& [key, request] : std::exchange(requests_, {})) {
    LineTraffic& line = lines_[{request.loc ? request.loc.file->path : "", request.loc.line}];
    if (!line.loc) line.loc = request.loc;
    if (std::get<1>(key)) {
      std::set<int64_t> starts, sectors;
      for (auto [lane, address] : request.laneAddresses) starts.insert(address), sectors.insert(address / 32);
      line.globalSectors += std::ssize(sectors);
      line.idealGlobalSectors += ceilDiv(std::ssize(starts) * request.bytes, 32);
      continue;
    }
    // Lanes that want one word share it.
    bool writes = std::get<2>(key);
    std::map<int, std::array<std::set<int64_t>, 64>> phases;
    for (auto [lane, address] : request.laneAddresses)
      for (int64_t word = address / 4; word <= (address + request.bytes - 1) / 4; ++word)
        phases[phaseOf(target, request.bytes, writes, lane)][word % bankCount(target, writes)].insert(word);
    for (const auto& [phase, banks] : phases)
      line.sharedPasses += std::ssize(*std::ranges::max_element(banks, {}, &std::set<int64_t>::size));
    line.idealSharedPasses += std::ssize(phases);
  }
}

std::vector<LineTraffic> Traffic::lines() const {
  std::vector<LineTraffic> all;
  all.reserve(lines_.size());
  for (const auto& [where, line] : lines_) all.push_back(line);
  return all;
}

}  // namespace tlc::exec
