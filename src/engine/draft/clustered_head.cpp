#include "engine/draft/clustered_head.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/memory.h"

namespace hexane::engine {

ClusteredHead::ClusteredHead(const fs::path& folder, const bundle::Manifest& manifest,
                             std::vector<Token> token_order, bool rounds_activations)
    : table_(folder, manifest.tables[manifest.drafter->table], manifest.vocabulary_size),
      token_order_(std::move(token_order)),
      kept_clusters_(manifest.drafter->kept_clusters),
      cluster_size_(manifest.vocabulary_size / std::max<int64_t>(1, manifest.drafter->clusters)),
      sampled_tokens_(manifest.sampled_tokens),
      kernels_(*cpu::supported_kernels().back()) {
  table_.map();
  if (rounds_activations) integers_ = table_.int8_rows();
}

// A model without clusters has all its tokens in one.
std::vector<int64_t> ClusteredHead::best_clusters(std::span<const float> cluster_scores) const {
  if (cluster_scores.empty()) return {0};
  std::vector<int64_t> clusters(cluster_scores.size());
  std::iota(clusters.begin(), clusters.end(), 0);
  const auto is_better = [&](int64_t a, int64_t b) {
    if (cluster_scores[a] != cluster_scores[b]) return cluster_scores[a] > cluster_scores[b];
    return a < b;
  };
  std::ranges::partial_sort(clusters, clusters.begin() + kept_clusters_, is_better);
  clusters.resize(kept_clusters_);
  return clusters;
}

std::vector<Logit> ClusteredHead::logits(std::span<const float> hidden,
                                         std::span<const float> cluster_scores) const {
  const int64_t columns = std::ssize(hidden);
  const cpu::Memory room(kernels_.quantized_bytes(columns, /*in_pairs=*/false));
  const cpu::QuantizedTokens quantized{room.data(), 1};
  if (integers_) kernels_.quantize(hidden.data(), columns, /*in_pairs=*/false, 0, quantized);

  const std::vector<int64_t> clusters = best_clusters(cluster_scores);
  std::vector<Logit> logits;
  logits.reserve(clusters.size() * cluster_size_);
  std::vector<float> scores(cluster_size_);
  for (const int64_t cluster : clusters) {
    const int64_t first_row = cluster * cluster_size_;
    if (integers_) {
      const cpu::IntegerMatrix rows{.data = integers_->values + first_row * columns,
                                    .bits = 8,
                                    .rows = cluster_size_,
                                    .columns = columns,
                                    .rows_per_scale = 1,
                                    .scales = integers_->scales + first_row};
      kernels_.project(rows, 0, cluster_size_, quantized, scores.data());
    } else {
      for (int64_t i = 0; i < cluster_size_; ++i) scores[i] = table_.dot(first_row + i, hidden);
    }
    for (int64_t i = 0; i < cluster_size_; ++i) {
      const Token token = token_order_[first_row + i];
      if (token < sampled_tokens_) logits.push_back({token, scores[i]});
    }
  }
  return logits;
}

}  // namespace hexane::engine
