#include "engine/advice/trying/trying.h"

#include <QFile>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTemporaryDir>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "engine/advice/trying/judge.h"
#include "engine/base/whole_file.h"
#include "engine/export/advice_export.h"
#include "tests/support/command_line.h"
#include "tests/support/jaxlibs.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"
#include "tests/workspace/opened.h"

namespace fusescope::testing {
namespace {

using advice::Site;

std::int64_t lineOfText(const std::string& file, const std::string& text) {
  const std::string source = readFixture(file);
  return 1 + std::count(source.begin(), source.begin() + source.find(text), '\n');
}

Module scaling(const std::string& first, const std::string& second) {
  return parseOrDie(absl::StrCat("HloModule m\nENTRY e {\n  x = f32[4096] parameter(0)\n  root = f32[4096] sqrt(x)\n",
                                 "  a = f32[] constant(", first, ")\n  as = f32[4096] broadcast(a), dimensions={}\n",
                                 "  b = f32[] constant(", second, ")\n  bs = f32[4096] broadcast(b), dimensions={}\n",
                                 "  y = f32[4096] multiply(root, as)\n  ROOT z = f32[4096] divide(y, bs)\n}"));
}

}  // namespace

class TestTrying : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void changesTheModuleAsTheSourceWould_data() { addJaxlibs(); }
  void changesTheModuleAsTheSourceWould() {
    QFETCH(const QString, python);
    const std::string file = "advice/changed.py";
    const ChildResult jax = runChild({{python.toStdString(), fixturePath(file)}}).value();
    QVERIFY2(jax.exitCode == 0, jax.errors.c_str());
    const std::size_t end = jax.output.find('\n');
    const Module module = parseOrDie(jax.output.substr(end));
    const advice::Program program(module, true);
    const auto at = [&](const std::string& text, std::int64_t column) {
      return advice::Place{fixturePath(file), lineOfText(file, text), column};
    };
    const std::vector<std::pair<const char*, std::vector<advice::Lever>>> changes = {
        {"none", {}},
        {"plain", {Site{at("jnp.abs(x) + 1", 12)}}},
        {"forward", {Site{at("jnp.where(x > 0", 12), Site::Role::Forward}}},
        {"backward", {Site{at("jnp.where(x > 0", 12), Site::Role::Backward}}},
        {"unroll", {advice::Unrolling{at("jax.lax.fori_loop", 12), 2}}},
        {"donate", {advice::Donation{{0}}}}};
    const auto judge = advice::Judge::open(program, {.python = python.toStdString()}, {}, {});
    VERIFY_OK(judge);
    const advice::Tried::Side& base = (*judge)->baseline().side;
    std::string ours;
    for (const auto& [name, levers] : changes) {
      const absl::StatusOr<advice::Attempt> attempt = (*judge)->compile(levers);
      VERIFY_OK(attempt);
      const advice::Tried::Side& side = attempt->side;
      absl::StrAppend(&ours, name, " ", side.tempBytes, " ",
                      base.allBytes - base.tempBytes - side.allBytes + side.tempBytes, " ",
                      countOpcode(attempt->trace.last().module, Opcode::Fusion), "; ");
      advice::Tried tried;
      VERIFY_OK((*judge)->checkResults(*attempt, tried));
      QVERIFY2(tried.agrees == true, name);
    }
    QCOMPARE(ours.c_str(), QString(jax.output.substr(0, end).c_str()));
  }

  void tellsRoundingFromAnotherResult_data() { addJaxlibs(); }
  void tellsRoundingFromAnotherResult() {
    QFETCH(const QString, python);
    const auto track = xla::Track::open({.python = python.toStdString()}, {}).value();
    const auto enter = [&](const Module& module) { return track->enter(module, {}).value().number; };
    const absl::StatusOr<xla::TrackInputs> inputs = track->chooseInputs(enter(scaling("1", "1")), {});
    VERIFY_OK(inputs);
    QVERIFY2(absl::StrContains(inputs->words, "from 0.05"), "The root of a negative number is not finite.");
    QCOMPARE(track->disagreement(enter(scaling("3.0000005", "3"))).value(), "");
    QVERIFY(absl::StrContains(track->disagreement(enter(scaling("1.001", "1"))).value(), "result 0 differs by 0.000"));
    QVERIFY(!track->disagreement(enter(scaling("nan", "1"))).value().empty());
    // The track outlives XLA's refusal.
    QVERIFY(absl::IsInvalidArgument(track->enter(scaling("1", "1"), {{"xla_no_such_option", "1"}}).status()));
    const absl::Status never = track->chooseInputs(enter(scaling("nan", "1")), {}).status();
    QVERIFY2(absl::StrContains(never.message(), "not finite on any seeded inputs"), never.ToString().c_str());
  }

  void endsTheCopiesOfALoop_data() { addJaxlibs(); }
  void endsTheCopiesOfALoop() {
    QFETCH(const QString, python);
    const QTemporaryDir folder;
    const ChildResult run = cli({"advise", fixturePath("advice/tally.hlo"), "--try", "--seconds", "300", "--json", "-o",
                                 folder.path().toStdString(), "--python", python.toStdString()});
    QVERIFY2(run.exitCode == 0, run.errors.c_str());
    const QJsonObject answer = QJsonDocument::fromJson(run.output.c_str()).object();
    QCOMPARE(answer["findings"][0]["kind"].toString(), "loop-copy");
    QVERIFY(answer["findings"][0]["changes"][0]["in_best"].toBool());
    QVERIFY(answer["best"]["agrees"].toBool());
    QVERIFY(answer["best"]["temp_bytes"].toInt() < answer["best"]["baseline_temp_bytes"].toInt() / 100);
    QCOMPARE(answer["best"]["figures"]["seconds"]["origin"].toString(), "measured");
    const QJsonValue best = answer["best"];
    QCOMPARE(best["baseline_seconds"].toDouble() / best["seconds"].toDouble(), best["speedup"].toDouble());
    QFile options(folder.filePath("xla_options.json"));
    QVERIFY(options.open(QIODevice::ReadOnly));
    QCOMPARE(QJsonDocument::fromJson(options.readAll())["xla_cpu_copy_insertion_use_region_analysis"].toString(),
             "True");
    QCOMPARE(cli({"check", folder.filePath("module.hlo").toStdString()}).exitCode, 0);
  }

  void estimatesForAGpuThatIsNotThere_data() { addJaxlibs(); }
  void estimatesForAGpuThatIsNotThere() {
    QFETCH(const QString, python);
    const std::string text = absl::StrReplaceAll(readFixture("advice/tally.hlo"),
                                                 {{", input_output_alias={ {0}: (0, {}, may-alias) }", ""}});
    const Result result = openText(text)->run({{.target = "h100", .python = python.toStdString()}}).value();
    const absl::StatusOr<advice::Advised> advised = advice::tryChanges(result, {.seconds = 300}, {});
    if (!advised.ok()) {
      QVERIFY2(absl::StrContains(advised.status().message(), "without CUDA"), advised.status().ToString().c_str());
      return;
    }
    VERIFY_OK(advised);
    const auto donation = std::ranges::find(advised->findings, "donation", &advice::Finding::kind);
    QVERIFY(donation != advised->findings.end());
    const advice::Tried& tried = donation->changes.front().tried.value();
    QCOMPARE(tried.before.allBytes - tried.before.tempBytes - tried.after.allBytes + tried.after.tempBytes, 1'600'000);
    const bool isAbsent = absl::StrContains(advised->method, "no such GPU");
    QCOMPARE(tried.after.seconds.origin, isAbsent ? Figure::Origin::Estimate : Figure::Origin::Measured);
    QCOMPARE(tried.agrees.has_value(), !isAbsent);
  }

  void stopsWhenCancelled_data() { addJaxlibs(); }
  void stopsWhenCancelled() {
    QFETCH(const QString, python);
    const Result result = openFixture("advice/tally.hlo")->run({{.python = python.toStdString()}}).value();
    std::stop_source cancel;
    const auto cancelAtFirstChange = [&](const std::string& doing, int /*done*/, int /*expected*/) {
      if (absl::StartsWith(doing, "Trying")) cancel.request_stop();
    };
    QVERIFY(absl::IsCancelled(
        advice::tryChanges(result, {.seconds = 300}, {cancel.get_token(), cancelAtFirstChange}).status()));
  }

  void replacesOnlyItsOwnFiles() {
    const QTemporaryDir temporary;
    const std::filesystem::path folder = temporary.filePath("best").toStdString();
    advice::Advised advised{.module = loadFixture("advice/tally.hlo")};
    VERIFY_OK(writeChanges(adviceExport(advised, folder), {}));
    advised.xlaOptions = {{"xla_cpu_prefer_vector_width", "512"}};
    VERIFY_OK(writeChanges(adviceExport(advised, folder), {}));
    VERIFY_OK(writeFile(folder / "xla_options.json", "{\"mine\": \"1\"}"));
    QVERIFY(absl::IsAlreadyExists(writeChanges(adviceExport(advised, folder), {})));
  }
};

FUSESCOPE_SUITE(TestTrying);

}  // namespace fusescope::testing

#include "trying_test.moc"
