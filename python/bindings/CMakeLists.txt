find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# CMake searches only the environment's own packages, but Python may see others too.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  context.cpp eager.cpp fake.cpp module.cpp options.cpp signals.cpp tensors.cpp torch.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(_core PRIVATE ${SITU3D_WARNINGS})
target_link_libraries(_core PRIVATE situ3d ${CMAKE_DL_LIBS})
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN UNITY_BUILD ON)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS _core situ3d LIBRARY DESTINATION situ3d)

# A wheel must load with no toolkit. PyTorch is imported first, so where it has a CUDA runtime of the
# same name, that one serves both.
if(TARGET CUDA::cudart)
  get_target_property(runtime CUDA::cudart IMPORTED_LOCATION)
  file(REAL_PATH ${runtime} runtime)
  install(PROGRAMS ${runtime} DESTINATION situ3d RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR})
endif()
