#include "tlc/exec/Tensor.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"

namespace tlc {
namespace {

struct Spelling {
  DType type;
  std::string_view safetensors, npy;
};

constexpr std::array<Spelling, 17> kSpellings{{
    {DType::Bool, "BOOL", "|b1"},
    {DType::I8, "I8", "|i1"},
    {DType::U8, "U8", "|u1"},
    {DType::I16, "I16", "<i2"},
    {DType::U16, "U16", "<u2"},
    {DType::I32, "I32", "<i4"},
    {DType::U32, "U32", "<u4"},
    {DType::I64, "I64", "<i8"},
    {DType::U64, "U64", "<u8"},
    {DType::F8E4M3, "F8_E4M3"},
    {DType::F8E5M2, "F8_E5M2"},
    {DType::F8E8M0, "F8_E8M0"},
    {DType::F16, "F16", "<f2"},
    {DType::BF16, "BF16"},
    {DType::F32, "F32", "<f4"},
    {DType::TF32, "F32"},
    {DType::F64, "F64", "<f8"},
}};

std::optional<DType> typeSpelt(std::string_view Spelling::* format, std::string_view name) {
  auto found = std::ranges::find(kSpellings, name, format);
  return found == kSpellings.end() || name.empty() ? std::nullopt : std::optional(found->type);
}

[[noreturn]] void refuse(const std::string& path, std::string_view why) {
  fail({}, "tensor-file", fmt::format("cannot read '{}': {}", path, why));
}

HostTensor makeTensor(const std::string& path, DType type, const Shape& shape, std::string_view bytes) {
  auto size = static_cast<double>(bytesOf(type, 1));
  for (int64_t extent : shape) size *= extent < 0 ? -1e300 : static_cast<double>(extent);
  if (size != static_cast<double>(bytes.size()) || std::ranges::any_of(shape, [](int64_t n) { return n < 0; }))
    refuse(path, "a tensor's shape does not match its number of bytes");
  HostTensor tensor{type, shape, Storage(static_cast<int64_t>(bytes.size()))};
  std::memcpy(tensor.bytes.data(), bytes.data(), bytes.size());
  return tensor;
}

uint64_t littleEndian(std::string_view bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

}  // namespace

Storage::Storage(int64_t bytes) : size_(bytes) {
  auto length = static_cast<size_t>(std::max<int64_t>(bytes, 1));
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) fail({}, "host-memory", fmt::format("this machine cannot hold a tensor of {} bytes", bytes));
  data_.reset(static_cast<uint8_t*>(pages), [length](uint8_t* start) { munmap(start, length); });
}

Storage Storage::clone() const {
  static constexpr std::array<uint8_t, 4096> kZeros{};
  if (!data_) return {};
  Storage copy(size_);
  for (int64_t start = 0; start < size_; start += kZeros.size()) {
    size_t length = std::min<size_t>(kZeros.size(), size_ - start);
    if (std::memcmp(data() + start, kZeros.data(), length) != 0)
      std::memcpy(copy.data() + start, data() + start, length);
  }
  return copy;
}

Tensors readSafetensors(const std::string& path) {
  std::string file = readFile(path);
  std::string_view rest = file;
  if (rest.size() < 8 || littleEndian(rest.substr(0, 8)) > rest.size() - 8) refuse(path, "it is no safetensors file");
  std::string_view header = rest.substr(8, littleEndian(rest.substr(0, 8)));
  rest.remove_prefix(8 + header.size());
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(header);
  if (!json) refuse(path, llvm::toString(json.takeError()));
  if (!json->getAsObject()) refuse(path, "its header is no JSON object");

  Tensors tensors;
  for (const auto& [key, entry] : *json->getAsObject()) {
    if (key.str() == "__metadata__") continue;
    std::string typeName;
    Shape shape, offsets;
    llvm::json::Path::Root root;
    llvm::json::ObjectMapper fields(entry, root);
    if (!fields || !fields.map("dtype", typeName) || !fields.map("shape", shape) ||
        !fields.map("data_offsets", offsets) || offsets.size() != 2 || offsets[0] < 0 || offsets[0] > offsets[1] ||
        offsets[1] > static_cast<int64_t>(rest.size())) {
      llvm::consumeError(root.getError());
      refuse(path, fmt::format("the entry of '{}' is damaged", key.str()));
    }
    auto type = typeSpelt(&Spelling::safetensors, typeName);
    if (!type) refuse(path, fmt::format("'{}' has the unknown type {}", key.str(), typeName));
    tensors[key.str()] = makeTensor(path, *type, shape, rest.substr(offsets[0], offsets[1] - offsets[0]));
  }
  return tensors;
}

void writeSafetensors(const std::string& path, const Tensors& tensors) {
  llvm::json::Object entries;
  int64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    auto spelling = std::ranges::find(kSpellings, tensor.type, &Spelling::type);
    Shape shape = tensor.shape;
    int64_t bytes = bytesOf(tensor.type, product(shape));
    if (bitsOf(tensor.type) == 4 && !shape.empty() && shape.back() % 2 == 0) {
      shape.back() /= 2;
    } else if (bitsOf(tensor.type) == 4) {
      shape = {bytes};
    }
    entries[name] =
        llvm::json::Object{{"dtype", std::string(spelling == kSpellings.end() ? "U8" : spelling->safetensors)},
                           {"shape", shape},
                           {"data_offsets", Shape{end, end + bytes}}};
    end += bytes;
  }
  std::string file(8, '\0');
  llvm::raw_string_ostream(file) << llvm::json::Value(std::move(entries));
  file.resize(roundUp(static_cast<int64_t>(file.size()), 8), ' ');
  uint64_t headerBytes = file.size() - 8;
  std::memcpy(file.data(), &headerBytes, 8);
  for (const auto& [name, tensor] : tensors)
    file.append(reinterpret_cast<const char*>(tensor.bytes.data()), bytesOf(tensor.type, product(tensor.shape)));
  writeFile(path, file);
}

HostTensor readNpy(const std::string& path) {
  std::string file = readFile(path);
  std::string_view rest = file;
  if (rest.size() < 12 || !rest.starts_with("\x93NUMPY")) refuse(path, "it is no NumPy file");
  size_t start = rest[6] == 1 ? 10 : 12;
  uint64_t headerBytes = littleEndian(rest.substr(8, start - 8));
  if (headerBytes > rest.size() - start) refuse(path, "it is cut short");
  llvm::StringRef header = rest.substr(start, headerBytes);
  auto field = [&](llvm::StringRef key, char open, char close) {
    return header.split(key).second.split(open).second.split(close).first;
  };
  llvm::StringRef typeName = field("'descr':", '\'', '\'');
  auto type = typeSpelt(&Spelling::npy, typeName);
  if (!type) refuse(path, fmt::format("its type '{}' is unknown; safetensors has more", typeName.str()));
  if (header.contains("'fortran_order': True")) refuse(path, "it is in Fortran order");
  Shape shape;
  for (llvm::StringRef list = field("'shape':", '(', ')').trim(); !list.empty(); list = list.split(',').second.trim())
    if (list.split(',').first.trim().getAsInteger(10, shape.emplace_back())) refuse(path, "its shape is damaged");
  return makeTensor(path, *type, shape, rest.substr(start + headerBytes));
}

}  // namespace tlc
