#include "Cache.h"

#include <algorithm>
#include <sstream>
#include <tuple>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"
#include "tlc/support/Process.h"

namespace tlc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kShards = "0123456789abcdef";
constexpr size_t kChecksumBytes = 32;
constexpr std::string_view kSuffix = ".tlc-image";

/// The checksum covers the key too, so an entry under another's name is damaged.
std::string encode(const std::string& key, const Assembly& assembly) {
  std::string body = fmt::format("\n{} {}\n{}{}{}", assembly.image.size(), assembly.ptx.size(), assembly.image,
                                 assembly.ptx, assembly.log);
  return digestOf(key + body) + body;
}

std::optional<Assembly> decode(const std::string& key, const std::string& bytes) {
  if (bytes.size() < kChecksumBytes || !bytes.starts_with(digestOf(key + bytes.substr(kChecksumBytes))))
    return std::nullopt;
  size_t start = bytes.find('\n', kChecksumBytes + 1) + 1, image = 0, ptx = 0;
  std::istringstream(bytes.substr(kChecksumBytes, start - kChecksumBytes)) >> image >> ptx;
  if (image > bytes.size() - start || ptx > bytes.size() - start - image) return std::nullopt;
  return Assembly{bytes.substr(start, image), bytes.substr(start + image, ptx), bytes.substr(start + image + ptx)};
}

}  // namespace

std::string Cache::defaultFolder() {
  if (!environment("TLC_CACHE_DIR").empty()) return environment("TLC_CACHE_DIR");
  if (!environment("XDG_CACHE_HOME").empty()) return environment("XDG_CACHE_HOME") + "/tlc";
  return environment("HOME").empty() ? "" : environment("HOME") + "/.cache/tlc";
}

fs::path Cache::pathOf(const std::string& key) const {
  return folder_ / key.substr(0, 1) / (key + std::string(kSuffix));
}

std::optional<Assembly> Cache::find(const std::string& key) const {
  std::error_code ignored;
  if (folder_.empty() || !fs::is_regular_file(pathOf(key), ignored)) return std::nullopt;
  try {
    fs::last_write_time(pathOf(key), fs::file_time_type::clock::now(), ignored);
    return decode(key, readFile(pathOf(key)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(const std::string& key, const Assembly& assembly) {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(pathOf(key).parent_path(), ignored);
  try {
    writeFile(pathOf(key), encode(key, assembly));
    grownShards_ |= 1U << kShards.find(key[0]);
  } catch (const Error&) {
    return;
  }
}

void Cache::trimShard(char digit, int64_t boundBytes) const {
  std::vector<std::tuple<fs::file_time_type, fs::path, int64_t>> entries;
  std::error_code error, ignored;
  for (fs::directory_iterator it(folder_ / std::string(1, digit), error), end; !error && it != end;
       it.increment(error)) {
    // This takes in the temporary files of builds that were killed, and nothing that tlc did not write.
    if (it->path().filename().string().find(kSuffix) == std::string::npos) continue;
    entries.emplace_back(it->last_write_time(ignored), it->path(), std::max<int64_t>(it->file_size(ignored), 1));
  }
  std::sort(entries.rbegin(), entries.rend());
  for (const auto& [time, path, bytes] : entries) {
    boundBytes -= bytes;
    if (boundBytes < 0) fs::remove(path, ignored);
  }
}

void Cache::trim() {
  unsigned grown = grownShards_.exchange(0);
  for (size_t shard = 0; shard < kShards.size(); ++shard)
    if (grown >> shard & 1) trimShard(kShards[shard], boundBytes_ / static_cast<int64_t>(kShards.size()));
}

void Cache::clear() {
  if (folder_.empty()) return;
  for (char digit : kShards) trimShard(digit, 0);
}

}  // namespace tlc
