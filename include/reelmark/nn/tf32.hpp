#pragma once

#include <c10/core/Device.h>

namespace reelmark::nn {

// While one lives, the whole process's fp32 products and convolutions on GPUs run on tensor cores, with their
// inputs rounded to TF32's 10 bits. So no network that must be exact in fp32 may run meanwhile.
class Tf32Scope {
 public:
  // It does nothing on a CPU, if it is not `allowed`, or if TF32 fails its self-check on the device.
  Tf32Scope(c10::Device device, bool allowed);
  Tf32Scope(const Tf32Scope&) = delete;
  Tf32Scope& operator=(const Tf32Scope&) = delete;
  ~Tf32Scope();

 private:
  bool active_;
};

// Turns TF32 off outside those scopes, and has cuDNN time its algorithms for each layer.
void configure_gpu_libraries();

}  // namespace reelmark::nn
