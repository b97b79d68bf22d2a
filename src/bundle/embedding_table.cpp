#include "bundle/embedding_table.h"

#include <algorithm>
#include <cstring>

#include "base/dot.h"
#include "base/half.h"

namespace hexane::bundle {
namespace {

// Gives nothing if the shard's rows are floats.
std::optional<PackedMatrix> integers_of(StoredTensors& shard, const Table& table) {
  const StoredTensor& rows = shard[kRowsTensor];
  if (rows.shape.size() != 2 || element_count(rows.shape) == 0)
    fail("it has no matrix named '{}'", kRowsTensor);
  if (rows.holds_floats() && table.packed_bits == 0) {
    if (rows.shape[1] != table.columns) fail("its rows have {} columns", rows.shape[1]);
    return std::nullopt;
  }
  StoredTensor& scales = shard[kScalesTensor];
  scales.name = kScalesTensor;
  const int bits = table.packed_bits == 0 ? 8 : static_cast<int>(table.packed_bits);
  PackedMatrix integers{.codes = rows, .scales = scales, .bits = bits, .columns = table.columns};
  integers.check(rows.shape[0]);
  return integers;
}

}  // namespace

EmbeddingTable::EmbeddingTable(const fs::path& folder, const Table& table, int64_t rows)
    : scale_(static_cast<float>(table.scale)) {
  int64_t rows_found = 0;
  for (const std::string& name : table.shards) {
    StoredTensors tensors = open_safetensors(folder / name);
    Shard shard{rows_found, tensors[kRowsTensor]};
    const std::string complaint =
        fmt::format("{} does not hold embedding rows of {} columns", (folder / name).string(), table.columns);
    shard.integers = with_context(complaint, [&] { return integers_of(tensors, table); });
    rows_found += shard.rows.shape[0];
    shards_.push_back(std::move(shard));
  }
  if (rows_found != rows)
    fail("an embedding table in {} has {} rows, not {}", folder.string(), rows_found, rows);
}

const EmbeddingTable::Shard& EmbeddingTable::shard_of(int64_t row) const {
  return *std::prev(std::ranges::upper_bound(shards_, row, {}, &Shard::first_row));
}

int EmbeddingTable::bits() const {
  const std::optional<PackedMatrix>& integers = shards_.front().integers;
  return integers ? integers->bits : 16;
}

void EmbeddingTable::map() {
  for (Shard& shard : shards_) {
    const std::optional<PackedMatrix>& integers = shard.integers;
    const bool has_row_scales =
        integers && integers->bits == 8 && integers->scales.dtype == "F32" && integers->groups() == 1;
    const bool is_aligned_fp16 = shard.rows.dtype == "F16" && shard.rows.offset % 2 == 0;
    if (!has_row_scales && !is_aligned_fp16)
      fail("{} does not hold the rows of a head", shard.rows.file->path().string());
    shard.mapped = std::make_shared<MappedFile>(shard.rows.file->path());
  }
}

float EmbeddingTable::dot(int64_t row, std::span<const float> x) const {
  const Shard& shard = shard_of(row);
  row -= shard.first_row;
  const std::byte* file = shard.mapped->bytes().data();
  if (!shard.integers) {
    thread_local std::vector<float> values;
    values.resize(x.size());
    to_float(reinterpret_cast<const Half*>(file + shard.rows.offset) + row * x.size(), values.data(),
             x.size());
    return hexane::dot<float>(values, x);
  }
  float scale = 0;
  std::memcpy(&scale, file + shard.integers->scales.offset + row * sizeof scale, sizeof scale);
  const auto* values = reinterpret_cast<const int8_t*>(file + shard.rows.offset) + row * x.size();
  return scale * hexane::dot<int8_t>({values, x.size()}, x);
}

std::optional<EmbeddingTable::Int8Rows> EmbeddingTable::int8_rows() const {
  const Shard& shard = shards_.front();
  if (shards_.size() > 1 || !shard.integers || shard.integers->scales.offset % alignof(float) != 0)
    return std::nullopt;
  const std::byte* file = shard.mapped->bytes().data();
  return Int8Rows{reinterpret_cast<const uint8_t*>(file + shard.rows.offset),
                  reinterpret_cast<const float*>(file + shard.integers->scales.offset)};
}

void EmbeddingTable::read(int64_t row, int64_t first_column, std::span<float> into) const {
  const Shard& shard = shard_of(row);
  row -= shard.first_row;
  if (shard.integers) {
    shard.integers->read(row, first_column, into, scale_);
    return;
  }
  shard.rows.read(row * shard.rows.shape[1] + first_column, into);
  for (float& value : into) value *= scale_;
}

}  // namespace hexane::bundle
