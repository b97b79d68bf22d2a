// What a step with guesses costs, as a multiple of a step without. On a device that is a constant. On a CPU
// each row adds arithmetic, by an amount that depends on the processor, the model and the context, so it is
// measured.
//
// Timing may steer drafting only on the CPU back end, because only there does the shape of a tree change no
// bit of the logits. A model's sessions share one StepCosts, which holds nothing about their texts.
#pragma once

#include <array>
#include <mutex>

#include "bundle/function_set.h"

namespace hexane::engine {

class StepCosts {
 public:
  /// By the number of rows, from 1 to kDraftWidth.
  using ByRows = std::array<double, bundle::kDraftWidth + 1>;

  /// A step with guesses costs `base` plus `per_guess` for each. If `is_measured`, that is only a first
  /// estimate.
  StepCosts(double base, double per_guess, bool is_measured);

  ByRows by_rows() const;
  /// The cost of drafting that took `seconds`, with that many calls of a drafter model.
  double of_drafting(double seconds, int64_t model_calls) const;
  /// Whether the next step should have no guesses, so that the others can be compared with it.
  bool needs_baseline() const;
  void record(int64_t rows, double seconds);

 private:
  void update_baseline(double surprise);
  void update_costs(int64_t rows, double measured_cost);

  const bool is_measured_;
  const ByRows first_estimates_;
  mutable std::mutex mutex_;
  ByRows costs_;
  std::array<int64_t, bundle::kDraftWidth + 1> samples_{};
  double narrow_seconds_ = 0;
  int64_t wide_steps_left_ = 0;  ///< Until the baseline is due again.
};

}  // namespace hexane::engine
