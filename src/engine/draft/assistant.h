// Runs a bundle's drafter model, which Google calls an assistant. It has no keys or values of its own, and
// attends to the text stage's caches where they lie.
//
//   AssistantRun run(model.assistant());
//   run.begin(sequence.cache(), sequence.hidden_state(accepted_row));
//   run.guesses_after(0, Step::kNoParent, last_token);
//   run.guesses_after(1, 0, a_guess);
//
// It always runs on the CPU back end: CoreML-LLM measured 13 ms for drafting through Core ML on an iPhone.
#pragma once

#include "engine/draft/clustered_head.h"
#include "engine/draft/votes.h"
#include "engine/kv_cache.h"
#include "engine/open_bundle.h"

namespace hexane::engine {

/// The loaded model, which all sessions share.
class Assistant {
 public:
  /// It refers to `source`, whose manifest must have a drafter.
  explicit Assistant(const OpenBundle& source);

 private:
  friend class AssistantRun;

  const OpenBundle& source_;
  const bundle::Drafter& description_;
  std::unique_ptr<backend::Runtime> runtime_;
  std::map<int64_t, std::unique_ptr<backend::Function>> functions_;  ///< By context.
  std::vector<float> norm_gain_;
  std::optional<ClusteredHead> head_;
};

/// One sequence's use of the model.
class AssistantRun {
 public:
  explicit AssistantRun(std::shared_ptr<const Assistant> assistant) : assistant_(std::move(assistant)) {}

  /// Starts a tree. `hidden_state` is the text stage's output for the last item in `cache`, which must stay
  /// as it is meanwhile.
  void begin(const KvCache& cache, std::vector<float> hidden_state);
  /// Runs the model for the tree's node in `row`, and returns the logits that its head computes. The node's
  /// parent must have been run before. The result is empty if the model's output is not finite.
  std::vector<Logit> logits_after(int64_t row, int64_t parent, Token token);
  /// The same, reduced to the likeliest few.
  std::vector<Guess> guesses_after(int64_t row, int64_t parent, Token token);
  /// How often the model has run since `begin`.
  int64_t calls() const { return std::ssize(states_) - 1; }

 private:
  void allocate_buffers(int64_t context);
  void fill_position_inputs(const KvCache& cache);

  std::shared_ptr<const Assistant> assistant_;
  int64_t context_ = 0;
  Buffers buffers_;
  std::vector<backend::Buffer*> inputs_;
  /// The state that each node passes to its children, by row. The text stage's is that of Step::kNoParent.
  std::map<int64_t, std::vector<float>> states_;
};

}  // namespace hexane::engine
