find_package(GTest REQUIRED)
include(GoogleTest)

set(REELMARK_TEST_VIDEOS ${PROJECT_SOURCE_DIR}/../shared/videos CACHE PATH
  "Real videos, in actions/ and formats/. The tests that need them are skipped without.")
set(REELMARK_TEST_SPLITS ${PROJECT_SOURCE_DIR}/../shared/reference/few-shot/data CACHE PATH
  "The published few-shot lists, in trx/ and molo/. The tests that need them are skipped without.")
set(REELMARK_TEST_ANNOTATIONS ${PROJECT_SOURCE_DIR}/../shared/reference/severe/data CACHE PATH
  "The publishers' annotation files, a folder for each dataset. The tests that need them are skipped without.")

# The simulated GPU registers itself as LibTorch's CUDA backend, so LibTorch must have none.
if(TARGET LibTorch::cuda)
  set(simulates_gpus 0)
else()
  set(simulates_gpus 1)
endif()

add_library(test_helpers STATIC helpers/files.cpp helpers/locations.cpp helpers/program.cpp helpers/terminal.cpp)
target_include_directories(test_helpers PUBLIC .)
target_link_libraries(test_helpers PUBLIC reelmark_core GTest::gtest PRIVATE util)
target_precompile_headers(test_helpers REUSE_FROM precompiled_plain)
set_source_files_properties(helpers/locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\";VIDEOS_DIR=\"${REELMARK_TEST_VIDEOS}\";SPLITS_DIR=\"${REELMARK_TEST_SPLITS}\";ANNOTATIONS_DIR=\"${REELMARK_TEST_ANNOTATIONS}\";MPIEXEC=\"${MPIEXEC_EXECUTABLE}\";SIMULATES_GPUS=${simulates_gpus}")

# Few programs, since each takes a while to link; this one starts without loading LibTorch.
sources_in(core_sources app core data metrics report slurm store video)
list(FILTER core_sources EXCLUDE REGEX "/(core/kernels|app/features)/")
add_executable(core_tests ${core_sources})
target_link_libraries(core_tests PRIVATE
  test_helpers reelmark_report reelmark_store reelmark_video HighFive::HighFive
  ${MATIO_LIBRARY} PkgConfig::FFmpeg PkgConfig::turbojpeg OpenSSL::Crypto GTest::gtest_main)
target_precompile_headers(core_tests REUSE_FROM precompiled_plain)
# Preloaded into the program, where it brings about faults.
add_library(injector MODULE helpers/injector.cpp)
set_target_properties(injector PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(core_tests injector reelmark)

sources_in(torch_sources app/features core/kernels engine models nn tasks train/augment)
add_executable(torch_tests dist/gpu_access_test.cpp dist/placement_test.cpp fuzz/mutations_test.cpp fuzz/parsers.cpp ${torch_sources})
target_link_libraries(torch_tests PRIVATE test_helpers reelmark_app GTest::gtest_main)

# Runs under mpirun, every rank running every test.
sources_in(rank_sources gpu train)
list(FILTER rank_sources EXCLUDE REGEX "/train/augment/")
add_executable(rank_tests helpers/rank_main.cpp dist/group_test.cpp ${rank_sources})
target_link_libraries(rank_tests PRIVATE test_helpers reelmark_tasks)
add_dependencies(rank_tests reelmark)

# Runs the program on GPUs, real or simulated.
sources_in(gpu_job_sources gpu_jobs)
add_executable(gpu_job_tests ${gpu_job_sources} data/made_scenes.cpp)
target_link_libraries(gpu_job_tests PRIVATE test_helpers reelmark_data reelmark_video ${MATIO_LIBRARY} GTest::gtest_main)
target_precompile_headers(gpu_job_tests REUSE_FROM precompiled_plain)
add_dependencies(gpu_job_tests reelmark)

# All that `ctest -L gpu` needs.
add_custom_target(gpu_checks)
add_dependencies(gpu_checks gpu_job_tests rank_tests)

if(simulates_gpus)
  # An object library, so that its functions are linked in place of those of gpus_none.cpp.
  sources_in(simulator_sources simulator)
  set(simulator_test_sources ${simulator_sources})
  list(FILTER simulator_sources EXCLUDE REGEX "_test\\.cpp$")
  list(FILTER simulator_test_sources INCLUDE REGEX "_test\\.cpp$")
  add_library(gpu_simulator OBJECT ${simulator_sources} ${PROJECT_SOURCE_DIR}/src/dist/nccl_sum.cpp)
  target_include_directories(gpu_simulator PUBLIC . PRIVATE simulator/nccl)
  target_link_libraries(gpu_simulator PUBLIC reelmark_dist PRIVATE MPI::MPI_C PkgConfig::FFmpeg)
  target_precompile_headers(gpu_simulator REUSE_FROM precompiled_torch)
  set_target_properties(gpu_simulator PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

  add_executable(reelmark-simulated ${PROJECT_SOURCE_DIR}/src/app/main.cpp)
  target_link_libraries(reelmark-simulated PRIVATE reelmark_app gpu_simulator)
  set_target_properties(reelmark-simulated PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(gpu_job_tests reelmark-simulated)

  target_link_libraries(rank_tests PRIVATE gpu_simulator)

  add_executable(simulator_tests helpers/rank_main.cpp ${simulator_test_sources})
  target_link_libraries(simulator_tests PRIVATE test_helpers gpu_simulator)
  target_precompile_headers(simulator_tests REUSE_FROM precompiled_torch)
  add_dependencies(gpu_checks simulator_tests)
endif()

# These two are for tools/sanitize. They take only the sources that they need, which saves minutes.
add_executable(race_tests EXCLUDE_FROM_ALL helpers/rank_main.cpp dist/group_test.cpp gpu/gpu_test.cpp)
target_link_libraries(race_tests PRIVATE test_helpers reelmark_engine)
target_precompile_headers(race_tests REUSE_FROM precompiled_torch)
sources_in(feature_readers ${PROJECT_SOURCE_DIR}/src/app/features)
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cpp fuzz/parsers.cpp ${feature_readers}
  ${PROJECT_SOURCE_DIR}/src/tasks/few_shot/episode_file.cpp ${PROJECT_SOURCE_DIR}/src/tasks/tracks/track_file.cpp)
target_link_libraries(fuzzer PRIVATE test_helpers reelmark_report reelmark_store reelmark_video
  reelmark_nn -fsanitize=fuzzer)

# These are compiled only against the installed package. This target tells tools/lint how to read them.
add_library(package_sources OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/docs/example/drift.cpp ${PROJECT_SOURCE_DIR}/tools/cmake/package_folder.cpp)
target_link_libraries(package_sources PRIVATE reelmark_app)

foreach(program torch_tests rank_tests fuzzer)
  target_precompile_headers(${program} REUSE_FROM precompiled_torch)
endforeach()
foreach(program core_tests torch_tests)
  gtest_discover_tests(${program} DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endforeach()

gtest_discover_tests(gpu_job_tests DISCOVERY_TIMEOUT 120 PROPERTIES TIMEOUT 600 LABELS gpu)
gtest_discover_tests(rank_tests TEST_FILTER "Gpu.*-Gpu.Nccl*" DISCOVERY_TIMEOUT 120 PROPERTIES TIMEOUT 600 LABELS gpu)

# Further arguments are the test's labels.
function(add_rank_test name program ranks filter)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/helpers/mpirun ${MPIEXEC_EXECUTABLE} ${ranks}
    $<TARGET_FILE:${program}> --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 LABELS "${ARGN}"
    ENVIRONMENT REELMARK_SIMULATED_GPUS=${ranks})
endfunction()
foreach(ranks 1 2 3)
  add_rank_test(Ranks.On${ranks} rank_tests ${ranks} Ranks.*)
endforeach()
add_rank_test(Gpu.Nccl rank_tests 2 Gpu.Nccl* gpu)
if(simulates_gpus)
  add_rank_test(Simulator.Checks simulator_tests 1 Simulator.* gpu)
  foreach(ranks 2 3)
    add_rank_test(FakeNccl.On${ranks} simulator_tests ${ranks} FakeNccl.* gpu)
  endforeach()
endif()
