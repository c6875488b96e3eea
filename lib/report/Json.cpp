#include <llvm/Support/JSON.h>

#include "tlc/report/Report.h"

namespace tlc::report {
namespace {

/// Each `put` writes one value, so that `field` serves every type.
class Writer {
 public:
  explicit Writer(llvm::raw_ostream& stream) : json_(stream) {}

  void write(std::span<const Report> reports) {
    json_.object([&] {
      field("format", 1);
      json_.attributeArray("reports", [&] {
        for (const Report& report : reports) put(report);
      });
    });
  }

 private:
  template <class T>
  void field(llvm::StringRef name, const T& value) {
    json_.attributeBegin(name);
    put(value);
    json_.attributeEnd();
  }
  template <class T>
    requires std::is_integral_v<T>
  void put(T value) {
    json_.value(value);
  }
  void put(const std::string& text) { json_.value(llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text)); }
  template <class T>
  void put(const std::vector<T>& items) {
    json_.array([&] {
      for (const T& item : items) put(item);
    });
  }
  template <class T>
    requires std::is_class_v<T>
  void put(const T& record) {
    json_.objectBegin();
    if constexpr (requires { record.place; })
      if (record.place.file >= 0) field("file", record.place.file), field("line", record.place.line);
    fields(record);
    json_.objectEnd();
  }

  void fields(const SourceFile& s) { field("path", s.path), field("text", s.text); }
  void fields(const PlacedText& s) { field("text", s.text); }
  void fields(const Occupancy::Limit& s) { field("resource", s.resource), field("blocks", s.blocks); }
  void fields(const Occupancy& s) {
    field("blocks", s.blocks), field("warps", s.warps), field("max_warps", s.maxWarps), field("limits", s.limits);
  }
  void fields(const InstructionUse& s) { field("name", s.name), field("bytes", s.bytes), field("count", s.count); }
  void fields(const Operation& s) {
    field("label", s.label), field("role", s.role), field("instructions", s.instructions);
    field("reads", s.reads), field("writes", s.writes);
  }
  void fields(const Loop& s) {
    field("name", s.name), field("trips", s.trips), field("role", s.role), field("depth", s.depth);
    field("stages", s.stages), field("stages_asked", s.stagesAsked), field("first", s.first), field("end", s.end);
  }
  void fields(const ThreadGroup& s) { field("role", s.role), field("first", s.first), field("count", s.count); }
  void fields(const Picture& s) {
    field("rows", s.rows), field("columns", s.columns);
    if (s.offsets.empty())
      field("threads", s.threads), field("registers", s.registers);
    else
      field("offsets", s.offsets);
  }
  void fields(const TileFacts& s) {
    field("name", s.name), field("dtype", s.type), field("shape", s.shape), field("layout", s.layout);
    if (s.bytes > 0)
      field("offset", s.offsetBytes), field("bytes", s.bytes), field("slots", s.slots);
    else
      field("elements_per_thread", s.elementsPerThread);
    field("picture", s.picture);
  }
  void fields(const KernelFacts& s) {
    field("symbol", s.usage.symbol), field("threads", s.threads), field("registers", s.usage.registers);
    field("spill_bytes", s.usage.spillBytes), field("shared_bytes", s.sharedBytes);
    field("cluster_blocks", s.clusterBlocks), field("persistent", s.persistent), field("occupancy", s.occupancy);
    field("roles", s.roles), field("loops", s.loops), field("operations", s.operations);
    field("shared", s.shared), field("fragments", s.fragments);
  }
  void fields(const Traffic& s) {
    field("shared_passes", s.sharedPasses), field("ideal_shared_passes", s.idealSharedPasses);
    field("global_sectors", s.globalSectors), field("ideal_global_sectors", s.idealGlobalSectors);
  }
  void fields(const Report& s) {
    field("function", s.function), field("target", s.target), field("bindings", s.bindings);
    field("kernels", s.kernels), field("traffic", s.traffic), field("traffic_problem", s.trafficProblem);
    field("remarks", s.remarks), field("files", s.files), field("code", s.code);
  }

  llvm::json::OStream json_;
};

}  // namespace

std::string printJson(std::span<const Report> reports) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Writer(stream).write(reports);
  return text + '\n';
}

}  // namespace tlc::report
