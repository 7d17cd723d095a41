# Usage: julia pluto_server.jl WORKER NOTEBOOK
# Runs cells in two workers, one after the other, as Pluto does through Malt. Never uses CUDA.
using Serialization, Sockets

const WORKER, NOTEBOOK = ARGS

function start_worker()
    command = addenv(`$(Base.julia_cmd()[1]) --startup-file=no $WORKER`, "OPENBLAS_NUM_THREADS" => 1)
    process = open(Cmd(command; detach = true), "w+")
    (; process, connection = connect(parse(UInt16, readline(process))))
end

file_of(cell) = "$NOTEBOOK#==#$(Base.UUID(cell))"
send(worker, cell, code) = serialize(worker.connection, (file_of(cell), code))
evaluate(worker, cell, code) = (send(worker, cell, code); deserialize(worker.connection))

const START = """
    context = Ref{Ptr{Cvoid}}()
    @ccall "libcuda.so.1".cuInit(0::Cuint)::Cint
    @ccall "libcuda.so.1".cuDevicePrimaryCtxRetain(context::Ptr{Ptr{Cvoid}}, 0::Cint)::Cint
    @ccall "libcuda.so.1".cuCtxSetCurrent(context[]::Ptr{Cvoid})::Cint"""
leak(size) = """
    out = Ref{UInt64}()
    for _ in 1:40
        @ccall "libcuda.so.1".cuMemAlloc_v2(out::Ptr{UInt64}, $size::Csize_t)::Cint
    end"""

worker = start_worker()
evaluate(worker, 1, START)
send(worker, 2, """
    println("busy"); flush(stdout)
    while true
        Libc.systemsleep(0.01); GC.safepoint()
    end""")
readline(worker.process)
kill(worker.process, Base.SIGINT)
println(deserialize(worker.connection))
evaluate(worker, 3, leak(4096))
evaluate(worker, 6, """
    allocate(size) = @ccall "libcuda.so.1".cuMemAlloc_v2(out::Ptr{UInt64}, size::Csize_t)::Cint""")
evaluate(worker, 7, """
    size = 100
    foreach(allocate, fill(size, 40))""")
send(worker, 4, "exit()")
wait(worker.process)

worker = start_worker()
evaluate(worker, 1, START)
evaluate(worker, 5, leak(512))
kill(worker.process, Base.SIGTERM)
wait(worker.process)
