#include "engine/advice/trying/search.h"

#include <cmath>

#include "engine/base/units.h"

namespace fusescope::advice {
namespace {

constexpr double kLeastPromise = 0.004;
constexpr double kPromiseOfFinding = 0.6;
// What is left of a change's promise each time that it fails.
constexpr double kSecondChance = 0.25;
// A user will not make more, and each must be measured.
constexpr std::size_t kMostChanges = 8;
// Of the time allowed, for telling which of the best's changes do the work.
constexpr double kShareForEach = 0.2;

// Those that are made together with the guess's own.
std::vector<Lever> companionsOf(const Guess& guess) {
  std::vector<Lever> levers;
  for (const Change& change : guess.finding.changes) {
    if (change.goesWithFirst) levers.push_back(*change.lever);
  }
  return levers;
}

}  // namespace

bool savesMemory(const Tried& tried) {
  constexpr std::int64_t kFewestBytes = 256 << 10;
  const std::int64_t saved = tried.before.allBytes - tried.after.allBytes;
  return tried.failure.empty() && tried.speedup >= 1 && saved >= std::max(kFewestBytes, tried.before.allBytes / 25);
}

Search::Search(const Program& program, const Options& options, const TrySettings& settings, const Progress& progress)
    : program_(program),
      options_(options),
      settings_(settings),
      progress_(progress),
      inputs_{settings.inputs, settings.seed} {}

void Search::tell(const std::string& doing) const {
  if (progress_.beforePass)
    progress_.beforePass(doing, static_cast<int>(clock_.seconds()), static_cast<int>(settings_.seconds));
}

absl::StatusOr<std::optional<Recording>> Search::start() {
  tell("Compiling the program as it is");
  ASSIGN_OR_RETURN(judge_, Judge::open(program_, options_, inputs_, progress_.stop));
  openSeconds_ = clock_.seconds();
  inputs_ = judge_->inputs();
  version_ = judge_->track().version();
  device_ = judge_->track().device();
  best_ = baseline_ = judge_->baseline();
  ASSIGN_OR_RETURN(firstRecording_, judge_->record(baseline_));
  return firstRecording_;
}

absl::Status Search::reopen() {
  judge_.reset();
  ASSIGN_OR_RETURN(judge_, Judge::open(program_, options_, inputs_, progress_.stop));
  const Figure seconds = best_.side.seconds;
  ASSIGN_OR_RETURN(best_, best_.levers.empty() ? judge_->baseline() : judge_->compile(best_.levers));
  best_.side.seconds = seconds;
  return absl::OkStatus();
}

double Search::secondsToConfirm() const {
  if (device_.empty()) return 0;
  const double round =
      2 * Judge::turnSeconds(baseline_.side.seconds.value) + Judge::turnSeconds(best_.side.seconds.value);
  return openSeconds_ + baseline_.compileSeconds + best_.compileSeconds + (Judge::kFewestRounds + 4) * round;
}

double Search::secondsForEach() const {
  return best_.compileSeconds + (Judge::kFewestRounds + 2) * Judge::turnSeconds(baseline_.side.seconds.value);
}

absl::Status Search::renewGuesses(std::optional<Recording> recording) {
  const Module& module = best_.trace.last().module;
  std::optional<ProfileTimes> profile;
  if (recording) {
    recording->hlo.clear();
    ASSIGN_OR_RETURN(profile, placeTimes(*recording, module, progress_.stop));
  }
  ASSIGN_OR_RETURN(const Device device, options_.device());
  guesses_ = findings_;
  for (Guess& guess : guessesAbout(Subject(best_.trace, program_, device, profile ? &*profile : nullptr))) {
    // These are of another module than the user's result, and once the best has changed, of another program.
    guess.finding.kernels.clear();
    if (generation_ > 0) guess.finding.seconds.reset();
    guesses_.push_back(std::move(guess));
  }
  return absl::OkStatus();
}

const Guess* Search::nextGuess() const {
  const Guess* next = nullptr;
  double most = kLeastPromise;
  for (const Guess& guess : guesses_) {
    if (std::ranges::count(best_.levers, guess.lever) > 0) continue;
    double promise = guess.promise;
    if (const auto earlier = trials_.find(guess.lever); earlier != trials_.end()) {
      const Trial& trial = earlier->second;
      // One that seemed faster may only have been unlucky.
      const double again = trial.generation == generation_ ? 0 : promise * std::pow(std::min(1.0, trial.seeming), 4);
      promise = std::max(again, trial.seeming - 1.02) * std::pow(kSecondChance, trial.attempts);
      if (!trial.tried.failure.empty()) continue;
    }
    if (promise > most) std::tie(next, most) = std::pair(&guess, promise);
  }
  return next;
}

absl::Status Search::survive(const absl::Status& status) {
  if (absl::IsCancelled(status)) return status;
  if (!status.ok() && !absl::IsInvalidArgument(status)) judge_.reset();
  return absl::OkStatus();
}

absl::Status Search::weigh(const Guess& guess, Trial& trial) {
  std::vector<Lever> levers = best_.levers;
  std::erase_if(levers, [&](const Lever& each) { return areRivals(each, guess.lever); });
  levers.push_back(guess.lever);
  for (const Lever& companion : companionsOf(guess)) {
    if (std::ranges::count(levers, companion) == 0) levers.push_back(companion);
  }
  ASSIGN_OR_RETURN(Attempt made, judge_->compile(std::move(levers)));
  ++count_;
  ASSIGN_OR_RETURN(trial.tried, judge_->screen(best_, made));
  Tried& tried = trial.tried;
  tried.isAlone = best_.levers.empty() && made.levers.size() == 1;
  trial.seeming = tried.speedup > 1 ? 1 : tried.before.seconds.value / tried.after.seconds.value;
  if (!judge_->canRun()) trial.seeming = std::min(1.0, trial.seeming);
  if (tried.speedup > 1 || savesMemory(tried)) RETURN_IF_ERROR(judge_->checkResults(made, tried));
  if (tried.speedup <= 1 || !tried.failure.empty()) {
    const auto tempOf = [](const Attempt& each) { return each.side.tempBytes; };
    if (tried.isAlone && savesMemory(tried) && tempOf(made) < tempOf(leanest_.value_or(baseline_))) leanest_ = made;
    return judge_->track().drop(made.entrant);
  }
  tried.speedup = 1;
  const Attempt beaten = std::exchange(best_, std::move(made));
  ++generation_;
  if (!beaten.levers.empty()) RETURN_IF_ERROR(judge_->track().drop(beaten.entrant));
  ASSIGN_OR_RETURN(std::optional<Recording> recording, judge_->record(best_));
  return renewGuesses(std::move(recording));
}

absl::Status Search::attempt(const Guess& guess) {
  const auto [known, isNew] = trials_.try_emplace(guess.lever, Trial{guess.finding});
  Trial& trial = known->second;
  const Tried first = trial.tried;
  const int generation = trial.generation = generation_;
  ++trial.attempts;
  const absl::Status status = weigh(guess, trial);
  if (!status.ok() && generation == generation_) {
    trial.tried.failure =
        absl::IsDeadlineExceeded(status) ? "XLA took too long over it" : absl::StrCat("XLA failed: ", status.message());
  }
  // What it did alone says more than that it added nothing later.
  if (!isNew && generation == generation_ && first.isAlone && trial.tried.failure.empty()) trial.tried = first;
  for (const Lever& companion : companionsOf(guess)) trials_[companion] = trial;
  return status;
}

absl::Status Search::prune() {
  // The latest was raced against all the others already.
  for (std::size_t i = 0;
       i + 1 < best_.levers.size() && judge_ && secondsLeft() > secondsToConfirm() + secondsForEach();) {
    tell("Leaving out what no longer helps");
    judge_->track().setTimeLimit(secondsLeft() - secondsToConfirm());
    std::vector<Lever> levers = best_.levers;
    levers.erase(levers.begin() + static_cast<std::ptrdiff_t>(i));
    absl::StatusOr<Attempt> without = judge_->compile(std::move(levers));
    Attempt with = best_;
    const absl::StatusOr<Tried> worth = without.ok() ? judge_->screen(*without, with) : without.status();
    RETURN_IF_ERROR(survive(worth.status()));
    if (worth.ok() && worth->speedup <= 1) {
      without->side.seconds = worth->before.seconds;
      best_ = *std::move(without);
    } else {
      ++i;
    }
  }
  return absl::OkStatus();
}

absl::Status Search::confirm() {
  tell("Measuring the best afresh");
  // In a new process, since what ran before has left its mark on the allocator.
  if (!judge_ || judge_->canRun()) RETURN_IF_ERROR(reopen());
  judge_->track().setTimeLimit(static_cast<double>(options_.inForce().xlaTimeLimit));
  std::vector<Attempt> attempts = {best_};
  double spare = secondsLeft() - (secondsToConfirm() - openSeconds_ - best_.compileSeconds);
  for (const Lever& lever : best_.levers) {
    spare -= secondsForEach();
    if (best_.levers.size() == 1 || spare < 0) break;
    absl::StatusOr<Attempt> alone = judge_->compile({lever});
    if (absl::IsInvalidArgument(alone.status())) continue;
    RETURN_IF_ERROR(alone);
    attempts.push_back(*std::move(alone));
  }
  ASSIGN_OR_RETURN(const std::vector<Tried> verdicts, judge_->confirm(attempts, secondsLeft()));
  for (const Lever& lever : best_.levers) (trials_[lever].tried = verdicts.front()).isAlone = false;
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    if (attempts[i].levers.size() == 1) trials_[attempts[i].levers.front()].tried = verdicts[i];
  }
  // A part that does as well as the whole is the better advice.
  const auto merit = [&](const Tried& each) {
    return each.failure.empty() ? each.speedup * (&each == verdicts.data() ? 1 : 1.02) : 0;
  };
  const auto winner = std::ranges::max_element(verdicts, {}, merit);
  const bool isLeaner = savesMemory(*winner) && winner->after.tempBytes < winner->before.tempBytes;
  if (winner->failure.empty() && (winner->speedup > 1 || isLeaner)) confirmed_ = *winner;
  best_ = confirmed_ ? attempts[winner - verdicts.begin()] : baseline_;
  return absl::OkStatus();
}

absl::Status Search::run(absl::Span<const Finding> findings) {
  for (const Finding& finding : findings) {
    for (const Change& change : finding.changes) {
      if (change.lever && !change.goesWithFirst)
        findings_.push_back({*change.lever, finding, kPromiseOfFinding * std::sqrt(finding.share)});
    }
  }
  RETURN_IF_ERROR(renewGuesses(firstRecording_));
  while (const Guess* guess = nextGuess()) {
    const std::size_t changes = best_.levers.size();
    const double toTellApart = changes > 1 ? 2 * static_cast<double>(changes) * secondsForEach() : 0;
    const double spare = secondsLeft() - secondsToConfirm() - std::min(toTellApart, kShareForEach * settings_.seconds);
    if (changes >= kMostChanges || spare < best_.compileSeconds + (judge_ ? 0 : openSeconds_ + best_.compileSeconds))
      break;
    if (!judge_) RETURN_IF_ERROR(reopen());
    tell(absl::StrCat("Trying change ", count_ + 1, ": ", guess->finding.kind));
    // No change is worth much more time than the program took.
    const double patience = 2 + 8 * secondsForEach();
    const double limit = std::min(spare + best_.compileSeconds, patience);
    judge_->track().setTimeLimit(limit);
    const Guess taken = *guess;
    const absl::Status status = attempt(taken);
    // The end of the time says nothing against a change.
    if (absl::IsDeadlineExceeded(status) && limit < patience && std::ranges::count(best_.levers, taken.lever) == 0)
      trials_.erase(taken.lever);
    RETURN_IF_ERROR(survive(status));
  }
  RETURN_IF_ERROR(prune());
  if (best_.levers.empty() && leanest_) best_ = *leanest_;
  return best_.levers.empty() ? absl::OkStatus() : confirm();
}

std::string Search::method() const {
  const std::string tried = absl::StrCat("jaxlib ", version_, " compiled ", formatCount(count_, "change"), " in ",
                                         formatSeconds(clock_.seconds()));
  const std::string more =
      nextGuess() == nullptr || best_.levers.size() >= kMostChanges ? "" : " More time would try more.";
  if (device_.empty())
    return tried + ". There is no such GPU here: memory and kernels are XLA's, and times are Fusescope's estimates." +
           more;
  return absl::StrCat(tried, ", and ran them on ", device_, ", on ", inputs_.words, ".", more);
}

}  // namespace fusescope::advice
