#include "base/thread_pool.h"

#if defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sched.h>
#endif

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"

namespace hexane {
namespace {

// How long an idle worker spins before it sleeps. It is enough to bridge the host's work between two tokens.
constexpr auto kSpinTime = std::chrono::milliseconds(2);
constexpr int kSpinsPerYield = 512;

// Spins briefly, then lets another thread have the core. Returns whether `ready` came true.
template <typename Ready>
bool spin_then_yield(const Ready& ready) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

int default_thread_count() {
#if defined(__APPLE__)
  int cores = 0;
  size_t size = sizeof cores;
  if (sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, nullptr, 0) == 0 && cores > 0) return cores;
#else
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int threads) {
  if (threads < 0 || threads > kMostThreads)
    fail("threads must be from 0 to {}, not {}", kMostThreads, threads);
  if (threads == 0) threads = default_thread_count();
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { run_worker(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::kOutOfMemory,
         "cannot start {} threads, for lack of memory or because of a limit on threads: {}", threads,
         error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, const void* task, Invoke invoke) {
  const std::lock_guard turn(turn_);
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) invoke(task, index, 0);
    return;
  }
  task_ = task;
  invoke_ = invoke;
  count_ = count;
  unfinished_ = count;
  unclaimed_ = count;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  take_tasks(0);
  while (!spin_then_yield([this] { return unfinished_ == 0; })) {
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// The loop's fields are read only after a claim, and an unfinished claim keeps the next loop from starting.
// So the caller never waits for a worker that the system has not scheduled, unless that worker holds a task.
void ThreadPool::take_tasks(int thread) {
  int64_t finished = 0;
  int64_t left = unclaimed_;
  while (left > 0) {
    // If another thread claims the task first, this fails and reloads `left`.
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      invoke_(task_, count_ - left, thread);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    ++finished;
    --left;
  }
  if (finished > 0) unfinished_ -= finished;
}

void ThreadPool::run_worker(int thread) {
  const auto is_needed = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    take_tasks(thread);
    const auto spin_deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!spin_then_yield(is_needed)) {
      if (std::chrono::steady_clock::now() < spin_deadline) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, is_needed);
      --sleepers_;
      break;
    }
  }
}

}  // namespace hexane
