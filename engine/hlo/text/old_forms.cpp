#include "engine/hlo/text/old_forms.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace fusescope::text {
namespace {

using Renaming = std::pair<absl::string_view, absl::string_view>;

constexpr auto kComparisons = std::to_array<Renaming>({
    {"equal-to", "EQ"},
    {"not-equal-to", "NE"},
    {"less-than", "LT"},
    {"less-than-or-equal-to", "LE"},
    {"greater-than", "GT"},
    {"greater-than-or-equal-to", "GE"},
});

constexpr auto kKeys = std::to_array<Renaming>({
    {"output_window_dims", "offset_dims"},
    {"elided_window_dims", "collapsed_slice_dims"},
    {"gather_dims_to_operand_dims", "start_index_map"},
    {"window_bounds", "slice_sizes"},
    {"all_reduce_id", "channel_id"},
});

std::optional<std::string> takeUnknown(Instruction& instruction, absl::string_view key) {
  std::vector<RawAttribute>& unknown = instruction.unknownAttributes;
  const auto found = std::ranges::find_if(unknown, [&](const RawAttribute& each) { return each.key == key; });
  if (found == unknown.end()) return std::nullopt;
  std::string value = std::move(found->value);
  unknown.erase(found);
  return value;
}

std::vector<std::string> itemsOf(absl::string_view list) {
  return absl::StrSplit(list, absl::ByAnyChar("{}, "), absl::SkipEmpty());
}

void updateAttributes(Instruction& instruction) {
  Attributes& attributes = instruction.attributes;
  if (!attributes.has(Attr::BackendConfig)) {
    if (const auto counts = takeUnknown(instruction, "outer_dimension_partitions")) {
      const std::string list = absl::StrJoin(itemsOf(*counts), R"(",")");
      attributes.setText(Attr::BackendConfig, absl::StrCat(R"({"outer_dimension_partitions":[")", list, R"("]})"));
    }
  }
  if (instruction.opcode != Opcode::AllReduce) return;
  // The old list gave the group of each replica; the new one gives the replicas of each group.
  if (const auto groupOfReplica = takeUnknown(instruction, "replica_group_ids")) {
    std::map<std::string, std::vector<int>> groups;
    int replica = 0;
    for (const std::string& group : itemsOf(*groupOfReplica)) groups[group].push_back(replica++);
    const auto format = [](std::string* out, const auto& group) {
      absl::StrAppend(out, "{", absl::StrJoin(group.second, ","), "}");
    };
    attributes.setText(Attr::ReplicaGroups, absl::StrCat("{", absl::StrJoin(groups, ",", format), "}"));
  }
  if (!attributes.has(Attr::FrontendAttributes)) {
    if (const auto barrier = takeUnknown(instruction, "barrier")) {
      attributes.setText(Attr::FrontendAttributes, absl::StrCat("{barrier=", *barrier, "}"));
    }
  }
}

class Updater {
 public:
  Updater(Module& module, CompId computation, Instruction instruction)
      : module_(module), computation_(computation), instruction_(std::move(instruction)) {}

  InstrId append() && {
    if (!instruction_.unknownAttributes.empty()) updateAttributes(instruction_);
    const std::size_t operands = instruction_.operands.size();
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::DynamicSlice && operands == 2) splitIndexVector();
    if (opcode == Opcode::DynamicUpdateSlice && operands == 3) splitIndexVector();
    if (opcode == Opcode::Sort && operands > 0 && !instruction_.attributes.has(Attr::ToApply)) addComparator();
    if ((opcode == Opcode::Send && operands == 1) || (opcode == Opcode::Recv && operands == 0)) {
      addToken();
      if (instruction_.shape.isTuple()) instruction_.shape.elements.push_back(Shape::token());
    }
    if (opcode == Opcode::Outfeed && operands == 1) addToken();
    const bool givesNothing = instruction_.shape.isTuple() && instruction_.shape.elements.empty();
    if ((opcode == Opcode::Outfeed || opcode == Opcode::SendDone) && givesNothing) instruction_.shape = Shape::token();
    if (opcode == Opcode::Infeed && operands == 0) {
      addToken();
      return appendWithTokenResult();
    }
    if (opcode == Opcode::RecvDone && operands == 1) {
      const Shape& received = module_[instruction_.operands[0]].shape;
      if (!received.elements.empty() && compatible(received.elements[0], instruction_.shape))
        return appendWithTokenResult();
    }
    return module_.append(computation_, std::move(instruction_));
  }

 private:
  InstrId addHelper(CompId computation, Instruction helper) {
    helper.position = instruction_.position;
    return module_.append(computation, std::move(helper));
  }

  void addToken() {
    instruction_.operands.push_back(addHelper(computation_, makeInstruction(Opcode::AfterAll, Shape::token())));
  }

  InstrId appendWithTokenResult() {
    Instruction whole = instruction_;
    whole.name.clear();
    whole.shape = Shape::tuple({instruction_.shape, Shape::token()});
    Instruction data = makeGetTupleElement(module_[addHelper(computation_, std::move(whole))], 0);
    data.name = instruction_.name;
    return addHelper(computation_, std::move(data));
  }

  void splitIndexVector() {
    const InstrId vector = instruction_.operands.back();
    const Shape& shape = module_[vector].shape;
    if (shape.rank() != 1 || shape.dims[0] != module_[instruction_.operands[0]].shape.rank()) return;
    instruction_.operands.pop_back();
    for (std::int64_t i = 0; i < shape.dims[0]; ++i) {
      Instruction slice = makeInstruction(Opcode::Slice, Shape::array(shape.type, {1}), {vector});
      slice.attributes.set(Attr::Slice, std::vector<SliceDim>{{i, i + 1}});
      const InstrId element = addHelper(computation_, std::move(slice));
      instruction_.operands.push_back(
          addHelper(computation_, makeInstruction(Opcode::Reshape, Shape::scalar(shape.type), {element})));
    }
  }

  // The first operand held the keys, in ascending order.
  void addComparator() {
    const CompId comparator = module_.addComputation("");
    std::int64_t number = 0;
    for (const InstrId operand : instruction_.operands) {
      const Shape& shape = module_[operand].shape;
      const Shape scalar = shape.isArray() ? Shape::scalar(shape.type) : shape;
      addHelper(comparator, makeParameter(number++, scalar));
      addHelper(comparator, makeParameter(number++, scalar));
    }
    const std::vector<InstrId>& parameters = module_[comparator].parameters;
    Instruction less =
        makeInstruction(Opcode::Compare, Shape::scalar(ElementType::Pred), {parameters[0], parameters[1]});
    less.attributes.setText(Attr::Direction, "LT");
    const Shape& keys = module_[instruction_.operands[0]].shape;
    if (isFloat(keys.type)) less.attributes.setText(Attr::CompareType, "TOTALORDER");
    const InstrId root = addHelper(comparator, std::move(less));
    module_.change(comparator).root = root;
    instruction_.attributes.setComputation(Attr::ToApply, comparator);
    if (!instruction_.attributes.has(Attr::Dimensions))
      instruction_.attributes.setInts(Attr::Dimensions, {keys.rank() - 1});
  }

  Module& module_;
  CompId computation_;
  Instruction instruction_;
};

}  // namespace

bool setOldOpcode(Instruction& instruction, absl::string_view spelling) {
  if (const auto* found = std::ranges::find(kComparisons, spelling, &Renaming::first); found != kComparisons.end()) {
    instruction.opcode = Opcode::Compare;
    instruction.attributes.setText(Attr::Direction, found->second);
  }
  if (spelling == "cross-replica-sum") instruction.opcode = Opcode::AllReduce;
  if (spelling == "generate-token") instruction.opcode = Opcode::AfterAll;
  return instruction.opcode != Opcode::Unknown;
}

absl::string_view currentKey(absl::string_view key) {
  const auto* found = std::ranges::find(kKeys, key, &Renaming::first);
  return found == kKeys.end() ? key : found->second;
}

InstrId appendInCurrentForm(Module& module, CompId computation, Instruction instruction) {
  return Updater(module, computation, std::move(instruction)).append();
}

}  // namespace fusescope::text
