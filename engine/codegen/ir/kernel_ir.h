#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/analysis/index_expr.h"
#include "engine/kernel/fused_graph.h"
#include "engine/kernel/schedule/task_split.h"

// The kernel IR. Values are pure, numbered scalars that belong to no block: a generator writes only loops and
// stores, and place() then puts each value in the outermost loop that defines all its variables. Nothing here
// knows the target; a loop's `lanes` say how many of its iterations run together.
namespace fusescope::ir {

enum class Value : std::int32_t { None = -1 };
enum class BufferId : std::int32_t { None = -1 };
using Values = absl::InlinedVector<Value, 3>;
using ValueSpan = absl::Span<const Value>;

struct Buffer {
  // On a GPU a task is a block, so TaskScratch is its shared memory, and a Register is one variable of one thread.
  enum class Kind : std::uint8_t { Operand, Result, Constant, SharedScratch, TaskScratch, Register };

  Kind kind = Kind::Operand;
  ElementType type = ElementType::F32;
  std::int64_t elements = 0;
  int operand = 0, leaf = 0;
  std::shared_ptr<const Literal> literal;
  std::int64_t offset = 0;  // Of scratch, in bytes.
  bool streamed = false;    // A result that is written past the caches.

  std::int64_t bytes() const { return elements * byteWidth(type); }
};

enum class Direction : std::uint8_t { Eq, Ne, Lt, Le, Gt, Ge };

struct ValueInfo {
  enum class Kind : std::uint8_t {
    Constant,   // first: the bits
    FromIndex,  // `index` as an integer
    InRange,    // first <= index <= second
    Load,       // first: the buffer; index: the element
    Operation,  // An elementwise opcode. compare: Direction, total order; reduce-precision: its two widths
    Reduced,    // first: the reduction; second: which result
    Argument,   // Of a combiner
  };

  Kind kind = Kind::Constant;
  ElementType type = ElementType::F32;
  Opcode opcode = Opcode::Unknown;
  // A load that may miss its buffer, as under a pad. It must then touch nothing, and may give anything.
  bool guarded = false;
  Index index = Index::None;
  std::int64_t first = 0, second = 0;
  Values operands;  // All that it needs, which takes in the values behind its index.

  Variables variables;             // The loops in which it changes.
  int height = 0;                  // The most reductions on a path to it. Reductions of one height are independent.
  InstrId source = InstrId::None;  // The first instruction that needed it.
};

struct Loop {
  Variable variable = Variable::None;
  Index begin = Index::None, end = Index::None;
  std::int64_t trips = 0;  // A typical number, when the bounds vary.
  bool ordered = false;    // Its iterations must run one after the other.
  int lanes = 1;
};

// A function from accumulators and new elements to accumulators.
struct Combiner {
  Values accumulators, elements, results;
  std::vector<Value> body;
  Values identities;  // Empty if they are not known.
  bool commutes = false;
};

struct Reduction {
  std::vector<Loop> loops;  // Outermost first.
  int combiner = 0;
  Values inits;  // If empty, the first element starts it, and with no element the results are zero.
  Values elements;
  Value condition = Value::None;  // Elements count only where it holds.
  int source = -1;                // The node of the fused graph that it computes.
  Values results;
};

struct Statement;
using Block = std::vector<Statement>;

struct Compute {
  std::vector<Value> values;
};
struct For {
  Loop loop;
  Block body;
};
struct Write {
  BufferId buffer;
  Index address;
  Value value;
};
// All its values are computed before the first is written, so a result may lie over an operand.
struct Store {
  std::vector<Write> writes;
  Value condition = Value::None;
  int combiner = -1;  // On a GPU: its one value is combined, atomically, with what is there.
};
// On a GPU: waits for all threads of the block.
struct Barrier {};
// Reductions that share their loops, at the heart of which is an Accumulate.
struct Reduce {
  std::vector<int> reductions;
  Block body;
};
struct Accumulate {
  std::vector<int> reductions;
};
struct Matrix {
  BufferId buffer = BufferId::None;
  Index offset = Index::None;
  std::int64_t rowStride = 0, columnStride = 0;
};
// On a CPU: result = lhs x rhs, for one panel of columns. Rows of `rhs` and `result` are contiguous, and `width`
// elements of each row of `rhs` can be read, however few the columns.
struct MatMul {
  Matrix lhs, rhs, result;
  Index rows = Index::None, columns = Index::None, depth = Index::None;
  Index earlierDepth = Index::None;      // Unless it is 0, the product is added to the result.
  int height = 1, width = 1, lanes = 1;  // Of the tile that stays in registers, and of one register.
  bool inPairs = false;                  // Each factor is the bits of two s16 or two bf16, and so counts for two terms.
};
// On a CPU: a stable sort of the first `length` elements of some arrays, which are twice as long. Only the first
// `keep` need come out right. The comparator is a combiner that tells whether its accumulators go first.
struct Sort {
  std::vector<BufferId> arrays;
  std::int64_t length = 0, keep = 0;
  int comparator = 0;
  // With several, the arrays are rows() vectors, and the sorted elements run down one lane after the other. A last
  // array, which the comparator does not see, then starts as 0, 1, 2 and so on throughout.
  int lanes = 1;

  std::int64_t rows() const {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length))) / lanes;
  }
};
struct Statement {
  std::variant<Compute, For, Store, Reduce, Accumulate, MatMul, Sort, Barrier> is;
};

// Its tasks may run at once. A stage starts when the one before has ended.
struct Stage {
  std::string purpose;
  TaskSplit split;
  Variable task = Variable::None;
  Block body;
};

class Kernel {
 public:
  Kernel();
  Kernel(Kernel&& other) noexcept;
  Kernel& operator=(Kernel&& other) noexcept;
  ~Kernel();

  IndexPool indices;
  std::vector<Buffer> buffers;
  std::deque<Combiner> combiners;
  std::deque<Reduction> reductions;
  std::vector<Stage> stages;
  std::int64_t sharedScratchBytes = 0, taskScratchBytes = 0;
  InstrId source = InstrId::None;  // Given to each new value.

  const ValueInfo& operator[](Value value) const { return values_[static_cast<std::size_t>(value)]; }
  const IndexExpr& operator[](Index index) const { return indices[index]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<std::size_t>(id)]; }
  std::size_t valueCount() const { return values_.size(); }
  ElementType typeOf(Value value) const { return (*this)[value].type; }

  BufferId addBuffer(Buffer buffer);

  Value bits(ElementType type, std::uint64_t bits);
  Value integer(ElementType type, std::int64_t value);
  Value real(ElementType type, double value);
  Value boolean(bool value) { return bits(ElementType::Pred, value ? 1 : 0); }
  Value argument(ElementType type);
  Value fromIndex(Index index, ElementType type);
  // An integer that the caller has kept within the range, for use in addresses and bounds.
  Index toIndex(Value value, Range range);
  Value inRange(Index index, Range range);
  Value load(BufferId buffer, Index address);
  // From memory that this stage writes: read afresh, just before its first use in the innermost loop around it.
  Value loadIn(Variable innermost, BufferId buffer, Index address);
  Value operation(Opcode opcode, ElementType type, ValueSpan operands, std::int64_t first = 0, std::int64_t second = 0);
  Value binary(Opcode opcode, Value a, Value b) { return operation(opcode, typeOf(a), {a, b}); }
  Value convert(Value value, ElementType type);
  Value reinterpret(Value value, ElementType type);
  Value compare(Direction direction, Value a, Value b, bool totalOrder = false);
  Value select(Value condition, Value ifTrue, Value ifFalse);
  Value both(Value a, Value b);
  // Fills in its body, and what is known of its algebra.
  int addCombiner(Combiner combiner);
  // One step of a combiner, written out. Its arguments are converted to its types.
  Values combine(int combiner, ValueSpan accumulators, ValueSpan elements);
  Values reduce(Reduction reduction);

  bool isTrue(Value value) const { return isConstant(value) && (*this)[value].first != 0; }
  bool isFalse(Value value) const { return isConstant(value) && (*this)[value].first == 0; }
  bool isConstant(Value value) const { return (*this)[value].kind == ValueInfo::Kind::Constant; }
  // The value behind a variable that toIndex() made; None for a loop's.
  Value valueOf(Variable variable) const;
  void appendValuesOf(Index index, std::vector<Value>& values) const;
  bool varies(Value value, Variable variable) const;
  bool varies(Index index, Variable variable) const;
  // As IndexPool::stride(), minding the values behind the index.
  std::optional<std::int64_t> stride(Index index, Variable variable) const;

 private:
  struct Table;

  Value number(ValueInfo info);
  Value append(ValueInfo info);
  void dependOn(ValueInfo& info, Index index) const;
  ValueInfo describeLoad(BufferId buffer, Index address) const;
  Value identityOf(Opcode opcode, ElementType type);

  std::deque<ValueInfo> values_;
  std::vector<Value> variableValues_;
  std::unique_ptr<Table> table_;
};

// Holds all that code generation reads and no names, so kernels with equal text can share their code.
std::string toString(const Kernel& kernel);

// Calls `visit` on every statement, each before those inside it.
void forEachStatement(const Block& block, absl::FunctionRef<void(const Statement&)> visit);
// The indices that the statement itself uses, apart from those of the statements inside it.
void forEachIndex(const Kernel& kernel, const Statement& statement, absl::FunctionRef<void(Index)> visit);

}  // namespace fusescope::ir
