#include "tests/support/modules.h"

#include <QFile>

#include <absl/strings/str_join.h>

#include "engine/hlo/parser.h"
#include "tests/support/paths.h"

namespace fusescope::testing {

Module parseOrDie(const std::string& text) {
  absl::StatusOr<Module> module = parseModule(text);
  if (!module.ok()) qFatal("%s", renderError(module.status(), "<test>", text).c_str());
  return *std::move(module);
}

std::string readFixture(const std::string& relative) {
  QFile file(QString::fromStdString(fixturePath(relative)));
  if (!file.open(QIODevice::ReadOnly)) qFatal("cannot read the fixture %s", relative.c_str());
  return file.readAll().toStdString();
}

Module loadFixture(const std::string& relative) { return parseOrDie(readFixture(relative)); }

InstrId idOf(const Module& module, const std::string& name) {
  const InstrId id = module.findInstruction(name);
  if (id == InstrId::None) qFatal("no instruction is named %s", name.c_str());
  return id;
}

std::string expressionOf(const Module& module, InstrId id) {
  const Instruction& instruction = module[id];
  std::string opcode(instruction.opcodeName());
  if (instruction.operands.empty()) return opcode;
  const auto operand = [&](std::string* out, InstrId each) { *out += expressionOf(module, each); };
  return opcode + "(" + absl::StrJoin(instruction.operands, ",", operand) + ")";
}

int countOpcode(const Module& module, Opcode opcode) {
  int count = 0;
  for (const CompId computation : module.computationIds()) {
    for (const InstrId id : module[computation].instructions) count += module[id].opcode == opcode;
  }
  return count;
}

}  // namespace fusescope::testing
