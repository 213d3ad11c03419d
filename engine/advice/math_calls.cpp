#include "engine/advice/math_calls.h"

#include <algorithm>
#include <map>

namespace fusescope::advice {
namespace {

// Rounded down from what jaxlib 0.10.2 took on an Ice Lake Xeon.
double clocksOfCall(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Sine:
    case Opcode::Cosine:
      return 20;
    case Opcode::Tan:
    case Opcode::Power:
    case Opcode::Atan2:
    case Opcode::Cbrt:
      return 50;
    default:
      return 0;
  }
}

// How many elements of an operand are computed for each of the user's.
double demandOf(const Instruction& user, const Shape& operand) {
  const auto count = [](const Shape& shape) { return std::max(1.0, static_cast<double>(shape.elementCount())); };
  if (user.opcode == Opcode::Reduce || user.opcode == Opcode::Concatenate)
    return count(operand) / count(*leavesOf(user.shape).front().shape);
  if (user.opcode != Opcode::Broadcast) return 1;
  // LLVM takes a call out of the inner loops that do not change its argument.
  std::int64_t inner = 0;
  for (const std::int64_t kept : user.attributes.dimensions()) inner = std::max(inner, kept + 1);
  double demand = 1;
  for (; inner < user.shape.rank(); ++inner) demand /= std::max(1.0, static_cast<double>(user.shape.dims[inner]));
  return demand;
}

}  // namespace

double secondsInMathCalls(const Module& module, const KernelBody& body, const Device& device) {
  if (device.isGpu()) return 0;
  // The elements of each member, by the operand of a concatenation that needs them: its branches share no code.
  std::vector<std::map<InstrId, double>> computed(body.members.size());
  for (const KernelBody::Output& output : body.outputs) {
    const Instruction& root = module[body.members[output.member].id];
    const bool updates = root.opcode == Opcode::DynamicUpdateSlice || root.opcode == Opcode::Scatter;
    const Shape& written = updates ? module.operand(root, 1).shape : *leavesOf(root.shape).front().shape;
    computed[output.member][InstrId::None] = static_cast<double>(written.elementCount());
  }
  double clocks = 0;
  for (std::size_t i = 0; i < body.members.size(); ++i) {
    const Instruction& member = module[body.members[i].id];
    double elements = 0;
    for (const auto& [branch, count] : computed[i]) elements += count;
    clocks += elements * clocksOfCall(member);
    for (const KernelBody::Source& source : body.members[i].operands) {
      if (!source.inside()) continue;
      const double demand = demandOf(member, module[source.id].shape);
      if (member.opcode == Opcode::Concatenate) {
        computed[source.member][source.id] += elements * demand;
        continue;
      }
      for (const auto& [branch, count] : computed[i]) {
        double& needed = computed[source.member][branch];
        needed = std::max(needed, count * demand);
      }
    }
  }
  return clocks / (device.cpu().clockGhz * kGiga * static_cast<double>(device.cpu().cores));
}

}  // namespace fusescope::advice
