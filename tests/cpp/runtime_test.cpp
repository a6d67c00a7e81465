// What a Context promises: checks, scratch from the caller, and threads that survive fork().
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "array.hpp"
#include "situ3d/raster.hpp"

namespace situ3d::test {
namespace {

std::vector<float> render(const Context& ctx) {
  const Triangle triangle;
  const Array<float, 4> samples({1, 300, 200, 4});
  rasterize(ctx, triangle.positions, triangle.faces, samples, {});
  return samples.values();
}

Context with_threads(int count) {
  Context ctx = Context::cpu();
  ctx.thread_count = count;
  return ctx;
}

std::string error_from(const Triangle& triangle, View<float, 4> samples) {
  try {
    rasterize(Context::cpu(), triangle.positions, triangle.faces, samples, {});
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "no error";
}

TEST(Checks, NameTheArgumentAndWhatArrived) {
  Triangle triangle;
  const Array<float, 4> samples({1, 4, 4, 4});
  EXPECT_EQ(error_from(triangle, {samples.data, {1, 4, 4, 3}}),
            "rasterize: `samples` must have shape [images, height, width, 4], got [1, 4, 4, 3]");
  EXPECT_EQ(error_from(triangle, {samples.data + 1, {1, 2, 2, 4}}),
            "rasterize: `samples` is not aligned to its rows");
  EXPECT_EQ(error_from(triangle, {nullptr, {1, 2, 2, 4}}), "rasterize: `samples` has no data");
  triangle.faces.device = Device::cuda(3);
  EXPECT_EQ(error_from(triangle, samples),
            "rasterize: all arguments must be on one device (cpu), got `positions` on cpu, "
            "`faces` on cuda:3, `samples` on cpu");
}

/// Fails after a number of allocations, and counts those not released.
struct RationedAllocator final : Allocator {
  int rations = 0;
  int live = 0;

  Block allocate(size_t bytes, Device device, void* stream) override {
    if (rations-- == 0) throw std::bad_alloc();
    ++live;
    return Context::cpu().allocator->allocate(bytes, device, stream);
  }

  void release(Block block, Device device, void* stream) noexcept override {
    --live;
    Context::cpu().allocator->release(block, device, stream);
  }
};

TEST(Scratch, ComesFromTheCallerAndGoesBackEvenOnFailure) {
  RationedAllocator allocator;
  Context ctx = Context::cpu();
  ctx.allocator = &allocator;
  allocator.rations = 1;
  EXPECT_THROW(render(ctx), std::bad_alloc);
  EXPECT_EQ(allocator.live, 0);
  allocator.rations = 100;
  EXPECT_EQ(render(ctx), render(Context::cpu()));
  EXPECT_EQ(allocator.live, 0);
}

TEST(Builds, OneWithoutCudaGivesTheReasonAndTheCure) {
  if (back_ends().find("cuda") != std::string::npos) GTEST_SKIP() << "built with CUDA";
  try {
    Context::cuda(0, nullptr);
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_NE(std::string(error.what()).find("Put nvcc on PATH"), std::string::npos);
  }
}

TEST(Threads, ServeConcurrentCallers) {
  const std::vector<float> expected = render(with_threads(1));
  std::array<std::jthread, 4> callers;
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_EQ(render(with_threads(5)), expected);
    });
  }
}

TEST(Threads, StartAgainInAForkedChild) {
  const std::vector<float> expected = render(with_threads(4));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(render(with_threads(4)) == expected ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace situ3d::test
