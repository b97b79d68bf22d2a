// Adds what speculation guesses from to a finished bundle: a draft table, or a drafter model.
#pragma once

#include "compile/plan/drafter_plan.h"
#include "compile/tune/sample_text.h"

namespace hexane::compile {

/// Adds none if the model cannot check guesses, or if its context is too short to write in.
void add_draft_table(const fs::path& folder, const SampleText& text, const ConvertOptions& options,
                     ThreadPool& pool);

/// `target` is the bundle's decoder, as it was written.
void add_drafter(const fs::path& folder, const DrafterPlan& plan, const families::Tower& target,
                 ThreadPool& pool);

}  // namespace hexane::compile
