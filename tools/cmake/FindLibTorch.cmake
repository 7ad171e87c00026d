# Finds LibTorch in a conda prefix, a LibTorch archive or a PyTorch wheel.
# Defines LibTorch::cpu, and LibTorch::cuda where the CUDA libraries are there too.
#
# PyTorch's own TorchConfig.cmake is passed over because, for a CUDA wheel, it insists on a
# matching toolkit even when only the CPU is wanted.

# PyTorch's documented prefix is <torch>/share/cmake.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /../.. OUTPUT_VARIABLE _hints)
string(REPLACE ":" "/../..;" _environment_hints "$ENV{CMAKE_PREFIX_PATH}:")
find_path(LibTorch_INCLUDE_DIR ATen/ATen.h HINTS ${_hints} ${_environment_hints} PATH_SUFFIXES include)
foreach(name c10 torch_cpu c10_cuda torch_cuda)
  find_library(LibTorch_${name} ${name} HINTS ${LibTorch_INCLUDE_DIR}/../lib NO_DEFAULT_PATH)
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch REQUIRED_VARS LibTorch_torch_cpu LibTorch_c10 LibTorch_INCLUDE_DIR)

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED)
  target_include_directories(LibTorch::cpu INTERFACE
    ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_torch_cpu} ${LibTorch_c10})
  if(LibTorch_torch_cuda)
    add_library(LibTorch::cuda INTERFACE IMPORTED)
    # Nothing names a symbol of torch_cuda: it registers its kernels when it is loaded.
    target_link_libraries(LibTorch::cuda INTERFACE LibTorch::cpu ${LibTorch_c10_cuda}
      "-Wl,--push-state,--no-as-needed,${LibTorch_torch_cuda},--pop-state")
  endif()
endif()
