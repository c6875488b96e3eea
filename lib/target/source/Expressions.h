#pragma once

#include "Names.h"
#include "Scalars.h"
#include "Usage.h"

namespace tlc::source {

/// Spells the expressions and places of one kernel, and declares what they turn out to need.
class Expressions {
 public:
  Expressions(const Kernel& kernel, const Usage& usage, Names& names, Dialect& dialect, Helpers& helpers);

  Code operator()(const Expr& expr);
  /// Of an Address. That of a 4-bit element points to its byte.
  Code pointer(const Expr& place);
  /// To the start of the buffer.
  Code pointer(const Buffer& buffer);
  /// An Address in shared memory, in units of 16 bytes and without the block's rank in its cluster.
  Code descriptorAddress(const Expr& place);
  /// A statement.
  std::string store(const Expr& place, const Expr& value);
  Code atomic(const Atomic& access);
  /// A Var that holds the thread index over 32.
  const Expr& warp() const { return warp_; }

  /// The lines that declare a local buffer and its views.
  std::vector<std::string> allocate(const Buffer& buffer);
  /// The lines for the top of the kernel: those indices, pointers and addresses that were used.
  std::vector<std::string> declarations();

 private:
  /// Something at the top of the kernel, which is declared only if it is used.
  struct Declaration {
    std::string line;
    std::vector<const void*> needs;
    bool used = false;
  };

  void offer(const void* identity, std::string_view type, std::string_view hint, const std::string& value,
             std::vector<const void*> needs = {});
  void offerViews(const Buffer& buffer);
  const std::string& use(const void* identity);
  bool isScalar(const Buffer& buffer) const;
  Code element(const Expr& access);
  Code loadFrom(const Expr& access);
  Code operation(const Expr& expr);
  Expr sharedOffset(const Expr& place, int unitBytes) const;
  std::optional<Expr> throughWarp(const Expr& expr);

  const Kernel& kernel_;
  const Usage& usage_;
  Names& names_;
  Dialect& dialect_;
  Helpers& helpers_;
  Scalars scalars_;
  Expr warp_, sharedBase_, descriptorBase_;
  std::vector<Declaration> declarations_;
  std::unordered_map<const void*, size_t> declarationOf_;
};

}  // namespace tlc::source
