// A tensor as strides over a block of memory. Transposes, slices and most reshapes only change the view, so
// each op can keep features innermost whatever order the program names.
#pragma once

#include <array>
#include <optional>

#include "base/shape.h"
#include "base/thread_pool.h"

namespace hexane::cpu {

enum class Element { kFloat, kHalf };

/// Axes from the outermost in memory to the innermost.
using Order = std::vector<int64_t>;

Order row_major(int64_t rank);
/// Returns `order` with `axes` moved to its end.
Order with_innermost(Order order, const std::vector<int64_t>& axes);
/// Returns the strides of a contiguous tensor whose axes lie in that order.
Shape dense_strides(const Shape& shape, const Order& order);

struct View {
  size_t storage = 0;  ///< The index of a block of memory in the Plan.
  Element element = Element::kFloat;
  Shape shape;
  Shape strides;  ///< In elements, like the offset.
  int64_t offset = 0;

  int64_t rank() const { return std::ssize(shape); }
  int64_t count() const { return element_count(shape); }
  /// Sorts the axes by their strides. Those of size 1 come first.
  Order order() const;
  /// Whether the elements are contiguous, with the axes in that order.
  bool is_dense(const Order& order) const;

  View transposed(const std::vector<int64_t>& axes) const;
  /// Transposes each matrix in the last two axes.
  View with_last_axes_swapped() const { return transposed(with_innermost(row_major(rank()), {rank() - 2})); }
  View sliced(int64_t axis, int64_t begin, int64_t size, int64_t step = 1) const;
  View broadcast(const Shape& target) const;
  /// Returns nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& target) const;
};

/// Below this many elements, waking another thread costs more than it saves.
constexpr int64_t kElementsPerTask = 16384;

/// Calls work(first, end) over `count` items of `item_size` elements each, in parallel where that pays. A
/// thread tends to get the same part of each tensor, so a chain of ops finds its inputs in that core's cache.
template <typename Work>
void for_each_range(ThreadPool& pool, int64_t count, int64_t item_size, const Work& work) {
  const int64_t parts =
      std::min<int64_t>(pool.size(), divide_up(count, divide_up(kElementsPerTask, item_size)));
  if (parts <= 1) {
    work(0, count);
    return;
  }
  // Single elements are shared out in whole vectors, so that the number of threads changes no bit.
  const int64_t unit = item_size == 1 ? 64 : 1;
  const auto start_of = [&](int64_t part) { return std::min(count, round_up(count * part / parts, unit)); };
  pool.for_each_share(parts, [&](int64_t part) { work(start_of(part), start_of(part + 1)); });
}

/// Visits up to three views of one shape together, in the memory order of the first, in runs as long as
/// possible.
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, 3>;

  explicit StridedLoop(const std::vector<View>& views);

  /// The distance between neighbours inside a run, for each view.
  const Offsets& steps() const { return axes_.back().strides; }

  /// Returns, for each view, the offset of the element that is visited `index`-th.
  Offsets offsets_of(int64_t index) const;

  /// Calls visit(offsets, length) for each run. Offsets count from each view's first element.
  template <typename Visit>
  void run(ThreadPool& pool, const Visit& visit) const {
    const int64_t length = axes_.back().size;
    for_each_range(pool, count_, 1, [&](int64_t first, int64_t end) {
      int64_t at = first;
      while (at < end) {
        const int64_t size = std::min(end - at, length - at % length);
        visit(offsets_of(at), size);
        at += size;
      }
    });
  }

 private:
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  std::vector<Axis> axes_;  ///< Outermost first. Neighbours that are contiguous in every view are merged.
  int64_t count_;
};

}  // namespace hexane::cpu
