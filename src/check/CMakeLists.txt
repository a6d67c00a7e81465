# The interposer that `situ3d check` preloads. It needs neither the CUDA toolkit nor the operators.
add_library(situ3d_check_bookkeeping OBJECT arguments.cpp environment.cpp events.cpp ledger.cpp)
target_include_directories(situ3d_check_bookkeeping PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(situ3d_check_bookkeeping PUBLIC ${SITU3D_WARNINGS})

add_library(situ3d_check MODULE
  context_hooks.cpp devices.cpp exports.cpp kernels.cpp launch.cpp launch_hooks.cpp libraries.cpp
  loader_hooks.cpp ownership_hooks.cpp query_hooks.cpp symbols.cpp)
set_source_files_properties(loader_hooks.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_link_libraries(situ3d_check PRIVATE situ3d_check_bookkeeping Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(situ3d_check situ3d_check_bookkeeping PROPERTIES UNITY_BUILD ON
                      UNITY_BUILD_BATCH_SIZE 0)
# Preloading the system's C++ library would keep a program from loading its own, newer one.
include(CheckLinkerFlag)
set(static_runtime -static-libstdc++ -static-libgcc)
check_linker_flag(CXX "${static_runtime}" SITU3D_HAS_STATIC_CXX_LIBRARY)
if(SITU3D_HAS_STATIC_CXX_LIBRARY)
  target_link_options(situ3d_check PRIVATE ${static_runtime})
else()
  unset(SITU3D_HAS_STATIC_CXX_LIBRARY CACHE)  # Look again next time: the user may install it.
  message(WARNING "situ3d: there is no static C++ library, so programs under `situ3d check` get "
                  "the system's shared one. If one needs a newer, install libstdc++-static and "
                  "build again.")
endif()
target_link_options(situ3d_check PRIVATE LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(SITU3D_PYTHON)
  install(TARGETS situ3d_check LIBRARY DESTINATION situ3d)
endif()
