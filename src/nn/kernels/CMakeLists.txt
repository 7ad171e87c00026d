add_library(reelmark_nn_cuda OBJECT launch.cu)
target_link_libraries(reelmark_nn_cuda PRIVATE LibTorch::cuda)
target_include_directories(reelmark_nn_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_features(reelmark_nn_cuda PRIVATE cuda_std_20)
# A kernel that spills registers to memory loses the speed that it was written for, so that fails the build.
target_compile_options(reelmark_nn_cuda PRIVATE -Xptxas=-warn-spills,-warn-lmem-usage,-Werror)
# Before compute capability 8.0, c10::BFloat16 rounds with std::bit_cast. Without this option nvcc silently
# drops that call, and with it the rest of the kernel.
target_compile_options(reelmark_nn_cuda PRIVATE --expt-relaxed-constexpr)
set_target_properties(reelmark_nn_cuda PROPERTIES UNITY_BUILD OFF)
target_sources(reelmark_nn PRIVATE $<TARGET_OBJECTS:reelmark_nn_cuda>)
target_link_libraries(reelmark_nn PRIVATE LibTorch::cuda CUDA::cudart)
