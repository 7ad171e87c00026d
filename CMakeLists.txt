cmake_minimum_required(VERSION 3.25.2)
project(reelmark VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Half of a small file's compile time goes on the templates that all files share, so files compile in batches.
option(CMAKE_UNITY_BUILD "Compile each target's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)  # So that checkouts share the compiler cache.

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)
include(Dependencies)
if(REELMARK_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "The GPUs that our kernels are compiled for")
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)  # LibTorch's own, so that both see the same errors and streams.
  enable_language(CUDA)
endif()
include(Components)

add_subdirectory(src)
include(Install)

option(REELMARK_TESTS "Build the tests" ON)
if(REELMARK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
