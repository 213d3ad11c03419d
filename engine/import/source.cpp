#include "engine/import/source.h"

#include <algorithm>
#include <filesystem>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "engine/hlo/parser.h"
#include "engine/hlo/verifier.h"
#include "engine/import/dump/dump_files.h"
#include "engine/import/pasted_text.h"
#include "engine/import/plain_text.h"
#include "engine/import/proto/module_text.h"
#include "engine/import/session_input.h"
#include "engine/import/stablehlo.h"

namespace fusescope {
namespace {

using Opened = absl::StatusOr<std::shared_ptr<Source>>;

std::string listSome(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 40;
  return absl::StrCat(absl::StrJoin(absl::MakeConstSpan(names).subspan(0, kMost), ", "),
                      names.size() > kMost ? absl::StrCat(" and ", names.size() - kMost, " more") : "");
}

absl::Status notADump() { return badInput("it is not a dump of XLA, so it has no passes of XLA's to show"); }

// XLA:GPU leaves these in what it has compiled. Which GPU it was for, the text does not say.
std::string targetOfText(absl::string_view text) {
  const auto has = [&](const char* mark) { return absl::StrContains(text, mark); };
  const std::array marks{"\"operation_queue_id\"", "\"__cublas$", "\"__cudnn$", "\"__triton"};
  return absl::StrContains(text.substr(0, 4096), "is_scheduled=true") && std::ranges::any_of(marks, has) ? "h100" : "";
}

// One text, with one module or several.
class TextSource final : public Source {
 public:
  static Opened open(Input input) {
    auto source = std::make_shared<TextSource>();
    source->name = input.name;
    source->input_ = std::move(input);
    source->read();
    return source;
  }

  LoadedModule load(int module, int /*snapshot*/) const override {
    if (pieces_.empty()) return {input_, whole_};
    const PastedModule& piece = pieces_[module];
    return {input_, loadModule({name, std::string(piece.line - 1, '\n') + piece.text})};
  }

  absl::StatusOr<Trace> loadTrace(int /*module*/, const TraceRequest& /*request*/) const override { return notADump(); }

 private:
  // Text that parses as it stands is never cleaned.
  void read() {
    whole_ = parseModule(input_.text);
    if (whole_.ok()) {
      modules = {{whole_->header.name, std::ssize(input_.text), whole_->instructionCount()}};
      modules[0].target = targetOfText(input_.text);
      if (absl::Status valid = verify(*whole_); !valid.ok()) whole_ = std::move(valid);
      return;
    }
    PastedText pasted = findModules(input_.text);
    if (pasted.modules.empty() || (pasted.modules.size() == 1 && pasted.notes.empty() && isPlain())) {
      modules = {{"module", std::ssize(input_.text)}};
      return;
    }
    notes = std::move(pasted.notes);
    pieces_ = std::move(pasted.modules);
    absl::flat_hash_map<std::string, int> counts;
    for (PastedModule& piece : pieces_) {
      if (piece.name.empty()) piece.name = "module";
      if (const int count = ++counts[piece.name]; count > 1) absl::StrAppend(&piece.name, "#", count);
    }
    std::ranges::stable_sort(pieces_, std::greater(), &PastedModule::instructions);
    for (const PastedModule& piece : pieces_)
      modules.push_back(
          {piece.name, std::ssize(piece.text), piece.instructions, piece.line, {}, targetOfText(piece.text)});
  }

  bool isPlain() const { return !absl::StrContains(input_.text, '\x1b'); }

  Input input_;
  absl::StatusOr<Module> whole_;
  std::vector<PastedModule> pieces_;
};

// A folder or an archive: a dump, or else files that each hold a module.
class FilesSource final : public Source {
 public:
  static Opened open(std::string name, std::vector<StoredFile> files, const SourceOptions& options) {
    auto source = std::make_shared<FilesSource>();
    source->name = std::move(name);
    source->python_ = options.python;
    source->files_ = std::move(files);
    source->dumped_ = dump::groupFiles(source->files_);
    std::ranges::stable_sort(source->dumped_, std::greater(), [](const auto& each) { return each.module.bytes; });
    for (const dump::ModuleFiles& each : source->dumped_) source->modules.push_back(each.module);
    if (!source->modules.empty()) {
      source->noteWhatIsLeftOut();
      return source;
    }

    const bool isDump = std::ranges::any_of(source->files_, isKernelCode);
    std::erase_if(source->files_, [](const StoredFile& file) { return !mayHoldModule(file); });
    if (source->files_.empty()) {
      if (isDump) return badInput("this dump has no HLO as text or protos; add --xla_dump_hlo_as_text to XLA_FLAGS");
      return badInput(
          "it holds no dump of XLA (files such as module_0001.NAME.before_optimizations.txt) and no HLO file; archives "
          "inside it are not opened");
    }
    if (source->files_.size() == 1) return source->openFile(source->files_[0], options);
    std::ranges::stable_sort(source->files_, std::greater(), &StoredFile::bytes);
    for (const StoredFile& file : source->files_) source->modules.push_back({file.path, file.bytes});
    return source;
  }

  LoadedModule load(int module, int snapshot) const override {
    if (dumped_.empty()) {
      const Opened inner = openFile(files_[module], {python_});
      return inner.ok() ? (*inner)->load(0, 0) : LoadedModule{{nameOf(files_[module])}, inner.status()};
    }
    const auto [text, proto] = dumped_[module].snapshots[snapshot];
    LoadedModule loaded = loadSnapshot(text != nullptr ? *text : *proto);
    // The text leaves out large constants, which the proto has.
    if (text == nullptr || proto == nullptr || !absl::StrContains(loaded.input.text, "constant({...})")) return loaded;
    LoadedModule whole = loadSnapshot(*proto);
    return whole.module.ok() ? whole : loaded;
  }

  absl::StatusOr<Trace> loadTrace(int module, const TraceRequest& request) const override {
    if (dumped_.empty()) return notADump();
    return dump::readTrace(dumped_[module], request);
  }

 private:
  // XLA writes the MLIR and PTX of each kernel whatever form it dumps HLO in.
  static bool isKernelCode(const StoredFile& file) {
    const absl::string_view name = withoutCompression(file.name());
    return absl::StrContains(name, "module_") &&
           (absl::EndsWith(name, ".ptx") || absl::EndsWith(name, "-optimization.mlir") ||
            absl::EndsWith(name, "-lowering.mlir"));
  }

  void noteWhatIsLeftOut() {
    for (const dump::ModuleFiles& each : dumped_) {
      if (!each.note.empty()) notes.push_back(absl::StrCat(each.module.name, ": ", each.note));
    }
    std::vector<std::string> loose;
    for (const StoredFile& file : files_) {
      if (absl::EndsWith(withoutCompression(file.path), ".hlo")) loose.push_back(file.path);
    }
    if (!loose.empty()) notes.push_back("not of the dump, and to be opened on their own: " + listSome(loose));
  }

  static bool mayHoldModule(const StoredFile& file) {
    if (isKernelCode(file)) return false;
    const auto endsWith = [&](const char* ending) { return absl::EndsWith(withoutCompression(file.path), ending); };
    if (endsWith(".txt") || endsWith(".log")) return absl::StrContains(file.read().value_or(""), "HloModule");
    return !endsWith(".ptx") && !endsWith(".pbtxt");
  }

  std::string nameOf(const StoredFile& file) const { return absl::StrCat(name, "/", file.path); }

  Opened openFile(const StoredFile& file, const SourceOptions& options) const;

  LoadedModule loadSnapshot(const StoredFile& file) const {
    absl::StatusOr<std::string> text = dump::readSnapshot(file);
    if (!text.ok()) return {{nameOf(file)}, text.status()};
    Input input{nameOf(file), *std::move(text)};
    absl::StatusOr<Module> module = loadModule(input);
    return {std::move(input), std::move(module)};
  }

  std::string python_;
  std::vector<StoredFile> files_;
  std::vector<dump::ModuleFiles> dumped_;
};

// Field tags are control characters, which text has none of but white space and colour codes.
bool isBinary(absl::string_view bytes) {
  return std::ranges::any_of(bytes.substr(0, 4096), [](unsigned char c) { return c < '\t' || c == 0x12 || c == 0x1a; });
}

Opened openPlain(Input input, const SourceOptions& options) {
  bool isProto = !isUtf16(input.text) && isBinary(input.text) && !isMlirBytecode(input.text);
  if (isProto) {
    absl::StatusOr<std::string> text = protoToText(input.text);
    // A log may have a stray control character.
    isProto = !absl::IsNotFound(text.status()) || !absl::StrContains(input.text, "HloModule ");
    if (isProto) {
      ASSIGN_OR_RETURN(input.text, std::move(text));
    }
  }
  if (!isProto && !isMlirBytecode(input.text)) {
    ASSIGN_OR_RETURN(input.text, plainText(std::move(input.text)));
  }
  int droppedLines = 0;
  if (!isProto && isStableHlo(input.text)) {
    if (!isMlirBytecode(input.text)) {
      PastedStableHlo found = findStableHlo(input.text);
      input.text = std::move(found.text);
      droppedLines = found.droppedLines;
    }
    ASSIGN_OR_RETURN(const std::string proto, stableHloToProto(input.text, options.python, options.stop));
    ASSIGN_OR_RETURN(input.text, protoToText(proto));
  }
  Opened source = TextSource::open(std::move(input));
  if (source.ok() && droppedLines > 0) {
    (*source)->notes.push_back(
        absl::StrCat("dropped as not StableHLO: ", droppedLines, droppedLines == 1 ? " line" : " lines"));
  }
  return source;
}

Opened FilesSource::openFile(const StoredFile& file, const SourceOptions& options) const {
  ASSIGN_OR_RETURN(std::string bytes, file.read());
  return openPlain({nameOf(file), std::move(bytes)}, options);
}

}  // namespace

absl::StatusOr<int> SourceModule::findSnapshot(absl::string_view key) const {
  if (snapshots.empty()) return notADump();
  int number = -1;
  const bool isNumber = absl::SimpleAtoi(key, &number) && number >= 0;
  for (int i = static_cast<int>(snapshots.size()); i-- > 0;) {
    if (isNumber ? snapshots[i].number == number : snapshots[i].pass == key) return i;
  }
  std::vector<std::string> passes;
  for (const DumpSnapshot& snapshot : snapshots) {
    if (std::ranges::find(passes, snapshot.pass) == passes.end()) passes.push_back(snapshot.pass);
  }
  return badInput(name, " has no snapshot '", key, "'; give the number in a file's name, or one of ", listSome(passes));
}

absl::StatusOr<int> Source::findModule(absl::string_view key) const {
  std::vector<std::string> names;
  std::vector<std::string> alike;
  int found = 0;
  for (int i = 0; i < modules.size(); ++i) {
    if (names.emplace_back(modules[i].name) == key) return i;
    if (!absl::StrContains(names.back(), key)) continue;
    alike.push_back(names.back());
    found = i;
  }
  if (alike.size() == 1) return found;
  if (alike.empty()) return badInput("it has no module '", key, "'; it has ", listSome(names));
  return badInput("'", key, "' could be any of ", listSome(alike));
}

absl::StatusOr<std::shared_ptr<const Source>> openSource(const std::string& path, const SourceOptions& options) {
  if (std::error_code ignored; path != "-" && std::filesystem::is_directory(path, ignored)) {
    ASSIGN_OR_RETURN(std::vector<StoredFile> files, listFolder(path, options.stop));
    return FilesSource::open(path.substr(0, path.find_last_not_of('/') + 1), std::move(files), options);
  }
  ASSIGN_OR_RETURN(Input input, readInput(path));
  return openBytes(std::move(input), options);
}

absl::StatusOr<std::shared_ptr<const Source>> openBytes(Input input, const SourceOptions& options) {
  ASSIGN_OR_RETURN(std::optional<std::string> saved, inputOfSession(input.text));
  const bool isSession = saved.has_value();
  if (isSession) input.text = *std::move(saved);
  ASSIGN_OR_RETURN(auto files, unpack(input.text, options.stop));
  ASSIGN_OR_RETURN(std::shared_ptr<Source> source,
                   files ? FilesSource::open(std::move(input.name), *std::move(files), options)
                         : openPlain(std::move(input), options));
  if (isSession)
    source->notes.emplace_back(
        "only the session's input is used; the window opens a *.fusescope file with its options and overrides");
  return source;
}

}  // namespace fusescope
