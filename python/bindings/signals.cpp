#include "signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <optional>

#include "runtime/interrupt.hpp"
#include "torch.hpp"

namespace situ3d::python {
namespace {

class SignalWatch final : public InterruptWatch {
 public:
  [[noreturn]] void raise() { throw std::move(error_).value(); }

 private:
  bool should_stop() noexcept override {
    // Handlers run only on the main thread. Another that took the GIL during Python's exit would
    // be ended on the spot, in the middle of a loop.
    if (syscall(SYS_gettid) != getpid()) return false;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) error_.emplace();
    return error_.has_value();
  }

  std::optional<nb::python_error> error_;
};

}  // namespace

void run_interruptibly(Call& call, const Context& ctx) {
  SignalWatch watch;
  try {
    const nb::gil_scoped_release unlocked;
    call.run(ctx);
  } catch (const Interrupted&) {
    watch.raise();
  }
}

}  // namespace situ3d::python
