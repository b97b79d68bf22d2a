// `hexane bench`: times a prompt and then decoding, in all and for each package.
#include <algorithm>

#include "bundle/manifest.h"
#include "cli/console.h"
#include "measure/bench.h"

namespace hexane::cli {
namespace {

Json bench_json(const measure::BenchResult& result, int prompt_tokens, int new_tokens) {
  Json packages = Json::array();
  for (const measure::PackageTime& package : result.packages) {
    packages.push_back({{"name", package.name},
                        {"weight_bytes", package.weight_bytes},
                        {"prefill_ms", package.prefill_ms},
                        {"decode_ms", package.decode_ms}});
  }
  return {{"prefill_tok_s", result.prefill_tok_s},
          {"decode_tok_s", result.decode_tok_s},
          {"logit_search_ms", result.logit_search_ms},
          {"draft_ms", result.draft_ms ? Json(*result.draft_ms) : Json()},
          {"load_s", result.load_s},
          {"peak_rss_mb", result.peak_rss_mb},
          {"prompt_tokens", prompt_tokens},
          {"new_tokens", new_tokens},
          {"chunks", packages}};
}

std::string bench_text(const measure::BenchResult& result, int prompt_tokens, int new_tokens) {
  std::string text =
      fmt::format("prefill  {:.1f} tok/s over {} tokens\n", result.prefill_tok_s, prompt_tokens);
  text += fmt::format("decode   {:.1f} tok/s over {} tokens\n", result.decode_tok_s, new_tokens);
  if (result.draft_ms) text += fmt::format("drafter  {:.2f} ms a draft, on one core\n", *result.draft_ms);
  text += fmt::format("load     {:.2f} s\n", result.load_s);
  text += fmt::format("memory   {:.0f} MB at its peak, mapped weights included\n\n", result.peak_rss_mb);
  text += fmt::format("{:<26}{:>12}{:>12}{:>12}\n", "package", "weights MB", "prefill ms", "decode ms");
  for (const measure::PackageTime& package : result.packages) {
    text += fmt::format("{:<26}{:>12.1f}{:>12.1f}{:>12.2f}\n", package.name, megabytes(package.weight_bytes),
                        package.prefill_ms, package.decode_ms);
  }
  return text;
}

}  // namespace

void bench(const Arguments& arguments) {
  const fs::path folder = bundle_for(arguments);
  // The default lengths shrink to fit a small context.
  const auto context = static_cast<int>(bundle::read_manifest(folder).contexts.back());
  const int prompt_tokens = arguments.prompt_tokens.value_or(std::min(512, context / 2));
  const int new_tokens = arguments.new_tokens.value_or(std::clamp(context - prompt_tokens, 1, 64));
  const measure::BenchResult result =
      measure::bench(folder, load_options(arguments), prompt_tokens, new_tokens);
  if (arguments.json) {
    print_json(bench_json(result, prompt_tokens, new_tokens));
  } else {
    print(bench_text(result, prompt_tokens, new_tokens));
  }
}

}  // namespace hexane::cli
