#include "tlc/support/Source.h"

#include <fmt/core.h>

#include "tlc/support/Files.h"

namespace tlc {

std::string_view SourceFile::line(int number) const {
  size_t begin = 0;
  for (int i = 1; i < number; ++i) {
    begin = text.find('\n', begin);
    if (begin == std::string::npos) return {};
    ++begin;
  }
  return std::string_view(text).substr(begin, text.find('\n', begin) - begin);
}

std::string toString(SourceLoc loc) {
  return loc ? fmt::format("{}:{}:{}", loc.file->path, loc.line, loc.column) : "tlc";
}

const SourceFile& SourceSet::load(const std::string& path, SourceLoc from) {
  for (const SourceFile& file : files_)
    if (file.path == path) return file;
  return add(path, readFile(path, from));
}

const SourceFile& SourceSet::add(std::string path, std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string clean;
  clean.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") clean += text[i] == '\r' ? '\n' : text[i];
  }
  return files_.emplace_back(SourceFile{std::move(path), std::move(clean)});
}

}  // namespace tlc
