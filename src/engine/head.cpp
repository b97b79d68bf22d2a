#include "engine/head.h"

#include <algorithm>
#include <cmath>

#include "base/fp16_range_error.h"

namespace hexane::engine {
namespace {

/// The number of values must be a multiple of `kAxisMultiple`.
bool all_finite(std::span<const float> values) {
  constexpr float kLargestHalf = 65504;
  // The loop has whole blocks and no early exit, so that the compiler vectorises it.
  int32_t has_bad_value = 0;
  for (size_t block = 0; block < values.size(); block += bundle::kAxisMultiple) {
    for (size_t i = 0; i < bundle::kAxisMultiple; ++i)
      has_bad_value |= static_cast<int32_t>(!(std::abs(values[block + i]) <= kLargestHalf));
  }
  return has_bad_value == 0;
}

/// Estimates the `count`-th largest value from every 17th one.
float estimate_nth_largest(std::span<const float> values, int64_t count) {
  constexpr int64_t kStride = 17;
  if (count + 2 * kStride >= std::ssize(values)) return -INFINITY;
  std::vector<float> sample;
  for (size_t at = 0; at < values.size(); at += kStride) sample.push_back(values[at]);
  const auto nth = sample.begin() + count / kStride;
  std::ranges::nth_element(sample, nth, std::greater());
  return *nth;
}

}  // namespace

void fail_logits_not_finite() {
  throw Fp16RangeError(
      "the model gave logits that are not finite: its activations pass fp16's range, "
      "or its weights are damaged; `precision=fp16` names the op");
}

Head::Head(const LoadedStage& stage)
    : stage_(stage),
      widths_(stage.function_set().widths_of(stage.description().chunks.size())),
      logits_(round_up(stage.source().manifest.vocabulary_size, bundle::kAxisMultiple)) {}

void Head::select(backend::Buffer& hidden, int64_t first_row, int64_t count) {
  hidden_ = &hidden;
  first_selected_ = first_row;
  selected_count_ = count;
  batch_.reset();
}

int64_t Head::place_in_batch(int64_t row, StageRunner& runner) {
  HEXANE_CHECK(row >= 0 && row < selected_count_);
  const int64_t first_row = row - row % widths_.back();
  if (!batch_ || batch_->first_row != first_row) {
    // If the call fails, the buffers hold neither the old batch nor the new one.
    batch_.reset();
    batch_ = run_batch(first_row, runner);
  }
  return row - first_row;
}

std::span<const float> Head::logits(int64_t row, StageRunner& runner) {
  const int64_t place = place_in_batch(row, runner);
  const Buffers& buffers = *batch_.value().buffers;
  read_tiles(buffers, place);
  if (!all_finite(logits_)) fail_logits_not_finite();
  if (is_short()) rescore(*buffers.at(bundle::kNormalisedOutput), place);
  return std::span(logits_).first(stage_.source().manifest.vocabulary_size);
}

TopLogits Head::top_logits(int64_t row, size_t count, StageRunner& runner) {
  const int64_t place = place_in_batch(row, runner);
  const int64_t sampled_tokens = stage_.source().manifest.sampled_tokens;
  TopLogits top(count);
  int64_t first_token = 0;
  for (const bundle::Head& head : stage_.description().heads) {
    for (const std::string& name : head.outputs) {
      backend::Buffer& tile = *batch_.value().buffers->at(name);
      const auto size =
          static_cast<size_t>(std::clamp<int64_t>(sampled_tokens - first_token, 0, tile.columns()));
      const backend::Buffer::Rows rows(tile);
      top.add({rows.at<Half>(place), size}, static_cast<Token>(first_token));
      first_token += tile.columns();
    }
  }
  return top;
}

std::vector<float> Head::hidden_state(int64_t row) const {
  HEXANE_CHECK(row >= 0 && row < selected_count_);
  std::vector<float> values(hidden_->columns());
  hidden_->read(values, first_selected_ + row);
  return values;
}

Head::Batch Head::run_batch(int64_t first_row, StageRunner& runner) {
  const int64_t rows = std::min(widths_.back(), selected_count_ - first_row);
  const int64_t width = smallest_that_holds(widths_, rows);
  const Buffers& buffers = buffers_for(width);
  fill_rows(*buffers.at(bundle::kHeadInput), rows, [&](int64_t row, std::span<float> values) {
    hidden_->read(values, first_selected_ + first_row + row);
  });
  runner.run_heads(width, buffers);
  return {first_row, &buffers};
}

const Buffers& Head::buffers_for(int64_t width) {
  if (buffers_.contains(width)) return buffers_.at(width);
  const bundle::Stage& stage = stage_.description();
  const Memory memory = stage_.source().memory();
  const Functions heads = stage_.functions()->heads(width);
  Buffers buffers;
  buffers[bundle::kHeadInput] = memory.allocate(bundle::rows_shape(width, stage.output_size));
  for (const std::shared_ptr<backend::Function>& head : heads) {
    for (const mil::Variable& output : head->signature().outputs)
      buffers[output.name] = memory.allocate(output.type.shape);
  }
  buffers_[width] = std::move(buffers);
  return buffers_.at(width);
}

void Head::read_tiles(const Buffers& buffers, int64_t row) {
  std::span<float> unread = logits_;
  for (const bundle::Head& head : stage_.description().heads) {
    for (const std::string& name : head.outputs) {
      backend::Buffer& tile = *buffers.at(name);
      tile.read(unread.first(tile.columns()), row);
      unread = unread.subspan(tile.columns());
    }
  }
}

void Head::rescore(backend::Buffer& normalised, int64_t row) {
  const std::span<float> logits = std::span(logits_).first(stage_.source().manifest.vocabulary_size);
  normalised_row_.resize(normalised.columns());
  normalised.read(normalised_row_, row);
  const int64_t candidates = stage_.description().short_head->candidates;
  const float threshold = rescores_every_token_ ? -INFINITY : estimate_nth_largest(logits, candidates);
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] >= threshold) make_exact(token);
  }
}

void Head::make_exact(Token token) {
  const bundle::EmbeddingTable& exact_rows = stage_.source().tables[stage_.description().short_head->table];
  logits_[token] = exact_rows.dot(token, normalised_row_);
}

}  // namespace hexane::engine
