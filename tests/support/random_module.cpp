#include "tests/support/random_module.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "tests/support/random_values.h"

namespace fusescope::testing {
namespace generator {
namespace {

void addSteps(Body& body, std::int64_t count);

// Exact values, for a callee to which they must look the same on every trip and in every branch. One may come twice.
std::vector<Value> anyState(Body& body) {
  std::vector<Value> state;
  for (std::int64_t more = 1 + body.context.below(3); more > 0; --more) {
    const Value x = body.any();
    state.push_back(x.isExact() ? body.tamed(x) : body.anyTame(x.type(), x.dims()));
  }
  return state;
}

// Works on the elements of a tuple, from `first` on, and gives new values for them: some the same, some swapped.
std::vector<Value> nextState(Body& callee, const Value& tuple, int first) {
  std::vector<Value> state;
  for (int i = first; i < std::ssize(tuple.shape.elements); ++i)
    callee.offer(state.emplace_back(callee.element(tuple, i)));
  addSteps(callee, callee.context.below(5));
  for (Value& value : state) {
    if (callee.context.chance(15)) continue;
    const Value last = callee.any();
    const Value next = last.isExact() && callee.context.chance(50)
                           ? callee.tamed(callee.resized(callee.retyped(last, value.type()), value.dims()))
                           : callee.anyTame(value.type(), value.dims());
    value = callee.withLayoutOf(next, value.shape);
  }
  return state;
}

void offerElements(Body& body, const Value& tuple, int first) {
  for (int i = first; i < std::ssize(tuple.shape.elements); ++i) body.offer(body.element(tuple, i));
}

void addLoop(Body& body) {
  constexpr ElementType kCounter = ElementType::S32;
  std::vector<Value> state = anyState(body);
  state.insert(state.begin(), body.splat(kCounter, {}, 0));
  const Value start = body.tuple(state);

  Body condition(body.context, body.depth + 1);
  const Value done = condition.element(condition.parameter(start.shape), 0);
  const Value trips = condition.splat(kCounter, {}, body.context.oneOf({0, 1, 2, 3, 3}));
  const std::string test =
      condition.finish(condition.emit(ElementType::Pred, {}, "compare", {done, trips}, {}, "direction=LT"));

  Body trip(body.context, body.depth + 1);
  const Value carried = trip.parameter(start.shape);
  const Value counter = trip.element(carried, 0);
  trip.offer(counter);
  std::vector<Value> next = nextState(trip, carried, 1);
  next.insert(next.begin(), trip.emit(kCounter, {}, "add", {counter, trip.splat(kCounter, {}, 1)}));
  const std::string attributes = absl::StrCat("condition=", test, ", body=", trip.finish(trip.tuple(next)));
  offerElements(body, body.emitAs(start.shape, "while", {start}, {}, attributes), 1);
}

void addConditional(Body& body) {
  const Value state = body.tuple(anyState(body));
  const bool isBinary = body.context.chance(50);
  std::vector<Value> operands = {isBinary ? body.anyLike(ElementType::Pred, {}) : body.anyIndices({}, 2)};
  std::vector<std::string> names;
  for (int count = isBinary ? 2 : 3; count > 0; --count) {
    Body branch(body.context, body.depth + 1);
    names.push_back(branch.finish(branch.tuple(nextState(branch, branch.parameter(state.shape), 0))));
    operands.push_back(state);
  }
  const std::string attributes = isBinary
                                     ? absl::StrCat("true_computation=", names[0], ", false_computation=", names[1])
                                     : absl::StrCat("branch_computations={", absl::StrJoin(names, ", "), "}");
  offerElements(body, body.emitAs(state.shape, "conditional", operands, {}, attributes), 0);
}

// Sometimes the callee is called twice, the second time on its own results.
void addCall(Body& body) {
  Value state = body.tuple(anyState(body));
  Body callee(body.context, body.depth + 1);
  const std::string name = callee.finish(callee.tuple(nextState(callee, callee.parameter(state.shape), 0)));
  for (int count = body.context.oneOf({1, 1, 2}); count > 0; --count) {
    state = body.emitAs(state.shape, "call", {state}, {}, "to_apply=" + name);
  }
  offerElements(body, state, 0);
}

void addSteps(Body& body, std::int64_t count) {
  Context& context = body.context;
  for (; count > 0; --count) {
    if (context.options.controlFlow && body.depth < 2 && context.chance(body.depth == 0 ? 14 : 10)) {
      context.oneOf({addLoop, addLoop, addConditional, addCall})(body);
    } else if (context.options.inPlaceUpdates && context.chance(body.depth == 0 ? 10 : 25)) {
      addUpdates(body);
    } else if (context.chance(50)) {
      addElementwise(body);
    } else {
      context.oneOf({addMovement, addMovement, addMovement, addReduction, addReduction, addIndexing})(body);
    }
  }
}

// Lets some outputs overwrite a parameter of the same shape.
std::string anyDonation(Context& context, std::vector<Value> parameters, const std::vector<Value>& outputs) {
  std::vector<std::string> aliases;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto donor = std::ranges::find(parameters, outputs[i].shape, &Value::shape);
    if (donor == parameters.end() || context.chance(25)) continue;
    aliases.push_back(absl::StrCat("{", i, "}: (", donor - parameters.begin(), ", {}, may-alias)"));
    donor->shape = {};
  }
  return aliases.empty() ? "" : absl::StrCat(", input_output_alias={ ", absl::StrJoin(aliases, ", "), " }");
}

}  // namespace
}  // namespace generator

RandomModule randomModule(std::uint64_t seed, const RandomModuleOptions& options) {
  generator::Context context{std::mt19937_64(seed), options};
  generator::Body entry(context, 0);
  generator::addSteps(entry, options.steps);
  std::vector<generator::Value> outputs = entry.loose();
  while (outputs.empty() || context.chance(35)) outputs.push_back(entry.any());
  const std::string donation =
      options.inPlaceUpdates ? generator::anyDonation(context, entry.parameters(), outputs) : "";
  entry.finish(outputs.size() == 1 && donation.empty() ? outputs[0] : entry.tuple(outputs));

  RandomModule module{absl::StrCat("HloModule random_", seed, donation, "\n\n", context.computations)};
  for (const generator::Value& parameter : entry.parameters()) {
    module.arguments.push_back(context.anyLiteral(parameter.shape));
  }
  return module;
}

Tolerance randomModuleTolerance(ElementType type) {
  switch (type) {
    case ElementType::BF16:
      return {.absolute = 0.2};
    case ElementType::F16:
      return {.absolute = 0.05};
    case ElementType::F32:
      return {.absolute = 2e-3};
    default:
      return {.absolute = 1e-9};
  }
}

}  // namespace fusescope::testing
