#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

/// Happens-before, by vector clocks. An agent is a thread, or a stream of asynchronous operations that end in order.
namespace tlc::exec {

using Time = uint32_t;

/// Up to when an agent's accesses are known to be done, and to be visible to the asynchronous proxy too.
struct Knowledge {
  Time seen = 0, fenced = 0;

  void join(Knowledge other) { seen = std::max(seen, other.seen), fenced = std::max(fenced, other.fenced); }
};

struct Clock {
  std::vector<Knowledge> agents;

  Knowledge of(size_t agent) const { return agent < agents.size() ? agents[agent] : Knowledge{}; }
  void learn(size_t agent, Knowledge knowledge) {
    agents.resize(std::max(agents.size(), agent + 1));
    agents[agent].join(knowledge);
  }
  void join(const Clock& other) {
    agents.resize(std::max(agents.size(), other.agents.size()));
    for (size_t i = 0; i < other.agents.size(); ++i) agents[i].join(other.agents[i]);
  }
};

using SharedClock = std::shared_ptr<const Clock>;

/// What a thread knows. Threads that synchronised last with one another share a clock; what only this one knows, of
/// itself and of its own asynchronous operations, is kept beside it.
struct Viewpoint {
  enum Stream : uint8_t { Copies, BulkReads, Products, BulkWrites, Self };
  struct Own {
    int agent = -1;
    Knowledge knowledge;
  };
  SharedClock clock;
  std::array<Own, 5> own;

  Knowledge of(int agent) const {
    Knowledge knowledge = clock->of(agent);
    for (const Own& stream : own)
      if (stream.agent == agent) knowledge.join(stream.knowledge);
    return knowledge;
  }
};

/// Gathers what threads know as they arrive somewhere.
struct Rendezvous {
  Clock clock;
  SharedClock lastJoined;

  void take(const Viewpoint& view, Time now) {
    if (view.clock != lastJoined) clock.join(*view.clock), lastJoined = view.clock;
    for (const Viewpoint::Own& stream : view.own)
      if (stream.agent >= 0) clock.learn(stream.agent, {std::min(stream.knowledge.seen, now), stream.knowledge.fenced});
  }
  SharedClock share() const { return std::make_shared<const Clock>(clock); }
};

}  // namespace tlc::exec
