// Adds a short head to a finished bundle. plan/short_head_plan.h says what that is.
#pragma once

#include "compile/lower/recipe.h"
#include "compile/tune/activation_profile.h"

namespace hexane::compile {

struct ShortHeadInputs {
  const families::Tower& decoder;
  const Recipe& recipe;
  const ActivationProfile& profile;
  ThreadPool& pool;
};

void add_short_head(const fs::path& folder, const ShortHeadInputs& inputs);

}  // namespace hexane::compile
