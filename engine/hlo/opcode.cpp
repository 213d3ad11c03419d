#include "engine/hlo/opcode.h"

#include <absl/container/flat_hash_map.h>

namespace fusescope {
namespace {

const std::vector<OpcodeInfo> kOpcodes = {
#define FUSESCOPE_ROW(name, spelling, arity, traits, ...) {spelling, arity, traits, {__VA_ARGS__}},
    FUSESCOPE_OPCODES(FUSESCOPE_ROW)
#undef FUSESCOPE_ROW
};

const std::vector<AttrInfo> kAttributes = {
#define FUSESCOPE_ROW(name, spelling, kind) {spelling, AttrKind::kind},
    FUSESCOPE_ATTRIBUTES(FUSESCOPE_ROW)
#undef FUSESCOPE_ROW
};

template <class Key, class Row>
std::optional<Key> findByName(const std::vector<Row>& table, absl::string_view name) {
  static const auto keys = [&] {
    absl::flat_hash_map<absl::string_view, Key> byName;
    for (std::size_t i = 0; i < table.size(); ++i) byName[table[i].name] = static_cast<Key>(i);
    return byName;
  }();
  const auto found = keys.find(name);
  return found == keys.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

const OpcodeInfo& opcodeInfo(Opcode opcode) { return kOpcodes[static_cast<std::size_t>(opcode)]; }
std::optional<Opcode> parseOpcode(absl::string_view name) { return findByName<Opcode>(kOpcodes, name); }

const AttrInfo& attrInfo(Attr key) { return kAttributes[static_cast<std::size_t>(key)]; }
std::optional<Attr> parseAttr(absl::string_view name) { return findByName<Attr>(kAttributes, name); }

}  // namespace fusescope
