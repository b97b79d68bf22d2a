// Times a bundle's prefill and decoding.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "hexane/options.h"

namespace hexane::measure {

struct PackageTime {
  std::string name;
  int64_t weight_bytes;
  double prefill_ms;  ///< For the whole prompt.
  double decode_ms;   ///< For one token.
};

struct BenchResult {
  double load_s;
  double prefill_tok_s;
  double decode_tok_s;
  double peak_rss_mb;
  double logit_search_ms;          ///< To find the likeliest few tokens in one row of logits.
  std::optional<double> draft_ms;  ///< One call of the bundle's drafter, on one core.
  std::vector<PackageTime> packages;
};

/// Times a prompt of random ids, then greedy decoding after it, sampling included. An untimed pass comes
/// first, so that the weights are in memory.
BenchResult bench(const fs::path& bundle, const ModelOptions& options, int64_t prompt_tokens,
                  int64_t new_tokens);

}  // namespace hexane::measure
