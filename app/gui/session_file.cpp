#include "app/gui/session_file.h"

#include <QCryptographicHash>
#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QRegularExpression>
#include <QSaveFile>
#include <QStandardPaths>
#include <algorithm>

#include "engine/pipeline/overrides.h"
#include "views/core/format.h"

namespace fusescope {
namespace {

constexpr qint64 kMostBytes = 1 << 30;
constexpr qsizetype kMostRows = 200;
constexpr qsizetype kMostDeviceCharacters = 1 << 16;
constexpr auto kApplication = "fusescope";

absl::StatusOr<QJsonObject> encodeOptions(const Options& options) {
  QJsonObject object;
  if (findBuiltInDevice(options.target) != nullptr) {
    object["target"] = qs(options.target);
  } else {
    RETURN_IF_ERROR(options.device());
    ASSIGN_OR_RETURN(const Input file, readInput(options.target));
    object["device"] = QJsonObject{{"name", QFileInfo(qs(options.target)).completeBaseName()}, {"text", qs(file.text)}};
  }
  if (options.heuristic) object["heuristic"] = qs(*options.heuristic);
  QJsonArray passes;
  for (const std::string& pass : options.passes.value_or(std::vector<std::string>())) passes << qs(pass);
  if (options.passes) object["passes"] = passes;
  QJsonObject settings;
  for (const auto& [key, value] : options.settings) settings[qs(key)] = qs(value);
  object["settings"] = settings;
  QJsonArray overrides;
  for (const Override& edge : options.overrides)
    overrides << QJsonObject{{"producer", qs(edge.producer)}, {"consumer", qs(edge.consumer)}, {"force", edge.force}};
  object["overrides"] = overrides;
  return object;
}

absl::StatusOr<QJsonObject> encodeCompare(const CompareSetup& setup) {
  QJsonObject object{{"page", setup.page}, {"pair", QJsonArray{setup.pair[0], setup.pair[1]}}};
  QJsonArray rows;
  for (const NamedOptions& row : setup.rows.value_or(std::vector<NamedOptions>())) {
    ASSIGN_OR_RETURN(const QJsonObject options, encodeOptions(row.options));
    rows << QJsonObject{{"label", qs(row.label)}, {"options", options}};
  }
  if (rows.size() > kMostRows) return badInput("the comparison has more rows than the limit of ", kMostRows);
  if (setup.rows) object["rows"] = rows;
  if (const std::optional<SweepRange>& sweep = setup.sweep)
    object["sweep"] = QJsonObject{{"key", qs(sweep->key)}, {"low", qint64{sweep->low}}, {"high", qint64{sweep->high}}};
  return object;
}

// The path that stands for the device from now on.
absl::StatusOr<std::string> keepDevice(const QString& name, const QString& text) {
  if (text.size() > kMostDeviceCharacters) return badInput("its device description is too long");
  const QByteArray bytes = text.toUtf8();
  if (const auto device = parseDevice("device", bytes.toStdString()); !device.ok())
    return badInput("its device description: ", device.status().message());
  const QDir folder(QStandardPaths::writableLocation(QStandardPaths::CacheLocation) + "/devices/" +
                    QCryptographicHash::hash(bytes, QCryptographicHash::Sha256).toHex().left(16));
  const QString path = folder.filePath(name.left(60).replace(QRegularExpression("[^A-Za-z0-9-]"), "_") + ".json");
  if (!folder.mkpath(".")) return absl::UnavailableError("cannot make the folder " + folder.path().toStdString());
  RETURN_IF_ERROR(writeAtomically(path, bytes));
  return path.toStdString();
}

// A field that is absent reads as empty. The first that is of the wrong type, or refused, is the error.
class Decoder {
 public:
  absl::StatusOr<SavedSession> decode(const QJsonObject& root) && {
    const QJsonObject input = field(root, "input", QJsonValue::Object).toObject();
    session_.name = QFileInfo(text(input, "name")).fileName();
    if (session_.name.isEmpty()) session_.name = "session";
    session_.isDump = input.contains("dump");
    session_.input = session_.isDump ? QByteArray::fromBase64(text(input, "dump").toLatin1()).toStdString()
                                     : text(input, "hlo").toStdString();
    session_.from = text(input, "from");
    if (input.contains("draft")) session_.draft = text(input, "draft");
    session_.options = options(root);
    readCompare(field(root, "compare", QJsonValue::Object).toObject());
    const QJsonObject view = field(root, "view", QJsonValue::Object).toObject();
    session_.view = text(view, "name");
    session_.colour = text(view, "colour");
    session_.bookmark = {text(view, "pass"), field(view, "occurrence", QJsonValue::Double).toInt(-1),
                         texts(view, "selection").mid(0, 2)};
    session_.notes.removeDuplicates();
    RETURN_IF_ERROR(status_);
    return std::move(session_);
  }

 private:
  QJsonValue checked(const QJsonValue& value, const QString& key, QJsonValue::Type type) {
    if (!value.isUndefined() && value.type() != type)
      status_.Update(badInput("the field \"", key.toStdString(), "\" holds the wrong kind of value"));
    return value;
  }
  QJsonValue field(const QJsonObject& object, const QString& key, QJsonValue::Type type) {
    return checked(object[key], key, type);
  }
  QString text(const QJsonObject& object, const QString& key) {
    return field(object, key, QJsonValue::String).toString();
  }

  QList<QJsonValue> list(const QJsonObject& object, const QString& key, QJsonValue::Type type) {
    QList<QJsonValue> values;
    for (const QJsonValue value : field(object, key, QJsonValue::Array).toArray()) values << checked(value, key, type);
    return values;
  }

  QStringList texts(const QJsonObject& object, const QString& key) {
    QStringList words;
    for (const QJsonValue& value : list(object, key, QJsonValue::String)) words << value.toString();
    return words;
  }

  absl::StatusOr<std::string> target(const QJsonObject& object) {
    if (object.contains("device")) {
      const QJsonObject device = field(object, "device", QJsonValue::Object).toObject();
      return keepDevice(text(device, "name"), text(device, "text"));
    }
    std::string name = object.contains("target") ? text(object, "target").toStdString() : Options().target;
    if (findBuiltInDevice(name) != nullptr) return name;
    return badInput("its target '", name, "' is not a built-in device, and a session may not name a file");
  }

  Options options(const QJsonObject& owner) {
    const QJsonObject object = field(owner, "options", QJsonValue::Object).toObject();
    Options read;
    const absl::StatusOr<std::string> device = target(object);
    status_.Update(device.status());
    read.target = device.value_or(read.target);
    if (object.contains("heuristic")) read.heuristic = text(object, "heuristic").toStdString();
    if (object.contains("passes")) read.passes.emplace();
    for (const QString& pass : texts(object, "passes")) read.passes->push_back(pass.toStdString());
    const QJsonObject settings = field(object, "settings", QJsonValue::Object).toObject();
    for (const QString& key : settings.keys()) read.settings[key.toStdString()] = text(settings, key).toStdString();
    if (read.flag("search_measure", false)) {
      read.settings.erase("search_measure");
      session_.notes << "search_measure was left out, since opening a session never runs generated code.";
    }
    for (const QJsonValue& value : list(object, "overrides", QJsonValue::Object)) {
      const QJsonObject edge = value.toObject();
      read.overrides.push_back({text(edge, "producer").toStdString(), text(edge, "consumer").toStdString(),
                                field(edge, "force", QJsonValue::Bool).toBool()});
    }
    status_.Update(validate(read));
    return read;
  }

  void readCompare(const QJsonObject& object) {
    CompareSetup& setup = session_.compare;
    setup.page = text(object, "page");
    const QStringList pair = texts(object, "pair");
    setup.pair = {pair.value(0), pair.value(1)};
    const QList<QJsonValue> rows = list(object, "rows", QJsonValue::Object);
    if (rows.size() > kMostRows) status_.Update(badInput("its comparison has more rows than the limit of ", kMostRows));
    if (object.contains("rows")) setup.rows.emplace();
    for (const QJsonValue& row : rows.mid(0, kMostRows))
      setup.rows->push_back({text(row.toObject(), "label").toStdString(), options(row.toObject())});
    if (!object.contains("sweep")) return;
    const QJsonObject sweep = field(object, "sweep", QJsonValue::Object).toObject();
    const auto [low, high] = std::minmax(
        {field(sweep, "low", QJsonValue::Double).toInteger(), field(sweep, "high", QJsonValue::Double).toInteger()});
    setup.sweep = {text(sweep, "key").toStdString(), low, high};
  }

  SavedSession session_;
  absl::Status status_;
};

// Anything but HLO or a dump could need a converter, and opening a session starts no such program.
absl::Status checkInput(const SavedSession& session) {
  const Input input{session.name.toStdString(), session.input};
  if (session.isDump) {
    ASSIGN_OR_RETURN(const auto source, openBytes(input, {.python = "/dev/null"}));
    return source->modules.front().snapshots.empty() ? badInput("its input is not a dump of XLA") : absl::OkStatus();
  }
  const absl::StatusOr<Module> module = loadModule(input);
  if (!module.ok()) return badInput("its input is not sound HLO: ", module.status().message());
  for (const Override& edge : session.options.overrides)
    RETURN_IF_ERROR(findPair(*module, edge.producer, edge.consumer));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<QByteArray> encodeSession(const SavedSession& session) {
  QJsonObject input{{"name", session.name}};
  if (session.isDump) {
    input["dump"] = QString::fromLatin1(QByteArray::fromStdString(session.input).toBase64());
  } else {
    input["hlo"] = qs(session.input);
  }
  if (!session.from.isEmpty()) input["from"] = session.from;
  if (session.draft) input["draft"] = *session.draft;
  ASSIGN_OR_RETURN(const QJsonObject options, encodeOptions(session.options));
  ASSIGN_OR_RETURN(const QJsonObject compare, encodeCompare(session.compare));
  const QJsonObject view{{"name", session.view},
                         {"colour", session.colour},
                         {"pass", session.bookmark.pass},
                         {"occurrence", session.bookmark.occurrence},
                         {"selection", QJsonArray::fromStringList(session.bookmark.selection)}};
  QByteArray bytes = QJsonDocument({{"application", kApplication},
                                    {"format", kSessionFormat},
                                    {"input", input},
                                    {"options", options},
                                    {"compare", compare},
                                    {"view", view}})
                         .toJson();
  if (bytes.size() > kMostBytes) return badInput("it would be over the limit of ", formatBytes(kMostBytes));
  return bytes;
}

absl::Status writeAtomically(const QString& path, const QByteArray& bytes) {
  QSaveFile file(path);
  if (file.open(QIODevice::WriteOnly) && file.write(bytes) == bytes.size() && file.commit()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot write ", path.toStdString(), ": ", file.errorString().toStdString()));
}

absl::StatusOr<SavedSession> readSessionFile(const QString& path) {
  QFile file(path);
  if (!file.open(QIODevice::ReadOnly)) return badInput("it cannot be read: ", file.errorString().toStdString());
  if (file.size() > kMostBytes) return badInput("it is over the limit of ", formatBytes(kMostBytes));
  QJsonParseError error;
  const QJsonObject root = QJsonDocument::fromJson(file.read(file.size()), &error).object();
  if (error.error != QJsonParseError::NoError)
    return badInput("it is damaged, or not a session: ", error.errorString().toStdString(), " at byte ", error.offset);
  const double format = root["format"].toDouble();
  if (root["application"] != kApplication || format < 1) return badInput("it is not a Fusescope session");
  if (format > kSessionFormat) {
    return badInput("it is in format ", format, ", from a newer Fusescope. This one reads format ", kSessionFormat,
                    "; update Fusescope to open it");
  }
  ASSIGN_OR_RETURN(SavedSession session, Decoder().decode(root));
  RETURN_IF_ERROR(checkInput(session));
  return session;
}

}  // namespace fusescope
