#pragma once

#include "tlc/ir/Instruction.h"

/// Instructions that the source can name and every GPU has. They serve at both levels of the IR. A warp is 32
/// consecutive threads. Each comment lists the operands.
namespace tlc::isa {

enum class Shuffle : uint8_t { Index, Xor, Down, Up };
/// (value, I32 lane or distance, I32 width, U32 mask) gives `type`, which may be any.
const Instruction& shuffle(Shuffle mode, DType type);

enum class Vote : uint8_t { Any, All, Ballot };
/// (Bool predicate, U32 mask) gives a Bool, or a U32 for Ballot.
const Instruction& vote(Vote mode);

/// (U32 mask)
const Instruction& syncWarp();
/// (Bool predicate): a Sync that gives whether the predicate holds in any of its threads.
const Instruction& syncAny();
/// (): a barrier over the whole grid of a cooperative launch.
const Instruction& syncGrid();
/// (I32 id, I32 threads): waits at, or only arrives at, a numbered barrier.
const Instruction& barrierSync();
const Instruction& barrierArrive();
/// (I32 id, I32 threads, Bool predicate): as `syncAny`, at the numbered barrier of the innermost range of threads.
const Instruction& barrierAny();

/// (U32 a, U32 b, I32 c) gives c plus the products of the four signed bytes of a and b.
const Instruction& dot4();
/// (U64 seed, U64 sequence, U64 counter, I32 word) gives that U32 word of the Philox4x32-10 block.
const Instruction& philox();

/// Prints the call's text, in which each "{}" stands for one of its values, and a line end.
const Instruction& print();
/// (Bool condition): where it is false, stops the kernel with the call's text.
const Instruction& assertion();
/// (Bool condition): a fact for the optimiser, which the executor checks.
const Instruction& assumption();
/// Calls the C++ function that the call's text names. An Address is passed as a pointer, and may be read and written.
const Instruction& external(std::optional<DType> result);

/// (I32 x, I32 y, I32 z): emits no code. After blocks are reordered, it says which of the source's blocks starts here.
const Instruction& beginBlock();
/// Emits no code. One with a `text` opens the statements that a schedule knows by that name, and one without closes
/// them.
const Instruction& operationMark();

}  // namespace tlc::isa
