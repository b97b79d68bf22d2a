// The usual drafter. It grows one tree best first, by the product of the probabilities along each path, and
// keeps as much of it as pays. The guesses at each node come from a vote among:
//
//   - the bundle's drafter model if it has one, and otherwise the n-gram tables,
//   - the prompt and the answer so far,
//   - the text that a schema leaves no choice about.
//
// All that it learns from the text ends with its answer, so nothing passes from one request to another.
#pragma once

#include "engine/draft/drafter.h"
#include "engine/draft/history_lookup.h"
#include "engine/draft/ngram_tables.h"

namespace hexane::engine {

class TreeDrafter final : public Drafter {
 public:
  /// It refers to `model`.
  explicit TreeDrafter(const LoadedModel& model);

  Step draft(const DraftRequest& request) override;

 private:
  struct Node {
    Token token = 0;
    int64_t parent = Step::kNoParent;
    int64_t depth = 1;
    double probability = 1;  ///< That the answer reaches this node.
    Guide::State state = 0;  ///< The guide's, after this token.
  };
  using Nodes = std::vector<Node>;

  void settle_last_step(const DraftRequest& request);
  void learn_from_last_step(const DraftRequest& request);
  Nodes grow(const DraftRequest& request, const StepCosts::ByRows& costs);
  std::vector<Guess> guesses_after(const DraftRequest& request, const Nodes& nodes);

  const LoadedModel& model_;
  StepCosts& costs_;
  std::optional<AssistantRun> assistant_;
  LearningTable learnt_;
  HistoryLookup history_;
  size_t known_tokens_ = 0;

  /// The time that drafting has saved so far, in steps without guesses, plus what it may lose.
  double credit_;
  /// The likeliest guess after the last root, whether or not it was checked.
  std::optional<Guess> first_guess_;
  /// How many first guesses were right, and how many should have been. Both fade with time.
  double hits_ = 0;
  double expected_hits_ = 0;
};

}  // namespace hexane::engine
