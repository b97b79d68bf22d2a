#include "engine/draft/step_costs.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace hexane::engine {
namespace {

// The very first step also pays for touching fresh memory, so the baseline is the faster of two.
constexpr int64_t kBaselineSteps = 2;
// After this many steps with guesses, one without is timed again.
constexpr int64_t kWideStepsInARow = 48;
// A time that differs from the expected one by more than this factor counts as if it were that far off, since
// it is more likely an interruption than a change.
constexpr double kLargestSurprise = 1.5;
// The share of a surprise that an estimate takes over, once it rests on several samples.
constexpr double kLearningRate = 0.1;
// A cost that is no longer measured moves back towards its first estimate by this share each step. So one
// that was measured at a bad moment gets another try.
constexpr double kForgetting = 0.002;

StepCosts::ByRows linear_costs(double base, double per_guess) {
  StepCosts::ByRows costs{0, 1};
  for (size_t rows = 2; rows < costs.size(); ++rows)
    costs.at(rows) = base + per_guess * static_cast<double>(rows - 1);
  return costs;
}

}  // namespace

StepCosts::StepCosts(double base, double per_guess, bool is_measured)
    : is_measured_(is_measured), first_estimates_(linear_costs(base, per_guess)), costs_(first_estimates_) {}

StepCosts::ByRows StepCosts::by_rows() const {
  const std::lock_guard lock(mutex_);
  return costs_;
}

double StepCosts::of_drafting(double seconds, int64_t model_calls) const {
  // This is the share that is predicted for Gemma 4 E2B's drafter on an A19 Pro.
  constexpr double kAssumedCallCost = 0.03;
  if (!is_measured_) return kAssumedCallCost * static_cast<double>(model_calls);
  const std::lock_guard lock(mutex_);
  return narrow_seconds_ > 0 ? seconds / narrow_seconds_ : 0;
}

bool StepCosts::needs_baseline() const {
  const std::lock_guard lock(mutex_);
  return is_measured_ && (samples_[1] < kBaselineSteps || wide_steps_left_ <= 0);
}

void StepCosts::record(int64_t rows, double seconds) {
  if (!is_measured_ || seconds <= 0) return;
  const std::lock_guard lock(mutex_);
  if (samples_[1] < kBaselineSteps) {
    if (rows > 1) return;
    if (samples_[1] == 0 || seconds < narrow_seconds_) narrow_seconds_ = seconds;
    ++samples_[1];
    wide_steps_left_ = kWideStepsInARow;
    return;
  }
  const double expected = narrow_seconds_ * costs_.at(rows);
  const double surprise = std::clamp(seconds / expected, 1 / kLargestSurprise, kLargestSurprise);
  if (rows == 1) {
    update_baseline(surprise);
  } else {
    update_costs(rows, costs_.at(rows) * surprise);
  }
  // Every step slows down as the context grows or the machine gets busy, so every step moves the baseline.
  narrow_seconds_ *= std::pow(surprise, kLearningRate);
  for (size_t other = 2; other < costs_.size(); ++other)
    costs_.at(other) += kForgetting * (first_estimates_.at(other) - costs_.at(other));
}

// After wide steps, the times of those are known and the baseline is in doubt. So the costs move against it.
void StepCosts::update_baseline(double surprise) {
  if (wide_steps_left_ < kWideStepsInARow) {
    const double correction = std::pow(surprise, wide_steps_left_ > 0 ? kLearningRate : 0.5);
    narrow_seconds_ *= correction;
    for (double& cost : std::span(costs_).subspan(2)) cost = std::max(1.0, cost / correction);
  }
  wide_steps_left_ = kWideStepsInARow;
}

void StepCosts::update_costs(int64_t rows, double measured_cost) {
  --wide_steps_left_;
  // A wide step cannot be clearly faster than a narrow one, so the baseline was taken at a bad moment.
  if (measured_cost < 0.9) wide_steps_left_ = 0;
  ++samples_.at(rows);
  const double rate = std::max(kLearningRate, 1 / (static_cast<double>(samples_.at(rows)) + 0.5));
  const double cost = std::max(1.0, costs_.at(rows) + rate * (measured_cost - costs_.at(rows)));
  costs_.at(rows) = cost;
  // Much of the cost is that of a wide call as such, so a size that has not been tried is taken to be as far
  // from its first estimate.
  const double excess = cost - first_estimates_.at(rows);
  for (size_t other = 2; other < costs_.size(); ++other) {
    if (samples_.at(other) == 0) costs_.at(other) = std::max(1.0, first_estimates_.at(other) + excess);
  }
}

}  // namespace hexane::engine
