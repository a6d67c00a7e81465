#include "runtime/interrupt.hpp"

#include <ctime>
#include <utility>

namespace situ3d {
namespace {

/// Python's answer needs the GIL, which a busy thread gives up only after 5 ms.
constexpr std::chrono::milliseconds kPollPeriod{100};

/// Good to some milliseconds, and several times quicker to read than `steady_clock`.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Watched& Watched::this_thread() {
  thread_local Watched watched;
  return watched;
}

InterruptWatch::InterruptWatch()
    : outer_(std::exchange(Watched::this_thread(), {this, true})),
      due_(coarse_time() + kPollPeriod) {}

InterruptWatch::~InterruptWatch() { Watched::this_thread() = outer_; }

void InterruptWatch::poll() {
  if (is_stopped() || coarse_time() < due_) return;
  stopped_ = should_stop();
  due_ = coarse_time() + kPollPeriod;
}

void check_interrupt() {
  const auto [watch, polls] = Watched::this_thread();
  if (watch == nullptr) return;
  if (polls) watch->poll();
  if (watch->is_stopped()) throw Interrupted();
}

}  // namespace situ3d
