#include "context.hpp"

#include <dlfcn.h>

#include <string>

#include "torch.hpp"

namespace situ3d::python {
namespace {

int32_t device_type(Device device) { return device.is_cuda() ? dlpack::kCuda : dlpack::kCpu; }
int torch_index(Device device) { return device.is_cuda() ? device.index : -1; }

/// Torch's caching allocator, which releases in the order of the current stream.
class ExchangeAllocator final : public Allocator {
 public:
  Block allocate(size_t bytes, Device device, void*) override {
    auto size = static_cast<int64_t>(bytes);
    dlpack::Tensor prototype{
        nullptr, device_type(device), device.index, 1, {dlpack::kUInt, 8, 1}, &size, nullptr, 0};
    dlpack::ManagedTensor* block = nullptr;
    std::string error;
    const auto keep_message = [](void* out, const char*, const char* message) {
      *static_cast<std::string*>(out) = message;
    };
    if (torch.exchange->allocate(&prototype, &block, &error, keep_message) != 0) {
      const nb::gil_scoped_acquire gil;
      torch.hooks.attr("raise_allocation_error")(error.c_str());
    }
    return {static_cast<char*>(block->tensor.data) + block->tensor.byte_offset, block};
  }

  void release(Block block, Device, void*) noexcept override {
    auto* managed = static_cast<dlpack::ManagedTensor*>(block.handle);
    managed->deleter(managed);
  }
};

class HookAllocator final : public Allocator {
 public:
  Block allocate(size_t bytes, Device device, void*) override {
    const nb::gil_scoped_acquire gil;
    nb::object tensor = torch.hooks.attr("allocate")(bytes, torch_index(device));
    const auto address = nb::cast<uintptr_t>(tensor.attr("data_ptr")());
    return {reinterpret_cast<void*>(address), tensor.release().ptr()};
  }

  void release(Block block, Device, void*) noexcept override {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(static_cast<PyObject*>(block.handle));
  }
};

/// Sharing torch's threads keeps two pools from spinning against each other.
class TorchThreads final : public ThreadPool {
 public:
  void run(int workers, Task task, void* state) override {
    struct Work {
      Task task;
      void* state;
    } work{task, state};
    const auto once = [](int64_t, int64_t, void* erased) {
      const auto* shared = static_cast<const Work*>(erased);
      shared->task(shared->state);
    };
    if (torch.parallel_for(0, workers, 1, once, &work) != 0) {
      throw std::runtime_error("situ3d: PyTorch's parallel loop failed");
    }
  }
};

void* current_stream(Device device) {
  if (torch.exchange == nullptr) {
    return reinterpret_cast<void*>(
        nb::cast<uintptr_t>(torch.hooks.attr("current_stream")(device.index)));
  }
  void* stream = nullptr;
  if (torch.exchange->current_stream(dlpack::kCuda, device.index, &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

void use_torch_threads(Context& ctx) {
  static TorchThreads threads;
  uint32_t count = 0;
  if (torch.thread_count == nullptr || torch.thread_count(&count) != 0) {
    count = nb::cast<uint32_t>(torch.hooks.attr("thread_count")());
  }
  ctx.thread_count = static_cast<int>(count);
  // OpenMP, which is behind torch's loop, hangs in a forked child. Our own pool does not.
  if (torch.parallel_for != nullptr && !torch.forked) ctx.threads = &threads;
}

}  // namespace

bool gpus_are_on_cpu() {
  static const bool stood_in = dlsym(RTLD_DEFAULT, "situ3d_check_gpus_are_on_cpu") != nullptr;
  return stood_in;
}

Context context_on(Device device) {
  if (gpus_are_on_cpu()) device = Device::cpu();
  static ExchangeAllocator through_exchange;
  static HookAllocator through_hooks;
  Context ctx =
      device.is_cuda() ? Context::cuda(device.index, current_stream(device)) : Context::cpu();
  if (!device.is_cuda()) use_torch_threads(ctx);
  ctx.allocator =
      torch.exchange != nullptr ? static_cast<Allocator*>(&through_exchange) : &through_hooks;
  ctx.deterministic = asks(torch.is_deterministic);
  return ctx;
}

}  // namespace situ3d::python
