add_library(reelmark_base INTERFACE)
target_include_directories(reelmark_base INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(reelmark_base INTERFACE cxx_std_20)
# HDF5 defines these for its users, and a precompiled header must agree with them.
target_compile_definitions(reelmark_base INTERFACE _FILE_OFFSET_BITS=64 _GNU_SOURCE _LARGEFILE_SOURCE _POSIX_C_SOURCE=200809L)
target_link_libraries(reelmark_base INTERFACE
  Threads::Threads Boost::headers fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json)
# Without contraction, our own arithmetic gives the same bits on every node of a mixed cluster.
target_compile_options(reelmark_base INTERFACE -pthread "$<BUILD_INTERFACE:-Wall;-Wextra;-Wno-missing-field-initializers>" -ffp-contract=off)

# Two precompiled headers serve every target: one with LibTorch and one without.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
foreach(kind plain torch)
  add_library(precompiled_${kind} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(precompiled_${kind} PRIVATE reelmark_base)
  target_precompile_headers(precompiled_${kind} PRIVATE
    <filesystem> <thread> <fmt/ranges.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)
endforeach()
target_link_libraries(precompiled_torch PRIVATE LibTorch::cpu)
target_precompile_headers(precompiled_torch PRIVATE <ATen/ATen.h>)

# The .cpp files under some folders of the current one.
function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# reelmark_component(FOLDER [TORCH] [WITHOUT name] [USES folder...] [LIBRARIES target...])
function(reelmark_component folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg TORCH WITHOUT "USES;LIBRARIES")
  sources_in(sources ${PROJECT_SOURCE_DIR}/src/${folder})
  list(FILTER sources EXCLUDE REGEX "/${arg_WITHOUT}\\.cpp$")
  list(TRANSFORM arg_USES PREPEND reelmark_)
  add_library(reelmark_${folder} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY reelmark_components reelmark_${folder})
  target_link_libraries(reelmark_${folder} PUBLIC reelmark_base ${arg_USES} PRIVATE ${arg_LIBRARIES})
  if(arg_TORCH)
    target_link_libraries(reelmark_${folder} PUBLIC LibTorch::cpu)
    target_precompile_headers(reelmark_${folder} REUSE_FROM precompiled_torch)
  else()
    target_precompile_headers(reelmark_${folder} REUSE_FROM precompiled_plain)
  endif()
endfunction()
