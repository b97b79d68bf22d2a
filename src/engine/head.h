// Turns a stage's output into logits: it runs the head's packages and, after a short head, scores the
// likeliest tokens exactly on the host. It does so only for the rows whose logits are asked for.
#pragma once

#include "engine/stage_runner.h"
#include "engine/top_logits.h"

namespace hexane::engine {

[[noreturn]] void fail_logits_not_finite();

class Head {
 public:
  explicit Head(const LoadedStage& stage);

  /// Chooses the `count` rows of `hidden`, from `first_row` on, that `logits` is about. `hidden` must stay as
  /// it is meanwhile.
  void select(backend::Buffer& hidden, int64_t first_row, int64_t count);
  void deselect() { selected_count_ = 0; }
  /// Runs the packages for the first selected rows now, which otherwise happens when their logits are asked
  /// for.
  void run(StageRunner& runner) { place_in_batch(0, runner); }
  /// The logits of one of the selected rows, counted from 0. They are not soft-capped, and last until the
  /// next call. Throws if they are not finite.
  std::span<const float> logits(int64_t row, StageRunner& runner);
  /// The `count` largest of those logits, among the tokens that can be sampled. This is far quicker, but
  /// leaves a short head's estimates as they are, and does not throw if some are not finite.
  TopLogits top_logits(int64_t row, size_t count, StageRunner& runner);
  /// One of the selected rows itself, before the final norm.
  std::vector<float> hidden_state(int64_t row) const;

  bool is_short() const { return stage_.description().uses_short_head; }
  /// Whether some of the logits may be a short head's estimates.
  bool gives_estimates() const { return is_short() && !rescores_every_token_; }
  /// Replaces one token's estimate with its exact score, in the logits that were last returned.
  void make_exact(Token token);
  /// Makes a short head exact, and slow.
  void rescore_every_token(bool is_on = true) { rescores_every_token_ = is_on; }

 private:
  /// The selected rows that one call of the head's packages has covered.
  struct Batch {
    int64_t first_row = 0;
    const Buffers* buffers = nullptr;
  };

  /// Runs the batch that holds `row`, unless that is the last one run. Returns the row's place in it.
  int64_t place_in_batch(int64_t row, StageRunner& runner);
  Batch run_batch(int64_t first_row, StageRunner& runner);
  const Buffers& buffers_for(int64_t width);
  void read_tiles(const Buffers& buffers, int64_t row);
  void rescore(backend::Buffer& normalised, int64_t row);

  const LoadedStage& stage_;
  std::vector<int64_t> widths_;
  std::map<int64_t, Buffers> buffers_;  ///< By width.
  backend::Buffer* hidden_ = nullptr;
  int64_t first_selected_ = 0;
  int64_t selected_count_ = 0;
  std::optional<Batch> batch_;
  std::vector<float> logits_;          ///< With the last tile's padding.
  std::vector<float> normalised_row_;  ///< What a short head made `logits_` from.
  bool rescores_every_token_ = false;
};

}  // namespace hexane::engine
