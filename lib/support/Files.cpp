#include "tlc/support/Files.h"

#include <llvm/Support/Error.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include "tlc/support/Diagnostic.h"

namespace tlc {

std::string readFile(const std::string& path, SourceLoc from) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer) fail(from, "file", fmt::format("cannot read '{}': {}", path, buffer.getError().message()));
  return (*buffer)->getBuffer().str();
}

void writeFile(const std::string& path, std::string_view bytes) {
  llvm::Error error = llvm::writeToOutput(path, [&](llvm::raw_ostream& out) {
    out << bytes;
    auto& file = static_cast<llvm::raw_fd_ostream&>(out);
    if (path == "/dev/null") return llvm::Error(llvm::Error::success());
    file.flush();
    std::error_code code = file.error();
    file.clear_error();
    return llvm::errorCodeToError(code);
  });
  if (error) fail({}, "file", fmt::format("cannot write '{}': {}", path, llvm::toString(std::move(error))));
}

}  // namespace tlc
