# Each folder uses only those above it.
reelmark_component(support
  SOURCES csv files hash json progress random setting text threads time_report toml
  LIBRARIES PkgConfig::xxhash tomlplusplus::tomlplusplus indicators::indicators)
add_subdirectory(kernels)
reelmark_component(net SOURCES http hub USES support LIBRARIES cpr::cpr)
reelmark_component(metrics SOURCES metrics)
reelmark_component(datasets
  SOURCES class_split csv_dataset dataset few_shot_dataset finegym_dataset fingerprints overlap published_splits
          trokens_lists ucf101_dataset video_finder video_names
  USES support)
reelmark_component(results SOURCES results USES support metrics)
reelmark_component(report SOURCES table USES results)
reelmark_component(video
  SOURCES clips colour_changes decoder demuxer ffmpeg file_reader folder_reader frame_map frames reader resize
          rgb_converter sampling synthetic view writer
  USES kernels support LIBRARIES PkgConfig::FFmpeg)
reelmark_component(store
  SOURCES feature_cache feature_export feature_file hdf5 identity sealed shard
  USES datasets LIBRARIES HighFive::HighFive)
reelmark_component(weights TORCH
  SOURCES checkpoint file_views numpy_arrays pickle pickle_archive pickle_value pickled_tensors safetensors
          saved_values zip_archive
  USES support)
reelmark_component(ops TORCH SOURCES attention convolution frame_costs linear matmul USES kernels)
reelmark_component(models TORCH
  SOURCES cotracker cotracker_encoder cotracker_flops cotracker_predictor cotracker_transformer dinov2 model
          parameters r2plus1d trainable transformer trokens trx videomae
  USES ops video weights)

if(REELMARK_CUDA)
  set(gpus gpus_cuda LIBRARIES LibTorch::cuda CUDA::cudart NCCL::nccl)
else()
  set(gpus gpus_none LIBRARIES)
endif()
reelmark_component(cluster TORCH USES support SOURCES group placement tensor_sum work_queue ${gpus} MPI::MPI_C)

reelmark_component(pipeline TORCH
  SOURCES batch_queue device_worker extraction lanes patch_tokens sharing stage tensor_pool
  USES cluster models store)
reelmark_component(tracks TORCH SOURCES kmeans query_points synthetic_motion track_file tracking tracks USES pipeline)
reelmark_component(training TORCH SOURCES basis linear_heads loop saved verdicts USES cluster ops weights)
set(matchers bimhm kinds measures nearest otam prototype provenance schooling simpleshot trokens trx tsn
  trokens/clips trokens/loss trokens/matching trokens/options trokens/training)
list(TRANSFORM matchers PREPEND matchers/)
reelmark_component(tasks TORCH
  SOURCES episode_file episode_scores episode_set episodes few_shot linear play probe_trainer prototype subsets task
          ${matchers}
  USES datasets kernels metrics tracks training)
reelmark_component(job TORCH
  SOURCES evaluation features inspect job_file members plan run selection sources tracks
  USES net pipeline report tasks)
set_source_files_properties(job/run.cpp PROPERTIES COMPILE_DEFINITIONS REELMARK_VERSION="${PROJECT_VERSION}")

add_executable(reelmark cli/arguments.cpp cli/extract.cpp cli/inspect.cpp cli/main.cpp cli/run.cpp)
target_link_libraries(reelmark PRIVATE reelmark_job Boost::program_options)
target_precompile_headers(reelmark REUSE_FROM precompiled_plain)
set_target_properties(reelmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For tools/benchmark.
foreach(name ceilings tokens)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/bench/${name}.cpp)
  target_link_libraries(${name} PRIVATE reelmark_tasks)
  target_precompile_headers(${name} REUSE_FROM precompiled_torch)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
