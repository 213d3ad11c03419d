#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include "engine/kernel/kernel_list.h"
#include "engine/trace/copy_log.h"
#include "engine/trace/memory_report.h"
#include "engine/trace/partition_log.h"
#include "planned_run.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

using namespace testing;

// A row for each case of the pass, and for each revision where it lists several.
void addCases(const QString& pass) {
  QTest::addColumn<QString>("file");
  QTest::addColumn<QVariantMap>("settings");
  QTest::addColumn<QJsonObject>("expect");
  int number = 0;
  for (const auto& entry : QJsonDocument::fromJson(readFixture("memory/rules.json").c_str()).array()) {
    const QJsonObject rule = entry.toObject();
    if (rule["pass"] != pass) continue;
    QVariantMap settings = rule["options"].toObject().toVariantMap();
    for (const QString& revision : settings.value("revision", "today").toStringList()) {
      settings["revision"] = revision;
      QTest::addRow("%d %s %s", ++number, qPrintable(rule["file"].toString()), qPrintable(revision))
          << rule["file"].toString() << settings << rule["expect"].toObject();
    }
  }
}

// Of "name", or of "name{1}" for an element of a tuple.
BufferSlice sliceAt(const Step& step, const QJsonValue& position) {
  const QStringList parts = position.toString().remove('}').split('{');
  return step.buffers->slice(idOf(step.module, parts[0].toStdString()), parts.value(1).toInt());
}

QJsonArray rangesOf(const TaskSplit& split, std::int64_t dimension) {
  const std::vector<std::int64_t> bounds = pieceBounds(split, dimension);
  QJsonArray ranges;
  for (std::size_t piece = 1; piece < bounds.size(); ++piece) {
    ranges.append(QJsonArray{qint64{bounds[piece - 1]}, qint64{bounds[piece]}});
  }
  return ranges;
}

class TestMemoryRules : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void coloursColocatedSets_data() { addCases("colocated-colouring"); }
  void coloursColocatedSets() {
    QFETCH(const QString, file);
    QFETCH(QJsonObject, expect);
    const Trace trace = planOrDie(loadFixture("memory/" + file.toStdString()), unfused("colouring"));
    const Step& step = trace.last();
    if (expect.contains("copies_inserted")) {
      QCOMPARE(trace[trace.find("copy-insertion")].copies->copies.size(), expect.take("copies_inserted").toInt());
    }
    QCOMPARE(step.memory->colouring.sets.size(), expect.take("sets_before").toInt());
    QCOMPARE(step.memory->colouring.colourCount, expect.take("sets_after").toInt());
    for (const auto& group : expect.take("same_slice").toArray()) {
      for (const auto& position : group.toArray()) QCOMPARE(sliceAt(step, position), sliceAt(step, group.toArray()[0]));
    }
    for (const auto& pair : expect.take("different_slice").toArray()) {
      const BufferSlice a = sliceAt(step, pair.toArray()[0]);
      const BufferSlice b = sliceAt(step, pair.toArray()[1]);
      QVERIFY(a.allocation != b.allocation || a.offset + a.size <= b.offset || b.offset + b.size <= a.offset);
    }

    const QJsonObject run = expect.take("run").toObject();
    const ElementType type = step.module[step.module.entryComputation().parameters[0]].shape.type;
    ArenaInterpreter arena(step);
    const absl::StatusOr<Literal> result =
        runPoisoned(arena, *step.memory, {Literal::scalar(type, run["arguments"][0].toDouble())});
    VERIFY_OK(result);
    QJsonArray values;
    for (const Literal* leaf : result->leaves()) values.append(leaf->real(0));
    QCOMPARE(values, run["result"].toArray());
    QCOMPARE(expect.keys(), QStringList());
  }

  void partitionsAsXlaDoes_data() { addCases("cpu-parallel-tasks"); }
  void partitionsAsXlaDoes() {
    QFETCH(const QString, file);
    QFETCH(const QVariantMap, settings);
    QFETCH(const QJsonObject, expect);
    Options options{.passes = std::vector<std::string>{"cpu-parallel-tasks"}};
    for (const QString& key : settings.keys())
      options.settings[key.toStdString()] = settings[key].toString().toStdString();
    const Trace trace = planOrDie(loadFixture("memory/" + file.toStdString()), options);
    const Module& module = trace[1].module;

    QJsonObject partitions;
    QJsonObject ranges;
    for (const InstrId id : listKernels(module)) {
      const std::optional<TaskSplit> split = xlaPartition(module[id]);
      if (!split) continue;
      QJsonArray counts;
      QJsonArray pieces;
      for (const DimensionCut& cut : split->cuts) {
        counts.append(qint64{cut.count});
        pieces.append(rangesOf(*split, cut.dimension));
      }
      partitions[QString::fromStdString(module[id].name)] = counts;
      ranges[QString::fromStdString(module[id].name)] = pieces;
      QCOMPARE(module[module[id].parent].name == "parallel_" + module[id].name, settings["revision"] == "2018");
    }
    QCOMPARE(trace[1].changed(), !partitions.empty());
    const QJsonObject actual = {{"changed", trace[1].changed()}, {"partitions", partitions}, {"ranges", ranges}};
    for (const QString& key : expect.keys()) QCOMPARE(actual[key], expect[key]);
  }
};

FUSESCOPE_SUITE(TestMemoryRules);

}  // namespace
}  // namespace fusescope

#include "rules_test.moc"
