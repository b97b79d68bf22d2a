// Parallel loops.
//
//     pool.for_each(rows, [&](int64_t row, int thread) { ... });
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace hexane {

/// The cores that this process may use; on Apple systems, the performance cores.
int default_thread_count();

/// Shares loops among threads. Decoding starts hundreds of short loops per token, so workers spin for a
/// moment before they sleep.
class ThreadPool {
 public:
  /// `threads` counts the caller; 0 means default_thread_count().
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls task(index, thread) for each index below `count`, and rethrows the first exception. Callers on
  /// several threads take turns. A task must not use the pool.
  template <typename Task>
  void for_each(int64_t count, const Task& task) {
    run(count, &task, [](const void* erased, int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    });
  }

  /// Calls task(index) for each index below `count`, which is at most `size()`. A thread takes the index that
  /// is its own number, unless another thread has had to take it first.
  template <typename Task>
  void for_each_share(int64_t count, const Task& task) {
    std::array<std::atomic<uint64_t>, kMostThreads / 64> taken{};
    const auto take = [&](int64_t index) {
      const uint64_t bit = uint64_t{1} << (index % 64);
      return (taken[index / 64].fetch_or(bit) & bit) == 0;
    };
    for_each(count, [&](int64_t /*turn*/, int thread) {
      int64_t index = thread % count;
      while (!take(index)) index = (index + 1) % count;
      task(index);
    });
  }

 private:
  static constexpr int kMostThreads = 1024;

  using Invoke = void (*)(const void*, int64_t, int);

  void run(int64_t count, const void* task, Invoke invoke);
  void take_tasks(int thread);
  void run_worker(int thread);
  void stop();

  std::vector<std::thread> workers_;
  std::mutex turn_;  ///< Held by the caller whose loop is running.

  // The running loop. Its two counters have a cache line each, because every thread writes to them.
  const void* task_ = nullptr;
  Invoke invoke_ = nullptr;
  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  int64_t count_ = 0;

  // What sleeping workers wait on. The mutex also guards `failure_`.
  alignas(64) std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr failure_;
};

}  // namespace hexane
