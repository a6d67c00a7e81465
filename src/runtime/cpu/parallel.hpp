// The CPU parallel loop. Threads come from the context and take pieces of work as they go.
#pragma once

#include <algorithm>
#include <atomic>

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

  /// Calls `worker(index)` on up to `workers()` threads. Each should `drain` and must not throw.
  template <class Worker>
  void run(const Worker& worker) {
    struct State {
      const Worker& worker;
      std::atomic<int> started;
    } state{worker, 0};
    const ThreadPool::Task task = [](void* erased) noexcept {
      State& shared = *static_cast<State*>(erased);
      shared.worker(shared.started++);
    };
    if (workers() > 1) {
      ctx_.threads->run(workers(), task, &state);
    } else if (workers() == 1) {
      task(&state);
    }
  }

  template <class Body>
  void drain(const Body& body) {
    for (int64_t begin = take(); begin < count_; begin = take()) {
      body(begin, std::min(begin + grain_, count_));
    }
  }

 private:
  int64_t take() { return next_.fetch_add(grain_, std::memory_order_relaxed); }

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

/// The pool behind `Context::cpu()`. It starts threads on first use, and again after a fork.
ThreadPool& shared_thread_pool();

}  // namespace situ3d
