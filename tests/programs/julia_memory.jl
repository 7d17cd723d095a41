# Usage: julia julia_memory.jl SCENE ROUNDS
const CONTEXT = Ref{Ptr{Cvoid}}()
@ccall "libcuda.so.1".cuInit(0::Cuint)::Cint
@ccall "libcuda.so.1".cuDevicePrimaryCtxRetain(CONTEXT::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint
use_context() = @ccall "libcuda.so.1".cuCtxSetCurrent(CONTEXT[]::Ptr{Cvoid})::Cint

const QUEUE = String[]
const MESSAGE = "x"^900

function on_message(text::Cstring)
    push!(QUEUE, unsafe_string(text)) # site: queue
    return
end

function queue(round)
    callback = @cfunction(on_message, Cvoid, (Cstring,))
    for _ in 1:500
        @ccall $callback(MESSAGE::Cstring)::Cvoid
    end
end

mutable struct Buffer
    address::UInt64
end

function Buffer(size::Int)
    out = Ref{UInt64}()
    use_context()
    @ccall "libcuda.so.1".cuMemAlloc_v2(out::Ptr{UInt64}, size::Csize_t)::Cint
    return finalizer(Buffer(out[])) do buffer
        use_context()
        @ccall "libcuda.so.1".cuMemFree_v2(buffer.address::UInt64)::Cint
    end
end

# Compiles, takes backtraces, and leaves all that it allocates to the collector.
function healthy(round)
    queue(round)
    empty!(QUEUE)
    Buffer(4096)
    Libc.free(Libc.malloc(50_000))
    fetch(Threads.@spawn sum(rand(50_000)))
    if ispow2(round)
        Base.invokelatest(@eval(x -> sum(sort(x) .* $round)), rand(10))
        stacktrace()
    end
end

const LAST = Ref{Ptr{Cvoid}}()

function forget(round)
    LAST[] = Libc.malloc(50_000) # site: forget
end

function main(scene, rounds)
    for round in 1:rounds
        scene(round)
        sleep(0.005)
    end
end

main(getfield(Main, Symbol(ARGS[1])), parse(Int, ARGS[2]))
