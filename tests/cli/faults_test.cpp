#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTemporaryDir>

#include <absl/strings/match.h>

#include "engine/base/whole_file.h"
#include "tests/support/command_line.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope::testing {
namespace {

// @ stands for the fixtures' folder.
std::vector<std::string> wordsOf(const QString& line) {
  std::vector<std::string> words;
  for (QString word : line.split(' ')) words.push_back(word.replace('@', fixturePath("").c_str()).toStdString());
  return words;
}

QJsonDocument jsonOf(const QString& line) {
  return QJsonDocument::fromJson(cli(wordsOf(line + " --json")).output.c_str());
}

}  // namespace

class TestFaults : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void says_data() {
    QTest::addColumn<int>("status");
    QTest::addColumn<QString>("pattern");
    const auto row = [](const char* command, int status, const char* pattern) {
      QTest::newRow(command) << status << pattern;
    };
    row("verify @faults/all_nan.hlo", 0, "agrees.*floats from.*64 finite elements compared");
    row("run @faults/endless_loop.hlo --set time_limit=1", 1, "did not end within 1 s.*time_limit");
    row("verify @faults/endless_loop.hlo --set time_limit=1", 1, "did not end within 1 s");
    row("compare @faults/endless_loop.hlo --measure --set time_limit=1 --set search_steps=1", 1,
        "not measured: one run did not end");
    row("compare @faults/unknown_trips.hlo --heuristics none,classic", 0, "classic .* at least \\d");
    row("report @faults/unknown_trips.hlo", 0, "Estimated .*: at least");
    row("run @faults/escape_in_target.hlo", 1, "^[^\\x1b]*u001b[^\\x1b]*$");
    row("report @faults/escape_in_target.hlo", 0, "^[^\\x1b]*no estimate[^\\x1b]*$");
    row("diff @faults/all_nan.hlo @faults/all_nan.hlo --forbid r:nope", 1, "no instruction named 'nope'");
    row("diff @diff/mixture_loop.hlo @diff/mixture_library.hlo", 0, "unknown .*__ynn_fusion");
    row("run @import/tpu_row_loop_cut.txt", 1, "^(?!.*attribute).*error: row_body cannot run.*text ends inside main");
    row("run @import/tpu_row_loop_excerpt.txt", 1, "^(?!.*attribute).*error: row_body cannot run.*lacks fused_pick");
    row("opt @import/sharded_spectrum_dump.tar.xz", 0, "note: Fusescope's passes ignore the module's shardings");
    row("check @faults/unknown_attribute.hlo", 0, "ok: .*note: .*attribute");
    row("report @import/oom_message.txt", 0, "16.0 GiB.*16.0 GiB.*xla_dump_to");
    row("check @import/wide_attention-buffer-assignment.txt", 0, "16.0 GiB.*16.0 GiB.*xla_dump_to");
    row("report @import/ledger_scan_dump.tar.xz --set threads=1", 0, "^\\S+ XLA's own passes");
    row("report @import/ledger_scan_dump.tar.xz --codegen", 0, "^\\S+ XLA's own passes.*routines of Fusescope's");
    row("report @import/gpu_h100.tar.xz --target a100", 0,
        "Estimated by Fusescope for A100.*note: this is XLA's plan for h100");
    row("report @import/one_hot_loss_dump.tar.xz", 0, "programs.py:6.*25,169,920 B.*agrees on 12 of the 12 kernels");
    row("report @import/one_hot_loss_dump.tar.xz --json", 0, R"("source": "programs.py:6".*"replay_agrees": true)");
    row("report @import/gpu_h100.tar.xz", 0, "agrees on 15 of the 15 kernels");
    row("why @import/one_hot_loss_dump.tar.xz exp.1 mul.3 --json", 0, R"("basis": "replayed")");
    row("missed @import/one_hot_loss_dump.tar.xz", 0, "several users .replayed.*xla_cpu_experimental_ynn_fusion_type=");
    row("report @diff/mixture_library.hlo", 0, "dot-library-rewriter.*xla_cpu_experimental_ynn_fusion_type=");
    row("opt @import/ledger_scan_dump.tar.xz", 0, "note: these are Fusescope's passes");
    row("verify @field/column_moments.hlo --backend interpreter --target h100 --set shared_memory_limit=20000 --force "
        "moment1:moment2",
        0, "warning: --force moment1:moment2 was refused");
  }
  void says() {
    QFETCH(const int, status);
    QFETCH(const QString, pattern);
    const ChildResult result = cli(wordsOf(QTest::currentDataTag()));
    const QString said = QString::fromStdString(result.output + result.errors);
    QVERIFY2(said.contains(QRegularExpression(pattern, QRegularExpression::DotMatchesEverythingOption)),
             qPrintable(said));
    QCOMPARE(result.exitCode, status);
  }

  void givesEachFigureItsOriginAndBound() {
    const QJsonValue row = jsonOf("compare @faults/unknown_trips.hlo --heuristics classic")["rows"][0];
    QCOMPARE(row["estimate_complete"], false);
    QCOMPARE(row["figures"]["estimated_seconds"], (QJsonObject{{"origin", "estimate"}, {"lower_bound", true}}));
    QCOMPARE(row["figures"]["temp_bytes"]["origin"], "fusescope");
    QCOMPARE(jsonOf("report @import/gpu_h100.tar.xz")["figures"]["temp_bytes"]["origin"], "xla");
  }

  void testsTheRestOfAFolder() {
    const QTemporaryDir folder;
    const std::string path = folder.path().toStdString();
    VERIFY_OK(writeFiles(
        path, {{"a.hlo", readFixture("faults/endless_loop.hlo")},
               {"b.hlo", "ENTRY e { x = f32[8] parameter(0) z = f32[8] subtract(x, x) q = f32[8] divide(z, z) }"},
               {"c.hlo", readFixture("faults/all_nan.hlo")}}));
    const ChildResult result = cli({"test", path, "--backend", "cpu", "--set", "time_limit=1"});
    QVERIFY2(absl::StrContains(result.output, "c.hlo: matches") && absl::StrContains(result.output, "1 of 3"),
             result.output.c_str());
    QVERIFY2(absl::StrContains(result.errors, "b.hlo: error: Too little was compared"), result.errors.c_str());
  }

  void neverReplacesWhatIsTheUsers() {
    const QTemporaryDir folder;
    const std::string path = folder.path().toStdString();
    const std::string text = readFixture("faults/all_nan.hlo");
    VERIFY_OK(writeFiles(path, {{"module.hlo", text}, {"other.hlo", text}, {"mine/main.c", "mine"}}));
    QCOMPARE(cli({"export", path + "/module.hlo", "--kernels", path, "--overwrite"}).exitCode, 1);
    QCOMPARE(cli({"opt", path + "/other.hlo", "-o", path + "/./other.hlo"}).exitCode, 1);
    QCOMPARE(cli({"export", path + "/module.hlo", "--kernels", path + "/mine"}).exitCode, 1);
    for (const char* flag : {"--session", "--callable"})
      QCOMPARE(cli({"export", path + "/module.hlo", flag, path + "/mine/main.c"}).exitCode, 1);
    QCOMPARE(QFileInfo(folder.filePath("mine/main.c")).size(), 4);
    QCOMPARE(cli({"export", path + "/module.hlo", "--kernels", path + "/mine", "--overwrite"}).exitCode, 0);
    QCOMPARE(cli({"export", path + "/module.hlo", "--kernels", path + "/mine"}).exitCode, 0);
    for (const char* name : {"module.hlo", "other.hlo"}) QCOMPARE(QFileInfo(folder.filePath(name)).size(), text.size());
  }

  void keepsTheOldFileUnderASizeLimit_data() {
    QTest::addColumn<QString>("file");
    QTest::newRow("opt -o out.hlo") << "out.hlo";
    QTest::newRow("extract r -o out.hlo --step input") << "out.hlo";
    QTest::newRow("export --overwrite --hlo out.hlo") << "out.hlo";
    QTest::newRow("export --overwrite --graph out.svg") << "out.svg";
    QTest::newRow("export --overwrite --html out.html") << "out.html";
    QTest::newRow("export --overwrite --kernels .") << "main.c";
    QTest::newRow("run --outputs .") << "out0.npy";
  }
  void keepsTheOldFileUnderASizeLimit() {
    QFETCH(const QString, file);
    const QTemporaryDir folder;
    VERIFY_OK(writeFile(folder.filePath(file).toStdString(), "old"));
    std::vector<std::string> command = wordsOf(QTest::currentDataTag());
    command.insert(command.begin() + 1, fixturePath("faults/all_nan.hlo"));
    // Its own streams are pipes, which no limit on files stops.
    command.insert(command.begin(), {"sh", "-c", R"(cd "$0"; prlimit --fsize=100 "$@" 2>&1 | cat)",
                                     folder.path().toStdString(), programPath("fusescope-cli")});
    const std::string said = runChild({command}).value().output;
    QVERIFY2(absl::StrContains(said, "cannot write") && absl::StrContains(said, "File too large"), said.c_str());
    QCOMPARE(QDir(folder.path()).entryList(QDir::Files | QDir::Hidden), QStringList(file));
    QCOMPARE(QFileInfo(folder.filePath(file)).size(), 3);
  }
};

FUSESCOPE_SUITE(TestFaults);

}  // namespace fusescope::testing

#include "faults_test.moc"
