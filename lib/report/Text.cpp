#include <algorithm>
#include <numeric>

#include "tlc/report/Report.h"

namespace tlc::report {
namespace {

constexpr int64_t kShownRows = 8, kShownColumns = 16;

void addTo(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

std::string declaration(const TileFacts& tile) {
  std::string shape;
  for (int64_t extent : tile.shape) addTo(shape, std::to_string(extent));
  return fmt::format("{}: {}[{}]", tile.name, tile.type, shape);
}

class Printer {
 public:
  Printer(const Report& report, std::string& text) : report_(report), text_(text) {}

  void print() {
    line("{} for {}{}", report_.function, report_.target, report_.bindings.empty() ? "" : " with " + report_.bindings);
    for (const KernelFacts& kernel : report_.kernels) {
      printResources(kernel);
      printSchedule(kernel);
      printSharedMap(kernel);
      for (const TileFacts& tile : kernel.fragments) printLayout(tile, "thread.register");
      for (const TileFacts& tile : kernel.shared)
        if (tile.picture.rows > 1) printLayout(tile, "bank");
    }
    printTraffic();
    if (!report_.remarks.empty()) line("\nremarks");
    for (const PlacedText& remark : report_.remarks) line("  {}: {}", where(remark.place), remark.text);
    printCode();
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  std::string where(Place place) const {
    if (place.file < 0) return "-";
    return fmt::format("{}{}", place.file == 0 ? "line " : report_.files[place.file].path + ":", place.line);
  }

  void printResources(const KernelFacts& kernel) {
    const Occupancy& occupancy = kernel.occupancy;
    std::string limiting, room;
    for (const Occupancy::Limit& limit : occupancy.limits) {
      if (limit.blocks == occupancy.blocks) addTo(limiting, limit.resource);
      addTo(room, fmt::format("{} {}", limit.resource, limit.blocks));
    }
    line("\nkernel {} ({})", kernel.usage.symbol, where(kernel.place));
    line("  {} threads, {} registers, {} bytes spilled, {} bytes of shared memory{}{}", kernel.threads,
         kernel.usage.registers, kernel.usage.spillBytes, kernel.sharedBytes, kernel.persistent ? ", persistent" : "",
         kernel.clusterBlocks > 1 ? fmt::format(", clusters of {}", kernel.clusterBlocks) : "");
    line("  occupancy: {} of {} warps, limited by {}", occupancy.warps, occupancy.maxWarps, limiting);
    line("  blocks with room on a multiprocessor: {}", room);
    for (const ThreadGroup& group : kernel.roles)
      line("  {}: {} threads from {}", group.role, group.count, group.first);
  }

  void printSchedule(const KernelFacts& kernel) {
    line("\nloops and operations");
    for (size_t index = 0; index < kernel.operations.size(); ++index) {
      const Operation& operation = kernel.operations[index];
      std::string indent, instructions;
      for (const Loop& loop : kernel.loops) {
        if (index < loop.first || index >= loop.end) continue;
        if (index == loop.first) {
          line("      {:10} {:9} {}loop {}: {} trips, stages {}{}", where(loop.place), loop.role, indent, loop.name,
               loop.trips, loop.stages, loop.stagesAsked > 0 ? fmt::format(" (asked for {})", loop.stagesAsked) : "");
        }
        indent += "  ";
      }
      for (const InstructionUse& use : operation.instructions) {
        addTo(instructions,
              fmt::format("{} x {}{}", use.count, use.name, use.bytes > 0 ? fmt::format(" ({} B)", use.bytes) : ""));
      }
      line("  {:3} {:10} {:9} {}{}: {}", index, where(operation.place), operation.role, indent, operation.label,
           instructions);
    }
  }

  void printSharedMap(const KernelFacts& kernel) {
    if (kernel.shared.empty()) return;
    line("\nshared memory: offset, bytes, and the operations above that write (W), read (R) or do both (B)");
    std::vector<size_t> order(kernel.shared.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t tile) { return kernel.shared[tile].offsetBytes; });
    for (size_t index : order) {
      const TileFacts& tile = kernel.shared[index];
      std::string uses;
      for (const Operation& operation : kernel.operations)
        uses += ".RWB"[std::ranges::count(operation.reads, index) + 2 * std::ranges::count(operation.writes, index)];
      line("  {:6} {:6}  {}  {}{}", tile.offsetBytes, tile.bytes, uses, declaration(tile),
           tile.slots > 0 ? fmt::format(", a ring of {}", tile.slots) : "");
    }
  }

  void printLayout(const TileFacts& tile, std::string_view legend) {
    const Picture& picture = tile.picture;
    line("\nlayout of {}, as {}\n  {}", declaration(tile), legend, tile.layout);
    for (int64_t row = 0; row < std::min(picture.rows, kShownRows); ++row) {
      std::string cells;
      for (int64_t column = 0; column < std::min(picture.columns, kShownColumns); ++column) {
        int64_t i = row * picture.columns + column;
        cells += picture.offsets.empty() ? fmt::format(" {:3}.{:<2}", picture.threads[i], picture.registers[i])
                                         : fmt::format(" {:3}", (tile.offsetBytes + picture.offsets[i]) / 4 % 32);
      }
      line("{}", cells);
    }
  }

  void printTraffic() {
    line("\nmemory traffic of the first block or cluster, as simulated");
    if (!report_.trafficProblem.empty()) line("  not counted: {}", report_.trafficProblem);
    for (const Traffic& t : report_.traffic) {
      if (t.sharedPasses > 0) {
        line("  {}: {} shared passes, ideally {}{}", where(t.place), t.sharedPasses, t.idealSharedPasses,
             t.sharedPasses > t.idealSharedPasses ? ": bank conflicts" : "");
      }
      if (t.globalSectors > 0) {
        line("  {}: {} global sectors, ideally {}{}", where(t.place), t.globalSectors, t.idealGlobalSectors,
             t.globalSectors > t.idealGlobalSectors ? ": uncoalesced" : "");
      }
    }
  }

  void printCode() {
    line("\nsource and emitted code");
    Place last;
    for (const PlacedText& code : report_.code) {
      if (code.place.file >= 0 && code.place != last) {
        std::string_view source = report_.files[code.place.file].line(code.place.line);
        line("{}: {}", where(code.place), source.substr(std::min(source.find_first_not_of(" \t"), source.size())));
        last = code.place;
      }
      line("    | {}", code.text);
    }
  }

  const Report& report_;
  std::string& text_;
};

}  // namespace

std::string printText(std::span<const Report> reports) {
  std::string text;
  for (const Report& report : reports) {
    if (!text.empty()) text += '\n';
    Printer(report, text).print();
  }
  return text;
}

}  // namespace tlc::report
