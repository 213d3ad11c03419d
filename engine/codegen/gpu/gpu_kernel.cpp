#include "engine/codegen/gpu/gpu_kernel.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/str_join.h>

#include "engine/analysis/sharing.h"
#include "engine/codegen/gpu/launch_builder.h"
#include "engine/codegen/ir/kernel_verifier.h"
#include "engine/kernel/unmet_requests.h"

namespace fusescope::gpu {
namespace {

// Shared arrays are declared statically, which no GPU allows beyond this.
constexpr std::int64_t kMostStaticSharedBytes = 48 * 1024;

// Rows go first, since a launch over rows can take columns and totals along.
NodeId nextHero(const Work& work) {
  NodeId first = NodeId::None;
  NodeId rows = NodeId::None;
  work.rounds([&](NodeId hero, int /*round*/) {
    if (first == NodeId::None) first = hero;
    if (rows == NodeId::None && work.roleOf(hero) == Role::Fold) {
      if (const Fold fold = work.foldOf(hero); fold.alongRows && fold.results > 1) rows = hero;
    }
    return Work::kOutOfReach;
  });
  return rows != NodeId::None ? rows : first;
}

void launchStored(Work& work, NodeId hero, std::vector<Launch>& launches) {
  const Work before = work;
  launchLoops(before, work.settle({}, {hero}), launches);
}

void launchHero(Work& work, NodeId hero, std::vector<Launch>& launches) {
  static const std::map<Role, decltype(&launchFold)> launchers = {
      {Role::Fold, launchFold}, {Role::Product, launchProduct}, {Role::Scatter, launchScatter},
      {Role::Sort, launchSort}, {Role::Stored, launchStored},   {Role::SelectAndScatter, launchSelectAndScatter}};
  launchers.at(work.roleOf(hero))(work, hero, launches);
}

void addTargets(const Module& module, const Instruction& instruction, Work& work, Kernel& kernel) {
  const ir::FusedGraph& graph = work.graph();
  const Sharing sharing = sharingOf(module, instruction);
  for (const SharedPair& pair : sharing.may) kernel.overlaidOperands.push_back(pair.slot);
  for (const SharedPair& pair : sharing.must) kernel.overlaidOperands.push_back(pair.slot);

  const std::vector<ShapeLeaf> leaves = leavesOf(instruction.shape);
  for (int leaf = 0; leaf < leaves.size(); ++leaf) {
    const Shape& shape = graph.writtenShape(leaf, *leaves[leaf].shape);
    if (shape.elementCount() == 0) continue;
    const ir::Buffer result{
        .kind = ir::Buffer::Kind::Result, .type = shape.type, .elements = shape.elementCount(), .leaf = leaf};
    Target target{graph.outputs()[leaf], {result, &shape}};
    const ir::Node& source = graph[beneathBitcasts(graph, target.node)];
    const auto* pair = std::ranges::find(sharing.must, leaf, &SharedPair::output);
    const bool updates = source.opcode() == Opcode::DynamicUpdateSlice || source.opcode() == Opcode::Scatter;
    if (updates && pair != sharing.must.end() && source.shape->type == shape.type) {
      const Shape& old = module.operand(instruction, pair->slot).shape;
      target.inPlace =
          old.isArray() && (old.dims != shape.dims || instruction.opcode == Opcode::Fusion || sameLayout(old, shape));
    }
    if (target.inPlace) {
      kernel.copies.push_back({{.type = shape.type, .elements = result.elements, .operand = pair->slot}, result});
    }
    work.targets.push_back(target);
  }
}

Kernel build(const Module& module, const Instruction& instruction, const GpuSpec& gpu, std::int64_t sharedBytes) {
  const ir::FusedGraph graph(module, instruction);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const ir::Node& node = graph[static_cast<NodeId>(i)];
    const ElementType type = node.shape->type;
    if (node.opcode() == Opcode::Fft || bitWidth(type) < (isFloat(type) ? 16 : 8)) {
      throw ir::Refusal(absl::UnimplementedError(
          absl::StrCat("no code is generated for ", node.opcode() == Opcode::Fft ? "fft" : typeName(type))));
    }
  }
  const std::vector<Role> roles = assignRoles(graph);
  Work work(graph, roles, gpu, sharedBytes);
  Kernel kernel{.name = instruction.name, .instruction = instruction.id};
  addTargets(module, instruction, work, kernel);
  for (NodeId hero = nextHero(work); hero != NodeId::None; hero = nextHero(work))
    launchHero(work, hero, kernel.launches);

  std::vector<InstrId> body = {instruction.id};
  if (instruction.opcode == Opcode::Fusion) body = module[instruction.attributes.computation(Attr::Calls)].instructions;
  launchLoops(work, work.targets, kernel.launches, body);
  std::erase_if(kernel.launches, [](const Launch& launch) { return launch.blocks() == 0; });
  kernel.scratchBytes = work.scratchBytes();
  return kernel;
}

}  // namespace

std::int64_t Launch::blocks() const { return std::accumulate(stageBlocks.begin(), stageBlocks.end(), std::int64_t{0}); }

absl::StatusOr<Kernel> buildKernel(const Module& module, InstrId id, const GpuSpec& gpu, std::int64_t sharedBytes) {
  RETURN_IF_ERROR(checkRequests(module, module[id]));
  const std::int64_t room = std::min(gpu.sharedBytesPerBlock, kMostStaticSharedBytes);
  try {
    Kernel kernel = build(module, module[id], gpu, std::min(sharedBytes, room));
    for (const Launch& launch : kernel.launches) {
      RETURN_IF_ERROR(ir::verifyKernel(launch.code, kernel.name));
      if (launch.sharedBytes <= room) continue;
      return absl::ResourceExhaustedError(absl::StrCat("its smallest tile needs ", launch.sharedBytes,
                                                       " bytes of shared memory, and a block has ", room));
    }
    return kernel;
  } catch (const ir::Refusal& refusal) {
    return refusal.status;
  }
}

KernelPlan planOf(const Kernel& kernel) {
  KernelPlan plan{.sharedScratchBytes = kernel.scratchBytes};
  for (const Launch& launch : kernel.launches) {
    plan.stages.push_back({.purpose = launch.purpose,
                           .blocks = launch.blocks(),
                           .threadsPerBlock = launch.threads,
                           .shared = launch.shared});
  }
  return plan;
}

std::string toString(const Kernel& kernel) {
  std::string text = absl::StrCat("overlaid ", absl::StrJoin(kernel.overlaidOperands, ", "), "\n");
  for (const Launch& launch : kernel.launches) {
    absl::StrAppend(&text, "launch ", absl::StrJoin(launch.stageBlocks, " + "), " x ", launch.threads, ", operands");
    for (const BufferId id : launch.arguments) absl::StrAppend(&text, " ", launch.code[id].operand);
    absl::StrAppend(&text, "\n", ir::toString(launch.code));
  }
  return text;
}

}  // namespace fusescope::gpu
