// A drafter model's head. The vocabulary is divided into clusters of equal size, the model scores the
// clusters, and the host scores only the tokens of the best few.
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "bundle/embedding_table.h"
#include "engine/top_logits.h"

namespace hexane::engine {

class ClusteredHead {
 public:
  /// `token_order` gives the token of each row of the drafter's table. With `rounds_activations`, int8 rows
  /// meet the integer kernels.
  ClusteredHead(const fs::path& folder, const bundle::Manifest& manifest, std::vector<Token> token_order,
                bool rounds_activations);

  /// The logit of each token in the best clusters, leaving out the ids that are never sampled.
  std::vector<Logit> logits(std::span<const float> hidden, std::span<const float> cluster_scores) const;

 private:
  std::vector<int64_t> best_clusters(std::span<const float> cluster_scores) const;

  bundle::EmbeddingTable table_;
  std::vector<Token> token_order_;
  int64_t kept_clusters_;
  int64_t cluster_size_;
  int64_t sampled_tokens_;
  const cpu::Kernels& kernels_;
  std::optional<bundle::EmbeddingTable::Int8Rows> integers_;
};

}  // namespace hexane::engine
