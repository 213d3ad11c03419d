#include <map>
#include <random>
#include <set>

#include "engine/hlo/depth_first.h"
#include "engine/hlo/editor.h"
#include "engine/hlo/graph.h"
#include "engine/hlo/id_table.h"
#include "engine/hlo/name_pool.h"
#include "engine/hlo/properties.h"
#include "engine/hlo/read_ahead.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"
#include "tests/support/suite.h"

namespace fusescope {

// What makes walks over large modules fast, each against the plain way.
class TestWalks : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void idTableActsAsMap();
  void namePoolActsAsSet();
  void postOrderIsDepthFirst();
  void readingAheadSkipsNothing();
  void calleesFollowTheirAttributes();
  void noticesSideEffectsThatAnEditAdds();
};

void TestWalks::idTableActsAsMap() {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  IdTable<InstrId, int> table(-1);
  std::map<InstrId, int> plain;
  for (int i = 0; i < 5000; ++i) {
    const auto id = static_cast<InstrId>(random() % (i % 2 == 0 ? 300 : 1'000'000));
    QCOMPARE(table.get(id), plain.contains(id) ? plain[id] : -1);
    table[id] = plain[id] = i;
  }
  QCOMPARE(table.get(InstrId::None), -1);
}

void TestWalks::namePoolActsAsSet() {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  NamePool pool;
  std::set<std::string> plain;
  for (int i = 0; i < 5000; ++i) {
    std::string name(random() % 4, ' ');
    for (char& letter : name) letter = absl::string_view("a.019")[random() % 5];
    if (i % 3 == 0) {
      pool.release(name);
      plain.erase(name);
    } else if (i % 3 == 1) {
      QCOMPARE(pool.take(name), plain.insert(name).second);
    } else {
      QVERIFY(plain.insert(pool.takeLike(name)).second);
    }
  }
}

void TestWalks::postOrderIsDepthFirst() {
  for (int seed = 0; seed < 30; ++seed) {
    Editor edit(testing::parseOrDie(testing::randomModule(seed, {.controlFlow = true}).text));
    const std::vector<InstrId> list = edit.instructions(edit.module().entry);
    for (std::size_t i = 5; i < list.size(); i += 7) edit.addControlEdge(list[i - 5], list[i]);
    const Module& module = edit.settled();
    const Users users(module);
    for (const CompId computation : module.computationIds()) {
      std::set<InstrId> seen;
      std::vector<InstrId> expected;
      for (const InstrId id : module[computation].instructions) {
        if (users[id].empty())
          appendPostOrder(module, id, [&](InstrId each) { return seen.insert(each).second; }, expected);
      }
      QCOMPARE(postOrder(module, computation), expected);
    }
  }
}

void TestWalks::readingAheadSkipsNothing() {
  Module module = testing::parseOrDie("f { p = f32[] constant(0) } e { c = f32[] call(), to_apply=f }");
  const Instruction call = module.rootOf(module.entry);
  while (!isWorthReadingAhead(module)) module.append(module.entry, call);
  const std::vector<InstrId> list = module.entryComputation().instructions;
  for (std::size_t i = 0; i < list.size(); i += 3) module.erase(list[i]);
  for (const Reading reading : {Reading::Calls, Reading::Links, Reading::Names, Reading::Whole, Reading::Bodies}) {
    std::vector<InstrId> walked;
    for (const InstrId id : inTurn(module, std::vector(list), reading)) walked.push_back(id);
    QVERIFY(walked == list);
  }
}

void TestWalks::calleesFollowTheirAttributes() {
  const CompId first{1};
  const CompId second{2};
  Instruction loop = makeInstruction(Opcode::While, {});
  loop.attributes.setComputation(Attr::Body, first);
  QCOMPARE(loop.callees(), Callees{first});
  QCOMPARE(loop.attributes.computation(Attr::Condition), CompId::None);
  loop.attributes.setComputation(Attr::Condition, second);
  QCOMPARE(loop.callees().size(), 2);
  QCOMPARE(loop.attributes.computation(Attr::Body), first);
  loop.attributes.erase(Attr::Body);
  QCOMPARE(loop.callees(), Callees{second});
  loop.mapCallees([&](CompId) { return first; });
  QCOMPARE(loop.attributes.computation(Attr::Condition), first);
  loop.attributes.erase(Attr::Condition);
  QVERIFY(loop.callees().empty());
}

void TestWalks::noticesSideEffectsThatAnEditAdds() {
  const Module module = testing::parseOrDie(R"(f { a = f32[] constant(0) b = f32[] constant(1)
      g = f32[] custom-call(a), custom_call_target="g" } e { c = f32[] call(), to_apply=f })");
  const Instruction& call = module.rootOf(module.entry);
  const InstrId inner = testing::idOf(module, "g");
  Editor edit(module);
  edit.update(inner, [](Instruction& each) { each.attributes.setInteger(Attr::CustomCallHasSideEffect, 1); });
  QVERIFY(SideEffects(edit.module())(call));
  edit.setOperand(inner, 0, testing::idOf(module, "b"));
  edit.rename(inner, "h");
  QVERIFY(SideEffects(edit.module())(call));
  QVERIFY(!SideEffects(module)(call));
}

FUSESCOPE_SUITE(TestWalks);

}  // namespace fusescope

#include "walk_test.moc"
