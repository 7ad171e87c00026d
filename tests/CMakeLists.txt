find_package(GTest REQUIRED)
include(GoogleTest)

set(REELMARK_TEST_VIDEOS ${PROJECT_SOURCE_DIR}/../shared/videos CACHE PATH
  "Real videos, in actions/ and formats/. The tests that need them are skipped without.")
set(REELMARK_TEST_SPLITS ${PROJECT_SOURCE_DIR}/../shared/reference/few-shot/data CACHE PATH
  "The published few-shot lists, in trx/ and molo/. The tests that need them are skipped without.")

add_library(test_helpers STATIC helpers/files.cpp helpers/locations.cpp helpers/program.cpp)
target_include_directories(test_helpers PUBLIC .)
target_link_libraries(test_helpers PUBLIC reelmark_support GTest::gtest)
target_precompile_headers(test_helpers REUSE_FROM precompiled_plain)
set_source_files_properties(helpers/locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\";VIDEOS_DIR=\"${REELMARK_TEST_VIDEOS}\";SPLITS_DIR=\"${REELMARK_TEST_SPLITS}\";MPIEXEC=\"${MPIEXEC_EXECUTABLE}\"")

# Few programs, since each takes a while to link; this one starts without loading LibTorch.
add_executable(core_tests
  cli/bad_input_test.cpp cli/cache_test.cpp cli/commands_test.cpp cli/few_shot_test.cpp cli/job_test.cpp
  cli/memory_test.cpp cli/ranks_test.cpp cli/scores_test.cpp cli/trokens_test.cpp datasets/datasets_test.cpp
  datasets/few_shot_test.cpp datasets/published_splits_test.cpp metrics/metrics_test.cpp net/hub_test.cpp
  store/store_test.cpp support/support_test.cpp video/colour_changes_test.cpp video/decode_test.cpp
  video/pick_test.cpp video/view_test.cpp)
target_link_libraries(core_tests PRIVATE
  test_helpers reelmark_metrics reelmark_net reelmark_store reelmark_video HighFive::HighFive GTest::gtest_main)
target_precompile_headers(core_tests REUSE_FROM precompiled_plain)
add_dependencies(core_tests reelmark)

add_executable(torch_tests
  cluster/placement_test.cpp kernels/kernels_test.cpp models/dinov2_test.cpp models/models_test.cpp
  models/tracker_test.cpp models/trokens_test.cpp pipeline/halving_test.cpp tasks/episodes_test.cpp
  tasks/matchers_test.cpp tasks/tasks_test.cpp tracks/query_points_test.cpp tracks/tracks_test.cpp
  weights/saved_values_test.cpp)
target_link_libraries(torch_tests PRIVATE test_helpers reelmark_tasks GTest::gtest_main)

# Runs under mpirun, every rank running every test.
add_executable(rank_tests helpers/rank_main.cpp cluster/group_test.cpp gpu/gpu_test.cpp training/loop_test.cpp)
target_link_libraries(rank_tests PRIVATE test_helpers reelmark_tasks)
add_dependencies(rank_tests reelmark)

foreach(program torch_tests rank_tests)
  target_precompile_headers(${program} REUSE_FROM precompiled_torch)
endforeach()
foreach(program core_tests torch_tests)
  gtest_discover_tests(${program} DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endforeach()

function(add_rank_test name ranks filter)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/helpers/mpirun ${MPIEXEC_EXECUTABLE} ${ranks}
    $<TARGET_FILE:rank_tests> --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()
foreach(ranks 1 2 3)
  add_rank_test(Ranks.On${ranks} ${ranks} Ranks.*)
endforeach()
add_rank_test(Gpu.Features 1 Gpu.Features*)
add_rank_test(Gpu.Matching 1 Gpu.Matching*)
add_rank_test(Gpu.Nccl 2 Gpu.Nccl*)
