#include "tlc/support/Diagnostic.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <stdexcept>

namespace tlc {
namespace {

constexpr size_t kLongestQuotedLine = 400;

std::string paint(std::string_view text, std::string_view code, bool colour) {
  return colour ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

std::string quote(SourceLoc loc, bool colour) {
  std::string_view line = loc ? loc.file->line(loc.line) : "";
  if (line.empty() || line.size() > kLongestQuotedLine) return "";
  std::string indent;
  for (char c : line.substr(0, std::max(loc.column - 1, 0))) {
    bool continuesCharacter = (static_cast<unsigned char>(c) & 0xC0) == 0x80;
    if (!continuesCharacter) indent += c == '\t' ? '\t' : ' ';
  }
  // A terminal would obey control characters, and a NUL would end the message.
  std::string shown(line);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' && c != '\t'; }, ' ');
  return fmt::format("  {}\n  {}{}\n", shown, indent, paint("^", "1;32", colour));
}

}  // namespace

std::string render(const Diagnostic& diagnostic, bool colour) {
  std::string label = diagnostic.severity == Severity::Error     ? paint("error:", "1;31", colour)
                      : diagnostic.severity == Severity::Warning ? paint("warning:", "1;35", colour)
                                                                 : paint("remark:", "1;34", colour);
  std::string text = fmt::format("{}: {} {} [{}]\n{}", paint(toString(diagnostic.loc), "1", colour), label,
                                 diagnostic.message, diagnostic.kind, quote(diagnostic.loc, colour));
  for (const Note& note : diagnostic.notes) {
    text += fmt::format("{}: {} {}\n{}", paint(toString(note.loc), "1", colour), paint("note:", "1;36", colour),
                        note.message, quote(note.loc, colour));
  }
  return text;
}

void fail(SourceLoc loc, std::string kind, std::string message, std::vector<Note> notes) {
  throw Error({Severity::Error, loc, std::move(kind), std::move(message), std::move(notes)});
}

void internalError(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  throw std::logic_error(fmt::format("{} ({}:{})", what, file.substr(file.rfind('/') + 1), where.line()));
}

void Diagnostics::add(Diagnostic diagnostic) {
  auto repeats = [&](const Diagnostic& old) { return old.loc == diagnostic.loc && old.message == diagnostic.message; };
  if (std::none_of(all_.begin(), all_.end(), repeats)) all_.push_back(std::move(diagnostic));
}

void Diagnostics::warn(SourceLoc loc, std::string kind, std::string message) {
  add({Severity::Warning, loc, std::move(kind), std::move(message)});
}

void Diagnostics::remark(SourceLoc loc, std::string kind, std::string message) {
  add({Severity::Remark, loc, std::move(kind), std::move(message)});
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates) {
  const std::string* best = nullptr;
  unsigned bestDistance = std::max<unsigned>(1, (name.size() + 1) / 3) + 1;
  for (const std::string& candidate : candidates) {
    unsigned distance = llvm::StringRef(name).edit_distance_insensitive(candidate, true, bestDistance);
    if (distance < bestDistance && candidate != name) {
      best = &candidate;
      bestDistance = distance;
    }
  }
  return best ? fmt::format("; did you mean '{}'?", *best) : "";
}

}  // namespace tlc
