#include "JsonMessage.h"

#include <llvm/Support/JSON.h>

#include <algorithm>

namespace tlc {
namespace {

std::string asUtf8(const std::string& text) { return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text); }

/// The 0-based column in UTF-16 units, as the Language Server Protocol counts.
int64_t characterOf(SourceLoc loc) {
  int64_t units = 0;
  for (unsigned char byte : loc.file->line(loc.line).substr(0, std::max(loc.column - 1, 0)))
    units += byte >= 0xF0 ? 2 : (byte & 0xC0) == 0x80 ? 0 : 1;
  return units;
}

void writeLocated(llvm::json::OStream& json, SourceLoc loc, const std::string& message) {
  if (loc) {
    json.attribute("file", asUtf8(loc.file->path));
    json.attribute("line", loc.line);
    json.attribute("column", loc.column);
    json.attribute("character", characterOf(loc));
  }
  json.attribute("message", asUtf8(message));
}

}  // namespace

std::string jsonMessage(const Diagnostic& diagnostic, std::string_view severity) {
  if (severity.empty()) {
    severity = diagnostic.severity == Severity::Error     ? "error"
               : diagnostic.severity == Severity::Warning ? "warning"
                                                          : "remark";
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream json(stream);
  json.object([&] {
    json.attribute("severity", llvm::StringRef(severity));
    json.attribute("kind", diagnostic.kind);
    writeLocated(json, diagnostic.loc, diagnostic.message);
    json.attributeArray("notes", [&] {
      for (const Note& note : diagnostic.notes) json.object([&] { writeLocated(json, note.loc, note.message); });
    });
  });
  return text + '\n';
}

}  // namespace tlc
