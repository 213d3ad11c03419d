#include "engine/runtime/interpreter/operations.h"

namespace fusescope::interpreter {
namespace {

void elementwise(const Call& call, Literal& result) {
  struct Input {
    Reader elements;
    std::int64_t step;  // 0 for a scalar that stands for every element.
  };
  const auto input = [&](std::size_t slot) {
    const Literal& operand = call.operand(slot < call.operands.size() ? slot : 0);
    return Input{Reader(operand), operand.shape().isScalar() ? 0 : 1};
  };
  const Input a = input(0);
  const Input b = input(1);
  const Input c = input(2);
  const ScalarOp op(call.module, call.instruction);
  const Writer out(result);
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    out.set(i, op(a.elements[i * a.step], b.elements[i * b.step], c.elements[i * c.step]));
  }
}

void map(const Call& call, Literal& result) {
  ScalarFunction function = call.function(Attr::ToApply);
  const Writer out(result);
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    for (std::size_t slot = 0; slot < call.operands.size(); ++slot) {
      function.argument(slot) = Reader(call.operand(slot))[i];
    }
    function.call();
    out.set(i, function.result(0));
  }
}

void iota(const Call& call, Literal& result) {
  const std::int64_t dim = call.attributes().integer(Attr::IotaDimension);
  const Type from(ElementType::S64);
  const Type to(result.type());
  const Writer out(result);
  forEachIndex(result.shape().dims, [&](DimSpan index, std::int64_t offset) {
    out.set(offset, convertElement(from, to, {static_cast<std::uint64_t>(index[dim])}));
  });
}

// Both sides are one little-endian string of bits, in which sub-byte elements are packed.
void bitcastConvert(const Call& call, Literal& result) {
  const int from = bitWidth(call.operand(0).type());
  const int to = bitWidth(result.type());
  const absl::Span<const std::byte> source = call.operand(0).bytes();
  const absl::Span<std::byte> target = result.bytes();
  const int piece = std::min({from, to, 8});
  const std::int64_t perSource = std::min(from, 8) / piece;
  const std::int64_t perTarget = std::min(to, 8) / piece;
  const auto mask = static_cast<std::byte>((1U << piece) - 1);
  for (std::int64_t i = 0; i < std::ssize(source) * perSource; ++i) {
    const std::byte bits = (source[i / perSource] >> (i % perSource * piece)) & mask;
    target[i / perTarget] |= bits << (i % perTarget * piece);
  }
  if (result.type() != ElementType::Pred) return;
  for (std::byte& value : target) value = static_cast<std::byte>(value != std::byte{});
}

void dimensionSize(const Call& call, Literal& result) {
  result.setBits(0, call.operandDims(0)[call.attributes().dimensions()[0]]);
}

// There is one device, and its number is 0.
void deviceId(const Call& /*call*/, Literal& /*result*/) {}

}  // namespace

Operation elementOperation(const Module& module, const Instruction& instruction) {
  if (ScalarOp::covers(module, instruction)) return elementwise;
  switch (instruction.opcode) {
    case Opcode::Map:
      return map;
    case Opcode::Iota:
      return iota;
    case Opcode::BitcastConvert:
      return bitcastConvert;
    case Opcode::GetDimensionSize:
      return dimensionSize;
    case Opcode::PartitionId:
    case Opcode::ReplicaId:
      return deviceId;
    default:
      return nullptr;
  }
}

}  // namespace fusescope::interpreter
