// The safetensors format: checkpoints come in it, and a bundle's embedding tables are kept in it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/shape.h"

namespace hexane {

struct PackedMatrix;

/// A tensor that stays on disk and is read in pieces.
struct StoredTensor {
  std::string name;
  std::string dtype;  ///< As the format spells it: "BF16", "F16", "F32", "I8", "U8".
  Shape shape;
  std::shared_ptr<const InputFile> file;
  uint64_t offset = 0;  ///< From the start of the file.
  /// If set, `read` passes its values through this, which is how an adapter is merged in. It may be called
  /// from several threads at once.
  std::function<void(int64_t first, std::span<float> values)> edit;
  /// If set, the values are exactly those of this matrix of integers; see packed_matrix.h.
  std::shared_ptr<const PackedMatrix> packed;

  /// Whether `read` can convert this dtype to float.
  bool is_readable() const;
  /// Whether it is BF16, F16 or F32.
  bool holds_floats() const;
  uint64_t byte_size() const;
  /// Reads `into.size()` elements from element `first` on.
  void read(int64_t first, std::span<float> into) const;
  /// Reads all of a tensor of I32 or I64. Throws if it has another dtype, or a value that needs more bits.
  std::vector<int32_t> integers() const;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

/// Reads the header, and checks that each tensor lies inside the file.
StoredTensors open_safetensors(const fs::path& path);

/// Lays `tensors` out back to back, sets their offsets and returns the bytes that precede them.
std::string safetensors_header(std::span<StoredTensor> tensors);

}  // namespace hexane
