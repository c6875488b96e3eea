#include "Log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Process.h"

namespace tlc {

struct Log::State {
  spdlog::logger logger{"tlc", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<bool> lineIsOpen = false;

  void write(spdlog::level::level_enum level, const std::string& text, bool leavesOpen = false) {
    if (logger.should_log(level)) logger.log(level, (lineIsOpen.exchange(leavesOpen) ? "\r\033[K" : "") + text);
  }
};

Log::Log(bool verbose)
    : state_(std::make_unique<State>()),
      terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      colour_(terminal_ && environment("NO_COLOR").empty()) {
  state_->logger.set_formatter(std::make_unique<spdlog::pattern_formatter>("%v", spdlog::pattern_time_type::utc, ""));
  state_->logger.set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

Log::~Log() = default;

void Log::print(std::string text) {
  if (text.empty()) return;
  if (!text.ends_with('\n')) text += '\n';
  state_->write(spdlog::level::info, text);
}

void Log::detail(const std::string& line) { state_->write(spdlog::level::debug, "tlc: " + line + "\n"); }

void Log::progress(size_t done, size_t total, const std::string& what) {
  std::string line = fmt::format("[{}/{}] {}", done, total, what);
  if (terminal_)
    state_->write(spdlog::level::info, done < total ? line.substr(0, 78) : "", done < total);
  else if (done * 10 / total != (done - 1) * 10 / total)
    print(line);
}

void printOutput(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail({}, "file", "cannot write to standard output");
}

}  // namespace tlc
