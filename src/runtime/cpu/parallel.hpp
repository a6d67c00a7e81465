// The CPU parallel loop. Threads come from the context and take pieces of work as they go.
#pragma once

#include <algorithm>
#include <atomic>

#include "runtime/interrupt.hpp"
#include "situ3d/context.hpp"

namespace situ3d {

constexpr int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

/// Hands out [0, count) in pieces of `grain`, whose bounds do not depend on the thread count.
class WorkQueue {
 public:
  WorkQueue(const Context& ctx, int64_t count, int64_t grain)
      : ctx_(ctx), count_(count), grain_(grain) {}

  int workers() const {
    return static_cast<int>(
        std::min<int64_t>(std::max(ctx_.thread_count, 1), ceil_div(count_, grain_)));
  }

  using Worker = void (*)(const void* state, int index);

  /// Calls `worker(index)` on up to `workers()` threads. Each should `drain`, and may throw nothing
  /// but `Interrupted`.
  template <class Function>
  void run(const Function& worker) const {
    run([](const void* erased, int index) { (*static_cast<const Function*>(erased))(index); },
        &worker);
  }

  template <class Body>
  void drain(const Body& body) {
    for (int64_t begin = take(); begin < count_; begin = take()) {
      check_interrupt();
      body(begin, std::min(begin + grain_, count_));
    }
  }

 private:
  void run(Worker worker, const void* state) const;
  int64_t take() { return next_.fetch_add(grain_); }

  const Context& ctx_;
  int64_t count_;
  int64_t grain_;
  std::atomic<int64_t> next_ = 0;
};

/// Calls `body(begin, end)` on pieces of [0, count).
template <class Body>
void parallel_for(const Context& ctx, int64_t count, int64_t grain, const Body& body) {
  WorkQueue queue(ctx, count, grain);
  queue.run([&](int) { queue.drain(body); });
}

/// Calls `body(index)` on [0, count) in order, for a long loop of the shortest steps.
template <class Body>
void serial_for(int64_t count, const Body& body) {
  constexpr int64_t kBetweenChecks = 1 << 18;
  for (int64_t begin = 0; begin < count; begin += kBetweenChecks) {
    if (begin > 0) check_interrupt();
    const int64_t end = std::min(begin + kBetweenChecks, count);
    for (int64_t index = begin; index < end; ++index) body(index);
  }
}

/// The pool behind `Context::cpu()`. It starts threads on first use, and again after a fork.
ThreadPool& shared_thread_pool();

}  // namespace situ3d
