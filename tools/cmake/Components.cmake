add_library(reelmark_base INTERFACE)
target_include_directories(reelmark_base INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>" $<INSTALL_INTERFACE:include>)
target_compile_features(reelmark_base INTERFACE cxx_std_20)
# HDF5 defines these for its users, and a precompiled header must agree with them.
target_compile_definitions(reelmark_base INTERFACE _FILE_OFFSET_BITS=64 _GNU_SOURCE _LARGEFILE_SOURCE _POSIX_C_SOURCE=200809L)
target_link_libraries(reelmark_base INTERFACE
  Threads::Threads Boost::headers fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json cereal::cereal)
# Without contraction, our own arithmetic gives the same bits on every node of a mixed cluster.
target_compile_options(reelmark_base INTERFACE -pthread "$<BUILD_INTERFACE:-Wall;-Wextra;-Wno-missing-field-initializers>" -ffp-contract=off)
# Most of the code only directs LibTorch, FFmpeg and HDF5. At -O1 its code is generated in half the
# time. Targets with loops of their own are marked REELMARK_HOT, and keep the build type's optimisation.
target_compile_options(reelmark_base INTERFACE
  $<BUILD_INTERFACE:$<$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:$<TARGET_PROPERTY:REELMARK_HOT>>>>:-O1>>)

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

# Gives a target its sources. Those of one folder compile together, in as few equal batches as keep a compiler under about 2 GB.
function(add_batched_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  list(TRANSFORM ARGN REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    set(sources "")
    foreach(source IN LISTS ARGN)
      cmake_path(GET source PARENT_PATH parent)
      if(parent STREQUAL folder)
        list(APPEND sources ${source})
      endif()
    endforeach()
    list(LENGTH sources count)
    cmake_path(GET folder FILENAME name)
    set(index 0)
    foreach(source IN LISTS sources)
      math(EXPR batch "${index} * ((${count} + 25) / 26) / ${count}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name}_${batch})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
endfunction()

# reelmark_component(FOLDER [TORCH] [WITHOUT name] [HOT pattern] [USES folder...] [LIBRARIES target...])
# HOT matches the names of the files that are fully optimised.
function(reelmark_component folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg TORCH "WITHOUT;HOT" "USES;LIBRARIES")
  set(library reelmark_${folder})
  sources_in(sources ${PROJECT_SOURCE_DIR}/src/${folder})
  list(FILTER sources EXCLUDE REGEX "/${arg_WITHOUT}\\.cpp$")
  list(TRANSFORM arg_USES PREPEND reelmark_)
  set(precompiled precompiled_plain)
  if(arg_TORCH)
    list(APPEND arg_USES LibTorch::cpu)
    set(precompiled precompiled_torch)
  endif()
  add_library(${library} STATIC)
  set_property(GLOBAL APPEND PROPERTY reelmark_components ${library})
  target_link_libraries(${library} PUBLIC reelmark_base ${arg_USES} PRIVATE ${arg_LIBRARIES})

  if(arg_HOT)
    set(hot ${sources})
    list(FILTER hot INCLUDE REGEX "/(${arg_HOT})[^/]*$")
    list(REMOVE_ITEM sources ${hot})
    # These cannot use a precompiled header, which holds for one level of optimisation.
    add_library(${library}_hot OBJECT)
    add_batched_sources(${library}_hot ${hot})
    set_target_properties(${library}_hot PROPERTIES REELMARK_HOT ON)
    target_link_libraries(${library}_hot PRIVATE reelmark_base ${arg_USES} ${arg_LIBRARIES})
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_hot>)
  endif()
  if(sources)
    add_batched_sources(${library} ${sources})
    target_precompile_headers(${library} REUSE_FROM ${precompiled})
  endif()
endfunction()
