#include "engine/runtime/arguments.h"

#include <QTemporaryDir>
#include <cmath>
#include <sstream>

#include <absl/strings/match.h>

#include "engine/hlo/parser.h"
#include "engine/runtime/npy.h"
#include "tests/support/modules.h"
#include "tests/support/suite.h"

namespace fusescope {
namespace {

QByteArray npyFile(const QByteArray& dict, const QByteArray& data) {
  return QByteArray("\x93NUMPY\x01\0", 8) + static_cast<char>(dict.size()) + '\0' + dict + data;
}

}  // namespace

class TestArguments : public QObject {
  Q_OBJECT
 private Q_SLOTS:
  void readsNpy_data();
  void readsNpy();
  void writesNpyAsNumpyDoes();
  void everyTypeSurvivesFiles();
  void namesMissingAndExtraFiles();
  void seedsArguments();
};

void TestArguments::readsNpy_data() {
  QTest::addColumn<QByteArray>("file");
  QTest::addColumn<QString>("shape");
  QTest::addColumn<QString>("outcome");
  const QByteArray data("\1\2\3\4\5\6");
  const QByteArray plain = npyFile("{'descr': '|i1', 'fortran_order': False, 'shape': (2, 3), }", data);
  QTest::newRow("C order") << plain << "s8[2,3]" << "{{1, 2, 3}, {4, 5, 6}}";
  QTest::newRow("Fortran order") << npyFile(R"({"shape":(2,3),"fortran_order":True,"descr":"|i1"})", data) << "s8[2,3]"
                                 << "{{1, 3, 5}, {2, 4, 6}}";
  QTest::newRow("other dimensions") << plain << "s8[3,2]" << "holds int8[2,3], but s8[3,2] needs int8[3,2]";
  QTest::newRow("other type") << plain << "bf16[2,3]" << "needs uint16[2,3] holding its raw bits";
  QTest::newRow("cut in the data") << plain.chopped(2) << "s8[2,3]" << "ends after 4 of its 6 bytes";
  QTest::newRow("cut in the header") << plain.left(20) << "s8[2,3]" << "ends after 10 of its header's";
  QTest::newRow("big-endian") << npyFile("{'descr': '>i2', 'fortran_order': False, 'shape': (3,)}", data) << "s16[3]"
                              << "big-endian";
  QTest::newRow("empty") << QByteArray() << "s8[]" << "not a .npy file";
}

void TestArguments::readsNpy() {
  QFETCH(QByteArray, file);
  QFETCH(QString, shape);
  QFETCH(QString, outcome);
  std::istringstream in(file.toStdString());
  const absl::StatusOr<Literal> array = readNpy(in, *parseShape(shape.toStdString()));
  const std::string found = array.ok() ? toString(*array) : std::string(array.status().message());
  QVERIFY2(absl::StrContains(found, outcome.toStdString()), found.c_str());
}

void TestArguments::writesNpyAsNumpyDoes() {
  std::ostringstream out;
  writeNpy(out, *parseLiteral("s16[2] {1, 258}"));
  const QByteArray dict = QByteArray("{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }").leftJustified(117);
  QCOMPARE(QByteArray::fromStdString(out.str()), npyFile(dict + '\n', QByteArray("\1\0\2\1", 4)));
}

void TestArguments::everyTypeSurvivesFiles() {
  Shape all = Shape::tuple({Shape::token(), Shape::tuple({Shape::array(ElementType::F32, {0, 2})})});
  for (int type = 0; type < static_cast<int>(ElementType::Token); ++type) {
    all.elements.push_back(Shape::array(static_cast<ElementType>(type), {3, 2}));
  }
  const Literal value = seededArguments(testing::parseOrDie("m { p = " + toString(all) + " parameter(0) }"), 1)[0];
  const QTemporaryDir folder;
  const std::string path = folder.filePath("new folder").toStdString();
  VERIFY_OK(writeOutputs(value, path));
  const absl::StatusOr<Literal> read = readArrays(all, path, "out");
  VERIFY_OK(read);
  QVERIFY(*read == value);
}

void TestArguments::namesMissingAndExtraFiles() {
  const QTemporaryDir folder;
  const std::string path = folder.path().toStdString();
  VERIFY_OK(writeOutputs(*parseLiteral("(s8[], s8[]) (1, 2)"), path));
  const auto message = [&](const char* shape) {
    return readArrays(*parseShape(shape), path, "out").status().ToString();
  };
  QVERIFY(absl::StrContains(message("s8[]"), "out1.npy is one too many"));
  QVERIFY(absl::StrContains(message("(s8[], s8[], s8[])"), "cannot read " + path + "/out2.npy"));
}

void TestArguments::seedsArguments() {
  const Module module = testing::parseOrDie("m { a = f32[4000] parameter(0) b = s32[4000] parameter(1) }");
  const std::vector<Literal> arguments = seededArguments(module, 7);
  VERIFY_OK(checkArguments(module, arguments));
  QVERIFY(arguments == seededArguments(module, 7));
  QVERIFY(arguments != seededArguments(module, 8));
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < 4000; ++i) {
    sum += arguments[0].real(i);
    squares += arguments[0].real(i) * arguments[0].real(i);
    QVERIFY(arguments[1].integer(i) >= 0 && arguments[1].integer(i) < 100);
  }
  QVERIFY(std::abs(sum / 4000) < 0.1 && std::abs(squares / 4000 - 1) < 0.1);
  QVERIFY(!checkArguments(module, {arguments[1], arguments[0]}).ok());
}

FUSESCOPE_SUITE(TestArguments);

}  // namespace fusescope

#include "arguments_test.moc"
