#include "engine/hlo/printer.h"

#include <algorithm>

#include "engine/hlo/graph.h"
#include "engine/hlo/text/attribute_printer.h"

namespace fusescope {
namespace {

void appendNames(std::string& out, const Module& module, absl::Span<const InstrId> ids) {
  for (std::size_t i = 0; i < ids.size(); ++i) absl::StrAppend(&out, i > 0 ? ", %" : "%", module[ids[i]].name);
}

void appendInstruction(std::string& out, const Module& module, const Instruction& instruction,
                       const PrintOptions& options) {
  absl::StrAppend(&out, "%", instruction.name, " = ");
  appendShape(out, instruction.shape, Layouts::Print);
  absl::StrAppend(&out, " ", instruction.opcodeName(), "(");
  if (instruction.opcode == Opcode::Parameter) {
    absl::StrAppend(&out, instruction.parameterNumber);
  } else if (instruction.opcode == Opcode::Constant) {
    const bool tooLong =
        options.literalElementLimit >= 0 && instruction.shape.elementCount() > options.literalElementLimit;
    out += instruction.isElidedConstant() || tooLong ? "{...}" : toString(*instruction.literal);
  } else {
    appendNames(out, module, instruction.operands);
  }
  out += ')';
  for (const RawAttribute& attribute : printAttributes(module, instruction)) {
    absl::StrAppend(&out, ", ", attribute.key, "=", attribute.value);
  }
  if (options.metadata && instruction.metadata)
    absl::StrAppend(&out, ", metadata=", text::printMetadata(*instruction.metadata));
}

class Lister {
 public:
  Lister(const Module& module, const PrintOptions& options) : module_(module), options_(options) {}

  void addText(absl::string_view text) {
    absl::StrAppend(&listing_.text, text);
    listing_.lines.insert(listing_.lines.end(), std::ranges::count(text, '\n'), InstrId::None);
  }

  void addComputation(CompId id) {
    const Computation& computation = module_[id];
    addText(absl::StrCat(id == module_.entry ? "ENTRY %" : "%", computation.name, " {\n"));
    std::string line;
    for (const InstrId each : computation.instructions) {
      line = each == computation.root ? "  ROOT " : "  ";
      appendInstruction(line, module_, module_[each], options_);
      line += '\n';
      // A string that is kept as written may span lines.
      listing_.lines.insert(listing_.lines.end(), std::ranges::count(line, '\n'), each);
      listing_.text += line;
    }
    const std::string& thread = computation.executionThread;
    addText(thread.empty() ? "}\n" : absl::StrCat("}, execution_thread=", text::inQuotes(thread), "\n"));
  }

  Listing take() { return std::move(listing_); }

 private:
  const Module& module_;
  const PrintOptions& options_;
  Listing listing_;
};

}  // namespace

std::vector<RawAttribute> printAttributes(const Module& module, const Instruction& instruction) {
  std::vector<RawAttribute> printed;
  for (const auto& [key, value] : instruction.attributes.entries()) {
    const absl::Span<const CompId> branches =
        key == Attr::BranchComputations ? instruction.attributes.computations(key) : absl::Span<const CompId>();
    if (branches.size() == 2 && !instruction.operands.empty() &&
        module.operand(instruction, 0).shape.type == ElementType::Pred) {
      printed.push_back({"true_computation", "%" + module[branches[0]].name});
      printed.push_back({"false_computation", "%" + module[branches[1]].name});
    } else {
      printed.push_back({std::string(attrInfo(key).name), text::printValue(module, key, value)});
    }
  }
  printed.insert(printed.end(), instruction.unknownAttributes.begin(), instruction.unknownAttributes.end());
  if (!instruction.controlPredecessors.empty()) {
    std::string names = "{";
    appendNames(names, module, instruction.controlPredecessors);
    printed.push_back({"control-predecessors", names + "}"});
  }
  return printed;
}

std::string printInstruction(const Module& module, InstrId id, const PrintOptions& options) {
  std::string out;
  appendInstruction(out, module, module[id], options);
  return out;
}

std::string printComputation(const Module& module, CompId computation, const PrintOptions& options) {
  Lister lister(module, options);
  lister.addComputation(computation);
  return lister.take().text;
}

Listing listModule(const Module& module, const PrintOptions& options) {
  Lister lister(module, options);
  lister.addText(text::printHeader(module.header) + "\n");
  if (options.metadata && module.header.frames) lister.addText(text::printFrameTables(*module.header.frames));
  std::vector<CompId> order = calleesFirst(module);
  // People look for the entry at the end; it must stay before any computation that calls it.
  if (callSites(module)[indexOf(module.entry)].empty()) {
    std::ranges::stable_partition(order, [&](CompId id) { return id != module.entry; });
  }
  for (const CompId id : order) {
    lister.addText("\n");
    lister.addComputation(id);
  }
  return lister.take();
}

std::string printModule(const Module& module, const PrintOptions& options) { return listModule(module, options).text; }

}  // namespace fusescope
