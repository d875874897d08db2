// Adds an `mps` device to a PyTorch that was built without one. Its memory is the host's, and the CPU's kernels do the
// arithmetic. This part is C++ because PyTorch takes a device's allocator, guard and hooks only from C++.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/detail/MPSHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <atomic>

namespace {

using at::Tensor;
using c10::DispatchKey;

const c10::Device THE_GPU(c10::kMPS, 0);
std::atomic<long> times_waited{0};
std::atomic<size_t> bytes_in_use{0};

// ---- Memory ----

// Stands for an MTLBuffer. On a Mac a storage's data_ptr() is the address of that object, not of the numbers, so
// arithmetic on the data_ptr() of two tensors means nothing.
struct Buffer {
  explicit Buffer(c10::Storage storage) : memory(std::move(storage)), size(memory.nbytes()) { bytes_in_use += size; }
  ~Buffer() { bytes_in_use -= size; }
  c10::Storage memory;
  size_t size;
};

c10::Storage host_memory(size_t bytes) { return c10::Storage({}, bytes, c10::GetCPUAllocator(), /*resizable=*/true); }

c10::DataPtr as_buffer(c10::Storage memory) {
  auto* buffer = memory.nbytes() ? new Buffer(std::move(memory)) : nullptr;
  return {buffer, buffer, [](void* freed) { delete static_cast<Buffer*>(freed); }, THE_GPU};
}

c10::Storage memory_of(const void* buffer) {
  return buffer ? static_cast<const Buffer*>(buffer)->memory : host_memory(0);
}

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override { return as_buffer(host_memory(bytes)); }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(memory_of(target).mutable_data(), memory_of(source).data(), bytes);
  }
} allocator;
REGISTER_ALLOCATOR(c10::kMPS, &allocator)

// ---- Tensors, and the CPU's view of them ----

void check_type(at::ScalarType type) {
  TORCH_CHECK_TYPE(type != at::kDouble && type != at::kComplexDouble, "Cannot convert a MPS Tensor to float64 dtype "
                   "as the MPS framework doesn't support float64. Please use float32 instead.");
}

void copy_shape(const Tensor& target, const Tensor& source) {
  target.unsafeGetTensorImpl()->set_sizes_and_strides(source.sizes(), source.strides(), source.storage_offset());
}

Tensor shaped_like(const Tensor& model, c10::Storage storage, DispatchKey key) {
  Tensor made = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), model.dtype());
  copy_shape(made, model);
  made._set_conj(model.is_conj());
  made._set_neg(model.is_neg());
  return made;
}

// A CPU tensor over the same memory, so that a kernel's writes, and its checks for overlap, carry over.
Tensor cpu_alias(const Tensor& tensor) {
  return tensor.is_mps() ? shaped_like(tensor, memory_of(tensor.storage().data()), DispatchKey::CPU) : tensor;
}

// A CPU kernel may have resized the tensor that it was to write to.
void follow_alias(const Tensor& tensor, const Tensor& alias) {
  if (alias.storage().nbytes() > tensor.storage().nbytes()) {
    tensor.storage().set_data_ptr_noswap(as_buffer(alias.storage()));
    tensor.storage().set_nbytes(alias.storage().nbytes());
  }
  if (tensor.sizes() != alias.sizes() || tensor.strides() != alias.strides()) copy_shape(tensor, alias);
}

// ---- Random numbers ----

struct Generator final : c10::GeneratorImpl {
  explicit Generator(at::Generator inner) : GeneratorImpl(THE_GPU, c10::DispatchKeySet(DispatchKey::MPS)), cpu(inner) {}
  void set_current_seed(uint64_t value) override { cpu.set_current_seed(value); }
  uint64_t current_seed() const override { return cpu.current_seed(); }
  uint64_t seed() override { return cpu.seed(); }
  void set_offset(uint64_t value) override { offset = value; }
  uint64_t get_offset() const override { return offset; }
  void set_state(const c10::TensorImpl& state) override { cpu.unsafeGetGeneratorImpl()->set_state(state); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override { return cpu.unsafeGetGeneratorImpl()->get_state(); }
  Generator* clone_impl() const override { return new Generator(cpu.clone()); }
  at::Generator cpu;
  uint64_t offset = 0;
};

at::Generator new_generator() { return at::make_generator<Generator>(at::detail::createCPUGenerator()); }

const at::Generator& default_generator() {
  static const at::Generator generator = new_generator();
  return generator;
}

// ---- Operators ----

// One call of an operator, moved to the CPU and back.
class CallOnTheCpu {
 public:
  explicit CallOnTheCpu(const c10::FunctionSchema& schema) : schema_(schema) {}

  c10::IValue argument(const c10::Argument& declared, const c10::IValue& given) {
    if (declared.name() == "generator") {
      at::Generator generator = given.isNone() ? default_generator() : given.toGenerator();
      TORCH_CHECK(generator.device().is_mps(), "Expected a 'mps' device type for generator but found 'cpu'");
      return generator.get<Generator>()->cpu;
    }
    if (given.isDevice()) return c10::Device(c10::kCPU);
    // Indices may stay on the CPU, on any device.
    bool may_be_on_the_cpu = declared.name() == "indices" && given.isList();
    return each_tensor(given, [&](const Tensor& tensor) {
      TORCH_CHECK(tensor.is_mps() || tensor.dim() == 0 || may_be_on_the_cpu, schema_.name(), ": Expected all tensors "
                  "to be on the same device, but found at least two devices, mps:0 and ", tensor.device(), "!");
      if (!tensor.is_mps()) return tensor;
      for (auto& [known, alias] : aliases_)
        if (known.is_same(tensor)) return alias;
      return aliases_.emplace_back(tensor, cpu_alias(tensor)).second;
    });
  }

  void finish() const {
    for (auto& [tensor, alias] : aliases_) follow_alias(tensor, alias);
  }

  c10::IValue result(const c10::IValue& returned) const {
    return each_tensor(returned, [&](const Tensor& on_cpu) {
      for (auto& [tensor, alias] : aliases_)
        if (alias.is_same(on_cpu)) return tensor;
      for (auto& [tensor, alias] : aliases_)
        if (alias.is_alias_of(on_cpu)) return shaped_like(on_cpu, tensor.storage(), DispatchKey::MPS);
      check_type(on_cpu.scalar_type());
      c10::Storage storage({}, on_cpu.storage().nbytes(), as_buffer(on_cpu.storage()), &allocator, /*resizable=*/true);
      return shaped_like(on_cpu, storage, DispatchKey::MPS);
    });
  }

 private:
  static c10::IValue each_tensor(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& change) {
    if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
    if (!value.isList()) return value;
    auto list = value.toList().copy();
    for (size_t at = 0; at < list.size(); ++at) list.set(at, each_tensor(list.get(at), change));
    return list;
  }

  const c10::FunctionSchema& schema_;
  std::vector<std::pair<Tensor, Tensor>> aliases_;
};

void compute(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& declared = op.schema().arguments();
  size_t first = stack->size() - declared.size();
  CallOnTheCpu call(op.schema());
  for (size_t at = 0; at < declared.size(); ++at)
    (*stack)[first + at] = call.argument(declared[at], (*stack)[first + at]);
  if (op.schema().name() == "aten::_local_scalar_dense") ++times_waited;
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
  call.finish();
  for (size_t at = first; at < stack->size(); ++at) (*stack)[at] = call.result((*stack)[at]);
}

// For an operator that changes only sizes and strides, whose CPU kernel therefore suits any device.
void reshape(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                     std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>) {
  check_type(c10::dtype_or_default(type));
  c10::DispatchKeySet keys(DispatchKey::MPS);
  return at::detail::empty_strided_generic(sizes, strides, &allocator, keys, c10::dtype_or_default(type));
}

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout>,
             std::optional<at::Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  check_type(c10::dtype_or_default(type));
  c10::DispatchKeySet keys(DispatchKey::MPS);
  return at::detail::empty_generic(sizes, &allocator, keys, c10::dtype_or_default(type), format);
}

Tensor& copy_(Tensor& target, const Tensor& source, bool) {
  bool converts = target.scalar_type() != source.scalar_type();
  for (const Tensor& side : {target, source})
    TORCH_CHECK_TYPE(!(converts && side.is_mps() && c10::isFloat8Type(side.scalar_type())), "Trying to convert ",
                     side.scalar_type(), " to the MPS backend but it does not have support for that dtype.");
  if (!target.is_mps()) ++times_waited;
  cpu_alias(target).copy_(cpu_alias(source));
  return target;
}

Tensor& set_storage(Tensor& tensor, c10::Storage storage, int64_t offset, at::IntArrayRef sizes,
                    at::IntArrayRef strides) {
  TORCH_CHECK(storage.device().is_mps(), "Attempted to give a tensor on mps:0 a storage on ", storage.device());
  tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  Tensor alias = cpu_alias(tensor);
  follow_alias(tensor, alias.set_(alias.storage(), offset, sizes, strides));
  copy_shape(tensor, alias);
  return tensor;
}

Tensor& set_whole_storage(Tensor& tensor, c10::Storage storage) {
  return set_storage(tensor, storage, 0, {int64_t(storage.nbytes() / tensor.itemsize())}, {1});
}

TORCH_LIBRARY_IMPL(aten, MPS, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("copy_", copy_);
  library.impl("set_.source_Storage", set_whole_storage);
  library.impl("set_.source_Storage_storage_offset", set_storage);
}

// ---- The device itself ----

struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::kMPS> {
  c10::Device getDevice() const override { return THE_GPU; }
  c10::Device exchangeDevice(c10::Device) const override { return THE_GPU; }
  c10::Stream getDefaultStream(c10::Device) const override { return only_stream(); }
  c10::Stream getNewStream(c10::Device, int) const override { return only_stream(); }
  c10::Stream getStream(c10::Device) const noexcept override { return only_stream(); }
  c10::Stream exchangeStream(c10::Stream) const noexcept override { return only_stream(); }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  void synchronizeDevice(c10::DeviceIndex) const override { ++times_waited; }
  static c10::Stream only_stream() { return c10::Stream(c10::Stream::DEFAULT, THE_GPU); }
};
C10_REGISTER_GUARD_IMPL(MPS, Guard);

std::pair<unsigned, unsigned> macos;

struct Hooks final : at::MPSHooksInterface {
  void init() const override {}
  bool hasMPS() const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  bool isOnMacOSorNewer(unsigned major, unsigned minor) const override { return macos >= std::pair(major, minor); }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  void deviceSynchronize() const override { ++times_waited; }

  c10::Allocator* getMPSDeviceAllocator() const override { return &allocator; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  void emptyCache() const override {}
  size_t getCurrentAllocatedMemory() const override { return bytes_in_use; }
  size_t getDriverAllocatedMemory() const override { return bytes_in_use; }
  size_t getRecommendedMaxMemory() const override { return size_t(12) << 30; }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return default_generator(); }
  at::Generator getNewGenerator(c10::DeviceIndex) const override { return new_generator(); }
};

}  // namespace

namespace at {
C10_REGISTER_CLASS(MPSHooksRegistry, MPSHooks, Hooks)
}

// ---- What Python calls ----

extern "C" {

// PyTorch's wheels for Linux are built with CUDA, and refuse to have a second kind of GPU. PyTorch has made its CUDA hooks
// by now, so they are overwritten with those of a build that has none.
void forget_cuda() { new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) at::CUDAHooksInterface; }

void set_macos(unsigned major, unsigned minor) { macos = {major, minor}; }

// Gives the device an operator, named as in native_functions.yaml, if the CPU has a kernel to lend.
void add_operator(const char* name, const char* overload, bool only_reshapes) {
  static auto* library = new torch::Library(torch::Library::IMPL, "aten", DispatchKey::MPS, __FILE__, __LINE__);
  auto op = c10::Dispatcher::singleton().findSchema({std::string("aten::") + name, overload});
  if (!op || !op->hasComputedKernelForDispatchKey(DispatchKey::CPU)) return;
  // One that is made of other operators runs as it is, and gets its gradient from theirs.
  for (auto key : {DispatchKey::MPS, DispatchKey::CompositeImplicitAutograd})
    if (op->hasKernelForDispatchKey(key)) return;
  auto kernel = only_reshapes ? torch::CppFunction::makeFromBoxedFunction<&reshape>()
                              : torch::CppFunction::makeFromBoxedFunction<&compute>();
  library->impl((std::string(name) + (*overload ? "." : "") + overload).c_str(), std::move(kernel));
}

void* contents(const void* buffer) { return memory_of(buffer).mutable_data(); }

// How often the host has waited for the device. Each wait ends a command buffer.
long waits() { return times_waited; }
}
