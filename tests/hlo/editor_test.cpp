#include "engine/hlo/editor.h"

#include "engine/hlo/graph.h"
#include "engine/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {

using testing::idOf;
using testing::parseOrDie;

class TestEditor : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void leavesTheOriginalAlone();
  void linksThroughShortLivedInstructions();
  void passesControlEdgesOn();
  void knowsUsersWhicheverEditComesFirst();
  void keepsNamesUnique();
  void sortsLongChainsWithoutRecursion();

 private:
  const Module chain_ = parseOrDie("e { x = f32[2] parameter(0) a = abs(x) b = negate(a) c = floor(b) }");
};

void TestEditor::leavesTheOriginalAlone() {
  Editor edit(chain_);
  const InstrId b = idOf(chain_, "b");
  const InstrId replacement = edit.replaceWith(b, makeInstruction(Opcode::Ceil, chain_[b].shape, chain_[b].operands));
  const Edit result = std::move(edit).finish();

  VERIFY_OK(verify(result.module));
  QCOMPARE(testing::expressionOf(result.module, idOf(result.module, "c")), "floor(ceil(abs(parameter)))");
  QCOMPARE(testing::expressionOf(chain_, idOf(chain_, "c")), "floor(negate(abs(parameter)))");
  QCOMPARE(result.module[replacement].name, "b");
  QVERIFY(result.module.sharesInstruction(chain_, idOf(chain_, "a")));
  QCOMPARE(result.provenance.added, std::vector{replacement});
  QCOMPARE(result.provenance.removed, std::vector{b});
  QCOMPARE(result.provenance.changed, std::vector{idOf(chain_, "c")});
}

void TestEditor::linksThroughShortLivedInstructions() {
  Editor edit(chain_);
  const InstrId b = idOf(chain_, "b");
  const Instruction other = makeInstruction(Opcode::Ceil, chain_[b].shape, chain_[b].operands);
  const InstrId last = edit.replaceWith(edit.replaceWith(b, other), other);
  const Provenance provenance = std::move(edit).finish().provenance;
  QCOMPARE(provenance.added, std::vector{last});
  QCOMPARE(provenance.links, (std::vector<Provenance::Link>{{b, last}}));
}

void TestEditor::passesControlEdgesOn() {
  const Module module = parseOrDie(R"(e { x = f32[] parameter(0) a = abs(x)
      b = negate(x), control-predecessors={a}  c = floor(x), control-predecessors={b} })");
  Editor edit(module);
  edit.remove(idOf(module, "b"));
  QCOMPARE(edit[idOf(module, "c")].controlPredecessors, std::vector{idOf(module, "a")});
}

void TestEditor::knowsUsersWhicheverEditComesFirst() {
  const InstrId x = idOf(chain_, "x");
  const InstrId a = idOf(chain_, "a");
  const InstrId b = idOf(chain_, "b");
  const InstrId c = idOf(chain_, "c");
  const std::vector<std::function<void(Editor&)>> edits = {
      [&](Editor& edit) { edit.add(chain_.entry, chain_[b], {}); },
      [&](Editor& edit) { edit.setOperand(c, 0, x); },
      [&](Editor& edit) { edit.replaceUses(a, x); },
      [&](Editor& edit) { edit.replaceWith(b, chain_[a]); },
      [&](Editor& edit) { edit.update(c, [&](Instruction& each) { each.operands = {a}; }); },
      [&](Editor& edit) { edit.addControlEdge(a, c); },
      [&](Editor& edit) { edit.rename(b, "d"); },
      [&](Editor& edit) { edit.cloneComputation(chain_.entry); },
  };
  for (const auto& apply : edits) {
    Editor edit(chain_);
    apply(edit);
    const Users users(edit.settled());
    for (const CompId computation : edit.module().computationIds()) {
      for (const InstrId id : edit.instructions(computation)) {
        QVERIFY(std::ranges::is_permutation(edit.users(id), users[id]));
      }
    }
    QCOMPARE(edit.controlSuccessors(a).size(), edit[c].controlPredecessors.size());
  }
}

void TestEditor::keepsNamesUnique() {
  Editor edit(chain_);
  const Instruction& a = chain_[idOf(chain_, "a")];
  QCOMPARE(edit[edit.add(a.parent, a, {a.id})].name, "a.1");
  QCOMPARE(edit[edit.add(a.parent, a, {a.id})].name, "a.2");
  const CompId clone = edit.cloneComputation(a.parent);
  QCOMPARE(edit[clone].name, "e.1");
  QCOMPARE(edit[edit[clone].root].name, "c");
}

void TestEditor::sortsLongChainsWithoutRecursion() {
  Editor edit(chain_);
  InstrId last = idOf(chain_, "x");
  for (int i = 0; i < 100'000; ++i)
    last = edit.add(chain_.entry, makeInstruction(Opcode::Abs, edit[last].shape, {last}), {});
  edit.setOperand(idOf(chain_, "a"), 0, last);
  const Module module = std::move(edit).finish().module;
  VERIFY_OK(verify(module));
  QCOMPARE(module.entryComputation().instructions[100'001], idOf(chain_, "a"));
}

FUSESCOPE_SUITE(TestEditor);

}  // namespace fusescope

#include "editor_test.moc"
