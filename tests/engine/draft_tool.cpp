// Shows the insides of speculation to the tests. Standard input holds one of two requests:
//
//   {"answers": [{"prompt", and any options of an answer}, ...]} has one session write each at width 8.
//   {"prompt", "tokens", "parents", "fast"} runs the bundle's drafter on each node of a tree after the
//   prompt.
#include <iostream>

#include "base/json.h"
#include "engine/generate.h"

namespace hexane::engine {
namespace {

Json write_answers(const LoadedModel& model, const Json& requests) {
  Sequence sequence(model);
  Json results = Json::array();
  for (const Json& request : requests) {
    GenerateOptions options{.max_tokens = request["max_tokens"].get<int>(),
                            .temperature = request.value("temperature", 0.0F),
                            .top_k = request.value("top_k", 0),
                            .seed = request.value("seed", 0)};
    const auto prompt = request["prompt"].get<std::vector<Token>>();
    const auto go_on = [](Token /*token*/, std::span<const float> /*logits*/) { return std::nullopt; };
    const Generation answer = generate(model, sequence, prompt, options, {}, go_on);
    results.push_back({{"ids", answer.tokens}, {"steps", answer.steps}});
  }
  return results;
}

Json run_drafter(const LoadedModel& model, const Json& request) {
  Sequence sequence(model);
  sequence.prefill(request["prompt"].get<std::vector<Token>>());
  AssistantRun run(model.assistant());
  run.begin(sequence.cache(), sequence.hidden_state(0));
  Json results = Json::array();
  for (int64_t row = 0; row < std::ssize(request["tokens"]); ++row) {
    Json logits = Json::object();
    for (const Logit& logit : run.logits_after(row, request["parents"][row], request["tokens"][row]))
      logits[std::to_string(logit.token)] = logit.value;
    results.push_back(logits);
  }
  return results;
}

Json serve(const fs::path& bundle, const Json& request) {
  const Precision precision = request.value("fast", false) ? Precision::kFast : Precision::kFp32;
  const LoadedModel model(bundle, {.precision = precision, .threads = 1, .widths = {8}});
  if (request.contains("answers")) return write_answers(model, request["answers"]);
  return run_drafter(model, request);
}

}  // namespace
}  // namespace hexane::engine

int main(int, char** arguments) try {
  std::cout << hexane::engine::serve(arguments[1], hexane::Json::parse(std::cin));
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
