#include <algorithm>

#include "engine/diagram/diagram.h"
#include "engine/hlo/sort_unique.h"

namespace fusescope {

FusionOwners::FusionOwners(const Module& module) : callers_(module.computationIdLimit(), InstrId::None) {
  for (const CompId computation : module.computationIds()) {
    for (const InstrId id : module[computation].instructions) {
      if (module[id].opcode == Opcode::Fusion) callers_[indexOf(module[id].attributes.computation(Attr::Calls))] = id;
    }
  }
}

InstrId FusionOwners::outermost(const Module& module, InstrId id) const {
  while (fusionOf(module[id].parent) != InstrId::None) id = fusionOf(module[id].parent);
  return id;
}

Destinations fusionDestinations(const Module& before, const Step& step) {
  const Module& after = step.module;
  if (step.provenance.links.empty() && step.provenance.changed.empty()) return {};
  const FusionOwners ownersBefore(before);
  const FusionOwners ownersAfter(after);
  Destinations destinations;
  const auto add = [&](InstrId from, InstrId to) {
    const InstrId fusion = ownersAfter.outermost(after, to);
    if (fusion == to || after[to].opcode == Opcode::Parameter) return;
    const InstrId source = ownersBefore.outermost(before, from);
    if (source == fusion || before[source].parent != after[fusion].parent) return;
    destinations[source].push_back(fusion);
    if (before.contains(fusion)) destinations[fusion].push_back(fusion);
  };
  for (const Provenance::Link& link : step.provenance.links) {
    if (before.contains(link.from) && after.contains(link.to)) add(link.from, link.to);
  }
  for (const InstrId id : step.provenance.changed) add(id, id);
  for (auto& [source, fusions] : destinations) {
    sortUnique(fusions);
  }
  return destinations;
}

}  // namespace fusescope
