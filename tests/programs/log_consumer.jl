# A consumer of libculens's queue, as a binding would write it.
# Usage: julia -t 3 log_consumer.jl LIBCULENS LIBCUDNN (busy | stalled)
using FileWatching, Libdl

const libculens, libcudnn, scenario = ARGS
const ERROR, WARNING, DEBUG = 1:3
const BAD_PARAM = 2000

struct Message
    text::Ptr{UInt8}
    length::Csize_t
    dropped::UInt64
    severity::Int32
    flags::UInt32
end

const delivered, dropped = zeros(Int, 3), zeros(Int, 3)

function take_all(queue)
    next = Ref{Ptr{Message}}()
    while @ccall(libculens.culens_log_next(queue::Ptr{Cvoid}, next::Ptr{Ptr{Message}})::Cint) == 1
        message = unsafe_load(next[])
        text = unsafe_string(message.text, message.length)
        @assert message.dropped > 0 || occursin("called:\n", text) text
        delivered[message.severity] += message.dropped == 0
        dropped[message.severity] += message.dropped
    end
end

# Only a wake-up leads to a take, so one that is lost makes this hang.
function consume(queue, total)
    fd = @ccall libculens.culens_log_fd(queue::Ptr{Cvoid})::Cint
    watcher = FDWatcher(RawFD(fd), true, false)
    while sum(delivered) + sum(dropped) < total
        wait(watcher)
        take_all(queue)
    end
    close(watcher)
end

function new_tensor()
    tensor = Ref{Ptr{Cvoid}}()
    @assert @ccall(libcudnn.cudnnCreateTensorDescriptor(tensor::Ptr{Ptr{Cvoid}})::Cint) == 0
    tensor[]
end

# cuDNN logs a debug message for the call, and an error for its failure.
function misuse(tensor, times)
    for _ in 1:times
        status = @ccall libcudnn.cudnnSetTensor4dDescriptor(
            tensor::Ptr{Cvoid}, 0::Cint, 0::Cint, (-1)::Cint, 1::Cint, 1::Cint, 1::Cint)::Cint
        @assert status == BAD_PARAM
        GC.safepoint()
    end
end

function attached_callback()
    mask, data, callback = Ref{Cuint}(), Ref{Ptr{Cvoid}}(), Ref{Ptr{Cvoid}}()
    @ccall libcudnn.cudnnGetCallback(
        mask::Ptr{Cuint}, data::Ptr{Ptr{Cvoid}}, callback::Ptr{Ptr{Cvoid}})::Cint
    callback[], data[]
end

function chatter(callback, data, times)
    lines = Vector{UInt8}("function made_up() called:\0" * "x"^400 * "\0\0")
    for _ in 1:times
        @ccall $callback(DEBUG::Cint, data::Ptr{Cvoid}, C_NULL::Ptr{Cvoid}, lines::Ptr{UInt8})::Cvoid
    end
end

resident() = 4096 * parse(Int, split(read("/proc/self/statm", String))[2])

function busy(queue, tensors)
    producers = [Threads.@spawn misuse(tensor, 20_000) for tensor in tensors]
    consume(queue, 2 * 20_000 * length(tensors))
    foreach(wait, producers)
    0
end

function stalled(queue, tensors)
    # This makes one debug message, and the next two lines make three.
    callback, data = attached_callback()
    chatter(callback, data, 1)
    misuse(tensors[1], 1)
    resident()
    before = resident()
    chatter(callback, data, 10_000_000)
    misuse(tensors[1], 99)
    growth = resident() - before
    consume(queue, 4 + 10_000_000 + 2 * 99)
    growth
end

function main()
    dlopen(libcudnn, RTLD_LAZY | RTLD_DEEPBIND)
    tensors = [new_tensor(), new_tensor()]
    made = Ref{Ptr{Cvoid}}()
    @assert @ccall(libculens.culens_log_create(C_NULL::Ptr{Cvoid}, made::Ptr{Ptr{Cvoid}})::Cint) == 0
    queue = made[]
    @assert @ccall(libculens.culens_log_attach_cudnn(
        queue::Ptr{Cvoid}, C_NULL::Ptr{Cvoid}, "debug"::Cstring)::Cint) == 0
    growth = (scenario == "busy" ? busy : stalled)(queue, tensors)
    take_all(queue)
    @ccall libculens.culens_log_destroy(queue::Ptr{Cvoid})::Cvoid
    println("""{"delivered": $delivered, "dropped": $dropped, "growth": $growth}""")
end

main()
