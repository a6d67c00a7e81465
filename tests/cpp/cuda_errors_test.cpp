// Failures that need another card or driver. This program stands in for the CUDA runtime's calls,
// so it runs anywhere, and apart from the other tests.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <string_view>

#include "situ3d/lighting.hpp"

namespace {
cudaError_t launch_status = cudaSuccess;
int architecture = 0;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int) {
  *card = {};
  std::string_view("Older Card").copy(card->name, sizeof card->name);
  card->major = architecture / 10;
  card->minor = architecture % 10;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  return launch_status;
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace situ3d {
namespace {

std::string message_of(cudaError_t status, int card = 75) {
  architecture = card;
  launch_status = status;
  alignas(16) float unused[2] = {};
  try {
    split_sum_table(Context::cuda(0, nullptr), {unused, {1, 1, 2}, Device::cuda(0)});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

TEST(CudaErrors, ACardThatTheBuildLacksIsNamedWithItsCure) {
  const std::string message = message_of(cudaErrorNoKernelImageForDevice);
  EXPECT_NE(message.find("Older Card, install it again with CUDAARCHS=75"), std::string::npos)
      << message;
}

TEST(CudaErrors, PtxThatTheDriverCannotCompileHasBothCures) {
  const std::string message = message_of(cudaErrorUnsupportedPtxVersion, 86);
  EXPECT_NE(message.find("install it again with CUDAARCHS=86"), std::string::npos) << message;
  EXPECT_NE(message.find("the driver must be for CUDA 1"), std::string::npos) << message;
}

TEST(CudaErrors, NoBuildIsPromisedForACardThatIsTooOld) {
  const std::string message = message_of(cudaErrorNoKernelImageForDevice, 61);
  EXPECT_EQ(message.find("CUDAARCHS"), std::string::npos) << message;
  EXPECT_NE(message.find("needs compute capability 7.0"), std::string::npos) << message;
}

TEST(CudaErrors, AnOldDriverHasACure) {
  const std::string message = message_of(cudaErrorInsufficientDriver);
  EXPECT_NE(message.find("update the driver"), std::string::npos) << message;
}

}  // namespace
}  // namespace situ3d
