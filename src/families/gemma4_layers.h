// The parts of a Gemma 4 layer that the text model and its drafter share. gemma4.cpp defines them.
#pragma once

#include "families/parts.h"

namespace hexane::families {

void refuse_unsupported_gemma4(const Config& text);
/// kSliding or kGlobal.
std::string gemma4_layer_type(const Config& text, int64_t index, int64_t layers);
/// The attention of layer `index`, without its `cache_layer`.
Attention gemma4_attention(const Config& text, const Module& self_attn, const std::string& type,
                           int64_t index, bool owns_cache, int64_t hidden);

}  // namespace hexane::families
