#include "engine/advice/trying/judge.h"

#include <cmath>

#include "engine/advice/trying/margins.h"
#include "engine/analysis/trip_count.h"
#include "engine/base/stopwatch.h"
#include "engine/kernel/kernel_list.h"

namespace fusescope::advice {
namespace {

Figure measured(const Laps& laps) { return {medianOf(laps), Figure::Unit::Seconds, Figure::Origin::Measured}; }

// At the pace that the machine had for the rival. Its own median may be from a slower or a faster moment.
Figure measured(const Laps& rival, double speedup) { return measured({medianOf(rival) / speedup}); }

bool hasUncountedLoop(const Module& module) {
  return std::ranges::any_of(sequentialComputations(module), [&](CompId computation) {
    return std::ranges::any_of(module[computation].instructions, [&](InstrId id) {
      return module[id].opcode == Opcode::While && !tripCount(module, module[id]);
    });
  });
}

}  // namespace

Judge::Judge(const Program& program, Options options, Device device, std::unique_ptr<xla::Track> track)
    : program_(program), options_(std::move(options)), device_(std::move(device)), track_(std::move(track)) {}

absl::StatusOr<std::unique_ptr<Judge>> Judge::open(const Program& program, const Options& options,
                                                   xla::TrackInputs inputs, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Device device, options.device());
  ASSIGN_OR_RETURN(std::unique_ptr<xla::Track> track, xla::Track::open(options, stop));
  std::unique_ptr<Judge> judge(new Judge(program, options, std::move(device), std::move(track)));
  ASSIGN_OR_RETURN(judge->baseline_, judge->compile({}));
  if (!judge->canRun()) return judge;
  inputs.mustSettle = hasUncountedLoop(program.module());
  judge->track_->setTimeLimit(static_cast<double>(options.inForce().timeLimit));
  absl::StatusOr<xla::TrackInputs> chosen = judge->track_->chooseInputs(judge->baseline_.entrant, std::move(inputs));
  if (absl::IsDeadlineExceeded(chosen.status())) {
    return absl::DeadlineExceededError(absl::StrCat(
        "the program ran for longer than time_limit allows. If a loop waits for its values to settle, give --inputs on "
        "which they do. ",
        chosen.status().message()));
  }
  ASSIGN_OR_RETURN(judge->inputs_, std::move(chosen));
  judge->track_->setTimeLimit(static_cast<double>(options.inForce().xlaTimeLimit));
  judge->baseline_.side.seconds = measured({judge->inputs_.runSeconds});
  return judge;
}

double Judge::turnSeconds(double runSeconds) { return runSeconds < 0.04 ? 0.01 + 2 * runSeconds : runSeconds; }

absl::StatusOr<Attempt> Judge::compile(std::vector<Lever> levers) {
  const Stopwatch compiling;
  const Module changed = program_.changedBy(levers);
  ASSIGN_OR_RETURN(xla::Entrant entrant, track_->enter(changed, optionsWith(options_.xlaOptions, levers)));
  ASSIGN_OR_RETURN(Module module, program_.readCompiled(changed, entrant.compiled));
  Attempt attempt{std::move(levers), entrant.number, {}, std::move(entrant.compiled)};
  attempt.side = {{}, entrant.tempBytes, entrant.allBytes, std::ssize(listKernels(module))};
  if (!canRun()) {
    const ModuleEstimate estimate = estimateModule(module, device_);
    attempt.side.seconds = {estimate.total.time.total, Figure::Unit::Seconds, Figure::Origin::Estimate,
                            !estimate.total.complete};
    for (const KernelEstimate& kernel : estimate.kernels)
      attempt.boundSeconds += kernel.complete ? 0 : kernel.runs * kernel.time.total;
  }
  attempt.trace.steps = {std::make_shared<const Step>(Step{.pass = "input", .module = std::move(module)})};
  attempt.compileSeconds = compiling.seconds();
  return attempt;
}

absl::StatusOr<std::optional<Recording>> Judge::record(const Attempt& attempt) {
  if (!canRun()) return std::nullopt;
  ASSIGN_OR_RETURN(RecordedTimes times, track_->profile(attempt.entrant));
  if (times.seconds() <= 0) return std::nullopt;
  return Recording{program_.module().header.name, attempt.text, std::move(times)};
}

Tried Judge::estimated(const Attempt& rival, const Attempt& attempt) {
  // Work that moves into a library's kernel is rated at the device's peak, and would only seem to gain.
  const double seeming = std::abs(attempt.boundSeconds - rival.boundSeconds);
  const double speedup = rival.side.seconds.value / (attempt.side.seconds.value + seeming);
  const bool isComparable = seeming <= 0.01 * rival.side.seconds.value;
  const bool differs = speedup >= kLeastSpeedup || speedup * kLeastSpeedup <= 1;
  return {rival.side, attempt.side, isComparable && differs ? speedup : 1};
}

absl::StatusOr<Tried> Judge::screen(const Attempt& rival, Attempt& attempt) {
  if (!canRun()) return estimated(rival, attempt);
  struct Heat {
    int rounds;
    double toStay, toWin;  // The median that keeps it in the race, and the bound that ends the race.
  };
  constexpr std::array<Heat, 4> kHeats = {{{2, 0.97, 1.5}, {4, 1.03, 1.1}, {7, 1.05, 1}, {12, 1.05, 0.995}}};
  Laps theirs;
  Laps ours;
  Tried tried{rival.side};
  for (const Heat& heat : kHeats) {
    ASSIGN_OR_RETURN(const std::vector<Laps> laps, track_->race({rival.entrant, attempt.entrant}, heat.rounds));
    std::ranges::copy(laps[0], std::back_inserter(theirs));
    std::ranges::copy(laps[1], std::back_inserter(ours));
    const Margin margin = marginOf(theirs, ours);
    const bool wins = margin.median >= heat.toStay && margin.low > heat.toWin;
    tried.speedup = wins || margin.high * kLeastSpeedup < 1 ? margin.median : 1;
    if (wins || margin.median < heat.toStay) break;
  }
  tried.before.seconds = measured(theirs);
  attempt.side.seconds = measured(theirs, marginOf(theirs, ours).median);
  tried.after = attempt.side;
  return tried;
}

absl::Status Judge::checkResults(const Attempt& attempt, Tried& tried) {
  if (!canRun()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string disagreement, track_->disagreement(attempt.entrant));
  tried.agrees = disagreement.empty();
  if (!disagreement.empty()) tried.failure = "it changes the results, as " + disagreement;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tried>> Judge::confirm(absl::Span<const Attempt> attempts, double seconds) {
  constexpr double kMostRounds = 112;
  std::vector<Tried> verdicts;
  if (!canRun()) {
    for (const Attempt& attempt : attempts) verdicts.push_back(estimated(baseline_, attempt));
    return verdicts;
  }
  const Stopwatch clock;
  ASSIGN_OR_RETURN(const Attempt twin, compile({}));
  std::vector<int> entrants = {baseline_.entrant, twin.entrant};
  for (const Attempt& attempt : attempts) {
    RETURN_IF_ERROR(checkResults(attempt, verdicts.emplace_back(Tried{baseline_.side, attempt.side})));
    entrants.push_back(attempt.entrant);
  }
  std::vector<Laps> laps(entrants.size());
  // It stops when the figure is precise, whatever that is, so stopping favours no outcome.
  for (int rounds = kFewestRounds; rounds > 0;) {
    const Stopwatch racing;
    ASSIGN_OR_RETURN(const std::vector<Laps> more, track_->race(entrants, rounds));
    for (std::size_t i = 0; i < laps.size(); ++i) std::ranges::copy(more[i], std::back_inserter(laps[i]));
    const Margin margin = marginOf(laps[0], laps[2]);
    const auto done = static_cast<double>(laps[0].size());
    const double affordable = (seconds - clock.seconds()) / (racing.seconds() / rounds);
    const bool isPrecise =
        done > kFewestRounds && margin.high <= margin.low * std::max(1.05, std::pow(margin.median, 0.2));
    rounds = isPrecise ? 0 : static_cast<int>(std::min({0.9 * affordable, done, kMostRounds - done}));
  }
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    const Laps& faster = laps[marginOf(laps[0], laps[1]).median < 1 ? 0 : 1];
    const double speedup = verdicts[i].speedup = provenSpeedup(laps[0], laps[1], laps[i + 2]);
    verdicts[i].before.seconds = measured(faster);
    verdicts[i].after.seconds = measured(faster, speedup != 1 ? speedup : marginOf(faster, laps[i + 2]).median);
  }
  return verdicts;
}

}  // namespace fusescope::advice
