#include "runtime/cpu/parallel.hpp"

#include <thread>
#include <utility>

namespace situ3d {
namespace {

/// One run of a loop on several threads.
struct Team {
  WorkQueue::Worker worker;
  const void* state;
  Watched caller = Watched::this_thread();
  std::thread::id caller_id = std::this_thread::get_id();
  std::atomic<int> started = 0;
  std::atomic<int> finished = 0;

  void take_part() noexcept {
    const bool polls = caller.polls && std::this_thread::get_id() == caller_id;
    const Watched outer = std::exchange(Watched::this_thread(), {caller.watch, polls});
    try {
      worker(state, started++);
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
      // The caller throws it again, once all threads have left.
    }
    Watched::this_thread() = outer;
    ++finished;
    if (polls) poll_until_finished();
  }

  /// Nobody would poll if the caller waited in the pool while another thread had a long piece.
  /// Naps are short beside the time already waited, so they hardly delay the end.
  void poll_until_finished() const {
    using namespace std::chrono_literals;
    if (finished == started) return;
    const auto start = std::chrono::steady_clock::now();
    while (finished != started) {
      caller.watch->poll();
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited < 2ms) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 10ms));
      }
    }
  }
};

}  // namespace

void WorkQueue::run(Worker worker, const void* state) const {
  const int count = workers();
  if (count == 1) worker(state, 0);
  if (count <= 1) return;
  Team team{worker, state};
  ctx_.threads->run(
      count, [](void* erased) noexcept { static_cast<Team*>(erased)->take_part(); }, &team);
  check_interrupt();
}

}  // namespace situ3d
