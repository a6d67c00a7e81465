// The interposer's own declarations of CUDA's types, against the toolkit's.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "check/cuda_abi.hpp"
#include "check/stand_in/properties.hpp"

namespace situ3d::check {
namespace {

TEST(CudaAbi, MatchesTheToolkit) {
  EXPECT_EQ(kPeerAccessUnsupported, cudaErrorPeerAccessUnsupported);
  EXPECT_EQ(kUnknownError, cudaErrorUnknown);
  EXPECT_TRUE(is_default_stream(cudaStreamLegacy) && is_default_stream(cudaStreamPerThread));
  EXPECT_EQ(kPerThreadDefaultStream, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  EXPECT_EQ(reinterpret_cast<void*>(kArgumentBufferKey), CU_LAUNCH_PARAM_BUFFER_POINTER);
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(MemoryLocation::kDevice, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(offsetof(MemoryLocation, id), offsetof(CUmemLocation, id));
  EXPECT_EQ(sizeof(AllocationProperties), sizeof(CUmemAllocationProp));
  EXPECT_EQ(offsetof(AllocationProperties, location), offsetof(CUmemAllocationProp, location));
  EXPECT_EQ(sizeof(MemoryAccess), sizeof(CUmemAccessDesc));
  EXPECT_EQ(offsetof(PointerAttributes, device), offsetof(cudaPointerAttributes, device));
}

TEST(CudaAbi, TheStandInsErrorsAndMemoryMatchTheToolkit) {
  EXPECT_EQ(kInvalidValue, cudaErrorInvalidValue);
  EXPECT_EQ(kOutOfMemory, cudaErrorMemoryAllocation);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNoDevice, cudaErrorNoDevice);
  EXPECT_EQ(kInvalidDevice, cudaErrorInvalidDevice);
  EXPECT_EQ(kNotSupported, cudaErrorNotSupported);
  EXPECT_EQ(MemoryType::kUnknown, cudaMemoryTypeUnregistered);
  EXPECT_EQ(MemoryType::kPinned, cudaMemoryTypeHost);
  EXPECT_EQ(MemoryType::kDevice, cudaMemoryTypeDevice);
  EXPECT_EQ(offsetof(PointerAttributes, on_host), offsetof(cudaPointerAttributes, hostPointer));
  EXPECT_EQ(offsetof(RuntimeLaunchConfig, stream), offsetof(cudaLaunchConfig_t, stream));
}

TEST(CudaAbi, TheStandInsPropertiesMatchTheToolkit) {
  EXPECT_EQ(offsetof(CommonProperties, total_memory), offsetof(cudaDeviceProp, totalGlobalMem));
  EXPECT_EQ(offsetof(CommonProperties, warp), offsetof(cudaDeviceProp, warpSize));
  EXPECT_EQ(offsetof(CommonProperties, grid_shape), offsetof(cudaDeviceProp, maxGridSize));
  EXPECT_EQ(offsetof(CommonProperties, major), offsetof(cudaDeviceProp, major));
  const PropertyLayout toolkits{sizeof(cudaDeviceProp),
                                offsetof(cudaDeviceProp, multiProcessorCount),
                                offsetof(cudaDeviceProp, unifiedAddressing),
                                offsetof(cudaDeviceProp, l2CacheSize),
                                offsetof(cudaDeviceProp, maxThreadsPerMultiProcessor),
                                offsetof(cudaDeviceProp, sharedMemPerMultiprocessor),
                                offsetof(cudaDeviceProp, regsPerMultiprocessor),
                                offsetof(cudaDeviceProp, sharedMemPerBlockOptin),
                                offsetof(cudaDeviceProp, maxBlocksPerMultiProcessor)};
  EXPECT_EQ(toolkits, CUDART_VERSION >= 13000 ? kLayoutOfCuda13 : kLayoutOfCuda12);
  for (const auto& [ours, theirs] :
       {std::pair{DeviceAttribute::block_threads, cudaDevAttrMaxThreadsPerBlock},
        {DeviceAttribute::block_shared_bytes, cudaDevAttrMaxSharedMemoryPerBlock},
        {DeviceAttribute::warp, cudaDevAttrWarpSize},
        {DeviceAttribute::multiprocessors, cudaDevAttrMultiProcessorCount},
        {DeviceAttribute::resident_threads, cudaDevAttrMaxThreadsPerMultiProcessor},
        {DeviceAttribute::major, cudaDevAttrComputeCapabilityMajor},
        {DeviceAttribute::optional_shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {DeviceAttribute::has_memory_pools, cudaDevAttrMemoryPoolsSupported}}) {
    EXPECT_EQ(static_cast<int>(ours), theirs);
  }
}

}  // namespace
}  // namespace situ3d::check
