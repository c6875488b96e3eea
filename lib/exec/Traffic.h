#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "Cluster.h"

namespace tlc::exec {

/// Counts bank conflicts and uncoalesced accesses. TMA and wgmma go through neither banks nor lanes, and are left out.
class Traffic {
 public:
  void note(const Cluster& cluster, int thread, const Place& place, int64_t bytes, bool writes);
  /// Adds up what has been noted of one cluster.
  void endCluster(const Target& target);
  std::vector<LineTraffic> lines() const;

 private:
  /// The lanes' accesses to one kind of memory in one instruction.
  struct Request {
    SourceLoc loc;
    int64_t bytes = 0;
    std::vector<std::pair<int, int64_t>> laneAddresses;
  };
  /// By the instruction's issue, whether it is global, whether it writes, and the group of 32 threads.
  std::map<std::tuple<int64_t, bool, bool, int>, Request> requests_;
  std::map<std::pair<std::string, int>, LineTraffic> lines_;
};

}  // namespace tlc::exec
