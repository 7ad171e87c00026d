#include "simulator/call.hpp"

#include <ATen/ATen.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <fmt/ranges.h>

#include "simulator/arithmetic.hpp"
#include "simulator/boxed.hpp"
#include "simulator/capture.hpp"
#include "simulator/generator.hpp"
#include "simulator/memory.hpp"
#include "simulator/pinned.hpp"
#include "simulator/report.hpp"
#include "simulator/sticky_error.hpp"

namespace reelmark::simulator {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool only_allocates(std::string_view name) { return is_one_of(name, {"aten::empty", "aten::empty_strided"}); }

bool launches_work(const c10::FunctionSchema& schema) {
  const c10::AliasInfo* result = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
  const bool is_view = result != nullptr && !result->isWrite();
  return !is_view && !only_allocates(schema.name()) &&
         !is_one_of(schema.name(), {"aten::resize_", "aten::is_set_to"});
}

// The host needs these operators' values, or the size of their results.
bool waits_for_gpu(std::string_view name) {
  return is_one_of(name, {"aten::_local_scalar_dense", "aten::equal", "aten::nonzero", "aten::masked_select",
                          "aten::bincount", "aten::_unique", "aten::_unique2", "aten::unique_dim",
                          "aten::unique_consecutive", "aten::repeat_interleave"});
}

class Call {
 public:
  Call(const c10::OperatorHandle& op, torch::jit::Stack arguments)
      : op_(op),
        name_(op.schema().name()),
        is_copy_(name_ == "aten::copy_"),
        is_blocking_copy_(is_copy_ && !arguments[2].toBool()),
        waits_(waits_for_gpu(name_)),
        values_(std::move(arguments)) {}

  torch::jit::Stack run() {
    for (std::size_t i = 0; i < values_.size(); ++i) move_to_host(op_.schema().arguments()[i], values_[i]);
    const c10::Stream stream = current_stream(gpu_.value_or(current_gpu()));
    open_context(stream.device_index());
    if (launches_work(op_.schema())) launch(stream);
    Capture* capture = launch_ ? capture_on(stream) : nullptr;
    if (capture != nullptr) record_arguments(*capture);
    compute_on_host(op_, values_);
    if (settings().spoiled.contains(name_)) spoil();
    for (const Operand& operand : operands_) {
      if (operand.use == Use::read || operand.given.is_cpu()) continue;
      follow_resize(operand.given, operand.host);
      if (launch_) note_use(operand.given, Use::write, *launch_, name_);
    }
    for (c10::IValue& value : values_)
      change_tensors(value, [&](const at::Tensor& host) { return result_on_gpu(host, stream); });
    if (capture != nullptr) capture->add_results(values_);
    if (is_copy_) finish_copy(operands_[0].given, operands_[1].given);
    if (waits_) synchronize(stream);
    return std::move(values_);
  }

 private:
  struct Operand {
    at::Tensor given;
    at::Tensor host;
    Use use;
  };

  void run_on(int gpu) {
    if (gpu_ && *gpu_ != gpu && !is_copy_) refuse(name_ + " has tensors on two GPUs");
    if (!gpu_) gpu_ = gpu;
  }

  void move_to_host(const c10::Argument& argument, c10::IValue& value) {
    if (value.isDevice() && value.toDevice().is_cuda()) {
      run_on(value.toDevice().has_index() ? value.toDevice().index() : current_gpu());
      value = c10::Device(c10::kCPU);
    } else if (value.isGenerator()) {
      if (!value.toGenerator().device().is_cuda()) refuse(name_ + " has the CPU's generator");
      value = GpuGenerator::for_host(value.toGenerator());
    }
    const Use use =
        argument.alias_info() != nullptr && argument.alias_info()->isWrite() ? Use::write : Use::read;
    const bool is_index = argument.name() == "indices" && value.isOptionalTensorList();
    change_tensors(value, [&](const at::Tensor& tensor) {
      // ATen uploads an index that is on the CPU, and counts the hits of a mask.
      waits_ |= is_index && (tensor.is_cpu() || tensor.scalar_type() == at::kBool);
      if (!tensor.is_cpu()) {
        run_on(tensor.device().index());
      } else if (is_index) {
        count_upload(tensor);
      } else if (!is_copy_ && (tensor.dim() > 0 || use == Use::write)) {
        refuse(fmt::format("{} mixes the GPU with a CPU tensor of shape {}", name_, tensor.sizes().vec()));
      }
      operands_.push_back(
          {.given = tensor, .host = tensor.is_cpu() ? tensor : as_host_tensor(tensor), .use = use});
      return operands_.back().host;
    });
  }

  void launch(c10::Stream stream) {
    const auto lock = lock_state();
    count_toward_error(name_);
    ++live_counters().operators[name_];
    // A copy between GPUs is ordered with the current streams of both.
    const bool has_peer =
        is_copy_ && operands_[1].given.is_cuda() && operands_[1].given.device() != stream.device();
    const c10::Stream peer = has_peer ? current_stream(operands_[1].given.device().index()) : stream;
    if (has_peer) make_stream_wait(stream, clock_of(peer));
    launch_ = launch_on(stream);
    if (has_peer) make_stream_wait(peer, clock_of(stream));
    for (const Operand& operand : operands_) {
      if (!operand.given.is_cpu()) note_use(operand.given, operand.use, *launch_, name_);
    }
  }

  void record_arguments(Capture& capture) const {
    const bool crosses = is_copy_ && (operands_[0].given.is_cpu() || operands_[1].given.is_cpu());
    if (waits_ || crosses) refuse(name_ + " needs the host while a CUDA graph is being captured");
    capture.add_call(op_, values_);
    for (const Operand& operand : operands_) {
      if (!operand.given.is_cpu()) capture.add_use(operand.given, operand.use);
    }
  }

  void spoil() {
    std::set<const c10::TensorImpl*> done;
    const auto spoil_once = [&](const at::Tensor& tensor) {
      if (done.insert(tensor.unsafeGetTensorImpl()).second && tensor.is_floating_point())
        tensor.mul_(1.5).add_(1);
      return tensor;
    };
    for (c10::IValue& value : values_) change_tensors(value, spoil_once);
    for (const Operand& operand : operands_) {
      if (operand.use == Use::write) spoil_once(operand.host);
    }
  }

  at::Tensor result_on_gpu(const at::Tensor& host, c10::Stream stream) const {
    for (const Operand& operand : operands_) {
      if (operand.host.is_same(host)) return operand.given;
    }
    for (const Operand& operand : operands_) {
      if (!operand.given.is_cpu() && operand.host.is_alias_of(host)) return as_gpu_view(host, operand.given);
    }
    at::Tensor result = as_gpu_tensor(host, stream);
    if (only_allocates(name_))
      fill_with_nans({static_cast<char*>(host.storage().mutable_data()), host.storage().nbytes()});
    if (launch_) note_use(result, Use::write, *launch_, name_);
    return result;
  }

  static void count_upload(const at::Tensor& source) {
    const auto lock = lock_state();
    ++live_counters().uploads;
    live_counters().upload_bytes += source.nbytes();
    live_counters().pageable_uploads += is_pinned(source.const_data_ptr()) ? 0 : 1;
  }

  void finish_copy(const at::Tensor& target, const at::Tensor& source) {
    if (source.is_cpu()) {
      count_upload(source);
      waits_ = is_blocking_copy_;
      if (!waits_ && is_pinned(source.const_data_ptr())) begin_upload(source, *launch_);
    } else if (target.is_cpu()) {
      waits_ =
          is_blocking_copy_ || !is_pinned(target.const_data_ptr()) || !target.is_non_overlapping_and_dense();
      if (!waits_) begin_download(target, *launch_);
      const auto lock = lock_state();
      ++live_counters().downloads;
    }
  }

  const c10::OperatorHandle& op_;
  const std::string& name_;
  bool is_copy_;
  bool is_blocking_copy_;
  bool waits_;
  torch::jit::Stack values_;  // The arguments, and then the results.
  std::vector<Operand> operands_;
  std::optional<int> gpu_;
  std::optional<Launch> launch_;
};

}  // namespace

void call_on_gpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  for (c10::IValue& result : Call(op, torch::jit::pop(*stack, op.schema().arguments().size())).run())
    stack->push_back(std::move(result));
}

}  // namespace reelmark::simulator
