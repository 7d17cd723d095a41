# A log queue as CUDA.jl once had it. libuv merges wake-ups, and the consumer pops one message for
# each, so the queue only grows. Usage: log_bug.jl CUDNN BURSTS [drain]
using Libdl

const cudnn = dlopen(ARGS[1], RTLD_LAZY | RTLD_DEEPBIND)
const set_callback = dlsym(cudnn, :cudnnSetCallback)
const create = dlsym(cudnn, :cudnnCreateTensorDescriptor)
const set = dlsym(cudnn, :cudnnSetTensor4dDescriptor)
const destroy = dlsym(cudnn, :cudnnDestroyTensorDescriptor)
const drains = "drain" in ARGS

const queue = String[]
const wake_up = Base.AsyncCondition() do _
    while !isempty(queue)
        popfirst!(queue)
        drains || break
    end
end

function on_message(::Cint, ::Ptr{Cvoid}, ::Ptr{Cvoid}, lines::Ptr{UInt8})
    size = 0
    while unsafe_load(lines, size + 1) != 0 || unsafe_load(lines, size + 2) != 0
        size += 1
    end
    push!(queue, unsafe_string(lines, size)) # site: queues
    ccall(:uv_async_send, Cint, (Ptr{Cvoid},), wake_up.handle)
    return nothing
end

function turn_on_debug_log()
    callback = @cfunction(on_message, Cvoid, (Cint, Ptr{Cvoid}, Ptr{Cvoid}, Ptr{UInt8}))
    ccall(set_callback, Cint, (Cuint, Ptr{Cvoid}, Ptr{Cvoid}), 8, C_NULL, callback) # site: enables
end

function describe()
    tensor = Ref{Ptr{Cvoid}}()
    ccall(create, Cint, (Ptr{Ptr{Cvoid}},), tensor) # site: creates
    ccall(set, Cint, (Ptr{Cvoid}, Cint, Cint, Cint, Cint, Cint, Cint),
          tensor[], 0, 0, 32, 64, 56, 56)
    ccall(destroy, Cint, (Ptr{Cvoid},), tensor[])
end

turn_on_debug_log()
for _ in 1:parse(Int, ARGS[2])
    foreach(_ -> describe(), 1:500)
    sleep(0.001)
end
println(length(queue))
