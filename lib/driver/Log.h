#pragma once

#include <memory>
#include <string>

namespace tlc {

/// Standard error, for several threads at once.
class Log {
 public:
  explicit Log(bool verbose);
  ~Log();

  /// Whole lines.
  void print(std::string text);
  /// One line, shown only with `-v`.
  void detail(const std::string& line);
  /// On a terminal one line, which the next replaces; elsewhere a line for each tenth of the work.
  void progress(size_t done, size_t total, const std::string& what);
  bool hasColour() const { return colour_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  bool terminal_, colour_;
};

/// Writes to standard output, and throws an Error if it cannot.
void printOutput(std::string_view text);

}  // namespace tlc
