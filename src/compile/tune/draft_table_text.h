// Makes a bundle's draft table, from the beginnings of its own answers to built-in questions.
#pragma once

#include <optional>

#include "bundle/draft_table.h"
#include "compile/tune/sample_text.h"
#include "hexane/convert.h"

namespace hexane::compile {

/// Gives nothing if the bundle in `folder` cannot run trees at its widest width, or if its context is too
/// short to write in.
std::optional<bundle::DraftTable> learn_draft_table(const fs::path& folder, const SampleText& text,
                                                    const ConvertOptions& options);

}  // namespace hexane::compile
