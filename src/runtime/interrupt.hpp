// How a long call on the CPU is stopped, as by Ctrl-C.
//
// Every CPU loop checks between its pieces of work. A kernel checks by itself only where a single
// piece can take more than some tens of milliseconds.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>

#include "runtime/vec.hpp"
#include "situ3d/view.hpp"

namespace situ3d {

/// Ends an operator early. Its scratch is released, and its outputs hold anything.
struct SITU3D_API Interrupted : std::exception {};

class InterruptWatch;

/// The watch that a thread obeys. It is null in a C++ program, which Ctrl-C simply ends.
struct Watched {
  InterruptWatch* watch = nullptr;
  bool polls = false;  // A thread that helps the watch's own only reads the answer.

  static Watched& this_thread();
};

/// While it lives, it can stop the operators that its thread calls.
class SITU3D_API InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  virtual ~InterruptWatch();

  /// For the watch's own thread only. Asks `should_stop` if it is time to.
  void poll();
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }

 private:
  /// Asked about ten times a second, so never in a short call. It may itself call operators.
  virtual bool should_stop() noexcept = 0;

  Watched outer_;
  std::chrono::nanoseconds due_;
  std::atomic<bool> stopped_ = false;
};

/// Throws `Interrupted` if the call is to stop. It takes some nanoseconds.
void check_interrupt();

/// The same for a kernel that the GPU shares, where it is nothing.
SITU3D_FN void check_interrupt_if([[maybe_unused]] bool wanted) {
#ifndef __CUDACC__
  if (__builtin_expect(wanted, false)) check_interrupt();
#endif
}

/// For a loop whose steps are too short to check each one.
template <uint64_t Period>
SITU3D_FN void check_interrupt_every(uint64_t step) {
  check_interrupt_if(step % Period == Period - 1);
}

}  // namespace situ3d
