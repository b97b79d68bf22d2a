#include "bundle/draft_table.h"

#include <algorithm>

#include "base/half.h"
#include "base/safetensors.h"

namespace hexane::bundle {
namespace {

constexpr const char* kNgramsTensor = "ngrams";
constexpr const char* kTokensTensor = "tokens";
constexpr const char* kProbabilitiesTensor = "probabilities";
constexpr auto kNgramColumns = static_cast<int64_t>(std::tuple_size_v<Ngram>);
constexpr auto kGuessColumns = static_cast<int64_t>(kGuessesPerNgram);

const StoredTensor& table_part(StoredTensors& tensors, const char* name, const Shape& shape) {
  const StoredTensor& tensor = tensors[name];
  if (tensor.shape != shape) fail("it has no tensor '{}' of shape {}", name, to_string(shape));
  return tensor;
}

}  // namespace

DraftTable::DraftTable(std::vector<Ngram> ngrams, std::vector<Guesses> guesses)
    : ngrams_(std::move(ngrams)), guesses_(std::move(guesses)) {
  HEXANE_CHECK(ngrams_.size() == guesses_.size());
  if (std::ranges::adjacent_find(ngrams_, std::greater_equal()) != ngrams_.end())
    fail("its n-grams do not ascend");
}

DraftTable DraftTable::read(const fs::path& path, int64_t token_count) {
  if (InputFile(path).size() > kLargestDraftTableBytes)
    fail("{} is larger than a draft table's limit of {} bytes", path.string(), kLargestDraftTableBytes);
  StoredTensors tensors = open_safetensors(path);
  return with_context(fmt::format("{} is no draft table", path.string()), [&] {
    const Shape& listed = tensors[kNgramsTensor].shape;
    const int64_t rows = listed.empty() ? 0 : listed.front();
    const std::vector<int32_t> ngram_tokens =
        table_part(tensors, kNgramsTensor, {rows, kNgramColumns}).integers();
    const std::vector<int32_t> tokens = table_part(tensors, kTokensTensor, {rows, kGuessColumns}).integers();
    const StoredTensor& stored_probabilities =
        table_part(tensors, kProbabilitiesTensor, {rows, kGuessColumns});
    if (!stored_probabilities.holds_floats()) fail("its probabilities are no floats");
    std::vector<float> probabilities(tokens.size());
    stored_probabilities.read(0, probabilities);

    std::vector<Ngram> ngrams(rows);
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(&ngram_tokens[row * kNgramColumns], kNgramColumns, ngrams[row].begin());
    std::vector<Guesses> guesses(rows);
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i] < 0 || tokens[i] >= token_count) fail("the id {} is outside the vocabulary", tokens[i]);
      if (!(probabilities[i] >= 0 && probabilities[i] <= 1)) fail("{} is no probability", probabilities[i]);
      guesses[i / kGuessesPerNgram][i % kGuessesPerNgram] = {tokens[i], probabilities[i]};
    }
    return DraftTable(std::move(ngrams), std::move(guesses));
  });
}

const Guesses* DraftTable::find(const Ngram& ngram) const {
  const auto found = std::ranges::lower_bound(ngrams_, ngram);
  if (found == ngrams_.end() || *found != ngram) return nullptr;
  return &guesses_[found - ngrams_.begin()];
}

void DraftTable::write(const fs::path& path) const {
  std::vector<int32_t> tokens;
  std::vector<Half> probabilities;
  for (const Guesses& row : guesses_) {
    for (const Guess& guess : row) {
      tokens.push_back(guess.token);
      probabilities.push_back(to_half(guess.probability));
    }
  }
  const int64_t rows = std::ssize(ngrams_);
  std::array tensors = {StoredTensor{kNgramsTensor, "I32", {rows, kNgramColumns}},
                        StoredTensor{kTokensTensor, "I32", {rows, kGuessColumns}},
                        StoredTensor{kProbabilitiesTensor, "F16", {rows, kGuessColumns}}};
  OutputFile file(path);
  file.append(bytes_of(safetensors_header(tensors)));
  file.append(std::as_bytes(std::span(ngrams_)));
  file.append(std::as_bytes(std::span(tokens)));
  file.append(std::as_bytes(std::span(probabilities)));
  HEXANE_CHECK(file.size() <= kLargestDraftTableBytes);
  file.sync();
}

}  // namespace hexane::bundle
