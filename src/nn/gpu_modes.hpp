#pragma once

#include <c10/core/Device.h>

// The settings of cuBLAS and cuDNN that LibTorch keeps for the whole process.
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

// Outside those scopes, that is. LibTorch starts with TF32 on for convolutions.
void turn_tf32_off();

// While one lives, cuDNN times its algorithms for each new shape of convolution. Every thread does so anew,
// so this pays only for long-lived threads with few shapes.
class CudnnBenchmarkScope {
 public:
  CudnnBenchmarkScope();
  CudnnBenchmarkScope(const CudnnBenchmarkScope&) = delete;
  CudnnBenchmarkScope& operator=(const CudnnBenchmarkScope&) = delete;
  ~CudnnBenchmarkScope();

 private:
  bool before_;
};

}  // namespace reelmark::nn
