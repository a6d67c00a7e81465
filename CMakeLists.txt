cmake_minimum_required(VERSION 3.26)
project(situ3d VERSION 0.1.0 LANGUAGES CXX)

set(SITU3D_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if nvcc is found")
option(SITU3D_PYTHON "Build the Python module" OFF)
option(SITU3D_TESTS "Build the C++ tests" OFF)
option(SITU3D_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(SITU3D_WARNINGS -Wall -Wextra $<$<BOOL:${SITU3D_WERROR}>:-Werror>)

add_library(situ3d SHARED
  src/runtime/check.cpp
  src/runtime/context.cpp
  src/runtime/dispatch.cpp
  src/runtime/memory.cpp
  src/runtime/cpu/thread_pool.cpp
  src/ops/flow/flow.cpp
  src/ops/fragments/fragments.cpp
  src/ops/lighting/lighting.cpp
  src/ops/points/points.cpp
  src/ops/pose/pose.cpp
  src/ops/raster/raster.cpp
  src/ops/shading/shading.cpp
  src/ops/texture/texture.cpp
  src/ops/textured/textured.cpp)
add_library(situ3d::situ3d ALIAS situ3d)
target_compile_features(situ3d PUBLIC cxx_std_20)
target_compile_options(situ3d PRIVATE ${SITU3D_WARNINGS})
target_include_directories(situ3d
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
find_package(Threads REQUIRED)
target_link_libraries(situ3d PRIVATE Threads::Threads)

include(cmake/BackEnds.cmake)
situ3d_add_back_ends(
  EVERYWHERE
    src/ops/flow/colors_kernels.cpp
    src/ops/fragments/attributes_kernels.cpp
    src/ops/fragments/fragments_kernels.cpp
    src/ops/fragments/projection_kernels.cpp
    src/ops/lighting/sphere_kernels.cpp
    src/ops/lighting/split_sum_kernels.cpp
    src/ops/points/boxes_kernels.cpp
    src/ops/points/distances_kernels.cpp
    src/ops/points/features_kernels.cpp
    src/spatial/order_kernels.cpp
    src/ops/points/search_kernels.cpp
    src/spatial/tree_kernels.cpp
    src/ops/points/voxel_kernels.cpp
    src/ops/pose/normals_kernels.cpp
    src/ops/pose/rigid_kernels.cpp
    src/ops/pose/voting_kernels.cpp
    src/ops/raster/antialias_kernels.cpp
    src/ops/raster/interpolate_kernels.cpp
    src/ops/raster/rasterize_backward_kernels.cpp
    src/ops/raster/topology_kernels.cpp
    src/ops/shading/blend_kernels.cpp
    src/ops/shading/normals_kernels.cpp
    src/ops/shading/phong_kernels.cpp
    src/ops/texture/mipmap_kernels.cpp
    src/ops/texture/sample_kernels.cpp
    src/ops/textured/textured_kernels.cpp
  CPU
    src/ops/flow/bins_cpu.cpp
    src/ops/flow/splat_cpu.cpp
    src/ops/fragments/selection_cpu.cpp
    src/ops/fragments/silhouette_cpu.cpp
    src/ops/lighting/prefilter_cpu.cpp
    src/ops/points/sampling_cpu.cpp
    src/ops/pose/mean_shift_cpu.cpp
    src/ops/raster/rasterize_cpu.cpp
    src/runtime/cpu/sort_cpu.cpp
  CUDA
    src/ops/flow/bins_cuda.cu
    src/ops/flow/splat_cuda.cu
    src/ops/fragments/selection_cuda.cu
    src/ops/fragments/silhouette_cuda.cu
    src/ops/lighting/prefilter_cuda.cu
    src/ops/points/sampling_cuda.cu
    src/ops/pose/mean_shift_cuda.cu
    src/ops/raster/rasterize_cuda.cu
    src/runtime/cuda/sort_cuda.cu)

add_subdirectory(src/check)

if(SITU3D_PYTHON)
  add_subdirectory(python/bindings)
  set(only_on_request EXCLUDE_FROM_ALL)
else()
  # Later releases compile the same programs, but may lay their structs out differently.
  set_target_properties(situ3d PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(situ3dConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(cpp_package COMPONENT cpp ${only_on_request})
install(TARGETS situ3d EXPORT situ3d LIBRARY DESTINATION lib ${cpp_package})
install(DIRECTORY include/situ3d DESTINATION include ${cpp_package})
install(EXPORT situ3d NAMESPACE situ3d:: FILE situ3dConfig.cmake DESTINATION lib/cmake/situ3d
        ${cpp_package})
install(FILES ${PROJECT_BINARY_DIR}/situ3dConfigVersion.cmake DESTINATION lib/cmake/situ3d
        ${cpp_package})

if(SITU3D_TESTS)
  add_subdirectory(tests/cpp)
endif()
