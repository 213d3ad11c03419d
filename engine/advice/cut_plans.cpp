#include "engine/advice/cut_plans.h"

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>
#include <absl/strings/str_format.h>

#include "engine/advice/math_calls.h"
#include "engine/base/units.h"

namespace fusescope::advice {
namespace {

constexpr std::size_t kMostSites = 96;
constexpr double kLeastKernelShare = 0.02;

using Ids = absl::flat_hash_set<InstrId>;

// Equal numbers for the copies of one value that fusion has put into several kernels.
std::vector<std::size_t> numberValues(const Module& module) {
  std::vector<std::size_t> numbers(module.instructionIdLimit());
  const auto number = [&](const Instruction& at) {
    const bool isKnown = at.opcode == Opcode::Constant && at.shape.isScalar() && at.literal != nullptr;
    if (isKnown) return absl::HashOf(at.shape.type, absl::StrCat(at.literal->complex(0).real()));
    if (at.operands.empty() && at.opcode != Opcode::Iota) return absl::HashOf(indexOf(at.id));
    const Attributes& attributes = at.attributes;
    std::size_t hash = absl::HashOf(at.opcode, at.shape.type, at.shape.dims, attributes.dimensions(),
                                    attributes.integer(Attr::Index), attributes.text(Attr::Direction));
    for (const SliceDim& along : attributes.slice()) hash = absl::HashOf(hash, along.start);
    for (const PadDim& along : attributes.padding()) hash = absl::HashOf(hash, along.low);
    for (const InstrId operand : at.operands) hash = absl::HashOf(hash, numbers[indexOf(operand)]);
    return hash;
  };
  for (const CompId computation : sequentialComputations(module)) {
    for (const InstrId id : module[computation].instructions) {
      const Instruction& outer = module[id];
      if (outer.opcode != Opcode::Fusion) {
        numbers[indexOf(id)] = number(outer);
        continue;
      }
      const Computation& body = module[outer.attributes.computation(Attr::Calls)];
      for (const InstrId member : body.instructions) {
        const Instruction& inner = module[member];
        numbers[indexOf(member)] =
            inner.opcode == Opcode::Parameter ? numbers[indexOf(outer.operands[inner.parameterNumber])] : number(inner);
      }
      numbers[indexOf(id)] = numbers[indexOf(body.root)];
    }
  }
  return numbers;
}

// The kernel that computes these members, and reads the stored ones from memory.
KernelBody partOf(const KernelBody& whole, absl::Span<const KernelBody::Output> outputs, const Ids& stored) {
  std::vector<std::int32_t> places(whole.members.size(), -1);
  std::vector<bool> isNeeded(whole.members.size());
  for (const KernelBody::Output& output : outputs) isNeeded[output.member] = true;
  KernelBody part{.tupled = outputs.size() > 1};
  for (std::size_t i = 0; i < whole.members.size(); ++i) {
    if (!isNeeded[i]) continue;
    places[i] = static_cast<std::int32_t>(part.members.size());
    for (KernelBody::Source& source : part.members.emplace_back(whole.members[i]).operands) {
      if (stored.contains(source.id)) source.member = -1;
      if (source.inside()) isNeeded[source.member] = true;
    }
  }
  std::map<InstrId, KernelBody::Operand> operands;
  for (std::int32_t member = 0; member < std::ssize(part.members); ++member) {
    auto& sources = part.members[member].operands;
    for (std::int32_t slot = 0; slot < std::ssize(sources); ++slot) {
      if (sources[slot].inside()) {
        sources[slot].member = places[sources[slot].member];
      } else {
        operands[sources[slot].id].uses.push_back({member, slot});
      }
    }
  }
  for (auto& [value, operand] : operands) part.operands.push_back({value, std::move(operand.uses)});
  for (const KernelBody::Output& output : outputs) part.outputs.push_back({places[output.member], output.value});
  return part;
}

bool isAwkward(const Instruction& instruction) {
  constexpr std::array kAwkward = {Opcode::Concatenate, Opcode::Pad,    Opcode::DynamicUpdateSlice, Opcode::Gather,
                                   Opcode::Scatter,     Opcode::Reduce, Opcode::ReduceWindow,       Opcode::Transpose,
                                   Opcode::Reverse,     Opcode::Copy,   Opcode::DynamicSlice,       Opcode::Dot};
  return std::ranges::count(kAwkward, instruction.opcode) > 0 && instruction.shape.elementCount() > 1;
}

class CutPlanner {
 public:
  explicit CutPlanner(const Subject& subject)
      : subject_(subject), module_(subject.module), numbers_(numberValues(module_)) {
    for (const Subject::Kernel& kernel : subject.kernels()) {
      written_.insert(numbers_[indexOf(kernel.id)]);
      for (const InstrId id : subject.workOf(kernel.id)) {
        if (numbers_[indexOf(id)] != numbers_[indexOf(kernel.id)])
          copies_[numbers_[indexOf(id)]].emplace_back(kernel.id, id);
      }
    }
  }

  CutPlan plan(const Site& site, const std::map<InstrId, Ids>& leaving) const {
    CutPlan made{site};
    absl::flat_hash_set<std::size_t> seen;
    double computed = 0;
    double needed = 0;
    // Storing is priced as the kernels are on the whole, and not as the first of them, which may be tiny.
    double storing = 0;
    double modelled = 0;
    double taken = 0;
    for (const auto& [kernel, stored] : withAllCopies(leaving)) {
      const double seconds = subject_.secondsOf({kernel});
      made.kernels.push_back(kernel);
      made.seconds += seconds;
      // The model is of loops, and says nothing of how a library works.
      if (module_[kernel].attributes.text(Attr::Kind) == "kCustom") continue;
      const KernelBody body = bodyOf(module_, kernel);
      const KernelBody remaining = partOf(body, body.outputs, stored);
      const KernelWork rest = workOf(remaining);
      const double runs = subject_.find(kernel)->runs;
      for (std::int32_t member = 0; member < std::ssize(body.members); ++member) {
        const InstrId id = body.members[member].id;
        if (!stored.contains(id)) continue;
        const auto bytes = static_cast<double>(module_[id].shape.byteSize());
        const auto* read = std::ranges::find(rest.reads, id, &KernelWork::Read::value);
        computed += read == rest.reads.end() ? bytes : read->bytes;
        made.isWave |= module_[id].opcode == Opcode::Sine || module_[id].opcode == Opcode::Cosine;
        made.isBesideAwkwardWork |= isBesideAwkwardWork(id);
        if (!seen.insert(numbers_[indexOf(id)]).second) continue;
        needed += bytes;
        if (!written_.contains(numbers_[indexOf(id)]))
          storing += runs * estimateOf(partOf(body, {{member, id}}, stored));
      }
      for (const InstrId slice : sparedSlices(body, rest)) {
        ++made.sparedSlices;
        made.kernels.push_back(slice);
        made.seconds += subject_.secondsOf({slice});
        made.savedSeconds += subject_.secondsOf({slice});
      }
      made.savedSeconds += seconds * (1 - secondsOf(remaining) / secondsOf(body));
      modelled += runs * estimateOf(body);
      taken += seconds;
    }
    if (modelled > 0) made.savedSeconds -= storing * taken / modelled;
    made.repeats = needed > 0 ? computed / needed : 1;
    return made;
  }

 private:
  // A copy of a stored value may be read only by the same expression's next turn, and so not seem to leave it.
  std::map<InstrId, Ids> withAllCopies(const std::map<InstrId, Ids>& leaving) const {
    std::set<std::size_t> numbers;
    for (const auto& [kernel, ids] : leaving) {
      for (const InstrId id : ids) numbers.insert(numbers_[indexOf(id)]);
    }
    std::map<InstrId, Ids> stored;
    for (const std::size_t number : numbers) {
      const auto found = copies_.find(number);
      if (found == copies_.end()) continue;
      for (const auto& [kernel, id] : found->second) stored[kernel].insert(id);
    }
    return stored;
  }

  // A kernel may not read other parts of the array that it updates in place, so XLA stores those first.
  std::vector<InstrId> sparedSlices(const KernelBody& body, const KernelWork& rest) const {
    if (module_[body.root()].opcode != Opcode::DynamicUpdateSlice) return {};
    const InstrId updated = body.members[body.outputs.front().member].operands.front().id;
    std::vector<InstrId> slices;
    for (const KernelBody::Operand& operand : body.operands) {
      const InstrId id = operand.value;
      if (subject_.find(id) == nullptr || std::ranges::count(module_[id].operands, updated) == 0) continue;
      const auto isSlice = [&](InstrId member) { return module_[member].opcode == Opcode::Slice; };
      if (std::ranges::all_of(subject_.workOf(id), isSlice) &&
          std::ranges::count(rest.reads, id, &KernelWork::Read::value) == 0)
        slices.push_back(id);
    }
    return slices;
  }

  KernelWork workOf(const KernelBody& body) const { return subject_.model.profile(body, true).work(); }

  // As the kernels' own estimates are made, which hides what is computed twice.
  double estimateOf(const KernelBody& body) const {
    return estimateBody(module_, subject_.model, body).total +
           secondsInMathCalls(module_, body, subject_.model.device());
  }

  double secondsOf(const KernelBody& body) const {
    return subject_.model.time(workOf(body)).total + secondsInMathCalls(module_, body, subject_.model.device());
  }

  bool isBesideAwkwardWork(InstrId id) const {
    return isAwkward(module_[id]) || std::ranges::any_of(subject_.sites.users()[id], [&](InstrId user) {
             const auto isAwkwardStep = [&](InstrId next) {
               return isAwkward(module_[next]) && subject_.sites.placeOf(next) == subject_.sites.placeOf(user);
             };
             return isAwkwardStep(user) || std::ranges::any_of(subject_.sites.users()[user], isAwkwardStep);
           });
  }

  const Subject& subject_;
  const Module& module_;
  std::vector<std::size_t> numbers_;
  absl::flat_hash_set<std::size_t> written_;
  absl::flat_hash_map<std::size_t, std::vector<std::pair<InstrId, InstrId>>> copies_;  // Each in its kernel.
};

}  // namespace

std::vector<CutPlan> planCuts(const Subject& subject) {
  const Module& module = subject.module;
  std::map<Site, std::map<InstrId, Ids>> bySite;
  for (const Subject::Kernel& kernel : subject.kernels()) {
    if (module[kernel.id].opcode != Opcode::Fusion) continue;
    Sites::Cuts cuts;
    subject.sites.addCutsIn(module[kernel.id].attributes.computation(Attr::Calls), cuts);
    for (const auto& [site, uses] : cuts) {
      for (const xla::Use& use : uses) {
        const bool splits = use.user != InstrId::None && module[use.user].opcode != Opcode::Tuple;
        InstrId value = use.value;
        while (module[value].opcode == Opcode::Bitcast) value = module[value].operands.front();
        if (splits && subject.program.canCut(site)) bySite[site][kernel.id].insert(value);
      }
    }
  }
  std::vector<std::pair<double, const Site*>> costliest;
  for (const auto& [site, kernels] : bySite) {
    double seconds = 0;
    for (const auto& [kernel, stored] : kernels) seconds += subject.secondsOf({kernel});
    if (seconds > kLeastKernelShare * subject.seconds()) costliest.emplace_back(seconds, &site);
  }
  std::ranges::stable_sort(costliest, std::greater(), [](const auto& each) { return each.first; });
  costliest.resize(std::min(costliest.size(), kMostSites));

  const CutPlanner planner(subject);
  std::vector<CutPlan> plans;
  for (const auto& [seconds, site] : costliest) {
    CutPlan plan = planner.plan(*site, bySite[*site]);
    if (!plan.kernels.empty()) plans.push_back(std::move(plan));
  }
  std::ranges::stable_sort(plans, std::greater(), &CutPlan::savedSeconds);
  return plans;
}

Finding findingFor(const Subject& subject, const CutPlan& plan) {
  const bool recomputes = plan.recomputes();
  Finding finding =
      subject.finding(recomputes ? "recomputation" : "cut", plan.site.place, plan.kernels, plan.seconds, 0);
  const std::string value = absl::StrCat(plan.site.role == Site::Role::Backward ? "the gradient of " : "",
                                         "the value at ", describe(plan.site.place));
  const std::string& first = subject.module[plan.kernels.front()].name;
  const std::string kernels = plan.kernels.size() == 1
                                  ? "the kernel " + first
                                  : absl::StrCat(formatCount(std::ssize(plan.kernels)), " kernels, such as ", first);
  if (recomputes) {
    finding.text = absl::StrFormat("Fusion computes each element of %s about %.0f times over, in %s.", value,
                                   plan.repeats, kernels);
  } else if (plan.sparedSlices > 0) {
    finding.text = absl::StrCat("XLA computes ", value, " in the kernel that updates its array in place, ", first,
                                ". It must therefore first copy out the ", formatCount(plan.sparedSlices, "slice"),
                                " of that array which it reads.");
  } else {
    finding.text = absl::StrCat("Work is fused across ", value, ", in ", kernels, ", and is faster cut there.");
  }
  finding.changes = {subject.program.changeFor(plan.site)};
  return finding;
}

}  // namespace fusescope::advice
