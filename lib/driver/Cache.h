#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

#include "tlc/target/Assembler.h"

namespace tlc {

/// Assembled images on disk, shared by threads and processes. An entry is a checksummed file that appears by a rename.
/// No failure of the cache is an error: it only costs time.
class Cache {
 public:
  /// An empty folder switches it off.
  Cache(std::filesystem::path folder, int64_t boundBytes) : folder_(std::move(folder)), boundBytes_(boundBytes) {}

  /// `$TLC_CACHE_DIR`, else the user's cache folder.
  static std::string defaultFolder();

  /// A key is a digest.
  std::optional<Assembly> find(const std::string& key) const;
  void store(const std::string& key, const Assembly& assembly);
  /// Removes the entries least recently used from each shard that has grown past its share of the bound.
  void trim();
  void clear();

 private:
  std::filesystem::path pathOf(const std::string& key) const;
  void trimShard(char digit, int64_t boundBytes) const;

  std::filesystem::path folder_;
  int64_t boundBytes_;
  std::atomic<unsigned> grownShards_ = 0;
};

}  // namespace tlc
