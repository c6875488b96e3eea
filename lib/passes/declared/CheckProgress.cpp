// Plays the turns of each loop by itself. An inner loop with turns counts as a meeting of the roles that take them,
// which asks more than running it does. A circle of waits comes back to its own iteration, and goes back only by lags,
// so it shows within as many iterations as the roles' lags add up to.
#include <algorithm>
#include <deque>

#include "declared/Division.h"

namespace tlc::declared {
namespace {

struct Event {
  Entry entry;
  int iteration = 0;
};

class Play {
 public:
  Play(const Division& division, const DividedLoop& loop)
      : division_(division), loop_(loop), filled_(division.pipelines.size()) {
    int iterations = 1;
    for (const std::vector<Entry>& list : loop.lists) iterations += greatestLag(list);
    for (size_t role = 0; role < loop.lists.size(); ++role) {
      std::deque<Event>& events = events_.emplace_back();
      for (int step = 0; step < iterations + greatestLag(loop.lists[role]); ++step)
        for (const Entry& entry : loop.lists[role])
          if (step >= entry.lag && step - entry.lag < iterations &&
              (entry.action != Action::Run || (meeting(entry) & only(role))))
            events.push_back({entry, step - entry.lag});
    }
  }

  void run() {
    for (bool moved = true; std::exchange(moved, false);)
      for (size_t role = 0; role < events_.size(); ++role)
        while (!events_[role].empty() && advance(role)) moved = true;
    std::string waits;
    for (size_t role = 0; role < events_.size(); ++role) {
      if (events_[role].empty()) continue;
      const Entry& entry = events_[role].front().entry;
      waits += fmt::format(
          "{}'{}' {} '{}'", waits.empty() ? "" : ", ", division_.schedule.roles[role].name,
          entry.action == Action::Run    ? "for the others in"
          : entry.action == Action::Wait ? "for a full slot of"
                                         : "for an empty slot of",
          entry.action == Action::Run ? loop_.operations[entry.index].name : division_.pipelines[entry.index].name);
    }
    if (!waits.empty()) refuse(division_.locOf(loop_), "the roles may wait for ever: " + waits);
  }

 private:
  Roles meeting(const Entry& entry) const {
    Roles roles = 0;
    for (size_t index = 0; index < division_.pipelines.size(); ++index)
      if (division_.takesTurns(loop_.operations[entry.index], index))
        roles |= only(*division_.pipelines[index].producer) | only(*division_.pipelines[index].consumer);
    return roles;
  }

  bool advance(size_t role) {
    auto [entry, iteration] = events_[role].front();
    Roles movers = entry.action == Action::Run ? meeting(entry) : only(role);
    for (size_t other = 0; other < events_.size(); ++other) {
      if ((movers & only(other)) == 0) continue;
      if (events_[other].empty()) return false;
      const Event& next = events_[other].front();
      if (next.entry.action != entry.action || next.entry.index != entry.index || next.iteration != iteration)
        return false;
    }
    if (entry.action == Action::Acquire && filled_[entry.index] == division_.pipelines[entry.index].depth) return false;
    if (entry.action == Action::Wait && filled_[entry.index] == 0) return false;
    if (entry.action == Action::Commit) ++filled_[entry.index];
    if (entry.action == Action::Release) --filled_[entry.index];
    for (size_t other = 0; other < events_.size(); ++other)
      if (movers & only(other)) events_[other].pop_front();
    return true;
  }

  const Division& division_;
  const DividedLoop& loop_;
  /// What each role has yet to do.
  std::vector<std::deque<Event>> events_;
  /// For each pipeline, the slots that are committed and not yet released.
  std::vector<int> filled_;
};

}  // namespace

void checkProgress(const Division& division) {
  for (const DividedLoop& loop : division.loops) Play(division, loop).run();
}

}  // namespace tlc::declared
