#pragma once

#include <fmt/core.h>

#include <exception>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "tlc/support/Source.h"

namespace tlc {

enum class Severity { Error, Warning, Remark };

struct Note {
  SourceLoc loc;
  std::string message;
};

struct Diagnostic {
  Severity severity = Severity::Error;
  SourceLoc loc;
  std::string kind;  // A stable name, such as "gemm-shape".
  std::string message;
  std::vector<Note> notes;
};

/// "file:line:column: error: message [kind]", the quoted line with a caret, and the same for each note.
std::string render(const Diagnostic& diagnostic, bool colour = false);

/// A mistake in the user's program or files.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic) : diagnostic_(std::move(diagnostic)) {}
  const Diagnostic& diagnostic() const { return diagnostic_; }
  const char* what() const noexcept override { return diagnostic_.message.c_str(); }

 private:
  Diagnostic diagnostic_;
};

/// Throws an Error.
[[noreturn]] void fail(SourceLoc loc, std::string kind, std::string message, std::vector<Note> notes = {});

/// Throws std::logic_error: a mistake of the compiler's own.
[[noreturn]] void internalError(std::string_view what, std::source_location where = std::source_location::current());
inline void require(bool holds, std::string_view what, std::source_location where = std::source_location::current()) {
  if (!holds) internalError(what, where);
}

/// Collects what does not stop a compilation. A repeat of the same message at the same place is dropped.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic);
  void warn(SourceLoc loc, std::string kind, std::string message);
  /// Says why a fast path was missed, and what change would enable it.
  void remark(SourceLoc loc, std::string kind, std::string message);
  const std::vector<Diagnostic>& all() const { return all_; }

 private:
  std::vector<Diagnostic> all_;
};

/// "; did you mean 'x'?" for the candidate nearest to `name`, or "" if none is near.
std::string suggest(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace tlc
