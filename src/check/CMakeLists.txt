# The libraries that `situ3d check` preloads. They need neither the CUDA toolkit nor the operators.
add_library(situ3d_check_bookkeeping OBJECT
  arguments.cpp environment.cpp events.cpp ledger.cpp signature.cpp)
target_include_directories(situ3d_check_bookkeeping PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(situ3d_check_bookkeeping PUBLIC ${SITU3D_WARNINGS})
set_target_properties(situ3d_check_bookkeeping PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Preloading the system's C++ library would keep a program from loading its own, newer one.
include(CheckLinkerFlag)
set(static_runtime -static-libstdc++ -static-libgcc)
check_linker_flag(CXX "${static_runtime}" SITU3D_HAS_STATIC_CXX_LIBRARY)
if(NOT SITU3D_HAS_STATIC_CXX_LIBRARY)
  unset(static_runtime)
  unset(SITU3D_HAS_STATIC_CXX_LIBRARY CACHE)  # Look again next time: the user may install it.
  message(WARNING "situ3d: there is no static C++ library, so programs under `situ3d check` get "
                  "the system's shared one. If one needs a newer, install libstdc++-static and "
                  "build again.")
endif()

function(situ3d_add_preloaded name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE situ3d_check_bookkeeping Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_options(${name} PRIVATE ${static_runtime} LINKER:-Bsymbolic LINKER:--gc-sections
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  if(SITU3D_PYTHON)
    install(TARGETS ${name} LIBRARY DESTINATION situ3d)
  endif()
endfunction()

situ3d_add_preloaded(situ3d_check
  context_hooks.cpp devices.cpp exports.cpp kernels.cpp launch.cpp launch_hooks.cpp libraries.cpp
  loader_hooks.cpp ownership_hooks.cpp query_hooks.cpp symbols.cpp)
set_source_files_properties(loader_hooks.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# Once they are preloaded, these sonames make them what a program opens as the driver and as NVML.
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp)
list(FILTER stand_in_sources EXCLUDE REGEX "/nvml\\.cpp$")
situ3d_add_preloaded(situ3d_check_cuda ${stand_in_sources})
target_link_options(situ3d_check_cuda PRIVATE LINKER:-soname,libcuda.so.1)
situ3d_add_preloaded(situ3d_check_nvml stand_in/nvml.cpp)
target_link_options(situ3d_check_nvml PRIVATE LINKER:-soname,libnvidia-ml.so.1)
