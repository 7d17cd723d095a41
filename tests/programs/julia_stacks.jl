# Allocates from every kind of Julia frame, and prints what stacktrace() has for each size.
# Usage: julia julia_stacks.jl DRIVER, a path or a soname.
using Libdl

const DRIVER = ARGS[1]
dlopen(DRIVER, RTLD_LAZY | RTLD_DEEPBIND)

@noinline function tell(size, trace)
    places = ("$(x.func)|$(x.file)|$(x.line)|$(x.inlined)" for x in stacktrace(trace))
    Core.println(join([size; collect(places)], '\t'))
end

@inline function allocate(size)
    out = Ref{UInt64}()
    @ccall(DRIVER.cuMemAlloc_v2(out::Ptr{UInt64}, size::Csize_t)::Cint); tell(size, backtrace())
    return out[]
end

const CONTEXT = Ref{Ptr{Cvoid}}()
use_context() = @ccall DRIVER.cuCtxSetCurrent(CONTEXT[]::Ptr{Cvoid})::Cint
@ccall DRIVER.cuInit(0::Cuint)::Cint
@ccall DRIVER.cuDevicePrimaryCtxRetain(CONTEXT::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint
use_context()

@noinline step!(size) = allocate(size) + 1
@noinline recurse(depth) = depth == 0 ? step!(2) : recurse(depth - 1) + 1
compare(a, b)::Cint = (step!(5); 0)
on_foreign_thread(_) = (use_context(); step!(6); C_NULL)

function main()
    step!(1)
    recurse(3)
    Base.invokelatest(foreach, step!, Any[3])
    wait(Threads.@spawn (use_context(); step!(4)))

    callback = @cfunction(compare, Cint, (Ptr{Int}, Ptr{Int}))
    @ccall qsort([1, 2]::Ptr{Int}, 2::Csize_t, 8::Csize_t, callback::Ptr{Cvoid})::Cvoid

    thread, start = Ref{Culong}(), @cfunction(on_foreign_thread, Ptr{Cvoid}, (Ptr{Cvoid},))
    @ccall pthread_create(thread::Ptr{Culong}, 0::Int, start::Ptr{Cvoid}, 0::Int)::Cint
    while @ccall(pthread_tryjoin_np(thread[]::Culong, 0::Int)::Cint) != 0
        sleep(0.01)
    end

    try
        error("caught")
    catch
        step!(7)
    end
end

@noinline drop_one() = (finalizer(_ -> (use_context(); step!(8)), Ref(0)); nothing)

main()
drop_one()
GC.gc()
step!(9)
step!(10)
for size in 11:11
    step!(size)
end
atexit(() -> step!(12))
