// The parts of drafting that need no model.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "engine/draft/history_lookup.h"
#include "engine/draft/ngram_tables.h"
#include "engine/draft/step_costs.h"
#include "engine/sampler.h"

namespace hexane::engine {
namespace {

// Coarse enough for many ties.
std::vector<Half> coarse_logits(size_t count, float mean, std::mt19937& random) {
  std::vector<Half> halves(count);
  for (Half& half : halves) half = to_half(std::round(std::normal_distribution<float>(mean, 8)(random)) / 4);
  return halves;
}

TopLogits top_of(std::span<const Half> halves, size_t count) {
  TopLogits top(count);
  const size_t first_tile = halves.size() / 3;
  top.add(halves.first(first_tile), 0);
  top.add(halves.subspan(first_tile), static_cast<Token>(first_tile));
  return top;
}

TEST(TopLogits, AreTheStartOfAStableSort) {
  std::mt19937 random(1);
  for (const float mean : {-200.0F, -25.0F, 0.0F, 60.0F}) {
    for (const size_t size : {5, 300, 5000}) {
      const std::vector<Half> halves = coarse_logits(size, mean, random);
      std::vector<Token> expected(size);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::stable_sort(expected, std::greater(),
                               [&](Token token) { return to_float(halves[token]); });
      for (const size_t count : {1, 8, 64}) {
        const TopLogits top = top_of(halves, count);
        EXPECT_TRUE(top.were_all_finite());
        EXPECT_TRUE(std::ranges::equal(top.sorted(), std::span(expected).first(std::min(size, count)), {},
                                       &Logit::token));
      }
    }
  }
}

TEST(TopLogits, NoticeEveryKindOfValueThatIsNotFinite) {
  std::mt19937 random(2);
  for (const float bad : {INFINITY, -INFINITY, NAN, -NAN}) {
    for (const size_t place : {0, 700, 999}) {
      std::vector<Half> halves = coarse_logits(1000, 0, random);
      halves[place] = to_half(bad);
      const TopLogits top = top_of(halves, 8);
      EXPECT_FALSE(top.were_all_finite());
      EXPECT_EQ(std::ranges::count(top.sorted(), place, &Logit::token), 0);
    }
  }
}

TEST(TopLogits, GiveTheSamplerTheTokensThatWholeRowsDo) {
  std::mt19937 random(3);
  for (const double temperature : {0.0, 1.5}) {
    const bundle::Sampling settings{
        .temperature = temperature, .top_k = 20, .top_p = 0.9, .suppressed_ids = {3, 4}};
    Sampler from_all(settings, /*logit_cap=*/30, /*seed=*/7);
    Sampler from_top(settings, /*logit_cap=*/30, /*seed=*/7);
    for (int draw = 0; draw < 200; ++draw) {
      std::vector<Half> halves = coarse_logits(400, 0, random);
      halves[3] = to_half(20);
      std::vector<float> floats(halves.size());
      to_float(halves.data(), floats.data(), floats.size());
      const TopLogits top = top_of(halves, from_top.top_logits_needed());
      ASSERT_EQ(from_top.sample_from_top(top.sorted()), from_all.sample(floats));
    }
  }
}

std::vector<Guess> guesses_of(const HistoryLookup& history, const std::vector<Token>& end) {
  Votes votes;
  history.add_vote(end, votes);
  return votes.likeliest(8);
}

TEST(HistoryLookup, FollowsTheLongestMatchAndThenTheLatest) {
  HistoryLookup history;
  history.extend(std::vector<Token>{1, 2, 3, 10, 9, 3, 11, 8, 3, 12, 7});
  EXPECT_EQ(guesses_of(history, {1, 2, 3}).at(0).token, 10);
  EXPECT_EQ(guesses_of(history, {5, 9, 3}).at(0).token, 11);
  EXPECT_EQ(guesses_of(history, {5, 5, 3}).at(0).token, 12);
  EXPECT_TRUE(guesses_of(history, {3, 5}).empty());
}

TEST(HistoryLookup, GrowsSureWhileTheModelCopies) {
  std::vector<Token> text(60);
  std::iota(text.begin(), text.end(), 0);
  HistoryLookup history;
  history.extend(text);
  const std::vector<Token> end = {46, 47};
  const float at_first = guesses_of(history, end).at(0).probability;
  for (Token token = 0; token < 20; ++token) text.push_back(token);
  history.extend(text);
  EXPECT_LT(at_first, 0.7);
  EXPECT_GT(guesses_of(history, end).at(0).probability, 0.9);
}

TEST(LearningTable, ARejectedRowTeachesWhatFollowsAnyTokenInItsPlace) {
  LearningTable table(32);
  table.learn({1, 2, 3}, std::vector<Logit>{{50, std::log(3.0F)}, {60, 0}});
  table.learn({1, 2, 4}, std::vector<Logit>{{60, 0}});
  const bundle::Guesses guesses = table.find({1, 2, bundle::kAnyToken});
  EXPECT_EQ(guesses[0].token, 60);
  EXPECT_FLOAT_EQ(guesses[0].probability, (0.25F + 1) / 2);
  EXPECT_FLOAT_EQ(guesses[1].probability, 0.75F / 2);
  EXPECT_EQ(guesses[2].probability, 0);
}

TEST(StepCosts, FollowTheTimesWhileTheMachineSlowsDown) {
  StepCosts costs(1, 0.1, /*is_measured=*/true);
  EXPECT_TRUE(costs.needs_baseline());
  costs.record(1, 0.5);
  double narrow = 0.01;
  for (int round = 0; round < 100; ++round) {
    costs.record(1, narrow);
    costs.record(4, 2.5 * narrow);
    narrow *= 1.002;
  }
  EXPECT_FALSE(costs.needs_baseline());
  EXPECT_NEAR(costs.by_rows()[4], 2.5, 0.1);
  EXPECT_GT(costs.by_rows()[5], costs.by_rows()[4]);
  EXPECT_NEAR(costs.of_drafting(narrow, 0), 1, 0.05);

  costs.record(4, 1000 * narrow);
  EXPECT_LT(costs.by_rows()[4], 2.75) << "one interruption must not spoil an estimate";
}

TEST(StepCosts, RecoverFromABaselineThatWasTakenAtABadMoment) {
  StepCosts costs(1, 0.1, /*is_measured=*/true);
  for (int step = 0; step < 2; ++step) costs.record(1, 0.05);
  // A drafter that wants a wide step whenever it may have one.
  for (int step = 0; step < 250; ++step) {
    if (costs.needs_baseline()) {
      costs.record(1, 0.01);
    } else {
      costs.record(8, 0.02);
    }
  }
  EXPECT_NEAR(costs.by_rows()[8], 2, 0.2);
}

TEST(StepCosts, OfADeviceNeverDependOnTiming) {
  StepCosts costs(1.15, 0, /*is_measured=*/false);
  for (const int64_t rows : {1, 1, 8, 8}) costs.record(rows, static_cast<double>(rows));
  EXPECT_FALSE(costs.needs_baseline());
  EXPECT_EQ(costs.by_rows()[8], 1.15);
  EXPECT_EQ(costs.of_drafting(1, 7), costs.of_drafting(100, 7));
  EXPECT_GT(costs.of_drafting(1, 7), costs.of_drafting(1, 0));
}

}  // namespace
}  // namespace hexane::engine
