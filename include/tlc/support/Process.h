#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tlc {

/// A private temporary folder, removed with its contents.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string path(std::string_view name) const;
  /// Writes a file, and gives its path.
  std::string write(std::string_view name, std::string_view bytes) const;

 private:
  std::string folder_;
};

/// The variable's value; empty if it is unset.
std::string environment(const char* name);

/// Looks on PATH, and then in `folders`. A name with a slash is taken as it is.
std::optional<std::string> findProgram(const std::string& name, const std::vector<std::string>& folders = {});

/// Runs a program, with no shell, and gives all that it printed. Throws an Error with that text if it fails.
std::string runProgram(const std::vector<std::string>& command);

/// Splits a command such as the value of `$CC` into words, as a shell would.
std::vector<std::string> splitWords(std::string_view text);

/// The BLAKE3 hash, as 32 hexadecimal digits.
std::string digestOf(std::string_view bytes);

}  // namespace tlc
