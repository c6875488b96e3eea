// Candidates are compiled here, in parallel, and run one by one in a forked worker. A fault or a hang ruins a process's
// use of the GPU, so the worker then ends, and a new one goes on with the next candidate.
#include "Tune.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <deque>

#include "Condition.h"
#include "Config.h"
#include "Executable.h"
#include "Execute.h"
#include "Outputs.h"
#include "tlc/ir/Text.h"
#include "tlc/support/Parallel.h"

namespace tlc {
namespace {

constexpr double kSecondsPerCandidate = 0.05;
/// For the reference: enough for a few blocks of a large product.
constexpr int64_t kCheckBudget = 50'000'000;
/// What a worker may take, past its waits for the device, to start, make inputs and check results.
constexpr double kHostAllowanceSeconds = 60;
constexpr size_t kMostCandidates = 10'000;

/// Small enough for a pipe to carry in one piece.
struct Report {
  double seconds = 0;
  bool workerEnds = false;
  std::array<char, 400> problem{};
};

/// A forked child, and the pipe that it reports through.
class Worker {
 public:
  explicit Worker(FunctionRef<void(int pipe)> work) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (pipe(ends.data()) == 0) child_ = fork();
    if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
    if (child_ == 0) {
      close(ends[0]);
      work(ends[1]);
      _exit(0);
    }
    close(ends[1]);
    pipe_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
    close(pipe_);
  }

  static void send(int pipe, const Report& report) {
    if (write(pipe, &report, sizeof report) != sizeof report) _exit(1);
  }

  std::optional<Report> receive(double seconds) const {
    pollfd ready{.fd = pipe_, .events = POLLIN};
    Report report;
    bool answered = poll(&ready, 1, static_cast<int>(std::min(seconds, 1e6) * 1000)) > 0;
    return answered && read(pipe_, &report, sizeof report) == sizeof report ? std::optional(report) : std::nullopt;
  }

 private:
  pid_t child_ = -1;
  int pipe_ = -1;
};

struct Candidate {
  Request request;
  std::unique_ptr<Compilation> compilation;
  std::optional<Executable> executable;
  /// Candidates of one contest compete.
  std::string contest;
  /// Why it is dropped.
  std::string problem;
  double seconds = 0;
};

/// Splits at the commas that are outside brackets.
std::vector<std::string> splitValues(const std::string& text) {
  std::vector<std::string> values(1);
  int depth = 0;
  for (char c : text) {
    depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    if (c == ',' && depth == 0)
      values.emplace_back();
    else
      values.back() += c;
  }
  return values;
}

std::vector<Request> multiply(const std::vector<Request>& requests, const std::string& axis) {
  std::string name = axis.substr(0, axis.find('='));
  auto choice = std::ranges::find(allChoices(), name, &ChoiceInfo::name);
  bool isChoice = choice != allChoices().end();
  std::vector<std::string> values;
  if (name != axis)
    values = splitValues(axis.substr(name.size() + 1));
  else if (isChoice)
    for (int64_t value : choice->candidates) values.push_back(std::to_string(value));
  if (values.empty()) throw UsageError(fmt::format("--space {} needs values, as in {}=64,128", axis, name));
  if (requests.size() * values.size() > kMostCandidates)
    throw UsageError(fmt::format("--space gives more than {} candidates", kMostCandidates));
  std::vector<Request> product;
  for (const Request& request : requests) {
    for (const std::string& value : values) {
      if (isChoice && !parseInteger(value)) throw UsageError(fmt::format("the choice '{}' takes integers", name));
      if (isChoice)
        product.emplace_back(request).choices[name] = *parseInteger(value);
      else
        tlc::bind(product.emplace_back(request).bindings, {name, value});
    }
  }
  return product;
}

/// What the user binds stays bound.
std::vector<Request> withAutotuneConfigs(Session& session, const Request& request) {
  ElaborateOptions options{request.path, request.entry, request.bindings, request.importPaths, request.targets.front()};
  std::vector<Request> requests;
  for (std::vector<Binding> config : autotuneConfigs(options, session.sources)) {
    for (const Binding& binding : request.bindings) tlc::bind(config, binding);
    if (std::ranges::count(requests, config, &Request::bindings) == 0) requests.emplace_back(request).bindings = config;
  }
  if (requests.empty())
    throw UsageError("there is nothing to search: give --space NAME=A,B, --config, or an @autotune entry");
  return requests;
}

/// What the arguments depend on.
std::string shapeOf(const Program& program) {
  std::string text;
  for (const Parameter& p : signatureOf(program).parameters) {
    text += fmt::format(" {} {}", p.name, nameOf(p.type));
    for (const auto* sizes : {&p.shape, &p.strides})
      for (const std::string& size : *sizes) text += "," + size;
  }
  return text;
}

class Tuner {
 public:
  explicit Tuner(Session& session) : session_(session), inputs_(inputsOf(session.options)) {}

  void add(const Request& request) {
    for (const Target& target : request.targets) {
      candidates_.push_back({request});
      candidates_.back().request.targets = {target};
    }
  }

  void compileAll() {
    std::atomic<size_t> done = 0;
    forEachInParallel(candidates_.size(), session_.options.jobs, [&](size_t index) {
      Candidate& candidate = candidates_[index];
      candidate.compilation =
          std::make_unique<Compilation>(session_, candidate.request, candidate.request.targets.front());
      candidate.problem = session_.attempt([&] { compile(candidate); });
      session_.log.progress(++done, candidates_.size(), "compiled " + describeBindings(candidate.request));
    });
    session_.forgetFailures();
  }

  void measureAll() {
    std::vector<Candidate*> queue;
    for (Candidate& candidate : candidates_)
      if (candidate.problem.empty()) queue.push_back(&candidate);
    for (size_t next = 0; next < queue.size();) {
      Worker worker([&](int pipe) { work(std::span(queue).subspan(next), pipe); });
      for (bool alive = true; alive && next < queue.size();) {
        std::optional<Report> report = worker.receive(2 * session_.options.timeoutSeconds + kHostAllowanceSeconds);
        Candidate& candidate = *queue[next++];
        candidate.problem = report ? report->problem.data() : "it crashed or hung";
        candidate.seconds = report ? report->seconds : 0;
        if (candidate.seconds < 0) fail({}, "device", candidate.problem);
        alive = report && !report->workerEnds;
        session_.log.progress(next, queue.size(), "timed " + describeBindings(candidate.request));
      }
    }
  }

  void writeWinners() {
    std::vector<std::string> contests, comments;
    for (const Candidate& candidate : candidates_)
      if (std::ranges::count(contests, candidate.contest) == 0) contests.push_back(candidate.contest);
    std::vector<Request> winners;
    for (const std::string& contest : contests) {
      std::vector<const Candidate*> ranking = rank(contest);
      const Candidate& best = *ranking.front();
      if (!best.problem.empty())
        fail(best.request.loc, "tune", "no candidate compiles, fits and gives the right result");
      winners.push_back(best.request);
      comments.push_back(fmt::format("{:.2f} us, the best of {}", best.seconds * 1e6, ranking.size()));
    }
    const std::vector<std::string>& outputs = session_.options.outputs;
    writeStage(session_, printVariants(winners, comments,
                                       outputs.empty() ? "" : std::filesystem::path(outputs.front()).parent_path()));
  }

 private:
  static void compile(Candidate& candidate) {
    const Request& request = candidate.request;
    std::string function = request.name.empty() ? request.path + " " + request.entry : request.name;
    candidate.contest = function + " " + request.targets.front().name;
    if (request.condition) candidate.contest += " " + toString(request.condition);
    candidate.executable.emplace(*candidate.compilation);
    for (const Diagnostic& diagnostic : candidate.compilation->diagnostics().all())
      if (diagnostic.kind == "spill") fail({}, diagnostic.kind, diagnostic.message);
  }

  /// In the worker. A negative time says that there is no device at all.
  void work(std::span<Candidate*> queue, int pipe) {
    std::unique_ptr<Device> device;
    for (Candidate* candidate : queue) {
      Report report{.seconds = -1};
      try {
        if (!device) device = openDevice(candidate->compilation->target().platform, session_.options.timeoutSeconds);
        report.seconds = 0;
        report.seconds = measure(*device, *candidate);
      } catch (const std::exception& error) {
        std::string_view(error.what()).copy(report.problem.data(), report.problem.size() - 1);
        const auto* known = dynamic_cast<const Error*>(&error);
        report.workerEnds = !known || known->diagnostic().kind.starts_with("device");
      }
      Worker::send(pipe, report);
      if (report.workerEnds) _exit(0);
    }
  }

  double measure(Device& device, Candidate& candidate) {
    const Program& source = candidate.compilation->source();
    Inputs inputs = inputs_;
    std::string shape = shapeOf(source);
    for (const auto& [name, value] : candidate.request.timedAt) inputs.scalars[name] = value;
    for (const auto& [name, value] : inputs.scalars) shape += fmt::format(" {}={}", name, value);
    if (shape != shape_) arguments_ = bindArguments(source, inputs);
    shape_ = shape;

    VerifyOptions check{.run = {.target = candidate.compilation->target(), .jobs = session_.options.jobs},
                        .allowTf32 = !session_.options.noTf32,
                        .workBudget = kCheckBudget,
                        .device = clone(arguments_)};
    candidate.executable->run(device, *check.device);
    Diagnostics ignored;
    verify(source, nullptr, arguments_, check, ignored);
    return candidate.executable->bench(device, arguments_, kSecondsPerCandidate).median;
  }

  /// Prints a contest's candidates, and gives them, the fastest first and the dropped last.
  std::vector<const Candidate*> rank(const std::string& contest) {
    std::vector<const Candidate*> ranking;
    for (const Candidate& candidate : candidates_)
      if (candidate.contest == contest) ranking.push_back(&candidate);
    std::ranges::stable_sort(ranking, {},
                             [](const Candidate* c) { return std::pair(!c->problem.empty(), c->seconds); });
    for (const Candidate* c : ranking) {
      std::string bindings = describeBindings(c->request);
      session_.log.print(c->problem.empty() ? fmt::format("{:10.2f} us  {}", c->seconds * 1e6, bindings)
                                            : fmt::format("      dropped  {}: {}", bindings,
                                                          c->problem.substr(0, c->problem.find('\n'))));
    }
    return ranking;
  }

  Session& session_;
  Inputs inputs_;
  std::deque<Candidate> candidates_;
  /// The worker's last arguments, which take longer to make than a candidate takes to time.
  std::string shape_;
  Arguments arguments_;
};

}  // namespace

void tune(Session& session, const std::vector<Request>& requests) {
  const Options& options = session.options;
  std::vector<Request> space = requests;
  if (options.config.empty() && options.space.empty()) space = withAutotuneConfigs(session, requests.front());
  for (const std::string& axis : options.space) space = multiply(space, axis);
  Tuner tuner(session);
  for (const Request& request : space) tuner.add(request);
  tuner.compileAll();
  tuner.measureAll();
  tuner.writeWinners();
}

std::optional<Target> detectGpuApart(Platform platform) {
  Worker worker([&](int pipe) {
    Report report;
    if (auto target = detectGpu(platform)) target->name.copy(report.problem.data(), report.problem.size() - 1);
    Worker::send(pipe, report);
  });
  std::optional<Report> report = worker.receive(kHostAllowanceSeconds);
  return report ? findTarget(report->problem.data()) : std::nullopt;
}

}  // namespace tlc
