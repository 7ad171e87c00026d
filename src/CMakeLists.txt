# Each folder uses only those above it.
reelmark_component(core HOT "csv|hash|random|text" WITHOUT "kernels/(table|bf16_layers)"
  LIBRARIES PkgConfig::xxhash tomlplusplus::tomlplusplus indicators::indicators cpr::cpr PkgConfig::curl OpenSSL::Crypto
  ICU::i18n ICU::uc)
add_subdirectory(core/kernels)
reelmark_component(video HOT . USES core LIBRARIES PkgConfig::FFmpeg PkgConfig::turbojpeg OpenSSL::Crypto)
reelmark_component(data USES core LIBRARIES ${MATIO_LIBRARY} simdjson::simdjson ICU::uc)
reelmark_component(store USES data LIBRARIES HighFive::HighFive)
reelmark_component(metrics HOT . USES data LIBRARIES ICU::i18n ICU::uc OpenSSL::Crypto)
reelmark_component(report USES metrics LIBRARIES $<BUILD_INTERFACE:pantor::inja>)
reelmark_component(nn TORCH HOT operators USES video LIBRARIES PkgConfig::FFmpeg)
target_compile_definitions(reelmark_nn_hot PRIVATE REELMARK_CUDA=$<BOOL:${REELMARK_CUDA}>)
if(REELMARK_CUDA)
  add_subdirectory(nn/kernels)
endif()
reelmark_component(models TORCH USES nn)
if(REELMARK_CUDA)
  reelmark_component(dist TORCH WITHOUT gpus_none USES core LIBRARIES LibTorch::cuda CUDA::cudart NCCL::nccl MPI::MPI_C)
else()
  reelmark_component(dist TORCH WITHOUT "(gpus_cuda|nccl_sum)" USES core LIBRARIES MPI::MPI_C)
  # In an object of its own, which the linker leaves out where the simulated GPU has defined the same functions.
  set_source_files_properties(dist/gpus_none.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
reelmark_component(train TORCH USES dist metrics nn store)
reelmark_component(engine TORCH USES models train)
reelmark_component(tasks TORCH USES engine
  HOT "episode_s|run_episodes|prototype|knn|actionformer|matching|kmeans|feature_pass|query_points|synthetic_motion")
reelmark_component(app TORCH WITHOUT main USES report tasks LIBRARIES Boost::program_options)
target_compile_definitions(reelmark_app PRIVATE REELMARK_VERSION="${PROJECT_VERSION}")

add_executable(reelmark app/main.cpp)
target_link_libraries(reelmark PRIVATE reelmark_app)
set_target_properties(reelmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For tools/benchmark.
foreach(name annotations ceilings dispatch loading model_alone tokens)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/bench/${name}.cpp)
  target_link_libraries(${name} PRIVATE reelmark_tasks)
  target_precompile_headers(${name} REUSE_FROM precompiled_torch)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
