# Finds nvcc, a host compiler that it accepts, and the GPU architectures to build for.

# Sets SITU3D_NVCC, or says why there will be no CUDA back end.
function(situ3d_find_nvcc)
  if(CMAKE_CUDA_COMPILER)
    set(name ${CMAKE_CUDA_COMPILER})
  elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
    set(name "$ENV{CUDACXX}")
  else()
    set(name nvcc)
  endif()
  find_program(nvcc ${name} PATHS ENV CUDA_PATH PATH_SUFFIXES bin NO_CACHE)
  set(reason "${name} was not found")
  if(nvcc)
    execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_VARIABLE banner)
    if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)")
      set(reason "`${nvcc} --version` names no release")
    elseif(CMAKE_MATCH_1 VERSION_LESS 12)
      set(reason "${nvcc} is release ${CMAKE_MATCH_1}")
    else()
      set(SITU3D_NVCC ${nvcc} PARENT_SCOPE)
      return()
    endif()
  endif()
  set(cure "Put nvcc 12 or later on PATH, or name it in CUDACXX.")
  if(SITU3D_CUDA STREQUAL "AUTO")
    message(WARNING "situ3d: ${reason}, so this build will not run on GPUs. ${cure}")
  else()
    message(FATAL_ERROR "situ3d: SITU3D_CUDA is ON, but ${reason}. ${cure}")
  endif()
endfunction()

# What nvcc says against a host compiler, or against its default one; nothing if it works.
function(situ3d_try_host_compiler host result)
  set(probe ${CMAKE_BINARY_DIR}/CMakeFiles/situ3d_probe.cu)
  file(WRITE ${probe} [[
#include <bit>
#include <cmath>
#include <functional>
#if !__has_include(<cub/device/device_radix_sort.cuh>)
#error SITU3D_LACKS_CUB
#endif
static_assert(std::bit_cast<int>(0.0F) == 0);
]])
  separate_arguments(flags UNIX_COMMAND "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS}")
  if(NOT host STREQUAL "default")
    list(APPEND flags -ccbin ${host})
  endif()
  execute_process(COMMAND ${SITU3D_NVCC} ${flags} -std=c++20 -ptx ${probe} -o ${probe}.ptx
                  RESULT_VARIABLE status OUTPUT_VARIABLE words ERROR_VARIABLE words)
  set(${result} "" PARENT_SCOPE)
  if(words MATCHES SITU3D_LACKS_CUB)
    message(FATAL_ERROR "situ3d: ${SITU3D_NVCC} does not find CUB's headers. Install its toolkit's "
                        "package cuda-cccl.")
  elseif(NOT status EQUAL 0)
    string(SUBSTRING "${words}" 0 1000 words)
    string(REPLACE "\n" "\n  " words "${words}")  # CMake keeps indented lines as they are.
    set(${result} "\n  ${words}" PARENT_SCOPE)
  endif()
endfunction()

# Each nvcc refuses compilers that are newer than itself, and systems often have an older one too.
# With none, the build stops: pip hides warnings, and whoever has nvcc expects to use a GPU.
function(situ3d_choose_host_compiler)
  if(DEFINED CACHE{SITU3D_HOST_COMPILER})
    set(hosts ${SITU3D_HOST_COMPILER})
  elseif(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(hosts "$ENV{CUDAHOSTCXX}")
  elseif(CMAKE_CUDA_HOST_COMPILER)
    set(hosts ${CMAKE_CUDA_HOST_COMPILER})
  else()
    set(hosts default ${CMAKE_CXX_COMPILER})
    foreach(version RANGE 15 11 -1)
      unset(older)
      find_program(older g++-${version} NO_CACHE)
      if(older AND version VERSION_LESS CMAKE_CXX_COMPILER_VERSION)
        list(APPEND hosts ${older})
      endif()
    endforeach()
  endif()
  foreach(host IN LISTS hosts)
    situ3d_try_host_compiler(${host} objection)
    if(objection STREQUAL "")
      set(SITU3D_HOST_COMPILER ${host} CACHE INTERNAL "The host compiler that nvcc accepted")
      if(NOT host STREQUAL "default")
        set(CMAKE_CUDA_HOST_COMPILER ${host} PARENT_SCOPE)
      endif()
      return()
    elseif(NOT DEFINED first_objection)
      set(first_objection "${objection}")
    endif()
  endforeach()
  unset(SITU3D_HOST_COMPILER CACHE)
  list(JOIN hosts ", " hosts)
  message(FATAL_ERROR
    "situ3d: ${SITU3D_NVCC} cannot compile C++20 with any host compiler tried (${hosts}). It says:"
    "${first_objection}\n"
    "Install a GCC of version 11 or later that this nvcc supports, and name it as in "
    "CUDAHOSTCXX=g++-12, or use a newer CUDA toolkit. For a library that runs only on the CPU, "
    "set CMAKE_ARGS=-DSITU3D_CUDA=OFF.")
endfunction()

# CUDAARCHS if set; else the GPUs present; else one that every nvcc has, whose PTX runs on the rest.
function(situ3d_choose_architectures result)
  if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    set(${result} "$ENV{CUDAARCHS}" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${SITU3D_NVCC} --list-gpu-code OUTPUT_VARIABLE listing)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(SORT known COMPARE NATURAL)
  # A card that has failed makes the status bad, but the others are still listed.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REPLACE "\n" ";" present "${listing}")
  list(FILTER present INCLUDE REGEX "^[0-9]+\\.[0-9]$")
  list(REMOVE_DUPLICATES present)
  set(chosen "")
  foreach(capability IN LISTS present)
    string(REPLACE "." "" card ${capability})
    # A card that is newer than nvcc runs the PTX of the newest that nvcc knows.
    set(nearest 0)
    foreach(architecture IN LISTS known)
      if(architecture LESS_EQUAL card)
        set(nearest ${architecture})
      endif()
    endforeach()
    set(skipping "situ3d: skipping the GPU of compute capability ${capability}")
    if(card LESS 70)
      message(WARNING "${skipping}, because situ3d needs 7.0 or later.")
    elseif(nearest LESS 70)
      message(WARNING "${skipping}, which ${SITU3D_NVCC} no longer supports. Use nvcc 12 for it.")
    else()
      list(APPEND chosen ${nearest})
    endif()
  endforeach()
  if(NOT chosen)
    set(chosen 75)
    message(WARNING
      "situ3d: no usable GPU was found here, so this build has machine code only for compute "
      "capability 7.5. Later GPUs must compile it at first use, which needs a driver as new as "
      "this toolkit. Name the GPUs that will run it, as in CUDAARCHS=\"80;90\".")
  endif()
  list(REMOVE_DUPLICATES chosen)
  set(${result} "${chosen}" PARENT_SCOPE)
endfunction()
