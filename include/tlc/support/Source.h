#pragma once

#include <deque>
#include <string>
#include <string_view>

namespace tlc {

struct SourceFile {
  std::string path;  // As the user named it.
  std::string text;  // UTF-8 with no byte-order mark, and "\n" for every line end.

  /// The text of a 1-based line, without its end; empty past the last.
  std::string_view line(int number) const;
};

/// A 1-based position; the column counts bytes. With no file it is unknown.
struct SourceLoc {
  const SourceFile* file = nullptr;
  int line = 0;
  int column = 0;

  explicit operator bool() const { return file != nullptr; }
  bool operator==(const SourceLoc&) const = default;
};

/// "path:line:column".
std::string toString(SourceLoc loc);

/// Owns the files of one compilation, and so outlives every SourceLoc. Not for several threads at once.
class SourceSet {
 public:
  /// Reads a file, once. Throws an Error at `from` if it cannot.
  const SourceFile& load(const std::string& path, SourceLoc from = {});
  /// Adds text that is not on disk.
  const SourceFile& add(std::string path, std::string_view text);
  const std::deque<SourceFile>& files() const { return files_; }

 private:
  std::deque<SourceFile> files_;
};

}  // namespace tlc
