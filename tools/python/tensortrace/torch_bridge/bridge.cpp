/* Built against PyTorch 2.x, on first use.
 *
 * A RecordFunction callback that makes a span of each operation. Each thread keeps one batch open
 * for as long as it lives.
 *
 * Any callback takes every operation off the dispatcher's fast path. So a thread of the bridge
 * watches the gates, and registers this one only while a tracer listens. It also sweeps up the
 * batches, so that a thread that idles, or is deep in a long operation, holds nothing back. */
#define TT_RUNTIME "torch"
#include "tensortrace.h"

#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>

#include <atomic>
#include <csignal>
#include <list>
#include <mutex>
#include <pthread.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

/* Keeps the bridge's thread state private, so that other files do not join its batches. */
asm(".hidden tt_v1_thread, tt_v1_threads");

/* Counts the polls of the gates, from 1; 0 once the polling thread is gone. A tracer reads it to
 * know when the callback is in place, and when the last events are sent. */
extern "C" {
[[gnu::visibility("default")]] std::atomic<uint64_t> tensortrace_torch_looks = 1;
}

namespace
{

constexpr auto POLL_INTERVAL = std::chrono::milliseconds(20);
constexpr size_t MAX_TENSORS = TT_MAX_RECORD / 24; /* more than an event holds, so it shows `cut` */
constexpr size_t NO_ARGUMENT = UINT8_MAX;

/* What the tracer cannot tell from an operation's name. */
struct Traits {
    const char *name, *overload;
    bool is_operation, is_view, has_out;
    uint8_t transposed = NO_ARGUMENT;
    uint8_t written = NO_ARGUMENT; /* the argument shown as output if nothing is returned */
};

Traits read_traits(const at::RecordFunction &call)
{
    const auto schema = call.operator_schema();
    Traits traits{call.name(), call.overload_name(), schema.has_value(), false, false};

    if (!schema)
        return traits;
    for (const auto &result : schema->returns())
        traits.is_view |= result.alias_info() && !result.alias_info()->isWrite();
    for (size_t i = std::min(schema->arguments().size(), NO_ARGUMENT); i--;) {
        const auto &argument = schema->arguments()[i];
        traits.has_out |= argument.is_out();
        if (argument.name() == "transposed")
            traits.transposed = i;
        if (schema->returns().empty() && argument.alias_info() && argument.alias_info()->isWrite())
            traits.written = i;
    }
    return traits;
}

/* A cache, since copying a schema costs more than a small operation. ATen's schemas are never
 * freed, so the address of the name is the key. */
using KnownTraits = std::array<Traits, 509>;

Traits traits_of(const at::RecordFunction &call, KnownTraits &known)
{
    const char *name = call.name();
    Traits &slot = known[reinterpret_cast<uintptr_t>(name) % known.size()];

    if (slot.name == name)
        return slot;
    const Traits traits = read_traits(call);
    if (traits.is_operation && std::string_view(name).starts_with("aten::"))
        slot = traits;
    return traits;
}

int dtype_of(c10::ScalarType type)
{
    using enum c10::ScalarType;
    static constexpr std::pair<c10::ScalarType, int> dtypes[] = {{Float, TT_F32},
                                                                 {Long, TT_I64},
                                                                 {BFloat16, TT_BF16},
                                                                 {Half, TT_F16},
                                                                 {Double, TT_F64},
                                                                 {Bool, TT_BOOL},
                                                                 {Int, TT_I32},
                                                                 {Short, TT_I16},
                                                                 {Char, TT_I8},
                                                                 {Byte, TT_U8},
                                                                 {UInt16, TT_U16},
                                                                 {UInt32, TT_U32},
                                                                 {UInt64, TT_U64},
                                                                 {ComplexFloat, TT_C64},
                                                                 {ComplexDouble, TT_C128},
                                                                 {Float8_e5m2, TT_F8_E5M2},
                                                                 {Float8_e4m3fn, TT_F8_E4M3}};

    for (const auto &[theirs, ours] : dtypes)
        if (theirs == type)
            return ours;
    return TT_DTYPE_UNKNOWN;
}

/* A copy, since an operation may reshape its inputs. The default sizes and strides never call into
 * a Python subclass. */
struct Operand {
    int64_t shape[TT_MAX_RANK], strides[TT_MAX_RANK];
    char device[32];
    c10::ScalarType scalar_type;
    int dtype, rank = -1;
    bool is_output, is_opaque, is_strided = false;

    Operand(const at::TensorBase &tensor, bool output)
        : scalar_type(tensor.scalar_type()), dtype(dtype_of(scalar_type)), is_output(output),
          is_opaque(!tensor.has_storage())
    {
        const c10::TensorImpl &impl = *tensor.unsafeGetTensorImpl();
        const c10::Device place = tensor.device();

        device[place.is_cpu() ? 0 : place.str().copy(device, sizeof device - 1)] = 0;
        if (impl.has_symbolic_sizes_strides() || impl.is_nested() ||
            impl.sizes_default().size() > TT_MAX_RANK)
            return;
        rank = static_cast<int>(impl.sizes_default().size());
        std::copy_n(impl.sizes_default().data(), rank, shape);
        is_strided = !is_opaque && !impl.is_contiguous_default(at::MemoryFormat::Contiguous);
        if (is_strided)
            std::copy_n(impl.strides_default().data(), rank, strides);
    }

    /* Field by field, since the processor stalls on a copy of an item that it has just written. */
    void describe(tt_item &item) const
    {
        item.tag = is_output ? TT_WIRE_OUTPUT : TT_WIRE_INPUT;
        item.dtype = dtype;
        item.rank = rank;
        item.shape = shape;
        item.strides = is_strided ? strides : nullptr;
        item.text = *device ? device : nullptr;
    }
};

using Items = c10::SmallVector<tt_item, 12>;

struct Call : at::ObserverContext {
    Traits traits;
    unsigned &depth;
    tt_span span;
    c10::SmallVector<Operand, 3> operands;
    std::string scalar_types; /* for the tracer to name those that the header lacks */
    size_t written_begin = 0, written_end = 0;
    int exceptions = std::uncaught_exceptions();
    bool is_transposed = false;

    Call(const Traits &known, unsigned &open) : traits(known), depth(++open) {}
    ~Call() override { depth--; }

    void add_tensor(const c10::IValue &value, bool output)
    {
        if (value.isTensor() && value.toTensor().defined() && operands.size() < MAX_TENSORS)
            operands.emplace_back(value.toTensor(), output);
    }

    void add(const c10::IValue &value, bool output)
    {
        add_tensor(value, output);
        if (value.isList())
            for (const c10::IValue &element : value.toListRef())
                add_tensor(element, output);
    }

    void add_inputs(c10::ArrayRef<const c10::IValue> inputs)
    {
        for (size_t i = 0; i < inputs.size(); i++) {
            const size_t before = operands.size();
            add(inputs[i], false);
            if (i == traits.written)
                written_begin = before, written_end = operands.size();
            if (i == traits.transposed)
                is_transposed = inputs[i].isBool() && inputs[i].toBool();
        }
    }

    void add_outputs(const std::vector<c10::IValue> &outputs)
    {
        for (const c10::IValue &output : outputs)
            add(output, true);
        for (size_t i = written_begin; i < written_end; i++)
            operands.emplace_back(Operand(operands[i])).is_output = true;
    }

    tt_item describe(const std::vector<c10::IValue> &outputs, bool threw, Items &list)
    {
        if (!threw)
            add_outputs(outputs);
        if (*traits.overload)
            list.push_back(tt_attr("overload", traits.overload));
        if (is_transposed)
            list.push_back(tt_attr_int("transposed", 1));
        if (traits.has_out)
            list.push_back(tt_attr_int("has_out", 1));
        if (std::ranges::any_of(operands, &Operand::is_opaque))
            list.push_back(tt_attr("layout", "opaque"));
        if (std::ranges::count(operands, int{TT_DTYPE_UNKNOWN}, &Operand::dtype)) {
            for (const Operand &operand : operands)
                scalar_types += static_cast<char>('0' + static_cast<int>(operand.scalar_type));
            list.push_back(tt_attr("scalar_types", scalar_types.c_str()));
        }
        for (const Operand &operand : operands)
            operand.describe(list.emplace_back());
        return tt_list(list.data(), static_cast<int>(list.size()));
    }
};

struct Thread {
    tt_i_thread *batch;
    pid_t tid;
    unsigned depth; /* of operations */
    KnownTraits known;
};

/* Guards the list of threads. It also keeps the polling thread away from PyTorch's callbacks and
 * from the batches during a fork, and once the process is exiting. */
std::mutex state_mutex;
std::list<Thread> &threads = *new std::list<Thread>; /* threads may outlast the destructors */
pthread_key_t thread_exit;
thread_local Thread *this_thread;
std::atomic<bool> exiting;
bool forked;

Thread &join()
{
    const std::scoped_lock lock(state_mutex);

    this_thread =
        &threads.emplace_back(Thread{tt_i_share(), static_cast<pid_t>(syscall(SYS_gettid)), 0, {}});
    pthread_setspecific(thread_exit, this_thread);
    TT_BATCH_BEGIN();
    return *this_thread;
}

void leave(void *leaving)
{
    TT_BATCH_END();
    this_thread = nullptr;
    const std::scoped_lock lock(state_mutex);
    threads.remove_if([&](const Thread &thread) { return &thread == leaving; });
}

std::unique_ptr<at::ObserverContext> on_begin(const at::RecordFunction &function)
{
    if (forked)
        return nullptr;
    Thread &thread = this_thread ? *this_thread : join();
    if (thread.depth && !TT_I_GATE(TT_GATE_INNER) && !TT_I_GATE(TT_GATE_SPAN))
        return nullptr;
    const Traits traits = traits_of(function, thread.known);
    if (!traits.is_operation)
        return nullptr;

    auto call = std::make_unique<Call>(traits, thread.depth);
    call->add_inputs(function.inputs());
    call->span = TT_BEGIN(traits.is_view ? TT_VIEW : TT_OTHER, traits.name);
    return call;
}

void on_end(const at::RecordFunction &function, at::ObserverContext *context)
{
    auto *call = static_cast<Call *>(context);
    Items items;

    if (!call)
        return;
    const bool threw = std::uncaught_exceptions() > call->exceptions;
    TT_END(&call->span, tt_status(threw), call->describe(function.outputs(), threw, items));
    if (exiting.load(std::memory_order_relaxed))
        TT_FLUSH();
}

/* Sends every batch, and tells the tracer that nothing from before `start_ns` is still to come. */
void sweep(uint64_t start_ns)
{
    const tt_wire_record swept = {sizeof swept, TT_WIRE_SWEPT, 0, 0, 0, 0, 0, start_ns, 0};

    for (const Thread &thread : threads)
        tt_i_flush_shared(thread.batch, thread.tid);
    tt_v1_probe_records(&swept, sizeof swept, sizeof swept, 0, 0);
}

/* One poll: adds or removes the callback as the gates say, and sweeps. A tracer switches from its
 * adapter to the bridge at the first sweep's time. So that time is read after the callback is in
 * place, while the lock still keeps new threads from joining. */
bool poll_tracer()
{
    static at::CallbackHandle handle = at::INVALID_CALLBACK_HANDLE;
    const std::scoped_lock lock(state_mutex);

    if (exiting)
        return false;
    const bool wanted = TT_WANTS(TT_KIND_EXEC, TT_OTHER);
    if (wanted && !handle)
        handle = at::addGlobalCallback(at::RecordFunctionCallback(on_begin, on_end)
                                           .needsInputs(true)
                                           .needsOutputs(true)
                                           .scopes({at::RecordScope::FUNCTION}));
    if (handle)
        sweep(tt_i_now());
    if (!wanted && handle)
        at::removeCallback(std::exchange(handle, at::INVALID_CALLBACK_HANDLE));
    tensortrace_torch_looks++;
    return true;
}

void follow_gates()
{
    pthread_setname_np(pthread_self(), "tensortrace");
    while (poll_tracer())
        std::this_thread::sleep_for(POLL_INTERVAL);
}

void before_exit()
{
    const std::scoped_lock lock(state_mutex);

    exiting = true;
    if (!forked)
        sweep(UINT64_MAX);
    tensortrace_torch_looks = 0;
}

/* The other threads are gone, perhaps with their batches locked. */
void after_fork_in_child()
{
    forked = true;
    tensortrace_torch_looks = 0;
    state_mutex.unlock();
}

bool start()
{
    sigset_t all, before;

    at::hasGlobalCallbacks(); /* builds the list, which thus outlasts before_exit() */
    pthread_key_create(&thread_exit, leave);
    std::atexit(before_exit);
    pthread_atfork([] { state_mutex.lock(); }, [] { state_mutex.unlock(); }, after_fork_in_child);
    poll_tracer(); /* here, since the thread that loads the bridge is between operations */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread(follow_gates).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return true;
}

/* A constructor function might run before `threads` is set. */
[[maybe_unused]] const bool started = start();

} // namespace
