#include "engine/import/source.h"

#include <algorithm>
#include <filesystem>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "engine/import/compiled_for.h"
#include "engine/import/dump/dump_files.h"
#include "engine/import/module_parts.h"
#include "engine/import/pasted_text.h"
#include "engine/import/plain_text.h"
#include "engine/import/profile/profile_source.h"
#include "engine/import/proto/module_text.h"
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

// What people take for HLO. Only for a text in which no module was found.
absl::Status checkNotMistaken(const Input& input) {
  constexpr const char* kLowering = R"(what jax.jit(f).lower(*args).as_text("hlo", debug_info=True) gives)";
  if (absl::StrContains(input.text, "{ lambda ")) return badInput("this is a jaxpr, and not HLO; open ", kLowering);
  if (absl::EndsWith(input.name, ".py") || absl::EndsWith(input.name, ".ipynb"))
    return badInput("this is Python, which is not run here; call fusescope.explore(f, *args) in it, or open ",
                    kLowering);
  if (absl::StartsWithIgnoreCase(input.text, "<!doctype html"))
    return badInput("this is a web page, for a browser; open the HLO, the dump or the session itself");
  return absl::OkStatus();
}

// One text, with one module or several, or with parts of one.
class TextSource final : public Source {
 public:
  static std::shared_ptr<Source> open(Input input) {
    auto source = std::make_shared<TextSource>();
    source->name = input.name;
    source->input_ = std::move(input);
    source->read();
    return source;
  }

  LoadedModule load(int module, int /*snapshot*/) const override {
    const auto& [piece, part] = choices_[module];
    const absl::StatusOr<ModuleParts>& parts = pieces_[piece].parts;
    if (!parts.ok()) return {input_, parts.status()};
    return {input_, parts->module(parts->parts()[part])};
  }

 private:
  struct Piece {
    SourceModule whole;
    CompiledFor compiledFor;
    absl::StatusOr<ModuleParts> parts;
  };

  // Text that parses as it stands is never cleaned.
  void read() {
    const std::string& text = input_.text;
    absl::StatusOr<Excerpt> whole = parseExcerpt(text);
    if (whole.ok() && !whole->isCut) {
      const SourceModule entry{whole->module.header.name, std::ssize(text), whole->module.instructionCount()};
      pieces_.push_back({entry, compiledForOfText(text), ModuleParts::of(*std::move(whole))});
    } else {
      const std::optional<std::string> joined = unwrapped(text);
      if (joined && readPaste(*joined)) {
        notes.emplace_back("lines that were broken at a fixed column were joined again");
      } else {
        readPaste(text);
      }
      listedBuffers = findListedBuffers(text);
      if (!listedBuffers.empty() &&
          std::ranges::none_of(pieces_, [](const Piece& each) { return each.whole.instructions > 0; })) {
        notes = {
            "this lists buffers, and has no module. To see why each is stored, run the program again with "
            "XLA_FLAGS=--xla_dump_to=FOLDER and open that folder; a dump's buffer file is read with the rest of it"};
        return;
      }
      if (pieces_.empty()) {
        const absl::Status mistake = checkNotMistaken(input_);
        if (!mistake.ok()) notes.clear();
        pieces_.push_back({{"module", std::ssize(text)}, {}, mistake.ok() ? ModuleParts::read(text, {}) : mistake});
      }
    }
    offerPieces();
  }

  // True if all that it finds is sound.
  bool readPaste(absl::string_view text) {
    PastedText pasted = findModules(text);
    notes = std::move(pasted.notes);
    pieces_.clear();
    for (const PastedModule& each : pasted.modules) {
      // Where other roots are marked, one that is not is more likely lost than left out by hand.
      const bool marksRoots = absl::StrContains(each.text, "ROOT ") || absl::StrContains(each.text, ") -> ");
      pieces_.push_back(
          {{each.name.empty() ? "module" : each.name, std::ssize(each.text), each.instructions, each.line},
           compiledForOfText(each.text),
           ModuleParts::read(each.text, {each.line, each.hasGaps || (marksRoots && !notes.empty())})});
    }
    return !pieces_.empty() && std::ranges::all_of(pieces_, [](const Piece& each) { return each.parts.ok(); });
  }

  void offerPieces() {
    absl::flat_hash_map<std::string, int> counts;
    const auto distinct = [&](const std::string& base) {
      const int count = ++counts[base];
      return count > 1 ? absl::StrCat(base, "#", count) : base;
    };
    for (Piece& piece : pieces_) piece.whole.name = distinct(piece.whole.name);
    std::ranges::stable_sort(pieces_, std::greater(), [](const Piece& each) { return each.whole.instructions; });

    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      auto& [whole, compiledFor, parts] = pieces_[i];
      whole.target = compiledFor.target;
      whole.targetDoubt = compiledFor.doubt;
      const std::size_t count = parts.ok() ? parts->parts().size() : 1;
      for (std::size_t part = 0; part < count; ++part) {
        choices_.emplace_back(i, part);
        SourceModule& offered = modules.emplace_back(whole);
        if (count == 1) continue;
        const ModuleParts::Part& own = parts->parts()[part];
        offered.name = pieces_.size() == 1 ? own.name : absl::StrCat(whole.name, "/", own.name);
        offered.instructions = own.instructions;
        offered.line = own.line;
      }
      if (!parts.ok()) continue;
      for (const std::string& note : parts->notes())
        notes.push_back(pieces_.size() == 1 ? note : absl::StrCat(whole.name, ": ", note));
    }
  }

  Input input_;
  std::vector<Piece> pieces_;
  std::vector<std::pair<std::size_t, std::size_t>> choices_;  // The piece and its part, for each module.
};

// A folder or an archive: a dump, a profile, or else files that each hold a module.
class FilesSource final : public Source {
 public:
  static Opened open(std::string name, std::vector<StoredFile> files, const SourceOptions& options) {
    auto source = std::make_shared<FilesSource>();
    source->name = std::move(name);
    source->python_ = options.python;
    source->files_ = std::move(files);
    source->dumped_ = dump::groupFiles(source->files_);
    std::ranges::stable_sort(source->dumped_, std::greater(), [](const auto& each) { return each.module.bytes; });
    // The random numbers that fill a program's inputs take more text than many a program.
    const auto own = std::ranges::find_if_not(source->dumped_, dump::isFunctionOfJax);
    if (own != source->dumped_.end()) std::rotate(source->dumped_.begin(), own, own + 1);
    for (const dump::ModuleFiles& each : source->dumped_) source->modules.push_back(each.module);
    if (!source->modules.empty()) {
      source->addNotes();
      return source;
    }

    if (std::ranges::any_of(source->files_, isProfileName, &StoredFile::path))
      return source->openLatestProfile(options);

    const bool isDump = std::ranges::any_of(source->files_, isKernelCode);
    std::erase_if(source->files_, [](const StoredFile& file) { return !mayHoldModule(file); });
    if (source->files_.empty()) {
      if (isDump) return badInput("this dump has no HLO as text or protos; add --xla_dump_hlo_as_text to XLA_FLAGS");
      return badInput(
          "it holds no dump of XLA (files such as module_0001.NAME.before_optimizations.txt), no profile "
          "(NAME.xplane.pb) and no HLO file; archives inside it are not opened");
    }
    if (source->files_.size() == 1) return source->openFile(source->files_[0], options);
    std::ranges::stable_sort(source->files_, std::greater(), &StoredFile::bytes);
    for (const StoredFile& file : source->files_) source->modules.push_back({file.path, file.bytes});
    return source;
  }

  LoadedModule load(int module, int snapshot) const override {
    if (dumped_.empty()) {
      const Opened inner = openFile(files_[module], {python_});
      if (!inner.ok()) return {{nameOf(files_[module])}, inner.status()};
      if ((*inner)->modules.empty())
        return {{nameOf(files_[module])}, badInput("it lists buffers, and has no module; open it on its own")};
      LoadedModule loaded = (*inner)->load(0, 0);
      loaded.notes = (*inner)->notes;
      return loaded;
    }
    keepFilesOf(module);
    const auto& [text, proto, given] = dumped_[module].snapshots[snapshot];
    LoadedModule loaded = loadSnapshot(text != nullptr ? *text : *proto);
    // The text leaves out large constants, which the proto has.
    if (text == nullptr || proto == nullptr || !absl::StrContains(loaded.input.text, "constant({...})")) return loaded;
    LoadedModule whole = loadSnapshot(*proto);
    return whole.module.ok() ? whole : loaded;
  }

  absl::StatusOr<Trace> loadTrace(int module, const TraceRequest& request) const override {
    if (dumped_.empty()) return notADump();
    keepFilesOf(module);
    return dump::readTrace(dumped_[module], request);
  }

  absl::StatusOr<std::string> archive(int module) const override {
    if (dumped_.empty()) return notADump();
    return pack(dumped_[module].all());
  }

 private:
  // Each recording has a folder that is named by its date, with a file for each host.
  Opened openLatestProfile(const SourceOptions& options) const {
    const StoredFile* latest = nullptr;
    const auto dateOf = [](const StoredFile& file) {
      return std::filesystem::path(file.path).parent_path().filename();
    };
    for (const StoredFile& file : files_) {
      if (isProfileName(file.path) && (latest == nullptr || dateOf(file) > dateOf(*latest))) latest = &file;
    }
    std::vector<std::string> others;
    for (const StoredFile& file : files_) {
      if (&file != latest && mayHoldModule(file)) others.push_back(file.path);
    }
    // It is large and is needed only once, so no packed copy is kept.
    const bool isPlain = !latest->location.empty() && withoutCompression(latest->path) == latest->path;
    ASSIGN_OR_RETURN(Input input, isPlain ? readInput(latest->location) : Input());
    if (!isPlain) {
      ASSIGN_OR_RETURN(input.text, latest->read());
    }
    input.name = nameOf(*latest);
    ASSIGN_OR_RETURN(std::shared_ptr<Source> profile, openProfile(input, options.stop));
    if (!others.empty())
      profile->notes.push_back(
          absl::StrCat("this is ", latest->path, "; to be opened on their own: ", listSome(others)));
    return profile;
  }

  // So that all of the module can still be shown and saved after its folder has changed. A larger module's files
  // would take too long, and are kept as they come to be read.
  void keepFilesOf(int module) const {
    constexpr std::int64_t kMostBytes = std::int64_t{1} << 26;
    std::vector<const StoredFile*> files = dumped_[module].all();
    std::int64_t bytes = 0;
    for (const StoredFile* file : files) bytes += file->bytes;
    if (bytes > kMostBytes) return;
    for (const StoredFile* file : files) file->fetch().IgnoreError();
  }

  // XLA writes the MLIR, LLVM IR and PTX of each kernel whatever form it dumps HLO in.
  static bool isKernelCode(const StoredFile& file) {
    const absl::string_view name = withoutCompression(file.name());
    return absl::StrContains(name, "module_") &&
           (absl::EndsWith(name, ".ptx") || absl::EndsWith(name, ".ll") || absl::EndsWith(name, "-optimization.mlir") ||
            absl::EndsWith(name, "-lowering.mlir"));
  }

  void addNotes() {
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
    return !endsWith(".ptx") && !endsWith(".ll") && !endsWith(".pbtxt");
  }

  std::string nameOf(const StoredFile& file) const { return absl::StrCat(name, "/", file.path); }

  Opened openFile(const StoredFile& file, const SourceOptions& options) const;

  LoadedModule loadSnapshot(const StoredFile& file) const {
    std::string unread;
    absl::StatusOr<std::string> text = dump::readSnapshot(file, unread);
    if (!text.ok()) return {{nameOf(file)}, text.status()};
    Input input{nameOf(file), *std::move(text)};
    absl::StatusOr<Module> module = loadModule(input);
    LoadedModule loaded{std::move(input), std::move(module)};
    if (!unread.empty()) loaded.notes.push_back(unread);
    return loaded;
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
  if (isProfile(input)) return openProfile(input, options.stop);
  if (isTraceEvents(input.text)) {
    return badInput(
        "this is the profiler's list of trace events, which has no HLO; open the .xplane.pb that was written beside "
        "it, or the folder that was given to jax.profiler.trace");
  }
  std::string note;
  bool isProto = isBinary(input.text) && !isMlirBytecode(input.text);
  if (isProto) {
    absl::StatusOr<std::string> text = protoToText(input.text, &note);
    // A log may have a stray control character.
    isProto = !absl::IsNotFound(text.status()) || !absl::StrContains(input.text, "HloModule ");
    if (isProto) {
      ASSIGN_OR_RETURN(input.text, std::move(text));
    }
  }
  if (!isProto && !isMlirBytecode(input.text)) input.text = plainText(std::move(input.text));
  if (!isProto && isStableHlo(input.text)) {
    if (!isMlirBytecode(input.text)) {
      PastedStableHlo found = findStableHlo(input.text);
      input.text = std::move(found.text);
      if (found.droppedLines > 0)
        note = absl::StrCat("dropped as not StableHLO: ", found.droppedLines,
                            found.droppedLines == 1 ? " line" : " lines");
    }
    ASSIGN_OR_RETURN(const std::string proto, stableHloToProto(input.text, options.python, options.stop));
    ASSIGN_OR_RETURN(input.text, protoToText(proto, &note));
    // With no Python lines in it, MLIR gives each operation its line in the text itself.
    const std::string file = absl::CEscape(std::filesystem::path(input.name).filename().string());
    absl::StrReplaceAll({{R"(source_file="-")", absl::StrCat("source_file=\"", file, "\"")}}, &input.text);
  }
  std::shared_ptr<Source> source = TextSource::open(std::move(input));
  if (!note.empty()) source->notes.push_back(note);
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

absl::StatusOr<Trace> Source::loadTrace(int /*module*/, const TraceRequest& /*request*/) const { return notADump(); }

absl::StatusOr<std::string> Source::archive(int /*module*/) const { return notADump(); }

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
  ASSIGN_OR_RETURN(auto files, unpack(input.text, options.stop));
  if (files) return FilesSource::open(std::move(input.name), *std::move(files), options);
  return openPlain(std::move(input), options);
}

}  // namespace fusescope
