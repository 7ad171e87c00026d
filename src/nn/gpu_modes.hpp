#pragma once

#include <c10/core/Device.h>

#include <boost/core/noncopyable.hpp>

#include "reelmark/core/layers.hpp"

// The settings of cuBLAS and cuDNN that LibTorch keeps for the whole process.
namespace reelmark::nn {

// While this lives, all the process's fp32 products and convolutions on GPUs run in TF32, whose mantissa has
// 10 bits. No network that must be exact in fp32 may run meanwhile.
class Tf32Scope : private boost::noncopyable {
 public:
  // It does nothing on a CPU, if it is not `allowed`, or if TF32 fails its self-check on the device.
  Tf32Scope(c10::Device device, bool allowed);
  ~Tf32Scope();

 private:
  bool active_;
};

// Turns TF32 off outside any Tf32Scope. LibTorch starts with it on for convolutions.
void turn_tf32_off();

// Sets cudnn.benchmark. Each thread times each shape anew, so it pays only on long-lived threads.
class CudnnBenchmarkScope : private boost::noncopyable {
 public:
  CudnnBenchmarkScope();
  ~CudnnBenchmarkScope();

 private:
  bool before_;
};

}  // namespace reelmark::nn
